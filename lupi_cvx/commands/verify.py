"""``verify``: judge a solution file against its model file."""

import math
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace

from lupi_cvx import convex
from lupi_cvx.convex import Verdict, clock
from lupi_cvx.solver_files import read_program, read_solution
from lupi_cvx.solver_files.solutions import Solution

from .reports import FAILS, HOLDS, UNDECIDED, Report, conflict_line, result_record, verdict_record

CODES = {"optimal": HOLDS, "confirmed": HOLDS, "undecided": UNDECIDED}


def verify(arguments: Namespace) -> Iterator[Report]:
    program = read_program(arguments.file, arguments.relax)
    given = read_solution(arguments.solution, program)
    has_duals = bool(given.reduced_costs or given.row_duals)
    verdict = convex.verify(
        program.problem(),
        None if given.claim else given.values,
        program.multipliers(given.reduced_costs, given.row_duals) if has_duals else None,
        arguments.tol,
        arguments.feasibility_tol,
        arguments.atol,
        claim=given.claim,
        exact=arguments.exact,
        time_limit=clock.remaining(),
    )
    code, duals = CODES.get(verdict.status, FAILS), None
    if has_duals:
        stray = program.stray_duals(given.reduced_costs, given.row_duals, arguments.tol)
        verdict = replace(verdict, violations=verdict.violations + stray)
        duals = all(fault.kind in ("constraint", "domain") for fault in verdict.violations)
        code = code if duals else FAILS
    notes = _notes(given, verdict, code)
    lines = {"claim": given.claim or ""} | verdict.summary() | conflict_line(verdict.result)
    lines["duals"] = f"they {'meet' if duals else 'fail'} the KKT conditions" * has_duals
    lines["note"] = "; ".join(notes)
    record = result_record(verdict.result, verdict.proof) | verdict_record(verdict)
    record |= {"claim": given.claim, "duals_hold": duals, "notes": notes}
    yield Report.of(code, lines, record, verdict.result)


def _notes(given: Solution, verdict: Verdict, code: int) -> list[str]:
    notes, stated = [], given.objective
    if stated is not None and not math.isclose(stated, verdict.value, rel_tol=1e-5, abs_tol=1e-9):
        notes.append(
            f"the file gives the objective as {stated:.12g}, which is not that of its point"
        )
    if given.is_rounded and code != HOLDS:
        notes.append("this style has only six digits, so write the solution in HiGHS's raw style")
    return notes
