"""The ``lupi-cvx`` command."""

import argparse
from collections.abc import Sequence
from importlib.metadata import version

from lupi_cvx import demo


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="lupi-cvx",
        description="Convex learning with privileged information, with checked certificates.",
    )
    parser.add_argument("--version", action="version", version=version("lupi-cvx"))
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    commands.add_parser(
        "demo", help="fit and certify the main formulations on the breast-cancer data"
    ).set_defaults(run=lambda _: demo.run())
    arguments = parser.parse_args(argv)
    return int(arguments.run(arguments))
