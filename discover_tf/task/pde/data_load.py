"""Named data sets: the published ones, and small ones from our own solvers."""

from collections.abc import Mapping
from functools import partial
from importlib import resources
from typing import Any

import numpy as np

from ...config.presets import canonical_name
from ...errors import unknown
from ..regression.dataset import TabularDataset
from .dataset import PDEDataset
from .download import DATA_PACKAGE, published_file, registry


def list_datasets() -> list[str]:
    return list(registry()["datasets"])


def load_dataset(name: str) -> Any:
    """The whole grid, or the table, of a named set. Published files are downloaded on first use."""
    key = canonical_name(name)
    if key not in list_datasets():
        raise unknown("data set", name, list_datasets())
    entry = registry()["datasets"][key]
    if "table" in entry:
        values, (*columns, target) = np.load(published_file(entry["table"])), entry["columns"]
        X, y = values[:, : len(columns)], values[:, len(columns)]
        table = TabularDataset(X, y, columns, target, name=key, units=entry["units"])
        table.published_as = key
        return table
    arrays = _arrays(entry)
    axes = entry.get("axes", ["x", "t"])
    stored_order = entry.get("stored", axes)
    dataset = PDEDataset.from_arrays(
        coords={axis: arrays[axis] for axis in axes},
        fields={"u": arrays["u"].transpose([stored_order.index(axis) for axis in axes])},
        lhs=entry.get("lhs", "u_t"),
        periodic=entry.get("periodic"),
        name=key,
    )
    if "embedded" not in entry:
        object.__setattr__(dataset, "published_as", key)
    return dataset


def _arrays(entry: Mapping[str, Any]) -> dict[str, Any]:
    if "embedded" in entry:
        with resources.files(DATA_PACKAGE).joinpath(entry["embedded"]).open("rb") as file:
            return dict(np.load(file))
    if "mat" in entry:
        from scipy.io import loadmat

        contents = loadmat(published_file(entry["mat"]))
        return {name: contents[key] for name, key in entry["keys"].items()}
    arrays = {name: np.load(published_file(file)) for name, file in entry["npy"].items()}
    return arrays | {name: np.linspace(*span) for name, span in entry.get("linspace", {}).items()}


def load_tlc_cc(target: str = "start") -> TabularDataset:
    """Column chromatography: the "start" or the "end" retention volume."""
    names = {"start": "tlc-cc", "end": "tlc-cc-end"}
    if target not in names:
        raise unknown("target", target, names)
    return load_dataset(names[target])


load_chafee_infante = partial(load_dataset, "chafee-infante")
load_burgers = partial(load_dataset, "burgers")
load_kdv = partial(load_dataset, "kdv")
load_pde_divide = partial(load_dataset, "pde-divide")
load_pde_compound = partial(load_dataset, "pde-compound")
load_allen_cahn = partial(load_dataset, "allen-cahn")
load_convection_diffusion = partial(load_dataset, "convection-diffusion")
load_burgers_2d = partial(load_dataset, "burgers-2d")
load_wave = partial(load_dataset, "wave")
load_klein_gordon = partial(load_dataset, "klein-gordon")
