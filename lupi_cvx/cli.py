"""The ``lupi-cvx`` command."""

import argparse
from collections.abc import Sequence
from importlib.metadata import version

from lupi_cvx import checking, demo


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="lupi-cvx",
        description="Convex learning with privileged information, with checked certificates.",
    )
    parser.add_argument("--version", action="version", version=version("lupi-cvx"))
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    commands.add_parser(
        "demo", help="show what a privileged view buys on noisy digits"
    ).set_defaults(run=lambda _: demo.run())
    check = commands.add_parser(
        "check",
        help="recompute the bounds in a saved certificate, without a solver",
        epilog="Exits with 0 if the certificate holds, 1 if it does not, and 2 on an error.",
    )
    check.add_argument("file", metavar="FILE", help="a file written by Result.save")
    check.add_argument("--exact", action="store_true", help="also prove the bounds exactly")
    check.add_argument("--json", action="store_true", help="print one JSON object")
    check.add_argument("--tol", type=float, help="the relative gap to pass (default: the file's)")
    check.add_argument("--atol", type=float, help="the absolute gap to pass as well")
    check.add_argument("--time-limit", type=float, metavar="SECONDS", help="give up after this")
    check.set_defaults(
        run=lambda a: checking.run(a.file, a.exact, a.json, a.tol, a.atol, a.time_limit)
    )
    arguments = parser.parse_args(argv)
    return int(arguments.run(arguments))
