"""The fields of KD's documentation: their defaults, their effect, and the page that lists them."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import discover_tf as kd
from discover_tf.controller import Controller, Update

# Each field's documented default, another value, and the fields without which it is idle.
SCAFFOLD = {"diagnostic_scaffold": True}
FIELDS = {
    "n_iterations": (2000, 2, {}),
    "seed": (0, 1, {}),
    "min_length": (2, 3, {}),
    "max_length": (15, 7, {}),
    "batch_size": (16, 40, {}),
    "num_units": (16, 4, {}),
    "num_layers": (1, 2, {}),
    "embedding_dim": (4, 2, {"use_embedding": True}),
    "observe_parent": (True, False, {}),
    "observe_sibling": (True, False, {}),
    "observe_action": (False, True, {}),
    "observe_dangling": (False, True, {}),
    "use_embedding": (False, True, {}),
    "attention": (False, True, {}),
    "attn_length": (10, 2, {"attention": True}),
    "initializer": ("xavier", "zeros", {}),
    "epsilon": (0.05, 0.5, {}),
    "baseline": ("R_e", "ewma_R", {}),
    "entropy_weight": (0.005, 0.1, {}),
    "gamma": (0.5, 0.9, {"baseline": "ewma_R"}),
    "reward_alpha": (0.01, 0.02, {}),
    "learning_rate": (0.001, 0.1, {}),
    "entropy_gamma": (1.0, 0.5, {}),
    "max_diff_order": (4, 1, {}),
    "use_repeat_prior": (True, False, {"repeat_max": 0}),
    "repeat_tokens": (["add"], ["mul"], {"repeat_max": 0}),
    "repeat_max": (5, 0, {}),
    "use_trig_prior": (True, False, {}),
    "use_inverse_prior": (True, False, {}),
    "use_diff_descendant_prior": (True, False, {"use_diff_child_prior": False}),
    "use_diff_child_prior": (True, False, {}),
    "soft_length_loc": (None, 3, {}),
    "soft_length_scale": (5.0, 1, {"soft_length_loc": 3}),
    "stability_selection": (0, 3, {}),
    "stability_queue_capacity": (10, 3, {"stability_selection": 3, "reward_alpha": 0}),
    "magnitude_filter": (False, True, {}),
    "diagnostic_scaffold": (False, True, {}),
    "diagnostic_scaffold_diffusion_tokens": ((), ("diff2_x",), SCAFFOLD),
    "diagnostic_scaffold_reaction_tokens": ((), ("exp",), SCAFFOLD),
    "diagnostic_scaffold_root_tokens": (("add", "sub"), ("mul",), SCAFFOLD),
    "diagnostic_scaffold_neutral_tokens": (
        (),
        ("exp",),
        SCAFFOLD | {"diagnostic_scaffold_reaction_tokens": ["exp"]},
    ),
    "token_bias_tokens": ((), ("u",), {}),
    "token_bias_weight": (0.0, 2, {"token_bias_tokens": ["u"]}),
}
# Shown below by a test of their own.
SEPARATE = {"token_bias_tokens", "stability_queue_capacity"}
# These change the draws whatever the weights are.
PRIORS = {"min_length", "max_diff_order", "repeat_tokens", "repeat_max"}
PRIORS |= {name for name in FIELDS if name.endswith("_prior")}
PRIORS |= {name for name in FIELDS if name.startswith(("soft_length", "diagnostic", "token_bias"))}
BASE = {
    "n_iterations": 3,
    "batch_size": 100,
    "aggregator": False,
    "selection": "reward",
    "library": {"operators": ["add", "mul", "exp", "log", "diff_x", "diff2_x"]},
}
OUTCOMES = {}


def outcome(**fields):
    config = kd.DiscoverConfig(**BASE | fields)
    if repr(config) not in OUTCOMES:
        result = kd.Model(config=config, verbose=False).fit(kd.load_dataset("demo-burgers")).result_
        OUTCOMES[repr(config)] = result.history.to_csv(), len(result.stability_votes)
    return OUTCOMES[repr(config)]


def without_training(**fields):
    """The outcome with no learner, which takes longer to compile than the rest takes to run."""

    def update(controller, programs, _loss_weights):
        return Update(*np.zeros((2, len(programs))), np.zeros(controller.weights.shape))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Controller, "compile", lambda _: None)
        patch.setattr(Controller, "update", update)
        return outcome(**fields, learning_rate=0)


def test_defaults():
    config = kd.DiscoverConfig()
    assert {name: getattr(config, name) for name in FIELDS} == {
        n: row[0] for n, row in FIELDS.items()
    }
    assert (config.pinn, config.library) == (None, kd.LibraryConfig())


@pytest.mark.parametrize("name", [name for name in FIELDS if name not in SEPARATE])
def test_a_field_changes_the_run(name):
    _, other, context = FIELDS[name]
    run = without_training if name in PRIORS else outcome
    assert run(**context) != run(**context | {name: other})


def test_training_works_under_the_optional_priors():
    names = "min_length", "soft_length_loc", "token_bias_tokens", "token_bias_weight"
    fields = {name: FIELDS[name][1] for name in names} | SCAFFOLD
    fields["diagnostic_scaffold_diffusion_tokens"] = ["diff2_x"]
    fields["diagnostic_scaffold_reaction_tokens"] = ["exp"]
    assert outcome(**fields) != outcome(**fields, learning_rate=0.1)


def test_token_bias_tokens():
    u, x = (without_training(token_bias_tokens=[name], token_bias_weight=2) for name in "ux")
    assert u != x


def test_the_stability_queue_bounds_the_finalists():
    """Among these draws, several fit alike and merge, so a small pool leaves fewer."""
    small, large = (outcome(stability_selection=9, stability_queue_capacity=n) for n in (9, 90))
    assert small[1] < large[1]


def test_the_reference_page_is_up_to_date():
    script = runpy.run_path(str(Path(__file__).parents[1] / "scripts/config_reference.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run scripts/config_reference.py"
