"""The `evobj NAME` command, which is the same as `python -m evobj.NAME`."""

import argparse
import runpy
import sys
from importlib.metadata import version

COMMANDS = {
    "segment": "find the objects in scans",
    "refine": "clean up another segmenter's masks",
    "view": "write a result as a page that you can turn and filter",
    "evaluate": "score a model or predictions against labels",
    "train": "improve a model by discovery in unlabelled scans",
    "pretrain": "learn an object from shapes, in simulated rooms",
    "simulate": "write simulated scans with their true objects",
}


def main() -> None:
    """Run the command that the first argument names."""
    parser = argparse.ArgumentParser(prog="evobj", description="Find objects in 3D room scans, with no labels.")
    parser.add_argument("--version", action="version", version=version("evobj"))
    commands = parser.add_subparsers(dest="name", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    name = parser.parse_args(sys.argv[1:2]).name
    del sys.argv[1]
    runpy.run_module(f"evobj.{name}", run_name="__main__")


if __name__ == "__main__":
    main()
