"""`discover-tf data`"""

import argparse
from pathlib import Path


def add_arguments(data: argparse.ArgumentParser) -> None:
    data.set_defaults(action=_list_data)
    actions = data.add_subparsers(metavar="ACTION")
    actions.add_parser("list", help="list the named data sets (the default)")
    fetch = actions.add_parser("fetch", help="download the published sets for use offline")
    fetch.set_defaults(action=_fetch_data)
    fetch.add_argument("--wheel", type=Path, help="take them from this copy of KD's wheel")


def _list_data(_args: argparse.Namespace) -> None:
    from ..task.pde.download import data_dir, registry

    for name, entry in registry()["datasets"].items():
        print(f"{name:22}{entry['source']:13}{entry['equation']}")
    print()
    for name, source in registry()["sources"].items():
        print(f"{name}: {source['credit']}. Licence: {source['licence']}.")
    print(f"Published sets are downloaded on first use to {data_dir()}")


def _fetch_data(args: argparse.Namespace) -> None:
    from ..task.pde.download import fetch

    print(fetch(args.wheel))
