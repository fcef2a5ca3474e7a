"""A figure as the contents of files."""

import io
import threading
from collections.abc import Iterable
from typing import Any

import matplotlib
from matplotlib.figure import Figure

_PRINT_DPI = 300  # of the colour maps inside a vector file
# With no date and no random names, the same figure gives the same bytes.
_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"dpi": "figure", "pil_kwargs": {"compress_level": 3}},
    "pdf": {"dpi": _PRINT_DPI, "metadata": {"CreationDate": None}},
    "svg": {"dpi": _PRINT_DPI, "metadata": {"Date": None}},
}
_SETTINGS: Any = {"svg.hashsalt": "discover_tf", "pdf.fonttype": 42}  # journals refuse Type 3 fonts
_ONE_AT_A_TIME = threading.Lock()  # since those settings are the process's


def exported(figure: Figure, name: str, formats: Iterable[str]) -> dict[str, bytes]:
    """By file name."""
    files = {}
    with _ONE_AT_A_TIME, matplotlib.rc_context(_SETTINGS):
        for each in formats:
            figure.savefig(file := io.BytesIO(), format=each, **_OPTIONS[each])
            files[f"{name}.{each}"] = file.getvalue()
            figure.set_layout_engine("none")  # once is enough, and it takes as long as drawing
    return files
