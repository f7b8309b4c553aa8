"""Make Ctrl-C and the time limit stop a compiled solver promptly."""

import signal
import threading
from types import SimpleNamespace
from typing import Any

from .. import clock


def solve_clarabel(solver: Any) -> Any:
    """Clarabel ignores signals while it runs, so it is asked at each iteration whether to stop."""
    pressed: list[int] = []
    solver.set_termination_callback(lambda info: clock.tick() or bool(pressed))
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return _last_iterate(solver.solve())
    signal.signal(signal.SIGINT, lambda number, frame: pressed.append(number))
    try:
        solution = solver.solve()
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if pressed:
        raise KeyboardInterrupt
    return _last_iterate(solution)


def _last_iterate(solution: Any) -> Any:
    """CVXPY drops the point of a run that was stopped or broke down, which may still give bounds."""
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
