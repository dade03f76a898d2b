"""What every command shares: argument parsing, and errors as messages."""

import sys
from collections.abc import Callable, Sequence

import tyro

from evobj.errors import UserError


def run(name: str, command: Callable[..., int | None], argv: Sequence[str] | None = None) -> int:
    """Call `command` with options parsed from its signature and docstring, and return the exit status."""
    try:
        return tyro.cli(command, prog=f"evobj {name}", args=argv, config=(tyro.conf.FlagCreatePairsOff,)) or 0
    except (UserError, OSError) as error:
        complain(error)
        return 1
    except KeyboardInterrupt:
        complain("interrupted")
        return 130


def complain(problem: object) -> None:
    """Print a problem to standard error as plain text."""
    print(f"evobj: {problem}", file=sys.stderr)
