"""Make Ctrl-C and the time limit stop a compiled solver promptly."""

from types import SimpleNamespace
from typing import Any

from .. import clock


def solve_clarabel(solver: Any) -> Any:
    with clock.watching() as should_stop:
        solver.set_termination_callback(lambda info: should_stop())
        return _last_iterate(solver.solve())


def _last_iterate(solution: Any) -> Any:
    """CVXPY drops the point of a run that was stopped or broke down, yet it may give bounds."""
    if str(solution.status) not in ("CallbackTerminated", "NumericalError"):
        return solution
    fields = ("x", "s", "z", "obj_val", "solve_time", "iterations")
    return SimpleNamespace(status="MaxTime", **{name: getattr(solution, name) for name in fields})


def raise_if_interrupted(solver: str, raw: Any) -> None:
    """SCS and OSQP take the signal for themselves, and report it as a status."""
    if solver in ("SCS", "OSQP"):
        status = raw["info"]["status"] if solver == "SCS" else raw.info.status
        if "interrupted" in status:
            raise KeyboardInterrupt
