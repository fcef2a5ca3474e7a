"""The files that a sweep derives from its records."""

from pathlib import Path

from ..runtime.derived import FIGURE_FORMATS, DerivedFiles
from .folder import Folder

NAMES = (
    *("table.csv", "summary.csv"),
    *(f"{figure}.{each}" for figure in ("summary", "discovery") for each in FIGURE_FORMATS),
)

# 0.2.0 kept no ledger. Each file that it wrote, the table that vouches for it, and that table's
# last columns.
_FROM_0_2 = {
    "summary.csv": ("summary.csv", b",reward,reward_low,reward_high"),
    **dict.fromkeys(
        ("table.csv", "summary.png", "discovery.png"), ("table.csv", b",data_sha256,versions,run")
    ),
}


def derived_files(store: Folder, force: bool) -> DerivedFiles:
    def is_from_0_2(path: Path) -> bool:
        if path.name not in _FROM_0_2 or not store.index.exists():
            return False
        name, last_columns = _FROM_0_2[path.name]
        if not (table := store.path / name).exists():
            return False
        with table.open("rb") as file:
            return file.readline().rstrip().endswith(last_columns)

    return DerivedFiles(store.path, is_from_0_2, force)
