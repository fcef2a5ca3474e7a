"""From the values of the original's keys to our settings. An error names the original's key."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from ..config import DiscoverConfig, Relation
from ..config.schema import conform
from ..errors import DiscoverError, unknown
from ..functions import OPERATORS, number_token
from ..library import Variables
from ..program import MAX_PROGRAM_LENGTH
from . import mode2
from .keys import DIRECT, FIXED, OUR_SECTION, Values

# What the original has no key for.
_ALWAYS: Values = {
    "reference": "original",
    "initializer": "zeros",
    "quantile_counts_invalid": True,
    "max_diff_order": None,
    "magnitude_filter": None,
}
_DEEPEST = MAX_PROGRAM_LENGTH.bit_length() - 1
_RELATION_KEYS = ("on", "targets", "effectors", "relationship")
# Our fields that must be set through the original's keys, which a command line overrides.
OWN_KEYS = {"seed": "experiment.seed", "n_iterations": "training.n_epochs"}


def settings(values: Values, variables: Variables | None = None) -> DiscoverConfig:
    """An index in `default_terms` stands for a token only once `variables` are known."""
    fields, fixed = dict(_ALWAYS), FIXED
    if is_mode2 := _is_mode2(values):
        values, fixed = mode2.as_mode1(values), FIXED | mode2.FIXED
    for key, accepted in fixed.items():
        if values.get(key, accepted[0]) not in accepted:
            raise _unsupported(values, key, f"set it to {json.dumps(accepted[0])}")
    for key, (_, name) in DIRECT.items():
        fields |= _field(values, key, name)
    fields |= _task(values) | _training(values) | _controller(values) | _priors(values)
    operators = fields["library"]["operators"]
    fields["default_terms"] = _default_terms(values, operators, variables)
    own = ours(values)
    if is_mode2:
        fields |= mode2.fields(values, fields["n_iterations"])
        if isinstance(own.get("pinn"), Mapping):
            own["pinn"] = fields["pinn"].replace(**own["pinn"])
    return DiscoverConfig(**fields | own)


def ours(values: Values) -> Values:
    section = values[OUR_SECTION]
    if not isinstance(section, Mapping):
        raise DiscoverError(f"{OUR_SECTION} must be an object, in braces")
    for name in OWN_KEYS.keys() & section.keys():
        raise DiscoverError(f"give {OWN_KEYS[name]} in place of {OUR_SECTION}.{name}")
    return dict(section)


def typed(values: Values, key: str, hint: Any) -> Any:
    return conform(key, values[key], hint)


def _is_mode2(values: Values) -> bool:
    uses_pinn = typed(values, "pinn.use_pinn", bool)
    typed(values, "task.use_torch", bool)
    for key, sign in {"task.use_torch": True, "task.task_type": "pde_pinn"}.items():
        if values[key] == sign and not uses_pinn:
            raise _unsupported(values, key, "MODE2 needs pinn.use_pinn too")
    if values["task.task_type"] not in ("pde", "pde_pinn", None):
        raise _unsupported(values, "task.task_type", 'set it to "pde" or "pde_pinn"')
    return bool(uses_pinn)


def _unsupported(values: Values, key: str, remedy: str) -> DiscoverError:
    return DiscoverError(f"{key} = {json.dumps(values[key])} is not supported; {remedy}")


def _field(values: Values, key: str, name: str) -> Values:
    return {name: DiscoverConfig.checked(name, values[key], called=key)}


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | Mapping) else value


def _task(values: Values) -> Values:
    key = "task.metric_params"
    if len(penalties := typed(values, key, list[float])) != 1:
        raise _unsupported(values, key, "give one number, the charge per term")
    fields = _field({key: penalties[0]}, key, "reward_alpha")
    fields["library"] = {"operators": _operators(values), "numbered": True}
    if typed(values, "task.protected", bool):
        fields["guards"] = "protected"
    if (depth := typed(values, "task.max_depth", int | None)) is not None:
        if depth < 0:
            raise _unsupported(values, "task.max_depth", "give 0 or more")
        fields["max_term_length"] = 2 ** min(depth, _DEEPEST)  # its "depth" is log2 of the length
    return fields


def _operators(values: Values) -> list[str]:
    key = "task.function_set"
    if not values[key]:
        raise DiscoverError(f'{key} is missing; list the operators, such as ["add", "mul", "diff"]')
    names = []
    for name in typed(values, key, list[Any]):
        if str(name) in OPERATORS:
            if OPERATORS[name].protected and not values["task.protected"]:
                raise DiscoverError(f"{name} in {key} needs task.protected, which protects all")
            names.append(name.removeprefix("protected_"))
            continue
        try:
            names.append(Variables(()).token(number_token(float(str(name))).name).name)
        except ValueError:
            raise unknown(f"or unsupported operator in {key}:", name, OPERATORS) from None
    optimizer = typed(values, "training.const_optimizer", Literal["dummy", "scipy"])
    if "const" in names and optimizer == "dummy":
        raise _unsupported(values, "training.const_optimizer", 'a const needs "scipy"')
    return names


def _training(values: Values) -> Values:
    if values["training.n_epochs"] is not None:
        fields = _field(values, "training.n_epochs", "n_iterations")
    else:
        batches = typed(values, "training.n_samples", float) // values["training.batch_size"]
        if batches < 1:
            raise _unsupported(values, "training.n_samples", "give at least training.batch_size")
        fields = {"n_iterations": int(batches)}
    fields["gamma"] = 1 - _field(values, "training.alpha", "gamma")["gamma"]
    threshold = typed(values, "task.threshold", float)
    if typed(values, "training.early_stopping", bool) and threshold > 0:
        fields["early_stopping_nmse"] = threshold
    fields["save_rewards"] = any(
        values[f"training.save_{name}"]
        for name in ("rewards", "all_rewards", "top_samples_per_batch")
    )
    if values["training.stability_selection"]:
        fields |= _field(values, "training.stability_selection", "stability_selection")
        fields |= _field(values, "controller.pqt_k", "stability_queue_capacity")
    for key in ("gp_agg.gp", "gp_agg.STRidge"):
        if values["gp_agg.run_gp_agg"] and values[key]:
            raise _unsupported(values, key, "our aggregator has no settings, so remove it")
    return fields


def _controller(values: Values) -> Values:
    fields: Values = {}
    if values["controller.entropy_gamma"] is not None:
        fields |= _field(values, "controller.entropy_gamma", "entropy_gamma")
    if typed(values, "controller.pqt", bool):
        fields |= _field(values, "controller.pqt_weight", "pqt_weight")
        fields |= _field(values, "controller.pqt_use_pg", "pqt_use_pg")
    return fields


def _priors(values: Values) -> Values:
    fields: Values = {"min_length": 1, "relational_priors": _relations(values)}
    bounds_length = typed(values, "prior.length.on", bool)
    if bounds_length and values["prior.length.min_"] is not None:
        fields |= _field(values, "prior.length.min_", "min_length")
    bounds_length &= values["prior.length.max_"] is not None
    longest = "prior.length.max_" if bounds_length else "controller.max_length"
    fields |= _field(values, longest, "max_length")
    if values["prior.repeat.on"]:
        if values["prior.repeat.min_"] is not None:
            raise _unsupported(values, "prior.repeat.min_", "set it to null")
        key = "prior.repeat.tokens"
        fields |= _field({key: _listed(values[key])}, key, "repeat_tokens")
        fields |= _field(values, "prior.repeat.max_", "repeat_max")
    if typed(values, "prior.soft_length.on", bool):
        typed(values, "prior.soft_length.loc", float)
        fields |= _field(values, "prior.soft_length.loc", "soft_length_loc")
        fields |= _field(values, "prior.soft_length.scale", "soft_length_scale")
    return fields


def _relations(values: Values) -> list[Relation]:
    key, relations = "prior.relational", []
    for given in conform(key, _listed(values[key]), list[Mapping]):
        for name in given.keys() - _RELATION_KEYS:
            raise unknown("key", f"{key}.{name}", [f"{key}.{each}" for each in _RELATION_KEYS])
        if not conform(f"{key}.on", given.get("on", False), bool):
            continue
        kind = given.get("relationship")
        parts = {name: _listed(given.get(name)) for name in ("targets", "effectors")}
        parts["relationship"] = "ldescendant" if kind == "descendant" else kind
        checked = {name: Relation.checked(name, parts[name], f"{key}.{name}") for name in parts}
        relations.append(Relation(**checked))
    return relations


def _default_terms(values: Values, operators: list[str], variables: Variables | None) -> list[str]:
    key = "training.default_terms"

    def name(token: Any) -> str:
        if type(token) is not int or variables is None:
            return token if isinstance(token, str) else str(conform(f"each of {key}", token, float))
        names = [f"x{number + 1}" for number in range(len(variables.space))]
        names += [f"u{number + 1}" for number in range(len(variables.fields))] + operators
        if not 0 <= token < len(names):
            raise DiscoverError(f"{key} has the index {token}, and there are {len(names)} tokens")
        return names[token]

    terms = [t if isinstance(t, list) else [t] for t in typed(values, key, list[Any])]
    return [",".join(map(name, term)) for term in terms if term]
