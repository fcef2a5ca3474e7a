"""Filling in the settings that a config leaves to the data. Doing so twice changes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..config import DiscoverConfig, LibraryConfig, presets
from ..equation.template import has_unknowns, read_stated
from ..errors import DiscoverError, unknown
from ..functions import DERIVATIVE_ORDERS, OPERATORS, Op, derivative_name
from ..library import Variables
from ..program import MAX_PROGRAM_LENGTH
from .pde.dataset import PDEDataset
from .pde.independence import without_barred_coordinates
from .pde.spaces import can_smooth
from .pde.units import Units
from .regression.dataset import TabularDataset

_TABLE_OPERATORS = ["add", "sub", "mul", "div"]
_POINTWISE_OPERATORS = ["add", "mul", "div", "n2", "n3", "sin", "cos", "exp"]
_FOR_STENCILS = ("stencils", "crop", "noise")
_FOR_MEASURED_FRONT = ("conservative", "check_units", "mixed_derivatives", "template", "open_form")
_OPEN_FORM_STEPS = ("flux_forms", "write_formulas", "snap_numbers")
_FINALISTS = 3


def settle_grid(
    config: DiscoverConfig, runs: Sequence[PDEDataset], lhs: str, *, with_library: bool
) -> DiscoverConfig:
    published_name = runs[0].published_as if len(runs) == 1 else None
    config = _with_selection(_fill(config, presets.numerics(config.reference, published_name)))
    if config.noise and not can_smooth(config):
        raise DiscoverError("noise needs weak_form=True and stencils='sixth-order'")
    for crop in config.crop or ():
        if crop.axis not in runs[0].coords:
            raise unknown("axis to crop", crop.axis, runs[0].coords)
    may_mix = config.selection == "front" and not runs[0].is_steady(lhs)
    config = _fill(config, {"mixed_derivatives": may_mix})
    config = _with_open_form(config, variables_of(runs[0], config))
    if config.check_units:
        if any(run.units != runs[0].units for run in runs):
            raise DiscoverError("check_units needs the same units in every run")
        Units(runs[0].variables, runs[0].units, config.coefficient_units)
    return _with_library(config, runs, lhs) if with_library else config


def settle_points(config: DiscoverConfig, data: PDEDataset, lhs: str) -> DiscoverConfig:
    """For the PINN mode, which has no stencils and always ends with stability selection."""
    if data.parameters or not data.variables.space:
        raise DiscoverError(
            "the PINN mode needs a space axis and takes no parameters; give a grid, and no pinn"
        )
    for name in _FOR_STENCILS:
        if getattr(config, name) not in (None, ()):
            raise DiscoverError(f"{name} has no meaning in the PINN mode; leave it out")
    for name in _FOR_MEASURED_FRONT:
        if getattr(config, name):
            raise DiscoverError(f"{name} needs gridded data, and does not work in the PINN mode")
    _refuse_open_form_steps(config)
    if any(has_unknowns(text, data.variables) for text in config.required_terms):
        raise DiscoverError("a required term with unknowns needs gridded data, and no PINN mode")
    if config.guards == "protected":
        raise DiscoverError("guards='protected' has jumps, which the PINN mode cannot enforce")
    numerics = presets.numerics(config.reference, data.published_as)
    config = _fill(config, {k: v for k, v in numerics.items() if k not in _FOR_STENCILS})
    finalists = config.stability_selection or min(_FINALISTS, config.stability_queue_capacity)
    config = _with_selection(config.replace(stability_selection=0))
    return _with_library(config.replace(stability_selection=finalists), [data], lhs)


def _with_open_form(config: DiscoverConfig, variables: Variables) -> DiscoverConfig:
    """Formulas have a vocabulary and priors of their own, which must not overrule the user's."""
    stated = read_stated(config.template, config.required_terms, variables)
    obstacles = {
        "selection='reward'": config.selection == "reward",
        "aggregator=False": not config.aggregator,
        "relational_priors": config.relational_priors,
        "custom_priors": config.custom_priors,
    }
    obstacle = next((name for name, applies in obstacles.items() if applies), None)
    if obstacle and (stated or config.open_form):
        asked = "a term with unknowns" if stated else "open_form=True"
        raise DiscoverError(f"{asked} cannot be used with {obstacle}")
    config = _fill(config, {"open_form": not obstacle and config.library.operators is None})
    if not (stated or config.open_form):
        _refuse_open_form_steps(config)
    return config


def _refuse_open_form_steps(config: DiscoverConfig) -> None:
    for name in _OPEN_FORM_STEPS:
        if not getattr(config, name):
            raise DiscoverError(f"{name}=False needs gridded data, and open_form or a template")


def _with_selection(config: DiscoverConfig) -> DiscoverConfig:
    obstacle = _obstacle_to_front(config)
    config = _fill(config, {"aggregator": True, "selection": "reward" if obstacle else "front"})
    if config.selection == "front" and obstacle:
        raise DiscoverError(f"selection='front' cannot be used with {obstacle}")
    _check_term_rules(config)
    return config


def _with_library(config: DiscoverConfig, runs: Sequence[PDEDataset], lhs: str) -> DiscoverConfig:
    *space, time = runs[0].variables.axes
    time_order = runs[0].parse_left_side(lhs)[2]
    # A steady law singles out no axis, so its left side has its highest order.
    orders = DERIVATIVE_ORDERS[: time_order if runs[0].is_steady(lhs) else None]
    derivatives = [derivative_name(order, axis) for axis in space for order in orders]
    derivatives += [derivative_name(n, time) for n in range(1, time_order)]
    is_positive = (all(np.fmin.reduce(r.inputs[f], None) > 0 for r in runs) for f in runs[0].inputs)
    operators = [*_POINTWISE_OPERATORS, *["log", "sqrt"] * any(is_positive), *derivatives]
    variables = variables_of(runs[0], config)
    library = _spell_out(config.library, variables, operators)
    _require_kind("coordinate", list(config.independent_of), Op.COORDINATE, variables)
    return config.replace(
        library=without_barred_coordinates(library, config, variables, time_order)
    )


