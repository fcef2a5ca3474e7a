"""HDF5 layouts whose order of axes is published, and not stated in the file.

The Well: docs/data_format.md of PolymathicAI/the_well. PDEBench: Takamoto et al. (2022), whose
arrays are (sample, t, x, y, z, channel), less the axes that a file lacks.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from . import cf
from .names import CHANNEL, RUN
from .variable import Index, Variable

_WELL_FIELD = re.compile(r"t([012])_fields/[^/]+")


def in_published_layout(file: Any, variables: list[Variable]) -> list[Variable]:
    """`variables` with their axes named, if the file has one of these layouts."""
    by_key = {v.key: v for v in variables}
    if "dimensions/time" in by_key and "spatial_dims" in file["dimensions"].attrs:
        return _the_well(file, by_key)
    if {"t-coordinate", "x-coordinate"} <= by_key.keys():
        return _pdebench_tensors(by_key)
    return [_pdebench_group(v, by_key) for v in variables]


def _the_well(file: Any, by_key: dict[str, Variable]) -> list[Variable]:
    space = [cf.text(each) for each in np.ravel(file["dimensions"].attrs["spatial_dims"])]
    axes = {name: by_key[f"dimensions/{name}"] for name in ("time", *space)}
    lengths = {name: v.shape[-1] for name, v in axes.items()}
    found = [replace(v, dims=(RUN,) * (len(v.shape) - 1) + (name,)) for name, v in axes.items()]
    for key, v in by_key.items():
        if match := _WELL_FIELD.fullmatch(key):
            found.append(_well_field(v, file[key].attrs, lengths, rank=int(match[1])))
        elif v not in axes.values():
            found.append(replace(v, is_aside=True))
    return found


def _well_field(field: Variable, attributes: Any, lengths: dict[str, int], rank: int) -> Variable:
    """On the whole grid. An axis along which it is constant is absent, or has length 1."""
    time, *space = lengths
    in_time = bool(attributes.get("time_varying", True))
    in_space = np.broadcast_to(attributes.get("dim_varying", True), len(space))
    leading = [RUN] * bool(attributes.get("sample_varying", True)) + [time] * in_time
    if len(field.shape) < len(leading) + len(space) + min(rank, 1):
        space = [name for name, varies in zip(space, in_space, strict=True) if varies]
    stored = [*leading, *space]
    stored += [CHANNEL] * (len(field.shape) - len(stored))
    dims = (*(name for name in lengths if name not in stored), *stored)
    sizes = (1,) * (len(dims) - len(stored)) + field.shape
    shape = tuple(lengths.get(dim, 1) if n == 1 else n for dim, n in zip(dims, sizes, strict=True))

    def read(index: Index) -> np.ndarray:
        own = tuple(each if n > 1 else slice(None) for each, n in zip(index, sizes, strict=True))
        wanted = [len(range(n)[each]) for each, n in zip(index, shape, strict=True)]
        return np.broadcast_to(field.read(own[-len(stored) :]), wanted)

    return replace(field, shape=shape, read=read, dims=dims, is_input=not in_time)


def _pdebench_tensors(by_key: dict[str, Variable]) -> list[Variable]:
    """Its solvers write one time more than they save frames."""
    axes = {name: by_key[key] for name in "txyz" if (key := f"{name}-coordinate") in by_key}
    time, *space = (v.size for v in axes.values())
    found = dict(by_key)
    for key, v in by_key.items():
        if v.shape[-len(axes) :] in ((time, *space), (time - 1, *space)):
            found[key] = _presumed(v, (RUN, *axes)[-len(v.shape) :])
            frames = slice(v.shape[-len(axes)])
            found["t-coordinate"] = axes["t"].named("t").part({"t": frames})
    return list(found.values())


def _pdebench_group(v: Variable, by_key: dict[str, Variable]) -> Variable:
    """0000/data beside 0000/grid/t, 0000/grid/x and so on."""
    if v.name != "data":
        return v
    group = v.key.removesuffix("data")
    axes = {name: by_key[key].size for name in "txyz" if (key := f"{group}grid/{name}") in by_key}
    fits = len(axes) > 1 and v.shape[:-1] == tuple(axes.values())
    return _presumed(v, (*axes, CHANNEL)) if fits else v


def _presumed(v: Variable, dims: tuple[str, ...]) -> Variable:
    return v if v.dims or len(dims) != len(v.shape) else replace(v, dims=dims, is_presumed=True)
