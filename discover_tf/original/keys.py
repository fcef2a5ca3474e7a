"""Every key of the original's configs, by its dotted name, and what becomes of it."""

from collections.abc import Mapping
from typing import Any

from ..errors import DiscoverError, unknown

Values = dict[str, Any]

OUR_SECTION = "discover_tf"

# Key: its default, and the DiscoverConfig field that takes its value.
DIRECT: dict[str, tuple[Any, str]] = {
    "experiment.seed": (0, "seed"),
    "task.add_const": (False, "add_const"),
    "task.spatial_error": (None, "balance_axes"),
    "training.batch_size": (500, "batch_size"),
    "training.epsilon": (0.05, "epsilon"),
    "training.baseline": ("R_e", "baseline"),
    "training.b_jumpstart": (False, "baseline_jumpstart"),
    "training.hof": (100, "hall_of_fame"),
    "state_manager.observe_action": (False, "observe_action"),
    "state_manager.observe_parent": (True, "observe_parent"),
    "state_manager.observe_sibling": (True, "observe_sibling"),
    "state_manager.observe_dangling": (False, "observe_dangling"),
    "state_manager.embedding": (False, "use_embedding"),
    "state_manager.embedding_size": (8, "embedding_dim"),
    "controller.cell": ("lstm", "cell"),
    "controller.optimizer": ("adam", "optimizer"),
    "controller.num_layers": (1, "num_layers"),
    "controller.num_units": (32, "num_units"),
    "controller.learning_rate": (0.001, "learning_rate"),
    "controller.entropy_weight": (0.005, "entropy_weight"),
    "controller.pqt_k": (10, "pqt_k"),
    "controller.pqt_batch_size": (1, "pqt_batch_size"),
    "controller.attention": (False, "attention"),
    "controller.atten_len": (20, "attn_length"),
    "gp_agg.run_gp_agg": (False, "aggregator"),
    "prior.repeat.on": (False, "use_repeat_prior"),
    "prior.inverse.on": (False, "use_inverse_prior"),
    "prior.trig.on": (False, "use_trig_prior"),
    "prior.const.on": (False, "use_const_prior"),
    "prior.no_inputs.on": (False, "use_no_inputs_prior"),
    "prior.laplace_child.on": (False, "use_laplace_child_prior"),
    "prior.uniform_arity.on": (False, "use_uniform_arity_prior"),
    "prior.diff_left.on": (False, "use_diff_left_prior"),
    "prior.diff_left_strict.on": (False, "use_diff_child_prior"),
    "prior.diff_right.on": (False, "use_diff_right_prior"),
    "prior.diff_descedent.on": (False, "use_diff_descendant_prior"),
    "prior.diff_descedent2.on": (False, "use_linear_diff_prior"),
}

# Key: its default, and the PINNConfig field that takes its value in MODE2.
PINN: dict[str, tuple[Any, str]] = {
    "pinn.number_layer": (8, "number_layer"),
    "pinn.n_hidden": (20, "n_hidden"),
    "pinn.activation": ("sin", "activation"),
    "pinn.lr": (0.001, "lr"),
    "pinn.duration": (500, "early_stop_patience"),
    "pinn.pinn_epoch": (1000, "pinn_epoch"),
    "pinn.coef_pde": (1.0, "coef_pde"),
    "pinn.iter_num": (2, "n_cycles"),
    "pinn.data_ratio": (1.0, "obs_ratio"),
    "pinn.noise": (0.0, "added_noise"),
    "pinn.coll_data": (50_000, "n_collocation"),
    "pinn.local_sample": (False, "local_sample"),
    "task.cut_ratio": (0.03, "collocation_cut_ratio"),
}

