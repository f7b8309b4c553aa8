"""Run a problem through every solver, and set what each claims beside what holds."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from ..reading import Reading, read
from ..reading.internals import values_kept
from ..reports.table import Table, html_fields, text_fields
from ..result import Result
from ..solve import checked_solver, checked_tolerance, solve_reading
from ..solvers.external import solve_quietly
from .claims import checked_claim, judge_claim
from .verdict import Verdict
from .verify import given_point, judge


@dataclass(frozen=True, eq=False)
class Run:
    """One solver's attempt.

    Attributes
    ----------
    claimed : str
        CVXPY's status, ``"failed"``, ``"too large"``, or ``"unsupported"`` if it lacks a cone.
    verified : str
        The status of the verdict on its point. For a claim that there is no optimum it is
        ``"confirmed"``, ``"refuted"`` or ``"undecided"``, and with no claim it is empty.
    seconds : float
        The time of ``problem.solve``, with CVXPY's compilation.
    """

    solver: str
    claimed: str
    verified: str
    seconds: float
    verdict: Verdict | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """A table of :class:`Run`; index it by solver name. ``result`` is our own solution."""

    runs: list[Run]
    result: Result

    def __iter__(self) -> Iterator[Run]:
        return iter(self.runs)

    def __len__(self) -> int:
        return len(self.runs)

    def __getitem__(self, solver: str) -> Run:
        return {run.solver: run for run in self.runs}[solver.upper()]

    @property
    def table(self) -> Table:
        """The runs as columns; ``excess`` is the upper bound on ``value − optimum``."""
        verdicts = [run.verdict for run in self.runs]
        words = {
            k: [getattr(run, k) for run in self.runs] for k in ("solver", "claimed", "verified")
        }
        return Table(
            {
                **words,
                "value": [verdict.value if verdict else np.nan for verdict in verdicts],
                "excess": [verdict.excess[1] if verdict else np.nan for verdict in verdicts],
                "seconds": [round(run.seconds, 4) for run in self.runs],
            }
        )

    def _checked(self) -> dict[str, str]:
        bounds = self.result.certificate
        return {"checked": f"{self.result.status}, in [{bounds.lower:.12g}, {bounds.upper:.12g}]"}

    def __repr__(self) -> str:
        return f"{self.table}\n{text_fields(self._checked())}"

    def _repr_html_(self) -> str:
        return self.table._repr_html_() + html_fields(self._checked())


def compare(
    problem: cp.Problem, solvers: Sequence[str] | None = None, tol: float = 1e-6
) -> Comparison:
    """Solve ``problem`` with each solver at its own defaults, and verify each answer.

    The problem's variables are left as they are.

    Parameters
    ----------
    problem : cvxpy.Problem
    solvers : sequence of str, optional
        By default, every continuous solver that CVXPY has installed.
    tol : float, default 1e-6
        As ``tol`` and ``feasibility_tol`` in :func:`verify`.

    Returns
    -------
    Comparison
    """
    tol, names = checked_tolerance(tol), checked_solvers(solvers)
    reading, result = solve_reading(read(problem), "auto", tol)
    with values_kept(problem):
        return Comparison([run_solver(reading, result, name) for name in names], result)


def checked_solvers(solvers: Sequence[str] | None) -> list[str]:
    installed = cp.installed_solvers()
    if solvers is None:
        solvers = [name for name in installed if not name.endswith("_MI")]
    names = [checked_solver(name) for name in ([solvers] if isinstance(solvers, str) else solvers)]
    if own := [name for name in names if name not in installed]:
        raise ValueError(f"solvers has {own[0]!r}, which is the judge. Name CVXPY's solvers only.")
    return names


def run_solver(reading: Reading, result: Result, solver: str) -> Run:
    """Run one solver on the problem, and judge what it says against ``result``."""
    # A fresh problem has no compiled data, warm start or options left from another solve.
    problem = cp.Problem(reading.problem.objective, reading.problem.constraints)
    for variable in problem.variables():
        variable.save_value(None)
    start = time.perf_counter()
    claimed = solve_quietly(problem, solver, {})
    seconds = time.perf_counter() - start

    if claimed in cp.settings.INF_OR_UNB:
        return Run(solver, claimed, judge_claim(checked_claim(claimed), result).status, seconds)
    if claimed not in cp.settings.SOLUTION_PRESENT:
        return Run(solver, claimed, "", seconds)
    try:
        theta = given_point(reading, None)
    except ValueError:  # its point is not finite
        return Run(solver, claimed, "infeasible", seconds)
    verdict = judge(reading, result, theta, feasibility_tol=result.tol)
    return Run(solver, claimed, verdict.status, seconds, verdict)
