"""Numbered files, groups or cells. Each is a run, or else a snapshot of one run."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ..errors import DiscoverError
from . import limits
from .array_files import BARE
from .formats import open_file, stem_and_suffix
from .options import Options
from .variable import Variable, foremost

_NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)")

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
    for v in variables:
        parts = v.key.split("/")
        numbered = [
            k
            for k, part in enumerate(parts)
            if len(_NUMBER.findall(part)) == 1 and (k < len(parts) - 1 or (k and part.isdecimal()))
        ]
        if not numbered:
            shared.append(v)
            continue
        if v.key.casefold() in wanted:
            return None
        label = parts.pop(numbered[0])
        prefix, number, _ = _NUMBER.split(label)
        names[float(number)] = "/".join([*parts[: numbered[0]], label])
        own[float(number)].append(replace(v, key="/".join(parts), name=parts[-1]))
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


def _held(variables: list[Variable], options: Options, _files: ExitStack) -> Contents:
    return [replace(v, is_aside=False) for v in variables], options


def in_files(paths: Sequence[Path], options: Options, files: ExitStack) -> Series:
    """Files whose names differ only in a number are the members. The rest is shared."""
    limits.check_size("files", len(paths), limits.MAX_MEMBERS)
    by_pattern: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for path in paths:
        by_pattern[(*_pieces(path)[::2], path.suffix)].append(path)
    longest = max(map(len, by_pattern.values()))
    by_number: dict[tuple[float, ...], list[tuple[Path, str]]] = defaultdict(list)
    shared, prefix = [], ""
    for pattern, group in by_pattern.items():
        if len(group) == 1:
            shared += _shared(group[0], options, files)
            continue
        if len(group) < longest:
            raise DiscoverError(
                f"there are {len(group)} files like {group[0].name}, and {longest} of another "
                "kind; pick one kind with a pattern, such as 'u_*.npy'"
            )
        numbers = [tuple(map(float, _pieces(path)[1::2])) for path in group]
        varying = [k for k, column in enumerate(zip(*numbers, strict=True)) if len(set(column)) > 1]
        if len(set(numbers)) < len(numbers):  # the same name in several folders
            return in_order(paths, options)
        prefix = pattern[varying[0]]
        name = (
            re.sub(r"[-_. ](t|time|step)$", "", pattern[0].rstrip("-_. ="))
            if longest < len(paths)
            else ""
        )
        for path, own in zip(group, numbers, strict=True):
            by_number[tuple(own[k] for k in varying)].append((path, name))
    members = [
        Member(group[0][0].name, numbers, partial(_opened, group, options))
        for numbers, group in sorted(by_number.items())
    ]
    return Series(members, shared, prefix)


def in_order(paths: Sequence[Path], options: Options) -> Series:
    """Each file is a member, as for cold.nc and warm.nc."""
    return Series([Member(str(p), (), partial(_opened, [(p, "")], options)) for p in paths], [])


def _pieces(path: Path) -> list[str]:
    """Text and numbers, in turn."""
    return _NUMBER.split(stem_and_suffix(path)[0])


def _opened(group: Sequence[tuple[Path, str]], options: Options, files: ExitStack) -> Contents:
    opened = [open_file(path, options, files) for path, _ in group]
    pairs = zip(opened, group, strict=True)
    return [v for (own, _), (_, name) in pairs for v in _called(name, own)], opened[0][1]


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
