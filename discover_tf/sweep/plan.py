"""From a spec to its list of runs, each checked against its data."""

import dataclasses
import json
from pathlib import Path
from typing import Any, NamedTuple

from ..config import DiscoverConfig
from ..config.presets import canonical_name
from ..core_pde import settled_configs
from ..equation.template import has_unknowns
from ..equation.term_text import read_term
from ..errors import DiscoverError, unknown
from ..library import Variables
from ..model import Model
from ..readers import load
from ..result.provenance import data_hash
from ..runtime.user_code import import_path, importing_from
from ..task.data import Data, first_of
from ..task.pde.download import registry
from ..task.settings import variables_of
from .keys import run_keys, without_defaults
from .recovery import known_terms
from .spec import DataSpec, Fields, Spec, within


class Subject(NamedTuple):
    """A data set as the table needs it."""

    sha256: str
    variables: Variables
    known: dict[str, str | None]  # the right side of each left side
    operators: dict[str, str] | None = None  # the forms of the user's, which `known` may name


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
    baseline: str | None = None  # otherwise the first variant


def label(data: str, variant: str, point: dict[str, Any]) -> str:
    return ", ".join(filter(None, [data, variant, *(f"{k}={v}" for k, v in point.items())]))


def make_plan(spec: Spec) -> Plan:
    plan = Plan({}, [], spec.baseline)
    for entry in spec.data:
        with within(entry.name):
            data = load(entry.sources, **entry.reading)
        digest, operators = data_hash(data), dict[str, str]()
        # A preset's numerics depend on whether the data is a published set.
        identity = digest, getattr(data, "published_as", None)
        for variant, fields in spec.variants.items():
            for point in spec.points():
                shown = {name: _cell(value) for name, value in point.items()}
                with within(label(entry.name, variant, shown)), importing_from(spec.folder):
                    config = _config(entry.fields | fields | point, entry, data, spec.folder)
                    _check(config, data)
                operators |= {op.value.name: op.value.form for op in config.custom_operators}
                changed = without_defaults(config)
                plan.runs.extend(
                    Run(key, entry.name, variant, shown, seed, changed)
                    for seed, key in run_keys(identity, changed, spec.seeds).items()
                )
        with within(entry.name):
            plan.subjects[entry.name] = _subject(entry, data, digest, operators)
    return plan


def _subject(entry: DataSpec, data: Data, digest: str, operators: dict[str, str]) -> Subject:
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
        known_terms(right_side, first.variables.with_forms(operators))
        known[lhs] = right_side
    return Subject(digest, first.variables, known, operators)


def _config(fields: Fields, entry: DataSpec, data: Data, folder: Path) -> DiscoverConfig:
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
    if isinstance(values["warm_start"], str | Path):
        values["warm_start"] = folder / Path(values["warm_start"]).expanduser()
    return DiscoverConfig(**values).ready()


def _check(config: DiscoverConfig, data: Data) -> None:
    """What a fit would refuse, as far as that needs neither TensorFlow nor a node's devices."""
    for name, part in config.extensions:
        if part.path.startswith("<"):
            raise DiscoverError(
                f"a worker cannot load {part.path} as {name}; "
                + ("give a file" if name == "warm_start" else "give it a name at the top of a file")
            )
    settled_configs(data, config)
    variables = variables_of(first_of(data), config)
    plain = (text for text in config.required_terms if not has_unknowns(text, variables))
    for text in (*plain, *config.forbidden_terms):
        read_term(text, variables)
    lists = [names for field, names in vars(config).items() if field.endswith("_tokens")]
    lists += [each.targets + each.effectors for each in config.relational_priors]
    for name in (name for names in lists for name in names):
        variables.token(name)


def _cell(value: Any) -> Any:
    if isinstance(value, bool | int | float | str):
        return value
    text = json.dumps(
        without_defaults(value),
        default=lambda each: str(each) if isinstance(each, Path) else import_path(each),
    )
    return "None" if value is None else text.strip('"')
