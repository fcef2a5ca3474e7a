"""From all that a source holds to the layouts of its runs."""

from contextlib import ExitStack
from dataclasses import replace

from ..errors import DiscoverError
from . import snapshots
from .build import Layout, check_runs, lay_out, picked
from .names import CHANNEL, RUN, further_axis
from .options import Options
from .series import Contents, Series, in_groups
from .variable import NoGridError, listed


def series_in(contents: Contents | Series) -> Contents | Series:
    return contents if isinstance(contents, Series) else in_groups(*contents) or contents


def layouts(contents: Contents | Series, options: Options, files: ExitStack) -> list[Layout]:
    series = series_in(contents)
    if not isinstance(series, Series):
        return lay_out(*series)
    own = [v for v in series.contents(series.members[0], files)[0] if v not in series.shared]
    lists_channels = options.axes and further_axis(options.axes[0]) == CHANNEL
    if lists_channels and len(own) == 1 and len(own[0].lengths) == len(options.axes) - 1:
        return _as_fields(series, options, files)
    notes = []
    if unused := [v for v in series.shared if v.size > 1 and v.name in {each.name for each in own}]:
        notes.append(f"{listed(unused)} outside the numbered parts is not used.")
    try:
        runs = _as_runs(series, options, files)
        if len(runs) > 1 and (series.is_files or len(own) == 1):
            order = ",".join(next(iter(runs[0].fields.values())).long_dims)
            other_way = f"; --axes {CHANNEL},{order} reads them as fields" * (len(own) == 1)
            notes.append(f"The parts from {series.members[0].name} on are read as runs{other_way}.")
    except NoGridError as error:
        runs = _as_snapshots(series, options, str(error).partition(";")[0])
    return [replace(run, notes=(*notes, *run.notes)) for run in runs]


def _as_runs(series: Series, options: Options, files: ExitStack) -> list[Layout]:
    """Raises `NoGridError` only if the first member is no run."""
    members, for_each = series.members, []
    for word, part in options.select:
        if further_axis(word) == RUN:
            members = [members[k] for k in picked(word, part, len(members))]
        else:
            for_each.append((word, part))
    runs: list[Layout] = []
    total = 0
    for member in members:
        variables, remaining = series.contents(member, files)
        try:
            own = lay_out(variables, replace(remaining, select=tuple(for_each)))
        except DiscoverError as error:
            kind = DiscoverError if runs else type(error)
            raise kind(f"{member.name}: {error}") from error.__cause__
        if runs and own[0].fields.keys() != runs[0].fields.keys():
            raise DiscoverError(f"{member.name} has other fields than {members[0].name}")
        runs += own
        check_runs(runs[0], total := total + sum(each.size for each in own))
    return runs


def _as_snapshots(series: Series, options: Options, why_no_runs: str) -> list[Layout]:
    try:
        return lay_out(*snapshots.joined(series, options))
    except DiscoverError as error:
        raise DiscoverError(f"{error} (nor are they runs: {why_no_runs})") from error.__cause__


def _as_fields(series: Series, options: Options, files: ExitStack) -> list[Layout]:
    fields = []
    for number, member in enumerate(series.members, 1):
        array = series.contents(member, files)[0][0]
        fields.append(replace(array, key=f"{array.name}{number}", name=f"{array.name}{number}"))
    return lay_out([*fields, *series.shared], replace(options, axes=options.axes[1:], sheet=None))
