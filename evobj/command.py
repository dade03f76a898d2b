"""What every command shares: argument parsing, and errors as messages."""

import re
import sys
from collections.abc import Callable, Sequence

import tyro

from evobj.errors import UserError


def run(name: str, command: Callable[..., int | None], argv: Sequence[str] | None = None) -> int:
    """Call `command` with options parsed from its signature and docstring, and return the exit status."""
    try:
        options = (tyro.conf.FlagCreatePairsOff,)
        return tyro.cli(command, prog=f"evobj {name}", args=_arguments(argv), config=options) or 0
    except (UserError, OSError) as error:
        complain(error)
        return 1
    except KeyboardInterrupt:
        complain("interrupted")
        return 130


def _arguments(argv: Sequence[str] | None) -> list[str]:
    """The command line with `--up -y` joined into `--up=-y`, since the parser would take `-y` for an option."""
    joined: list[str] = []
    for word in sys.argv[1:] if argv is None else argv:
        if joined[-1:] in (["--up"], ["--shapes-up"]) and re.fullmatch("-[xyzXYZ]", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def complain(problem: object) -> None:
    """Print a problem to standard error as plain text."""
    print(f"evobj: {problem}", file=sys.stderr)
