"""Settings that belong to the process: the BLAS threads, and the warning filters.

A solve runs on one BLAS thread. NumPy and SciPy each bring a thread pool, and alternating between
them, or sharing a core, makes the many mid-sized products of a Newton method many times slower.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ContextDecorator, ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any, cast

from threadpoolctl import ThreadpoolController


class _Setting(AbstractContextManager[None], ContextDecorator):
    """For use in a ``with`` statement or as a decorator."""


def shared(enter: Callable[[], AbstractContextManager[Any]]) -> Callable[[], _Setting]:
    """Share a process-wide setting among threads: it ends only when the last of them leaves."""
    lock, stack, users = Lock(), ExitStack(), 0

    @contextmanager
    def setting() -> Iterator[None]:
        nonlocal users
        with lock:
            if not users:
                stack.enter_context(enter())
            users += 1
        try:
            yield
        finally:
            with lock:
                users -= 1
                if not users:
                    stack.close()

    return cast(Callable[[], _Setting], setting)


# scikit-learn changes the warning filters for a moment, and on several threads the change can stay.
filters_kept = shared(warnings.catch_warnings)
_controller = cache(ThreadpoolController)


@shared
@contextmanager
def one_thread() -> Iterator[None]:
    with filters_kept(), _controller().limit(limits=1, user_api="blas"):
        yield
