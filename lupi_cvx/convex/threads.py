"""Run on one BLAS thread.

NumPy and SciPy each bring a thread pool. Alternating between them, or sharing a core, makes the
many mid-sized products of a Newton method many times slower than on a single thread.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_lock, _limit, _users = Lock(), ExitStack(), 0


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit is global, so it is lifted only when the last concurrent caller leaves."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
