"""Observations and priors against those recorded from the original."""

import json

import numpy as np
import pytest
from conftest import REFERENCE, recorded

import discover_tf as kd
from discover_tf.library import Library, Variables
from discover_tf.prior import JointPrior, make_priors
from discover_tf.runtime.tf_runtime import tf
from discover_tf.subroutines import TreeTracker
from discover_tf.tf_state_manager import StateManager

LIBRARIES = json.loads((REFERENCE / "original/priors_libraries.json").read_text())
VARIABLES = Variables(("u", "v"), ("x", "y", "t"))
PAPER = kd.DiscoverConfig.paper_preset("chafee-infante")
CONFIGS = {
    "chafee": PAPER,
    "rich2d": PAPER.replace(
        min_length=5,
        max_length=20,
        repeat_tokens=["add", "sub"],
        repeat_max=3,
        use_no_inputs_prior=True,
        use_uniform_arity_prior=True,
        soft_length_loc=12,
    ),
}
OUR_NAMES = {
    "diff_descedent": "diff_descendant",
    "diff_descedent2": "linear_diff",
    "diff_left_strict": "diff_child",
}


def walk(name):
    """The library, its recorded rows, and each row's partial tree in a lane of its own."""
    library = Library.of(VARIABLES, LIBRARIES[name]["tokens"])
    rows = [row for row in recorded("original/priors.jsonl") if row["library"] == name]
    prefixes = [library.encode(row["prefix"]) for row in rows]
    tracker = TreeTracker(library, CONFIGS[name].max_length, len(rows))
    advance = tf.function(tracker.advance, jit_compile=True, autograph=False)
    tree, stack = tracker.empty_tree(), tracker.empty_stack()
    for step in range(max(map(len, prefixes))):
        going = np.array([step < len(prefix) for prefix in prefixes])
        tokens = np.array([prefix[step] if step < len(prefix) else 0 for prefix in prefixes])
        advanced, stack = advance(tree, stack, tokens, np.array(step))
        tree = tf.nest.map_structure(
            lambda new, old, going=going: tf.where(going, new, old), advanced, tree
        )
    return library, rows, tree


def assert_adjusts(ours, recorded_rows):
    expected = np.nan_to_num(np.array(recorded_rows, float), nan=-np.inf)
    np.testing.assert_allclose(np.transpose(ours), expected, rtol=1e-6)


@pytest.mark.parametrize("name", LIBRARIES)
def test_observations_and_priors(name):
    library, rows, tree = walk(name)
    observed = StateManager.from_config(library, PAPER).observe(tree)
    assert np.transpose(observed).tolist() == [row["obs"] for row in rows]

    priors = make_priors(library, CONFIGS[name])
    assert_adjusts(JointPrior(library, tuple(priors.values()))(tree), [row["sum"] for row in rows])
    for theirs in rows[0]["priors"]:
        parts = [p for key, p in priors.items() if key.startswith(OUR_NAMES.get(theirs, theirs))]
        ours = JointPrior(library, tuple(parts))(tree)
        assert_adjusts(ours, [row["priors"][theirs] for row in rows])


def test_the_priors_that_no_shipped_config_uses():
    library, rows, tree = walk("rich2d")
    for theirs, arguments in LIBRARIES["rich2d"]["extra_priors"].items():
        if arguments.get("type") == "relational":
            relation = {key: value for key, value in arguments.items() if key != "type"}
            relation["relationship"] = relation["relationship"].replace("desc", "ldesc")
            prior = make_priors(library, PAPER.replace(relational_priors=[relation]))[
                "relational_0"
            ]
        else:
            config = PAPER.replace(**{f"use_{OUR_NAMES[theirs]}_prior": True})
            prior = make_priors(library, config)[OUR_NAMES[theirs]]
        assert_adjusts(JointPrior(library, (prior,))(tree), [row["extra"][theirs] for row in rows])
