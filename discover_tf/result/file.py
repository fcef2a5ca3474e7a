"""A result as versioned JSON. docs/results.md describes the format."""

import base64
import json
import math
from os import PathLike
from pathlib import Path
from typing import Any, get_type_hints

import msgspec
import numpy as np
import pandas as pd

from ..config import DiscoverConfig
from ..equation import Equation
from ..errors import DiscoverError
from ..functions.custom import check
from ..library import Variables
from ..runtime.atomic import replacing
from .entries import decode_entry, decode_number, encode_entry, encode_number
from .history import Record
from .migrations import migrated
from .preview import Preview
from .records import Entry, Findings
from .schema import SavedEntry, SavedPreview, SavedResult, SavedTerm, SavedVariables

FORMAT, VERSION = "discover_tf.result", 4
MAX_BYTES = 256 * 2**20

_PLAIN = (
    "noise",
    "notes",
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


def save(result: Findings, path: str | PathLike[str], force: bool) -> None:
    if not force and not _may_replace(Path(path)):
        raise DiscoverError(f"{path} exists and is not a result; choose another name or force it")
    document = {"format": FORMAT, "version": VERSION, **_encode(result)}
    with replacing(path) as file:
        file.write(json.dumps(document, allow_nan=False).encode())


def _may_replace(path: Path) -> bool:
    try:
        if path.is_file() and path.stat().st_size:
            _document(path)
    except (OSError, ValueError, RecursionError):
        return False
    return True


def load[R: Findings](path: str | PathLike[str], kind: type[R]) -> R:
    try:
        document = _document(Path(path))
        if (version := document["version"]) not in range(1, VERSION + 1):
            raise ValueError(f"its format is version {version!r}; upgrade discover_tf")
        return _decode(msgspec.convert(migrated(document, version, _answer), SavedResult), kind)
    except (
        *(OSError, ValueError, LookupError, TypeError),
        *(AttributeError, ArithmeticError, RecursionError, msgspec.ValidationError),
    ) as error:
        causes: dict[type, object] = {
            KeyError: f"it lacks {error}",
            json.JSONDecodeError: "it is not a saved result",
        }
        cause = causes.get(type(error), error)
        raise DiscoverError(f"cannot read {path}: {cause}") from None


def _document(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES >> 20} MB")
    document = json.loads(path.read_bytes())
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("it is not a saved result")
    return document


def _encode(result: Findings) -> dict[str, Any]:
    equation, preview = result.best.equation, result.preview
    history = result.history.astype(object).where(result.history.notna(), None)
    return {
        "equation": result.headline(),  # for people; not read back
        "lhs": equation.lhs,
        "variables": equation.variables.stored(),
        **{name: getattr(result, name) for name in _PLAIN},
        "best": encode_entry(result.best),
        "terms": _encode_terms(result),
        "inner_numbers": list(map(encode_number, result.inner_numbers)),
        **{name: list(map(encode_entry, getattr(result, name))) for name in _ENTRY_LISTS},
        "stability_votes": [(encode_entry(entry), n) for entry, n in result.stability_votes],
        "config": result.config.stored(),
        "history": history.to_dict("list"),
        "preview": {
            "coords": {axis: values.tolist() for axis, values in preview.coords.items()},
            "windows": {axis: values.tolist() for axis, values in preview.windows.items()},
            "points": {axis: _encode_array(values) for axis, values in preview.points.items()},
            "field_name": preview.field_name,
            "units": preview.units,
            **{name: _encode_array(getattr(preview, name)) for name in _ARRAYS},
        },
        "others": list(map(_encode, result.others)),
    }


def _encode_terms(result: Findings) -> list[SavedTerm]:
    terms = result.best.equation.terms
    errors = result.uncertainties or [None] * len(terms)
    rows = zip(terms.items(), errors, result.preview.contributions, strict=True)
    return [
        SavedTerm(term=str(term), coefficient=weight, uncertainty=error, contribution=size)
        for (term, weight), error, size in rows
    ]


def _decode[R: Findings](saved: SavedResult, kind: type[R]) -> R:
    variables = _variables(saved["variables"])

    def entry(item: SavedEntry) -> Entry:
        return decode_entry(item, saved["lhs"], variables)

    best, by_name = entry(saved["best"]), dict[str, Any](saved)
    rows = _rows_of(best.equation, saved["terms"])
    lists: dict[str, Any] = {name: tuple(map(entry, by_name[name])) for name in _ENTRY_LISTS}
    return kind(
        best=best,
        history=_history(saved["history"]),
        config=DiscoverConfig(**saved["config"]),
        preview=_preview(saved["preview"], variables, tuple(row["contribution"] for row in rows)),
        uncertainties=tuple(e for row in rows if (e := row["uncertainty"]) is not None),
        inner_numbers=tuple(decode_number(each, best.equation) for each in saved["inner_numbers"]),
        stability_votes=tuple((entry(item), n) for item, n in saved["stability_votes"]),
        others=tuple(_decode(each, kind) for each in saved["others"]),
        **{name: by_name[name] for name in _PLAIN},
        **lists,
    )


def _answer(saved: dict[str, Any]) -> Equation:
    variables = _variables(msgspec.convert(saved["variables"], SavedVariables))
    return decode_entry(msgspec.convert(saved["best"], SavedEntry), "", variables).equation


def _variables(saved: SavedVariables) -> Variables:
    variables = Variables(saved["fields"], saved["axes"]).with_forms(saved.get("operators", {}))
    for row in variables.operators:
        check(row)
    return variables


def _rows_of(equation: Equation, rows: list[SavedTerm]) -> list[SavedTerm]:
    """In the order of its terms. If SymPy now spells one otherwise, its coefficient tells."""
    if len(rows) != len(equation.terms) or len({row["uncertainty"] is None for row in rows}) > 1:
        raise ValueError("its terms are not those of its equation")
    named = {row["term"]: row for row in rows}
    return [
        named.get(str(term)) or min(rows, key=lambda row: abs(row["coefficient"] - weight))
        for term, weight in equation.terms.items()
    ]


def _history(saved: dict[str, list[Any]]) -> pd.DataFrame:
    columns = {}
    for name, kind in get_type_hints(Record).items():
        try:
            values = msgspec.convert(saved[name], list[kind | None])  # type: ignore[valid-type]
        except msgspec.ValidationError as error:
            raise ValueError(f"{error} of history.{name}") from None
        columns[name] = [math.nan if value is None else value for value in values]
    return pd.DataFrame(columns)


def _preview(saved: SavedPreview, variables: Variables, sizes: tuple[float, ...]) -> Preview:
    coords, windows = (
        {axis: np.array(values) for axis, values in each.items()}
        for each in (saved["coords"], saved["windows"])
    )
    field = saved["field"]
    if {tuple(coords), tuple(windows or coords)} != {variables.axes} or bool(field) != bool(coords):
        raise ValueError("its preview is not on the data's axes")
    points = saved.get("points", {})
    if points and tuple(points) != variables.axes:
        raise ValueError("its measurements are not on the data's axes")
    observed = _decode_array(saved["observed"], {} if points else windows or coords)
    return Preview(
        coords=coords,
        field_name=saved["field_name"],
        field=_decode_array(field, coords) if field else None,
        observed=observed,
        predicted=_decode_array(saved["predicted"], {}).reshape(observed.shape),
        contributions=sizes,
        units=saved["units"],
        windows=windows,
        points={a: _decode_array(each, {}).reshape(observed.shape) for a, each in points.items()},
    )


def _encode_array(values: np.ndarray | None) -> str | None:
    return None if values is None else base64.b64encode(values.astype("<f8").tobytes()).decode()


def _decode_array(data: bytes, axes: dict[str, np.ndarray]) -> np.ndarray:
    return np.frombuffer(data, "<f8").reshape([len(values) for values in axes.values()] or [-1])
