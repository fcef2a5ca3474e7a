"""The name of a run's record. No two configs share one, and a new release moves none."""

import dataclasses
import hashlib
import json
from collections.abc import Iterable
from functools import cache
from typing import Any

from ..config import DiscoverConfig
from ..config.extension import Extension
from ..config.presets import PRESETS, Fields
from ..config.schema import Settings

# What the presets of a fit with no config set in 0.2.0. Never add to these.
_SET_IN_0_2 = {
    "auto": {
        *("n_iterations", "batch_size", "epsilon", "learning_rate", "entropy_weight"),
        *("entropy_gamma", "num_units", "attention", "initializer", "max_length"),
        *("soft_length_loc", "aggregator", "patience", "use_diff_child_prior"),
    },
    "auto-table": {"batch_size", "reward_alpha", "patience"},
}


def without_defaults(value: Any) -> Any:
    """Settings as JSON values, less their defaults, so that a field added later is absent."""
    if isinstance(value, Extension):
        return value.stored()
    if isinstance(value, Settings):
        given, usual = vars(value), vars(type(value)())
        names = (field.name for field in dataclasses.fields(value))
        return {name: without_defaults(given[name]) for name in names if given[name] != usual[name]}
    return list(map(without_defaults, value)) if isinstance(value, list | tuple) else value


def run_keys(data: object, changed: Fields, seeds: Iterable[int]) -> dict[int, str]:
    """By seed. `changed` is a config without its defaults."""
    fields = _keyed_fields(changed)
    texts = {seed: json.dumps((data, fields, seed), sort_keys=True) for seed in seeds}
    return {seed: hashlib.sha256(text.encode()).hexdigest()[:24] for seed, text in texts.items()}


def _keyed_fields(changed: Fields) -> Fields:
    """A field that the config's preset turned on after 0.2.0 is named unless it is on.

    The preset is the one nearest to the config, not the one that the spec names: otherwise two
    configs that differ only in such a field could reach one key from two presets.
    """
    fields = dict(changed)
    for name, turned_on in _turned_on_later(_nearest_preset(changed)).items():
        fields.setdefault(name, without_defaults(getattr(DiscoverConfig(), name)))
        if fields[name] == turned_on:
            del fields[name]
    return fields


def _nearest_preset(changed: Fields) -> str:
    later = {name for preset in _SET_IN_0_2 for name in _turned_on_later(preset)}

    def differences(preset: str) -> int:
        fields = _preset_fields(preset)
        names = (changed.keys() | fields.keys()) - later
        return sum(changed.get(name, ...) != fields.get(name, ...) for name in names)

    return min(PRESETS, key=differences)


def _turned_on_later(preset: str) -> Fields:
    fields = _preset_fields(preset)
    return {name: fields[name] for name in fields if name not in _SET_IN_0_2.get(preset, fields)}


@cache
def _preset_fields(preset: str) -> Fields:
    return dict(without_defaults(DiscoverConfig.preset(preset)))
