"""`discover-tf inspect`"""

import argparse

from .reading import add_reading_options, given


def add_arguments(inspect: argparse.ArgumentParser) -> None:
    inspect.set_defaults(action=_inspect)
    inspect.add_argument("data", metavar="DATA", help="a file, a folder or a quoted pattern")
    add_reading_options(inspect)


def _inspect(args: argparse.Namespace) -> None:
    from ..readers.inspection import described

    for line in described(args.data, **given(args)):
        print(line, flush=True)
