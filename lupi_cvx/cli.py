"""The ``lupi-cvx`` command."""

import argparse
import io
import json
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from lupi_cvx import demo
from lupi_cvx.commands.check import check
from lupi_cvx.commands.compare import compare
from lupi_cvx.commands.reports import ERROR, FAILS, UNDECIDED, Report
from lupi_cvx.commands.running import last_report
from lupi_cvx.commands.solve import solve
from lupi_cvx.commands.verify import verify
from lupi_cvx.convex.solve import checked_amount, checked_tolerance
from lupi_cvx.convex.wording import printable

GRACE = 2.0  # seconds past the time limit, in which to check the last point of a stopped solver
OPTIONS: dict[str, dict[str, Any]] = {
    "--exact": {"action": "store_true", "help": "also prove the bounds exactly"},
    "--json": {"action": "store_true", "help": "print one JSON object"},
    "--time-limit": {"type": float, "metavar": "SECONDS", "help": "give up after this"},
    "--atol": {"type": float, "help": "the absolute gap to pass as well"},
    "--relax": {"action": "store_true", "help": "let integer columns take any value in range"},
    "--save": {"metavar": "FILE", "help": "write our certificate, which `check` reads"},
    "--feasibility-tol": {
        "type": float,
        "default": 1e-6,
        "help": "the share of its constant by which a row may be broken (default: 1e-6)",
    },
    "--solver": {"action": "append", "help": "run only this one; may be given again"},
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a console may lack Greek, or a file's names
            stream.reconfigure(errors="backslashreplace")
    arguments = _parser().parse_args(argv)
    if arguments.command is demo.run:
        return demo.run()
    try:
        report = _run(arguments)
    except (ValueError, OSError) as error:
        report = Report.refusal(str(error))
    if report.code == ERROR:
        print(f"lupi-cvx: {printable(report.record['error'])}", file=sys.stderr)
    try:
        if text := json.dumps(report.record, allow_nan=False) if arguments.json else report.text:
            print(text, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or it fails again at exit
        if not isinstance(error, BrokenPipeError):
            print(f"lupi-cvx: cannot print the findings: {error}", file=sys.stderr)
            return ERROR
    return report.code


def _run(arguments: argparse.Namespace) -> Report:
    if arguments.tol is not None:
        checked_tolerance(arguments.tol)
    checked_amount("atol", arguments.atol)
    checked_amount("time_limit", arguments.time_limit)
    if arguments.save is not None:
        _check_target(arguments.save, [arguments.file, arguments.solution or arguments.file])
    is_check = arguments.command is check
    report = last_report(arguments.command, arguments, 0.0 if is_check else GRACE)
    if report is None:
        status = "undecided" if arguments.command is verify else "uncertified"
        return Report.unfinished(FAILS if is_check else UNDECIDED, status, "the time limit ran out")
    if arguments.save and report.result is not None:
        try:
            report.result.save(arguments.save)
        except (ValueError, OSError) as error:  # the findings are still shown
            return Report(ERROR, report.text, report.record | {"error": str(error)})
    return report


def _check_target(path: str, inputs: list[str]) -> None:
    """Refuse before the solve, so that neither its work nor an input is lost."""
    if os.path.isdir(path or ".") or not os.access(os.path.dirname(path) or ".", os.W_OK):
        raise ValueError(f"--save {path!r} cannot be written. Name a file in a folder that exists.")
    if os.path.exists(path) and any(os.path.samefile(path, other) for other in inputs):
        raise ValueError(f"--save {path!r} would replace an input. Give another name.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lupi-cvx",
        description="Convex learning with privileged information, with checked certificates.",
    )
    parser.add_argument("--version", action="version", version=version("lupi-cvx"))
    parser.set_defaults(save=None, solution=None)
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    commands.add_parser(
        "demo", help="show what a privileged view buys on noisy digits"
    ).set_defaults(command=demo.run)

    def add(command: Any, purpose: str, codes: str, *options: str) -> argparse.ArgumentParser:
        own = commands.add_parser(command.__name__, help=purpose, epilog=f"Exits with {codes}.")
        own.set_defaults(command=command)
        for option in (*options, "--json", "--time-limit", "--atol"):
            own.add_argument(option, **OPTIONS[option])
        return own

    codes = "0 if it holds, 1 if it does not, 2 for bad input, and 3 if undecided"
    solving = add(solve, "bound the optimum of a model file", codes, "--exact", "--save")
    options = "--exact", "--save", "--feasibility-tol"
    verifying = add(verify, "judge a solver's solution to a model file", codes, *options)
    comparing = add(compare, "run a model file through the installed solvers", codes, "--solver")
    for own in (solving, verifying, comparing):
        own.add_argument("file", metavar="MODEL", help="an .mps, .lp or .dat-s file, or its .gz")
        own.add_argument("--relax", **OPTIONS["--relax"])
        own.add_argument(
            "--tol", type=float, default=1e-6, help="the relative gap to pass (default: 1e-6)"
        )
    verifying.add_argument("solution", metavar="SOLUTION", help="from HiGHS, Gurobi or SCIP")

    purpose = "recompute the bounds in a saved certificate, without a solver"
    codes = "0 if the certificate holds, 1 if it does not, and 2 on an error"
    checking = add(check, purpose, codes, "--exact")
    checking.add_argument("file", metavar="FILE", help="a file written by Result.save or --save")
    checking.add_argument(
        "--tol", type=float, help="the relative gap to pass (default: the file's)"
    )
    return parser
