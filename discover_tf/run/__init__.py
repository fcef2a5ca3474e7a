"""The `discover-tf` command. Heavy imports wait inside the commands, so `--help` is instant."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from ..errors import DiscoverError
from ..runtime import host
from . import data, fit, inspect, report, sweep

_BAD_INPUT, _INTERRUPTED, _BROKEN_PIPE = 2, 130, 141
_COMMANDS = {
    "fit": (fit, "search for an equation"),
    "inspect": (inspect, "show what a file holds and how it would be read"),
    "report": (report, "draw the report of a saved result"),
    "sweep": (sweep, "run data sets x config values x seeds into one table"),
    "data": (data, "list the named data sets, or download them"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise DiscoverError(f"{message} (see {self.prog} --help)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="discover-tf", description="Find the PDE behind a data set.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module, summary) in _COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=summary))
    return parser


def command() -> NoReturn:
    """`main` as a whole process."""
    host.is_ours = True
    status = main()
    gc.freeze()  # or Python would spend most of a second collecting TensorFlow as it exits
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    try:
        args = _parser().parse_args(argv)
        return args.action(args) or 0
    except DiscoverError as error:
        print(f"discover-tf: {error}", file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # as in `| head`; Python would complain again as it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
