"""Writing the figures and the page."""

import base64
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from .. import __version__
from ..errors import DiscoverError, unknown
from ..result import Result
from ..result.provenance import data_hash
from ..runtime.derived import FIGURE_FORMATS, DerivedFiles
from ..task.regression.dataset import TabularDataset
from .export import exported
from .sections import NAMES, Picture, Section, sections, settings, simulation_section
from .style import WIDTH

if TYPE_CHECKING:
    from ..task.data import Data


_PAGE = "report.html"
_EMBEDDED = "data:image/png;base64,"
_BEFORE_THE_LEDGER = re.compile(rb"<footer>discover_tf 0\.[12]\.0</footer>")


class VizEngine:
    """Draws results into `output_dir`. A report's simulation may take `simulation_seconds`.

    Each figure is written in all of `formats`. A file that is not as a report wrote it is replaced
    only with `force`.
    """

    def __init__(
        self,
        output_dir: str | PathLike[str],
        *,
        simulation_seconds: float = 3.0,
        formats: str | Iterable[str] = FIGURE_FORMATS,
        force: bool = False,
    ) -> None:
        if not simulation_seconds > 0:
            raise DiscoverError(f"simulation_seconds must be positive, not {simulation_seconds}")
        self.output_dir, self.simulation_seconds = Path(output_dir), simulation_seconds
        listed = formats.split(",") if isinstance(formats, str) else formats
        self.formats = tuple(dict.fromkeys(str(each).strip(" .").lower() for each in listed))
        for each in set(self.formats) - set(FIGURE_FORMATS):
            raise unknown("format", each, FIGURE_FORMATS)
        self._files = DerivedFiles(self.output_dir, _is_of_an_earlier_report, force)

    def check_folder(self) -> None:
        """Refuse now, before a long fit, a folder whose own files have a report's names."""
        self._files.check([_PAGE, *(f"{name}.{each}" for name in NAMES for each in self.formats)])

    def render_all(
        self, result: Result, algorithm: str | None = None, dataset: "Data | None" = None
    ) -> Path:
        """Write each figure and a self-contained report.html, and return the page's path.

        `dataset` is what the equation is tried on: a grid to simulate, or a table to predict.
        """
        if not isinstance(result, Result):
            raise DiscoverError(f"expected model.result_, not a {type(result).__name__}")
        if algorithm is not None:
            _check_algorithm(algorithm)
        if dataset is not None and not result.preview.coords:
            result = _on_table(result, dataset)
        simulation = self._simulation(result, dataset)
        chapters = [(each, sections(each)) for each in (result, *result.others)]
        chapters[0][1][2:2] = simulation  # after the equation and its fit
        files: dict[str, bytes] = {}
        tried_on = getattr(dataset, "name", None)
        page = _html(chapters, partial(self._image, files), algorithm=algorithm, tried_on=tried_on)
        self._files.write(files | {_PAGE: page.encode()})
        return self.output_dir / _PAGE

    def _simulation(self, result: Result, dataset: "Data | None") -> list[Section]:
        if not result.preview.coords:
            return []
        data, run = result.data if dataset is None else dataset, None
        if result.preview.points and (dataset is None or _is_what_was_fitted(result, dataset)):
            return []  # its solution is drawn already, from a better start than the first frame
        if data is not None:
            from ..simulate import matching_run  # loads numba

            run = matching_run([each.best.equation for each in (result, *result.others)], data)
        return [simulation_section(result, run, self.simulation_seconds)] if result.equation else []

    def _image(self, files: dict[str, bytes], picture: Picture, chapter: int) -> str:
        """Add a figure to `files`, and give it back as a data address."""
        # Numbered rather than named after the left side, which is the user's text.
        name = f"equation{chapter}_" * (chapter > 1) + picture.name
        drawn = exported(picture.figure, name, dict.fromkeys(("png", *self.formats)))
        files |= {f"{name}.{each}": drawn[f"{name}.{each}"] for each in self.formats}
        return _EMBEDDED + base64.b64encode(drawn[f"{name}.png"]).decode()


def _html(
    chapters: list[tuple[Result, list[Section]]], image: Callable[[Picture, int], str], **facts: Any
) -> str:
    source = resources.files(__package__).joinpath("report.html.j2").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    return template.render(
        chapters=chapters,
        image=image,
        settings=settings,
        cell=_cell,
        half_width=WIDTH * 0.7,
        version=__version__,
        **facts,
    )


def _is_of_an_earlier_report(path: Path) -> bool:
    """Such a page names its version, and holds a copy of each of its figures."""
    page = path.with_name(_PAGE)
    text = page.read_bytes() if page.is_file() else b""
    if not _BEFORE_THE_LEDGER.search(text):
        return False
    return (
        path == page or b'%s%s"' % (_EMBEDDED.encode(), base64.b64encode(path.read_bytes())) in text
    )


def _is_what_was_fitted(result: Result, dataset: "Data") -> bool:
    return data_hash(dataset) == result.provenance.get("data_sha256")


def _check_algorithm(algorithm: str) -> None:
    from ..model import ALGORITHM

    if algorithm != ALGORITHM:
        raise unknown("algorithm", algorithm, [ALGORITHM])


def _on_table(result: Result, table: "Data") -> Result:
    """The result with its predictions made for the rows of `table`."""
    equation = result.best.equation
    needed = list(equation.symbols())
    if (
        not isinstance(table, TabularDataset)
        or table.target_name != equation.lhs
        or not set(needed) <= set(table.var_names)
    ):
        raise DiscoverError(f"dataset must be a table with target {equation.lhs!r} and {needed}")
    predicted = equation.evaluate(dict(zip(table.var_names, table.X.T, strict=True)))
    units = {**result.preview.units, **table.units}
    preview = replace(result.preview, observed=table.y, predicted=predicted, units=units)
    return replace(result, preview=preview)


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "\N{CHECK MARK}" if value else ""
    return f"{value:.5g}" if isinstance(value, float) else str(value)
