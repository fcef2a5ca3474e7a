"""Reading a sweep's spec, and checking its shape. `plan` checks it against the data."""

import inspect
import itertools
import json
import math
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import DiscoverError, unknown
from ..readers import load
from ..readers.source import is_name

MAX_BYTES, MAX_RUNS = 1_000_000, 100_000
_KEYS = ("data", "seeds", "preset", "config", "variants", "grid", "baseline")
_READING = tuple(inspect.signature(load).parameters)[1:]
_DATA_KEYS = ("source", "name", "equation", "preset", "config", *_READING)
_NULLS = ("None", "null")  # TOML has no null, and "none" is a value of `guards`

SpecSource = str | PathLike[str] | Mapping[str, Any]
Fields = dict[str, Any]  # config fields; a nested one is named like "library.operators"


class DataSpec(NamedTuple):
    name: str
    sources: list[str]  # several are runs of one system
    reading: dict[str, Any]
    equations: list[str] | None
    fields: Fields  # with "preset", here and in a variant


class Spec(NamedTuple):
    data: list[DataSpec]
    variants: dict[str, Fields]
    grid: dict[str, list[Any]]
    seeds: list[int]
    baseline: str  # the variant that the others are compared with
    folder: Path  # where files and modules are looked for

    def points(self) -> Iterator[Fields]:
        for values in itertools.product(*self.grid.values()):
            yield dict(zip(self.grid, values, strict=True))


@contextmanager
def within(place: object) -> Iterator[None]:
    """Say where in the spec an error arose."""
    try:
        yield
    except DiscoverError as error:
        raise DiscoverError(f"{place}: {error}") from None


def read_spec(source: SpecSource) -> Spec:
    """Files are relative to the spec's folder, or for a dict to the working directory."""
    try:
        if isinstance(source, Mapping):
            return _spec(source, Path())
        path = Path(source).expanduser()
        with within(path):
            return _spec(_parse(path), path.parent)
    except RecursionError:
        raise DiscoverError("the spec is nested too deeply") from None


def _parse(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"a spec may have {MAX_BYTES:,} bytes")
        if path.suffix.lower() == ".json":
            return json.loads(content, object_pairs_hook=_without_repeats)
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise DiscoverError(f"{error.strerror}; check the path") from None
    except UnicodeError:
        raise DiscoverError("this is not UTF-8 text; save it as that") from None
    except ValueError as error:
        raise DiscoverError(f"cannot read it: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _refuse_repeats("the key", (key for key, _ in pairs))
    return dict(pairs)


def _spec(given: Any, base: Path) -> Spec:
    given = _table("the spec", given, _KEYS)
    common = _layer(given)
    data = [_data(each, base, common) for each in _several("data", given.get("data", []))]
    _refuse_repeats("give each data set its own name, as", (each.name for each in data))
    variants = _table("variants", given.get("variants", {})) or {"": {}}
    variants = {name: _fields(f"variant {name!r}", each) for name, each in variants.items()}
    grid = {}
    for name, values in _fields("grid", given.get("grid", {})).items():
        if not _is_list(values):
            raise DiscoverError(f"grid.{name} must be a list of values, such as [{values!r}]")
        grid[name] = [_value(value) for value in _several(f"grid.{name}", values)]
        _refuse_repeats(f"in grid.{name},", map(repr, grid[name]))
        if any(name in each for each in (*variants.values(), *(each.fields for each in data))):
            raise DiscoverError(f"{name} is in the grid, so it cannot be set elsewhere too")
    seeds = _seeds(given.get("seeds", 1))
    count = math.prod(map(len, (data, variants, seeds, *grid.values())))
    if count > MAX_RUNS:
        raise DiscoverError(f"{count:,} runs is over the limit of {MAX_RUNS:,}; split the sweep")
    baseline = given.get("baseline", next(iter(variants)))
    if not isinstance(baseline, str) or baseline not in variants:
        raise unknown("baseline variant", baseline, filter(None, variants))
    return Spec(data, variants, grid, seeds, baseline, base.absolute())


def _data(given: Any, base: Path, common: Fields) -> DataSpec:
    given = {"source": given} if isinstance(given, str | PathLike) else given
    given = _table("a data set", given, _DATA_KEYS)
    sources = _texts("a data set's source", given.get("source", []))
    name = given.get("name", " + ".join(Path(source).stem for source in sources))
    if not isinstance(name, str) or not name:
        raise DiscoverError(f"a data set's name must be text, not {name!r}")
    return DataSpec(
        name,
        [_located(source, base) for source in sources],
        {option: _value(given[option]) for option in _READING if option in given},
        _texts("equation", given["equation"]) if "equation" in given else None,
        common | _layer(given),
    )


def _located(source: str, base: Path) -> str:
    """A data set's name stays as it is."""
    return source if is_name(source, base) else str((base / Path(source).expanduser()).resolve())


def _layer(given: dict[str, Any]) -> Fields:
    preset = {"preset": given["preset"]} if "preset" in given else {}
    return _fields("config", given.get("config", {})) | preset


def _fields(what: str, given: Any) -> Fields:
    fields: Fields = {}
    for name, value in _table(what, given).items():
        if name == "seed":
            raise DiscoverError(f"{what} cannot set seed; use seeds = [...] at the top")
        if isinstance(value, Mapping) and value:
            fields |= {f"{name}.{key}": each for key, each in _fields(name, value).items()}
        else:
            fields[name] = _value(value)
    return fields


def _value(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return {name: _value(each) for name, each in value.items()}
    if isinstance(value, slice):  # as text, which a worker can be sent
        return ":".join("" if n is None else str(n) for n in (value.start, value.stop, value.step))
    return None if isinstance(value, str) and value in _NULLS else value


def _seeds(given: Any) -> list[int]:
    def is_seed(value: Any) -> bool:
        return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0

    if is_seed(given) and given:
        given = range(min(given, MAX_RUNS + 1))
    seeds = list(itertools.islice(given, MAX_RUNS + 1)) if _is_list(given) else []
    if not 0 < len(seeds) <= MAX_RUNS or not all(map(is_seed, seeds)):
        raise DiscoverError(
            f"seeds must be a count from 1 to {MAX_RUNS:,}, or a list such as [0, 1, 2]"
        )
    _refuse_repeats("the seed", seeds)
    return list(map(int, seeds))


def _table(what: str, given: Any, keys: Iterable[str] | None = None) -> dict[str, Any]:
    if not isinstance(given, Mapping) or not all(k and isinstance(k, str) for k in given):
        raise DiscoverError(f"{what} must be a table of names and values, not {given!r:.80}")
    for key in given:
        if keys and key not in keys:
            raise unknown(f"key of {what}", key, keys)
    return dict(given)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range | np.ndarray)


def _several(what: str, given: Any) -> list[Any]:
    """A single value stands for a list of one."""
    values = list(given) if _is_list(given) else [given]
    if not values:
        raise DiscoverError(f"{what} is missing or empty")
    return values


def _texts(what: str, given: Any) -> list[str]:
    values = _several(what, given)
    if not all(isinstance(value, str | PathLike) and value for value in values):
        raise DiscoverError(f"{what} must be text, or a list of texts, not {given!r:.80}")
    return list(map(str, values))


def _refuse_repeats(what: str, values: Iterable[Any]) -> None:
    for value, count in Counter(values).most_common(1):
        if count > 1:
            raise DiscoverError(f"{what} {value} appears twice")
