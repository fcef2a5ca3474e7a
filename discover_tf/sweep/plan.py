"""From a spec to its list of runs, each checked against its data."""

import dataclasses
import hashlib
import json
from typing import Any, NamedTuple

from ..config import DiscoverConfig
from ..config.presets import canonical_name
from ..config.schema import Settings
from ..core_pde import settled_configs
from ..equation.term_text import read_term
from ..errors import DiscoverError, unknown
from ..library import Variables
from ..model import Model
from ..readers import load
from ..result.provenance import data_hash
from ..task.data import Data, first_of
from ..task.pde.download import registry
from .recovery import known_terms
from .spec import DataSpec, Fields, Spec, within


class Subject(NamedTuple):
    """A data set as the table needs it."""

    sha256: str
    variables: Variables
    known: dict[str, str | None]  # the right side of each left side


class Run(NamedTuple):
    key: str  # of the data's contents, the config and the seed; labels do not count
    data: str
    variant: str
    point: dict[str, Any]  # its values on the grid
    seed: int
    config: dict[str, Any]  # the fields that differ from DiscoverConfig(), the seed aside

    def __str__(self) -> str:
        return f"{label(self.data, self.variant, self.point)}, seed {self.seed}"


class Plan(NamedTuple):
    """Runs that share data, and within those a config, are neighbours."""

    subjects: dict[str, Subject]
    runs: list[Run]


def label(data: str, variant: str, point: dict[str, Any]) -> str:
    return ", ".join(filter(None, [data, variant, *(f"{k}={v}" for k, v in point.items())]))


def make_plan(spec: Spec) -> Plan:
    plan = Plan({}, [])
    for entry in spec.data:
        with within(entry.name):
            data = load(entry.sources, **entry.reading)
            subject = plan.subjects[entry.name] = _subject(entry, data)
        # A preset's numerics depend on whether the data is a published set.
        identity = subject.sha256, getattr(data, "published_as", None)
        for variant, fields in spec.variants.items():
            for point in spec.points():
                with within(label(entry.name, variant, point)):
                    config = _config(entry.fields | fields | point, entry, data)
                    _check(config, data, subject)
                changed, shown = _changed(config), {k: _cell(v) for k, v in point.items()}
                plan.runs.extend(
                    Run(_key(identity, changed, seed), entry.name, variant, shown, seed, changed)
                    for seed in spec.seeds
                )
    return plan


def _subject(entry: DataSpec, data: Data) -> Subject:
    first = first_of(data)
    sides = first.left_sides
    known: dict[str, str | None] = dict.fromkeys(sides)
    listed = registry()["datasets"].get(canonical_name(entry.sources[0]), {}).get("equation", "")
    applies = "?" not in listed and listed.partition("=")[0].strip() in known
    for text in entry.equations or [listed] * applies:
        lhs, equals, right_side = (part.strip() for part in text.partition("="))
        if not equals:
            raise DiscoverError(f"write the equation with its left side: {sides[0]} = {text:.80}")
        if lhs not in known:
            raise unknown("left side", lhs, known)
        if known[lhs]:
            raise DiscoverError(f"there are two equations for {lhs}")
        known_terms(right_side, first.variables)
        known[lhs] = right_side
    return Subject(data_hash(data), first.variables, known)


def _config(fields: Fields, entry: DataSpec, data: Data) -> DiscoverConfig:
    preset = canonical_name(fields.pop("preset", "auto"))
    if preset == "auto":
        config = Model().config_for(data)
    elif preset == "paper":
        config = DiscoverConfig.paper_preset(entry.sources[0])
    else:
        config = DiscoverConfig.preset(preset)
    values = dataclasses.asdict(config)
    for path, value in fields.items():
        name, dot, inner = path.partition(".")
        if dot and not isinstance(values.get(name) or {}, dict):
            raise DiscoverError(f"{name} has no field {inner!r}")
        values[name] = (values.get(name) or {}) | {inner: value} if dot else value
    return DiscoverConfig(**values)


def _check(config: DiscoverConfig, data: Data, subject: Subject) -> None:
    """What a fit would refuse, as far as that needs neither TensorFlow nor a node's devices."""
    settled_configs(data, config)
    for text in (*config.required_terms, *config.forbidden_terms):
        read_term(text, subject.variables)
    lists = [names for field, names in vars(config).items() if field.endswith("_tokens")]
    lists += [each.targets + each.effectors for each in config.relational_priors]
    for name in (name for names in lists for name in names):
        subject.variables.token(name)


def _changed(value: Any) -> Any:
    """Settings without their defaults, so that a field added in a later release changes no key."""
    if isinstance(value, Settings):
        usual = type(value)()
        names = (field.name for field in dataclasses.fields(value))
        return {n: _changed(getattr(value, n)) for n in names if vars(value)[n] != vars(usual)[n]}
    return list(map(_changed, value)) if isinstance(value, list | tuple) else value


def _cell(value: Any) -> Any:
    if isinstance(value, bool | int | float | str):
        return value
    return "None" if value is None else json.dumps(_changed(value), default=repr)


def _key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]
