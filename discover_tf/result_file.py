"""A result as versioned JSON. docs/results.md describes the format."""

import base64
import dataclasses
import json
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .atomic import replacing
from .config import DiscoverConfig
from .equation import Equation
from .errors import DiscoverError
from .library import Variables
from .preview import Preview
from .program import MAX_PROGRAM_LENGTH, Program
from .result import Entry, Result

FORMAT, VERSION = "discover_tf.result", 2
MAX_BYTES = 256 * 2**20

_PLAIN = (
    "noise",
    "selection_rates",
    "verdict",
    "provenance",
    "dataset_name",
    "stop_reason",
    "seconds",
    "n_points",
    "n_left_out",
)
_ENTRY_LISTS = ("front", "hall_of_fame", "rivals")
_ARRAYS = ("field", "observed", "predicted")


def save(result: Result, path: str | PathLike[str]) -> None:
    document = {"format": FORMAT, "version": VERSION, **_encode(result)}
    with replacing(path) as file:
        file.write(json.dumps(document, allow_nan=False).encode())


def load(path: str | PathLike[str]) -> Result:
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES >> 20} MB")
        document = json.loads(Path(path).read_bytes())
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ValueError("it is not a saved result")
        if document["version"] not in range(1, VERSION + 1):
            raise ValueError(f"its format is version {document['version']!r}; upgrade discover_tf")
        return _decode(_from_version_1(document) if document["version"] == 1 else document)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        causes: dict[type, object] = {
            KeyError: f"it lacks {error}",
            json.JSONDecodeError: "it is not a saved result",
        }
        cause = causes.get(type(error), error)
        raise DiscoverError(f"cannot read {path}: {cause}") from None


def _from_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    added: dict[str, Any] = {"provenance": {}, "noise": {}, "selection_rates": {}, "notes": []}
    return saved | added | {"others": list(map(_from_version_1, saved["others"]))}


def _encode(result: Result) -> dict[str, Any]:
    equation, preview = result.best.equation, result.preview
    history = result.history.astype(object).where(result.history.notna(), None)
    return {
        "equation": result.headline(),  # for people; not read back
        "lhs": equation.lhs,
        "variables": dataclasses.asdict(equation.variables),
        **{name: getattr(result, name) for name in _PLAIN},
        "best": _encode_entry(result.best),
        "uncertainties": result.uncertainties,
        "notes": result.notes,
        **{name: list(map(_encode_entry, getattr(result, name))) for name in _ENTRY_LISTS},
        "stability_votes": [(_encode_entry(entry), n) for entry, n in result.stability_votes],
        "config": dataclasses.asdict(result.config),
        "history": history.to_dict("list"),
        "preview": {
            "coords": {axis: values.tolist() for axis, values in preview.coords.items()},
            "field_name": preview.field_name,
            "units": preview.units,
            "contributions": preview.contributions,
            **{name: _encode_array(getattr(preview, name)) for name in _ARRAYS},
        },
        "others": list(map(_encode, result.others)),
    }


def _decode(saved: dict[str, Any]) -> Result:
    variables = Variables(*(tuple(map(str, saved["variables"][key])) for key in ("fields", "axes")))

    def program(names: list[str]) -> Program:
        found = Program.of(variables, names)
        if len(names) > MAX_PROGRAM_LENGTH or not found.is_complete:
            raise ValueError("a program is not one complete tree")
        return found

    def entry(item: dict[str, Any]) -> Entry:
        parts = tuple((float(weight), program(names)) for weight, names in item["parts"])
        figures = float(item["reward"]), float(item["nmse"]), int(item["complexity"])
        return Entry(
            Equation(str(saved["lhs"]), parts, variables), program(item["tokens"]), *figures
        )

    shown = saved["preview"]
    coords = {axis: np.array(values, float) for axis, values in shown["coords"].items()}
    shape = [len(values) for values in coords.values()] or [-1]
    arrays = {name: _decode_array(shown[name], shape) for name in _ARRAYS}
    contributions = tuple(map(float, shown["contributions"]))
    history = {
        name: [np.nan if value is None else value for value in values]
        for name, values in saved["history"].items()
    }
    lists: dict[str, Any] = {name: tuple(map(entry, saved[name])) for name in _ENTRY_LISTS}
    return Result(
        best=entry(saved["best"]),
        history=pd.DataFrame(history),
        config=DiscoverConfig(**saved["config"]),
        preview=Preview(
            coords, shown["field_name"], contributions=contributions, units=shown["units"], **arrays
        ),
        uncertainties=tuple(map(float, saved["uncertainties"])),
        notes=tuple(map(str, saved["notes"])),
        stability_votes=tuple((entry(item), int(n)) for item, n in saved["stability_votes"]),
        others=tuple(map(_decode, saved["others"])),
        **{name: saved[name] for name in _PLAIN},
        **lists,
    )


def _encode_entry(entry: Entry) -> dict[str, Any]:
    return {
        "tokens": entry.program.names,
        "parts": [(weight, term.names) for weight, term in entry.equation.parts],
        "reward": entry.reward,
        "nmse": entry.nmse,
        "complexity": entry.complexity,
    }


def _encode_array(values: np.ndarray | None) -> str | None:
    return None if values is None else base64.b64encode(values.astype("<f8").tobytes()).decode()


def _decode_array(text: str | None, shape: list[int]) -> Any:
    return None if text is None else np.frombuffer(base64.b64decode(text), "<f8").reshape(shape)
