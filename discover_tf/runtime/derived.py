"""The rule for derived files, such as tables and figures: only our own are ever replaced.

A folder's ledger lists the SHA-256 of all that was written there, so an edited file is the user's.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..errors import DiscoverError
from .atomic import replacing

LEDGER = ".discover_tf.sha256"
FIGURE_FORMATS = ("png", "pdf", "svg")


@dataclass(frozen=True)
class DerivedFiles:
    """`predates_ledger` says if a file that the ledger does not name is from an earlier release."""

    folder: Path
    predates_ledger: Callable[[Path], bool]
    force: bool | None = None  # None where the user has no such option

    def check(self, names: Iterable[str]) -> None:
        """Refuse now what `write` would refuse later."""
        with self._explaining():
            self._present(names)

    def write(self, contents: Mapping[str, bytes]) -> None:
        """If one file is refused, none is written."""
        with self._explaining():
            entries = self._present(contents)
            entries |= {(hashlib.sha256(data).hexdigest(), name) for name, data in contents.items()}
            # The ledger comes first and only grows, so a crash or a second writer disowns nothing.
            lines = (f"{digest}  {name}\n" for digest, name in sorted(entries - self._recorded()))
            text = "".join(lines).encode()
            self.folder.mkdir(parents=True, exist_ok=True)
            with (self.folder / LEDGER).open("ab") as ledger:
                ledger.write(text)
        for name, data in contents.items():
            with replacing(self.folder / name) as file:
                file.write(data)

    def _present(self, names: Iterable[str]) -> set[tuple[str, str]]:
        """The hash and name of each file that would be replaced."""
        paths = [self.folder / name for name in names]
        present = {(_digest(path), path.name) for path in paths if path.exists()}
        recorded = self._recorded()
        named = {name for _, name in recorded}
        foreign = sorted(
            name
            for _, name in present - recorded
            if not self.force and (name in named or not self.predates_ledger(self.folder / name))
        )
        if foreign:
            forcing = "" if self.force is None else ", or force it (--force, force=True)"
            raise DiscoverError(
                f"{', '.join(foreign)} in {self.folder} would be replaced, and is not as "
                f"discover_tf wrote it; move it, or choose another folder{forcing}"
            )
        return present

    def _recorded(self) -> set[tuple[str, str]]:
        path = self.folder / LEDGER
        lines = path.read_text("utf-8", "replace").splitlines() if path.exists() else []
        return {(line[:64], line[66:]) for line in lines}

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            where = error.filename or self.folder
            raise DiscoverError(f"cannot write {where}: {error.strerror}") from None


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
