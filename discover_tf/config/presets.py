"""Named settings, and the numerics that each reference code uses on the published data."""

from typing import Any

from ..errors import unknown
from ..program import MAX_PROGRAM_LENGTH

Fields = dict[str, Any]

_SEARCH: Fields = {
    "n_iterations": 100,
    "batch_size": 500,
    "epsilon": 0.02,
    "learning_rate": 0.0025,
    "entropy_weight": 0.03,
    "entropy_gamma": 0.7,
    "num_units": 32,
    "attention": True,
    "initializer": "zeros",
    "max_length": 256,
    "soft_length_loc": 10,
    "aggregator": False,
}

_KD: Fields = {
    **_SEARCH,
    "reference": "kd",
    "library": {
        "operators": ["add", "mul", "div", "diff_x", "diff2_x", "diff3_x", "n2", "n3"],
        "every_axis": True,
    },
}

_ORIGINAL: Fields = {
    **_SEARCH,
    "reference": "original",
    "library": {
        "operators": ["add", "mul", "div", "diff", "diff2", "diff3", "n2", "n3"],
        "numbered": True,
    },
    "min_length": 3,
    "attn_length": 20,
    "embedding_dim": 8,
    "quantile_counts_invalid": True,
    "baseline_jumpstart": False,
    "max_diff_order": None,
    "use_diff_child_prior": False,
    "magnitude_filter": None,
}

PAPER_CASES: dict[str, Fields] = {
    "chafee-infante": _ORIGINAL,
    "burgers": {**_ORIGINAL, "max_length": 64},
    "kdv": _ORIGINAL,
    "pde-divide": {**_ORIGINAL, "batch_size": 1000, "epsilon": 0.01},
    "pde-compound": _ORIGINAL,
}

PRESETS: dict[str, Fields] = {
    "auto": {
        **_SEARCH,
        "n_iterations": 2000,
        "patience": 15,
        "max_length": 64,
        "aggregator": None,
        "open_form": None,
        "trajectories": None,
        "use_diff_child_prior": False,
        "mixed_derivatives": None,
    },
    "auto-table": {"batch_size": 1000, "reward_alpha": 0.005, "patience": 100},
    "chafee": _KD,
    "burgers": {**_KD, "max_length": 64},
    **{f"paper-{case}": fields for case, fields in PAPER_CASES.items()},
}

_OUR_NUMERICS: Fields = {
    "stencils": "sixth-order",
    "guards": "none",
    "weak_form": True,
    "crop": (),
    "magnitude_filter": False,
    "max_term_length": MAX_PROGRAM_LENGTH,
    "require_field": False,
    "balance_axes": False,
    "keep_term_signs": False,
}

GRID_ONLY = _OUR_NUMERICS.keys() - {"guards", "magnitude_filter"} | {"aggregator", "noise"}
GRID_ONLY |= {"default_terms", "add_const"}
GRID_ONLY |= {"independent_of", "conservative", "check_units", "mixed_derivatives"}
GRID_ONLY |= {"template", "open_form", "trajectories"}

_REFERENCE_NUMERICS: dict[str, Fields] = {
    "original": {
        "stencils": "original",
        "guards": "strict",
        "weak_form": False,
        "magnitude_filter": True,
        "max_term_length": 16,
        "require_field": True,
        "balance_axes": True,
    },
    "kd": {"stencils": "kd", "guards": "kd", "weak_form": False, "keep_term_signs": True},
}

# What each code's own loader cuts from a published grid.
_REFERENCE_CROPS = {
    ("original", "pde-compound"): [{"axis": "x", "start": 10, "stop": 90}],
    ("kd", "kdv"): [{"axis": "x", "step": 2}],
}


def canonical_name(name: str) -> str:
    """`PDE_divide` and `pde-divide` are one name."""
    return str(name).strip().lower().replace("_", "-")


def named(name: str) -> Fields:
    if canonical_name(name) not in PRESETS:
        raise unknown("preset", name, PRESETS)
    return PRESETS[canonical_name(name)]


def paper(case: str) -> Fields:
    if canonical_name(case) not in PAPER_CASES:
        raise unknown("paper case", case, PAPER_CASES)
    return PAPER_CASES[canonical_name(case)]


def numerics(reference: str | None, published_name: str | None) -> Fields:
    """Values for the scoring fields left as None. A reference's hold on published data only."""
    if reference is None or published_name is None:
        return _OUR_NUMERICS
    crop = _REFERENCE_CROPS.get((reference, published_name), ())
    return {**_OUR_NUMERICS, **_REFERENCE_NUMERICS[reference], "crop": crop}


def table_numerics(published_name: str | None) -> Fields:
    """Only KD fits tables, and its figures for the published ones depend on its guards."""
    return {"guards": "kd" if published_name else "none", "magnitude_filter": False}
