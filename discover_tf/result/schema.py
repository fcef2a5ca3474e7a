"""What a saved result holds. Reading checks every value against this."""

from typing import Annotated, Any, NotRequired, TypedDict

from msgspec import Meta

from .records import Verdict

Count = Annotated[int, Meta(ge=0)]


class SavedVariables(TypedDict):
    fields: tuple[str, ...]
    axes: tuple[str, ...]
    operators: NotRequired[dict[str, str]]  # the form of each of the user's


class SavedCurve(TypedDict):
    name: str
    argument: str
    low: float
    high: float
    width: float
    coefficients: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]


class SavedNumber(TypedDict):
    """One inner number of the answer."""

    part: Count
    positions: tuple[Count, ...]
    value: float
    uncertainty: float | None  # None if the data does not bound it
    is_snapped: bool
    name: str


class SavedEntry(TypedDict):
    tokens: list[str]
    parts: list[tuple[float, list[str]]]
    is_factored: NotRequired[bool]
    curves: NotRequired[list[SavedCurve]]
    reward: float
    nmse: float
    complexity: Count


class SavedTerm(TypedDict):
    """One term of the answer."""

    term: str
    coefficient: float
    uncertainty: float | None
    contribution: float


class SavedPreview(TypedDict):
    coords: dict[str, list[float]]
    windows: dict[str, list[float]]
    points: NotRequired[dict[str, bytes]]
    field_name: str
    units: dict[str, str]
    field: bytes | None  # base64 in the file
    observed: bytes
    predicted: bytes


class SavedResult(TypedDict):
    lhs: str
    variables: SavedVariables
    verdict: Verdict
    best: SavedEntry
    terms: list[SavedTerm]
    inner_numbers: list[SavedNumber]
    front: list[SavedEntry]
    hall_of_fame: list[SavedEntry]
    rivals: list[SavedEntry]
    stability_votes: list[tuple[SavedEntry, Count]]
    noise: dict[str, float]
    selection_rates: dict[str, float]
    notes: tuple[str, ...]
    provenance: dict[str, str | dict[str, str]]
    dataset_name: str
    stop_reason: str
    seconds: dict[str, float]
    n_points: Count
    n_left_out: Count
    config: dict[str, Any]
    history: dict[str, list[Any]]
    preview: SavedPreview
    others: list["SavedResult"]