# Key: its default. `translate` and `optimizer` read these.
TRANSLATED: Values = {
    "experiment.logdir": "./log",
    "task.task_type": "pde",
    "task.dataset": None,
    "task.function_set": None,
    "task.metric_params": [0.01],
    "task.threshold": 1e-12,
    "task.protected": False,
    "task.max_depth": None,
    "task.use_torch": False,
    "training.n_epochs": None,
    "training.n_samples": 2_000_000,
    "training.alpha": 0.5,
    "training.complexity": "token",
    "training.default_terms": [],
    "training.const_optimizer": "dummy",
    "training.verbose": True,
    "training.early_stopping": True,
    "training.save_pareto_front": True,
    "training.stability_selection": False,
    "training.save_rewards": False,
    "training.save_all_rewards": False,
    "training.save_top_samples_per_batch": 0,
    "controller.max_length": 256,
    "controller.entropy_gamma": 1.0,
    "controller.pqt": False,
    "controller.pqt_weight": 200.0,
    "controller.pqt_use_pg": False,
    "gp_agg.gp": {},
    "gp_agg.STRidge": {},
    "pinn.use_pinn": False,
    "prior.relational": [],
    "prior.length.on": False,
    "prior.length.min_": 4,
    "prior.length.max_": 30,
    "prior.repeat.tokens": "const",
    "prior.repeat.min_": None,
    "prior.repeat.max_": 3,
    "prior.soft_length.on": False,
    "prior.soft_length.loc": 10,
    "prior.soft_length.scale": 5,
    OUR_SECTION: {},
}

DEFAULTS: Values = {key: default for key, (default, _) in (DIRECT | PINN).items()} | TRANSLATED


def _under(section: str, names: str) -> list[str]:
    return [f"{section}.{name}" for name in names.split()]


# Key: the values that are accepted. Any other asks for something that is not available.
FIXED: dict[str, tuple[Any, ...]] = {
    "task.metric": ("pde_reward",),
    "training.const_params": ({}, None),
    "state_manager.type": ("hierarchical",),
    "controller.initializer": ("zeros",),
    **dict.fromkeys(("task.eq_num", "task.data_amount", "training.n_cores_batch"), (1,)),
    **dict.fromkeys(_under("task", "reward_noise data_noise_level"), (0,)),
    **dict.fromkeys(_under("task", "extra_metric_test n_input_var data_info"), (None,)),
    "task.decision_tree_threshold_set": ([], None),
    **dict.fromkeys(
        (
            *_under("task", "use_meta_data"),
            *_under("training", "use_memory eval_all use_start_size remove_same save_all_epoch"),
            *_under("training", "save_positional_entropy save_cache save_token_count"),
            *_under("prior", "count_constraints language_model.on"),
            *_under("prior", "subgrid_des_constraint.on subgrid_des_constraint2.on"),
            "gp_meld.run_gp_meld",
            "parameterized.on",
        ),
        (False,),
    ),
}

# These tune something that is off, steer printing and plots, or describe an earlier run.
IDLE = {
    *_under("experiment", "timestamp task_name save_path starting_seed"),
    *_under("task", "extra_metric_test_params reward_noise_type normalize_variance"),
    *_under("task", "sym_true_input"),
    *_under("training", "debug memory_capacity warm_start memory_threshold"),
    *_under("training", "save_summary save_cache_r_min save_freq"),
    *_under("controller", "summary debug"),
    *_under("gp_meld", "verbose generations p_crossover p_mutate tournament_size train_n"),
    *_under("gp_meld", "mutate_tree_max"),
    *_under("pinn", "use_variance input_dim out_dim generation_type data_type eq_num"),
    *_under("parameterized", "validation_type iter"),
    *_under("postprocess", "show_count save_plots"),
    *_under("prior", "language_model.weight"),
}

_KEYS = sorted({*DEFAULTS, *FIXED, *IDLE})
_SECTIONS = {key.rsplit(".", cut)[0] for key in _KEYS for cut in (1, 2)} - {*_KEYS}


def flatten(section: Any, name: str = "") -> Values:
    """A config's values by dotted key."""
    if name.startswith("prior.") and isinstance(section, list):
        in_use = [each for each in section if not isinstance(each, Mapping) or each.get("on")]
        if len(in_use) > 1:
            raise DiscoverError(f"{name} is on more than once; only prior.relational may be")
        section = in_use[0] if in_use else {"on": False}
    if not isinstance(section, Mapping):
        raise DiscoverError(f"{name or 'a config'} must be an object, in braces")
    values: Values = {}
    for last, value in section.items():
        key = f"{name}.{last}" if name else str(last)
        if key in _SECTIONS:
            values |= flatten(value, key)
        elif key in _KEYS:
            values[key] = value
        else:
            raise unknown("key", key, [*_KEYS, *sorted(_SECTIONS)])
    return values


def nest(values: Values) -> Values:
    document: Values = {}
    for key, value in values.items():
        *path, last = key.split(".")
        section = document
        for name in path:
            section = section.setdefault(name, {})
        section[last] = value
    return document
