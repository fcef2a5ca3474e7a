"""How often a fit with no config recovers a law that no fixed list of terms holds.

Prints a line for each run, then Markdown tables. With --results, runs are appended to that file and
those already in it are skipped, so several processes can share the work with --shard.
"""

import argparse
import json
import statistics
import time
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from against_kd import header, row
from open_form_laws import KINDS, Law, add_options, chosen_laws, counts_by_kind

import discover_tf as kd
from discover_tf.sweep.summary import comparison, paired_tests

Fields = Record = dict[str, Any]

DEFAULT, UNTRAINED = "default", "untrained"
ABLATIONS: dict[str, Fields] = {
    "no-open-form": {"open_form": False},
    "no-flux-forms": {"flux_forms": False},
    "no-formulas": {"write_formulas": False},
    "no-snapping": {"snap_numbers": False},
    "no-mixed-derivatives": {"mixed_derivatives": False},
    UNTRAINED: {"learning_rate": 0},
}


def run(law: Law, noise: float, seed: int, fields: Fields) -> Record:
    model, data = kd.Model(seed=seed, verbose=False, **fields), law.data(noise, seed)
    start = time.perf_counter()
    try:
        result = model.fit(data).result_
        equation, verdict, text = result.equation, result.verdict, str(result.equation)
    except Exception as error:  # a miss, which must not end a long benchmark
        equation, verdict, text = None, "failed", repr(error)
    seconds = time.perf_counter() - start
    recovered = equation is not None and law.is_recovered_by(equation.terms, noise)
    return {"recovered": recovered, "verdict": verdict, "seconds": seconds, "equation": text}


def warm_up(noise: float, fields: Fields) -> None:
    """So that imports and compilation are not charged to the first law."""
    data = kd.load_dataset("demo-uptake")
    kd.Model(seed=0, verbose=False, **fields).fit(
        kd.add_noise(data, noise, seed=0) if noise else data
    )


def saved(path: Path | None, study: Record) -> dict[tuple[str, str, int], Record]:
    """By variant, law and seed."""
    lines = path.read_text().splitlines() if path and path.exists() else []
    records = (each for each in map(json.loads, lines) if study.items() <= each.items())
    return {(each["variant"], each["data"], each["seed"]): each for each in records}


def paired(runs: list[Record], baseline: list[Record]) -> str:
    """Such as "+2 -14, p = 0.0042", by McNemar's exact test."""
    tables = (pd.DataFrame(each).assign(status="done", reward=0.0) for each in (runs, baseline))
    tests = paired_tests(*tables)
    return comparison(tests) if tests["pairs"] else ""


def at_equal_time(runs: list[Record], baseline: list[Record]) -> list[Record]:
    """A run counts only if it took at most 20%, or 0.5 s, longer than its pair in `baseline`."""
    limits = {
        (each["data"], each["seed"]): max(1.2 * each["seconds"], each["seconds"] + 0.5)
        for each in baseline
    }
    return [
        each | {"recovered": each["recovered"] and each["seconds"] <= limit}
        for each in runs
        if (limit := limits.get((each["data"], each["seed"])))
    ]


def summarise(records: list[Record], variants: list[str]) -> None:
    groups = {name: [each for each in records if each["variant"] == name] for name in variants}
    baseline = groups[DEFAULT]
    if UNTRAINED in groups:
        groups[f"{UNTRAINED}, at equal time"] = at_equal_time(groups[UNTRAINED], baseline)
    titles = [*map(str.capitalize, KINDS), "Recovered", "Wrong and settled"]
    titles += ["Median, s", "Longest, s", *["Against the default"] * (len(groups) > 1)]
    header("Variant", *titles)
    for name, runs in groups.items():
        if not runs:
            continue
        # A late answer is not a wrong one.
        misled = sum(each["verdict"] == "settled" and not each["recovered"] for each in runs)
        seconds = [each["seconds"] for each in runs]
        test = paired(runs, baseline) if baseline and name != DEFAULT else ""
        row(
            name,
            *counts_by_kind([(each["kind"], each["recovered"]) for each in runs]),
            misled if name in variants else "",
            statistics.median(seconds),
            max(seconds),
            *[test] * (len(groups) > 1),
        )


def field_and_value(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    words = {"true": True, "false": False, "none": None}
    try:
        return name, words[value.lower()] if value.lower() in words else json.loads(value)
    except ValueError:
        return name, value


def shard(text: str) -> slice:
    part, parts = map(int, text.split("/"))
    if not 1 <= part <= parts:
        raise ValueError(text)
    return slice(part - 1, None, parts)


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument(
        "--set", action="append", default=[], type=field_and_value, metavar="FIELD=VALUE"
    )
    parser.add_argument(
        "--ablations", nargs="*", choices=ABLATIONS, help="beside the default; all if none is named"
    )
    parser.add_argument("--results", type=Path, help="a JSON-lines file")
    parser.add_argument("--shard", type=shard, default=slice(None), metavar="I/N")
    parser.add_argument("--summary", action="store_true", help="of --results; run nothing")
    args = parser.parse_args()
    if args.summary and not (args.results and args.results.exists()):
        parser.error("--summary needs an existing file as --results")
    return args


def main() -> None:
    args = options()
    ablations = [] if args.ablations is None else args.ablations or list(ABLATIONS)
    variants = {name: dict(args.set) | ABLATIONS.get(name, {}) for name in (DEFAULT, *ablations)}
    study = {"laws": args.laws, "noise": args.noise, "fields": dict(args.set)}
    # The variants of a law and a seed run one after another, so that their times compare.
    trials = list(product(range(args.seeds), chosen_laws(args)))
    records, warm = saved(args.results, study), set()
    for (seed, law), name in product([] if args.summary else trials[args.shard], variants):
        if (name, law.name, seed) in records:
            continue
        if name not in warm:
            warm_up(args.noise, variants[name])
            warm.add(name)
        labels = {"variant": name, "data": law.name, "kind": law.kind, "seed": seed}
        record = study | labels | run(law, args.noise, seed, variants[name])
        records[name, law.name, seed] = record
        line = "{data:22} {variant:13} seed {seed} {verdict:11} {seconds:5.1f} s  {equation}"
        print("found " if record["recovered"] else "missed", line.format(**record), flush=True)
        if args.results:
            args.results.parent.mkdir(parents=True, exist_ok=True)
            with args.results.open("a") as file:
                file.write(json.dumps(record) + "\n")
    records |= saved(args.results, study)
    asked = {(law.name, seed) for seed, law in trials}
    summarise([each for key, each in records.items() if key[1:] in asked], list(variants))


if __name__ == "__main__":
    main()
