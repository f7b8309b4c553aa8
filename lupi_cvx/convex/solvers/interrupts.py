"""Make Ctrl-C stop a compiled solver promptly, and reach the caller."""

import signal
import threading
from typing import Any


def solve_clarabel(solver: Any) -> Any:
    """Clarabel ignores signals while it runs, so it is asked at each iteration whether to stop."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return solver.solve()
    pressed: list[int] = []
    solver.set_termination_callback(lambda info: bool(pressed))
    signal.signal(signal.SIGINT, lambda number, frame: pressed.append(number))
    try:
        solution = solver.solve()
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if pressed:
        raise KeyboardInterrupt
    return solution


def raise_if_interrupted(solver: str, raw: Any) -> None:
    """SCS and OSQP take the signal for themselves, and report it as a status."""
    if solver in ("SCS", "OSQP"):
        status = raw["info"]["status"] if solver == "SCS" else raw.info.status
        if "interrupted" in status:
            raise KeyboardInterrupt
