"""``compare``: run a model file through the installed solvers, and judge each answer."""

from argparse import Namespace
from collections.abc import Iterator

from lupi_cvx.convex import Comparison, clock
from lupi_cvx.convex.judging.compare import Run, checked_solvers, run_solver
from lupi_cvx.convex.reading import read
from lupi_cvx.convex.solve import solve_reading
from lupi_cvx.convex.threads import one_thread
from lupi_cvx.solver_files import read_problem

from .reports import FAILS, HOLDS, UNDECIDED, Report, number, result_record, verdict_record


def compare(arguments: Namespace) -> Iterator[Report]:
    names = checked_solvers(arguments.solver)
    with one_thread():
        reading = read(read_problem(arguments.file, arguments.relax))
        reading, result = solve_reading(reading, "auto", arguments.tol, arguments.atol)
    runs = [Run(name, "user_limit", "", float("nan")) for name in names]
    for k, name in enumerate(names):
        yield _report(Comparison(runs, result))
        if clock.expired():
            return
        with clock.running(clock.remaining() / (len(names) - k), progress=False):
            runs[k] = run_solver(reading, result, name)
    yield _report(Comparison(runs, result))


def _report(comparison: Comparison) -> Report:
    """It holds if some solver is right, and fails if all that answer in time are wrong."""
    found = {run.verified for run in comparison if run.claimed != "user_limit"} - {""}
    code = FAILS if found and "undecided" not in found else UNDECIDED
    code = HOLDS if found & {"optimal", "confirmed"} else code
    runs = [
        {"solver": run.solver, "claimed": run.claimed, "verified": run.verified}
        | {"seconds": number(run.seconds)}
        | ({} if run.verdict is None else verdict_record(run.verdict))
        for run in comparison
    ]
    record = {"holds": code == HOLDS, **result_record(comparison.result, None), "runs": runs}
    return Report(code, str(comparison), record)
