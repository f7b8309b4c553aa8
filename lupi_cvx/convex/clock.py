"""A solve's time limit, its progress line, and Ctrl-C. Each thread has its own clock."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf

from tqdm import tqdm


class _Line(tqdm):
    monitor_interval = 0  # or a thread of tqdm's would outlive the solve


_deadline: ContextVar[float] = ContextVar("deadline", default=inf)
_bar: ContextVar[tqdm | None] = ContextVar("bar", default=None)


@contextmanager
def running(time_limit: float | None, progress: bool) -> Iterator[None]:
    """Start the clock."""
    deadline = _deadline.set(inf if time_limit is None else time.monotonic() + time_limit)
    bar = _bar.set(_Line(desc="solve", unit=" steps") if progress else None)
    try:
        yield
    finally:
        if (line := _bar.get()) is not None:
            line.close()
        _deadline.reset(deadline)
        _bar.reset(bar)


def remaining() -> float:
    """The seconds that are left."""
    return max(_deadline.get() - time.monotonic(), 0.0)


def expired() -> bool:
    return not remaining()


def tick() -> bool:
    """Count one step of a solver, and say whether the time is up."""
    if (line := _bar.get()) is not None:
        line.update()
    return expired()


@contextmanager
def watching() -> Iterator[Callable[[], bool]]:
    """Compiled solvers ignore Ctrl-C, so they get a function to ask whether to stop."""
    pressed: list[int] = []
    is_ours = threading.current_thread() is threading.main_thread()
    is_ours = is_ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if is_ours:
        signal.signal(signal.SIGINT, lambda number, frame: pressed.append(number))
    try:
        yield lambda: tick() or bool(pressed)
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
    if pressed:
        raise KeyboardInterrupt


def show(text: str) -> None:
    """Put ``text`` on the progress line."""
    if (line := _bar.get()) is not None:
        line.set_postfix_str(text)
