"""`discover-tf inspect`"""

import argparse

from .reading import add_reading_options, given


def add_arguments(inspect: argparse.ArgumentParser) -> None:
    inspect.set_defaults(action=_inspect)
    inspect.add_argument(
        "data", nargs="+", metavar="DATA", help="a file, a folder, or several files"
    )
    add_reading_options(inspect)


def _inspect(args: argparse.Namespace) -> None:
    from ..readers.inspection import described

    for line in described(args.data if args.data[1:] else args.data[0], **given(args)):
        print(line, flush=True)