def settle_table(
    config: DiscoverConfig, table: TabularDataset, *, with_library: bool
) -> DiscoverConfig:
    for name in presets.GRID_ONLY:
        if getattr(config, name) not in (None, (), False):
            raise DiscoverError(f"{name} has no meaning on a table")
    _refuse_open_form_steps(config)
    config = _fill(config, presets.table_numerics(table.published_as) | {"selection": "reward"})
    if config.guards == "protected":
        raise DiscoverError(
            "guards='protected' is for grids; a table's formula could not show them"
        )
    if config.selection == "front":
        raise DiscoverError("selection='front' has no meaning on a table; see pareto_front()")
    _check_term_rules(config)
    if not with_library:
        return config
    return config.replace(
        library=_spell_out(config.library, variables_of(table, config), _TABLE_OPERATORS)
    )


def variables_of(data: PDEDataset | TabularDataset, config: DiscoverConfig) -> Variables:
    """The data's names, and the user's operators."""
    variables = data.variables
    for row in (each.value for each in config.custom_operators):
        if row.name in variables.known_tokens:
            raise DiscoverError(f"the operator {row.name} has the name of another token; rename it")
        if config.device == "cuda":
            raise DiscoverError("custom_operators are compiled for the CPU; use device='auto'")
        variables = replace(variables, operators=(*variables.operators, row))
    return variables


def library_names(config: DiscoverConfig) -> list[str]:
    library = config.library
    return [*(library.coord_vars or ()), *(library.state_vars or ()), *(library.operators or ())]


def obstacle_to_trajectories(config: DiscoverConfig) -> str | None:
    """The first setting that needs a grid's stencils, or a choice by reward."""
    obstacles = {
        "selection='reward'": config.selection == "reward",
        "aggregator=False": config.aggregator is False,
        "mixed_derivatives": config.mixed_derivatives,
        "device='cuda'": config.device == "cuda",
        "the const token": config.library.constants or "const" in (config.library.operators or ()),
        "stencils": config.stencils not in (None, "sixth-order"),
        "reference": config.reference,
        "crop": config.crop,
    }
    first = next((name for name, applies in obstacles.items() if applies), None)
    return first or _obstacle_to_front(_fill(config, presets.numerics(None, None)))


def _obstacle_to_front(config: DiscoverConfig) -> str | None:
    """The first setting that only a choice by reward can honour."""
    obstacles = {
        "weak_form=False": not config.weak_form,
        "stability_selection": config.stability_selection,
        "magnitude_filter": config.magnitude_filter,
        "require_field": config.require_field,
        "balance_axes": config.balance_axes,
        "max_term_length": config.max_term_length != MAX_PROGRAM_LENGTH,
        "default_terms": config.default_terms,
        "add_const": config.add_const,
        "guards='protected'": config.guards == "protected",
    }
    return next((name for name, applies in obstacles.items() if applies), None)


def _check_term_rules(config: DiscoverConfig) -> None:
    usual = DiscoverConfig()
    for name in ("required_terms", "forbidden_terms", "max_terms", *_FOR_MEASURED_FRONT):
        is_set = getattr(config, name) not in (None, getattr(usual, name))
        if config.selection == "reward" and is_set:
            raise DiscoverError(f"{name} needs gridded data and selection='front'")


def _fill(config: DiscoverConfig, values: Mapping[str, Any]) -> DiscoverConfig:
    return config.replace(**{k: v for k, v in values.items() if getattr(config, k) is None})


def _spell_out(library: LibraryConfig, variables: Variables, usual: list[str]) -> LibraryConfig:
    """`library` with all three lists given, and checked against the data."""
    fields, coordinates = list(variables.fields), list(variables.axes)
    if library.numbered and variables.axes:
        fields = [f"u{number + 1}" for number in range(len(fields))]
        coordinates = [f"x{number + 1}" for number in range(len(variables.space))]
    operators = usual if library.operators is None else library.operators
    operators = [
        *operators,
        *(row.name for row in variables.operators if row.name not in operators),
    ]
    for name in {*variables.fields, *variables.axes}.intersection(operators, OPERATORS):
        raise DiscoverError(f"{name!r} is both an operator and a variable; rename the variable")
    if library.every_axis and variables.axes:
        operators = [each for name in operators for each in _along_every_axis(name, variables)]
    if library.constants or (library.constants is None and not variables.axes):
        operators = list(dict.fromkeys([*operators, "const"]))
    fields = fields if library.state_vars is None else library.state_vars
    coordinates = coordinates if library.coord_vars is None else library.coord_vars
    _require_kind("field", fields, Op.FIELD, variables)
    _require_kind("coordinate", coordinates, Op.COORDINATE, variables)
    if not fields or not sum(variables.token(name).arity for name in operators):
        raise DiscoverError("the library needs at least one field or column, and one operator")
    return LibraryConfig(operators, fields, coordinates, constants="const" in operators)


def _along_every_axis(name: str, variables: Variables) -> list[str]:
    for order in DERIVATIVE_ORDERS:
        if name == derivative_name(order, "x"):
            return [derivative_name(order, axis) for axis in variables.space]
    return [name]


def _require_kind(kind: str, names: list[str], op: Op, variables: Variables) -> None:
    choices = [name for name, token in variables.known_tokens.items() if token.op == op]
    for name in names:
        if name not in choices:
            raise unknown(kind, name, choices)
