"""The options for reading a data file, which several commands share."""

import argparse
from typing import Any

import discover_tf as kd

READING_OPTIONS = {
    "lhs": "the left sides, such as u_t or u_tt (default: a first-order equation for each field)",
    "coords": "the coordinates: x,t or x=position,t=age; or a spacing, ends or a file: x=0.1,t=0:5",
    "fields": "the fields: u,v or u=height",
    "axes": "the order of the stored axes, where their lengths do not tell: sample,t,x,channel",
    "periodic": "the space axes that wrap around (alone: all of them)",
    "target": "treat the file as a table, and find a formula for this column",
    "sheet": "the workbook's sheet, by name or number",
    "select": "read only a part, by index from 0: sample=0:8,t=::2,z=5",
}


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading a file (lists are separated by commas)")
    for name, meaning in READING_OPTIONS.items():
        alone = {"nargs": "?", "const": True} if name == "periodic" else {}
        group.add_argument(f"--{name}", help=meaning, **alone)  # type: ignore[arg-type]


def given(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in READING_OPTIONS}


def load(sources: list[str], args: argparse.Namespace) -> Any:
    return kd.load(sources, **given(args))
