"""Numbered files, groups or cells. Each is a run, or else a snapshot of one run."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import DiscoverError
from . import limits
from .array_files import BARE
from .formats import open_file, stem_and_suffix
from .options import Options
from .roles import axis_of
from .variable import Variable, foremost

# As in u_010, t0.25, t=-3 and t0p25.
_NUMBER = re.compile(r"((?:(?<==)-)?\d+(?:[.p]\d+)?(?:[eE][-+]?\d+)?)")
ENDS_WITH_TIME = re.compile(r"(^|[-_. /])(t|time)[_=]?$", re.IGNORECASE)

Contents = tuple[list[Variable], Options]


class Member(NamedTuple):
    name: str
    numbers: tuple[float, ...]  # those in its name that tell it from the others
    open: Callable[[ExitStack], Contents]


@dataclass(frozen=True)
class Series:
    members: Sequence[Member]
    shared: list[Variable]  # such as one grid for them all
    prefix: str = ""  # the text before the number
    is_files: bool = False

    def contents(self, member: Member, files: ExitStack) -> Contents:
        try:
            own, options = member.open(files)
        except DiscoverError as error:
            raise DiscoverError(f"{member.name}: {error}") from error.__cause__
        names = {v.name for v in own}
        return [*own, *(v for v in self.shared if v.name not in names)], options


def in_groups(variables: list[Variable], options: Options) -> Series | None:
    """From keys such as 0000/data, run2/u or U/1, unless the options name one of them."""
    own: dict[float, list[Variable]] = defaultdict(list)
    names, shared, prefix = {}, [], ""
    wanted = {each.key.strip("/").casefold() for each in (*options.coords, *options.fields)}
    wanted.add((options.target or "").casefold())
    frames = _stems_of_frames(variables)
    for v in variables:
        parts = v.key.split("/")
        *groups, leaf = parts
        numbered = [k for k, part in enumerate(groups) if len(_NUMBER.findall(part)) == 1]
        if groups and _NUMBER.fullmatch(leaf):
            numbered.append(len(groups))
        elif (stem := _stem(v.key)) in frames and stem != v.key and not numbered:
            numbered, parts = [len(parts)], [*groups, _array_name(stem.rpartition("/")[2]), leaf]
        if not numbered:
            shared.append(v)
            continue
        if v.key.casefold() in wanted:
            return None
        label = parts.pop(numbered[0])
        *_, prefix, digits, _ = _NUMBER.split(label)
        names[number := _value(digits)] = v.key[: v.key.index(label) + len(label)]
        own[number].append(replace(v, key="/".join(parts), name=parts[-1]))
    first = next(iter(own.values()), [])
    alike = len({tuple(sorted(v.key for v in each)) for each in own.values()}) == 1
    if len(own) < 2 or not alike or len({v.key for v in first}) < len(first):
        return None
    # A source whose top level holds the field is read from there, whatever else it has.
    arrays = [v for v in (*shared, *first) if len(v.lengths) > 1]
    if arrays and max(foremost(arrays), key=lambda v: v.size) not in first:
        return None
    members = [
        Member(names[number], (number,), partial(_held, own[number], options))
        for number in sorted(own)
    ]
    return Series(members, shared, prefix)


def _stems_of_frames(variables: Sequence[Variable]) -> set[str]:
    """Arrays u_0, u_1, ... are frames if they lack a time axis, and there is one for each time."""
    times = {v.size for v in variables if len(v.lengths) == 1 and axis_of(v) == "t"}
    arrays = (v for v in variables if v.size > 1 and times.isdisjoint(v.lengths))
    counts = Counter(_stem(v.key) for v in arrays)
    return {stem for stem, count in counts.items() if count in times}


def _stem(key: str) -> str:
    return re.sub(r"[\d.]*\d$", "", key)


def _value(number: str) -> float:
    return float(number.replace("p", "."))


def _array_name(before_number: str) -> str:
    """The u of u_, u_t= or u_step."""
    return re.sub(r"[-_. ](t|time|step)$", "", before_number.rstrip("-_. =")) or BARE


def _held(variables: list[Variable], options: Options, _files: ExitStack) -> Contents:
    return [replace(v, is_aside=False) for v in variables], options


def in_files(paths: Sequence[Path], options: Options, files: ExitStack) -> Series | Contents:
    """Files whose paths differ only in a number are the members. The rest is shared."""
    if len(paths) == 1:
        return open_file(paths[0], options, files)
    limits.check_size("files", len(paths), limits.MAX_MEMBERS)
    root = os.path.commonpath([path.absolute().parent for path in paths])
    names = {path: path.absolute().relative_to(root) for path in paths}
    pieces = {
        p: _NUMBER.split((n.parent / stem_and_suffix(n)[0]).as_posix()) for p, n in names.items()
    }
    by_pattern: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for path in paths:
        by_pattern[(*pieces[path][::2], path.suffix)].append(path)
    longest = max(map(len, by_pattern.values()))
    if longest == 1:
        return _unnumbered(paths, options, files)
    by_number: dict[tuple[float, ...], list[tuple[Path, str]]] = defaultdict(list)
    shared, prefix = [], ""
    for pattern, group in by_pattern.items():
        if len(group) == 1:
            shared += _shared(group[0], options, files)
            continue
        numbers = [tuple(map(_value, pieces[path][1::2])) for path in group]
        if len(group) < longest or len(set(numbers)) < len(numbers):
            raise DiscoverError(
                f"the {len(group)} files like {names[group[0]]} do not match the others one to "
                "one; pick a series with a pattern, such as 'u_*.npy'"
            )
        columns = list(zip(*numbers, strict=True))
        varying = [k for k, column in enumerate(columns) if len(set(column)) > 1]
        times = [k for k in varying if ENDS_WITH_TIME.search(pattern[k])]
        varying = [k for k in times if len(set(columns[k])) == len(group)][:1] or varying
        prefix, stem = pattern[varying[0]], _NUMBER.split(stem_and_suffix(group[0])[0])[0]
        name = _array_name(stem) if longest < len(paths) else ""
        for path, own in zip(group, numbers, strict=True):
            by_number[tuple(own[k] for k in varying)].append((path, name))
    members = [
        Member(str(names[group[0][0]]), numbers, partial(_opened, group, options))
        for numbers, group in sorted(by_number.items())
    ]
    return Series(members, shared, prefix, is_files=True)


def _unnumbered(paths: Sequence[Path], options: Options, files: ExitStack) -> Series | Contents:
    """Files with the same keys, as cold.nc and warm.nc, are members. Others make one source."""
    held = {path: own for path in paths if (own := _shared(path, options, files))}
    if len(held) > 1 and len({frozenset(v.key for v in own) for own in held.values()}) == 1:
        members = [Member(p.name, (), partial(_opened, [(p, "")], options)) for p in held]
        return Series(members, [], is_files=True)
    return _merged(held), options


def _merged(held: Mapping[Path, list[Variable]]) -> list[Variable]:
    """A file for each field, with a copy of the coordinates in each."""
    by_key: dict[str, Variable] = {}
    for path, own in held.items():
        for v in own:
            first = by_key.setdefault(v.key, v)
            if first is not v and len(v.lengths) and not np.array_equal(first.stored(), v.stored()):
                raise DiscoverError(
                    f"{path.name} and another file differ in {v.key!r}, so they are not one "
                    "source; list the files to read"
                )
    return list(by_key.values())


def _opened(group: Sequence[tuple[Path, str]], options: Options, files: ExitStack) -> Contents:
    held, remaining = {}, options
    for path, name in group:
        own, remaining = open_file(path, options, files)
        held[path] = _called(name, own)
    return _merged(held), remaining


def _shared(path: Path, options: Options, files: ExitStack) -> list[Variable]:
    """Notes that hold no table are passed over."""
    try:
        return _called(stem_and_suffix(path)[0], open_file(path, options, files)[0])
    except DiscoverError as error:
        if path.suffix.lower() == ".txt":
            return []
        raise DiscoverError(f"{path.name}: {error}") from error.__cause__


def _called(name: str, variables: list[Variable]) -> list[Variable]:
    """An array with no name of its own takes that of its file."""
    is_bare = name and [v.key for v in variables] == [BARE]
    return [replace(variables[0], key=name, name=name)] if is_bare else variables
