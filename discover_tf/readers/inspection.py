"""What a source holds and how it would be read. Of a grid, only the last two frames are read."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from ..errors import DiscoverError
from .build import Layout
from .options import Options
from .runs import layouts, series_in
from .series import Contents, Series
from .source import from_contents, is_name, load, opened
from .variable import Variable

_MOST_LISTED = 40


def inspect(source: Any, **options: Any) -> str:
    """Takes the arguments of `load`. If that would refuse the source, the text ends with why."""
    lines: list[str] = []
    try:
        lines.extend(described(source, **options))
    except DiscoverError as error:
        if not lines:
            raise
        lines.append(f"It cannot be read so: {error}")
    return "\n".join(lines)


def described(source: Any, **given: Any) -> Iterator[str]:
    """The lines, as far as they go before any refusal."""
    if is_name(source):
        yield repr(load(source, **given))
        return
    options = Options.of(**given)
    with opened(source, options) as (contents, name), ExitStack() as files:
        yield from _held(contents, files)
        yield ""
        if options.target is None:
            yield from _runs(layouts(contents, options, files))
        else:
            yield f"It is read as {from_contents(contents, options, name)!r}"


def _held(contents: Contents | Series, files: ExitStack) -> Iterator[str]:
    if isinstance(series := series_in(contents), Series):
        first, last = series.members[0], series.members[-1]
        yield f"It has {len(series.members)} parts, {first.name} to {last.name}. The first holds:"
        variables = series.contents(first, files)[0]
    else:
        yield "It holds:"
        variables = series[0]
    yield from _aligned([(v.key, _shape(v), _unit(v)) for v in variables[:_MOST_LISTED]])
    if len(variables) > _MOST_LISTED:
        yield f"  and {len(variables) - _MOST_LISTED} more"


def _runs(runs: Sequence[Layout]) -> Iterator[str]:
    run = runs[0]
    kind = "scattered points" if run.is_scattered else "a grid"
    yield f"It is read as {kind}" + f" with {len(runs)} runs. The first has" * (len(runs) > 1) + ":"
    rows = []
    for name, v in run.coords.items():
        role = "time" if name == list(run.coords)[-1] else "space"
        span = f"{v.size} points from {np.nanmin(v.values):g} to {np.nanmax(v.values):g}"
        rows.append((role, name, f"from {v.key}", f"{span} {_unit(v)}"))
    for name, v in run.fields.items():
        role = "input" if v.is_input else "field"
        rows.append((role, name, f"from {v.key}", f"stored as {_shape(v)} {_unit(v)}"))
    yield from _aligned(rows)
    ending = run.ending().read("")
    yield f"Equations are sought for {', '.join(ending.left_sides)}."
    if ending.periodic:
        yield f"Periodic: {', '.join(sorted(ending.periodic))}."
    yield from ending.remarks


def _shape(v: Variable) -> str:
    axes = (f"{dim}: {n}" if dim else str(n) for dim, n in zip(v.long_dims, v.lengths, strict=True))
    return f"({', '.join(axes)})"


def _unit(v: Variable) -> str:
    return v.unit or ("dates" if v.is_time else "")


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield ("  " + "  ".join(map(str.ljust, row, widths))).rstrip()
