"""Writing the figures and the page."""

import base64
from dataclasses import replace
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from .. import __version__
from ..errors import DiscoverError, unknown
from ..result import Result
from ..task.regression.dataset import TabularDataset
from .sections import Picture, Section, sections, settings, simulation_section
from .style import WIDTH

if TYPE_CHECKING:
    from ..task.task import Data


class VizEngine:
    """Draws results into `output_dir`. A report's simulation may take `simulation_seconds`."""

    def __init__(self, output_dir: str | PathLike[str], *, simulation_seconds: float = 3.0) -> None:
        if not simulation_seconds > 0:
            raise DiscoverError(f"simulation_seconds must be positive, not {simulation_seconds}")
        self.output_dir, self.simulation_seconds = Path(output_dir), simulation_seconds

    def render_all(
        self, result: Result, algorithm: str | None = None, dataset: "Data | None" = None
    ) -> Path:
        """Write each figure as PNG and a self-contained report.html, and return the page's path.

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
        page = self.output_dir / "report.html"
        try:
            self.output_dir.mkdir(parents=True, exist_ok=True)
            tried_on = getattr(dataset, "name", None)
            page.write_text(self._html(chapters, algorithm=algorithm, tried_on=tried_on), "utf-8")
        except OSError as error:
            raise DiscoverError(f"cannot write {page}: {error.strerror}") from None
        return page

    def _simulation(self, result: Result, dataset: "Data | None") -> list[Section]:
        if not result.preview.coords:
            return []
        data, run = result.data if dataset is None else dataset, None
        if data is not None:
            from ..simulate import matching_run  # loads numba and SciPy's solvers

            run = matching_run(result, data)
        return [simulation_section(result, run, self.simulation_seconds)] if result.equation else []

    def _html(self, chapters: list[tuple[Result, list[Section]]], **facts: Any) -> str:
        source = resources.files(__package__).joinpath("report.html.j2").read_text("utf-8")
        template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
        return template.render(
            chapters=chapters,
            image=self._image,
            settings=settings,
            cell=_cell,
            half_width=WIDTH * 0.7,
            version=__version__,
            **facts,
        )

    def _image(self, picture: Picture, chapter: int) -> str:
        """Save a figure, and give it back as a data address."""
        # Numbered rather than named after the left side, which is the user's text.
        path = self.output_dir / f"{f'equation{chapter}_' * (chapter > 1)}{picture.name}.png"
        picture.figure.savefig(path, dpi="figure", pil_kwargs={"compress_level": 3})
        return "data:image/png;base64," + base64.b64encode(path.read_bytes()).decode()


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
