"""``solve``: bound the optimum of a model file, or show that it has none."""

from argparse import Namespace
from collections.abc import Iterator

from lupi_cvx import convex
from lupi_cvx.convex import Result, clock
from lupi_cvx.convex.proof import Proof, prove, proved
from lupi_cvx.solver_files import read_problem

from .reports import HOLDS, UNDECIDED, Report, number, result_lines, result_record


def solve(arguments: Namespace) -> Iterator[Report]:
    problem, proof = read_problem(arguments.file, arguments.relax), None
    result = convex.solve(problem, "auto", arguments.tol, arguments.atol, clock.remaining())
    if arguments.exact:
        yield _report(UNDECIDED, result, None, unproved="the time limit ran out")
        proof = prove(result)
    status = proved(result, proof).status
    yield _report(UNDECIDED if status == "uncertified" else HOLDS, result, proof)


def _report(code: int, result: Result, proof: Proof | None, **more: str) -> Report:
    values = {name: number(float(x)) for name, x in result.values.items()}
    record = result_record(result, proof) | more | {"values": values}
    return Report.of(code, result_lines(result, proof) | more, record, result)
