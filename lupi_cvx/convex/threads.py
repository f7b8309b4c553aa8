"""Settings that belong to the process: the BLAS threads, and the warning filters.

A solve runs on one BLAS thread. NumPy and SciPy each bring a thread pool, and alternating between
them, or sharing a core, makes the many mid-sized products of a Newton method many times slower.
Large products are cut into pieces instead, and shared among threads of our own.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ContextDecorator, ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, reduce
from operator import iadd
from threading import Lock
from typing import Any, TypeVar, cast

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


class _Setting(AbstractContextManager[Any], ContextDecorator):
    """For use in a ``with`` statement or as a decorator."""


def shared(enter: Callable[[], AbstractContextManager[Any]]) -> Callable[[], _Setting]:
    """Share a process-wide setting among threads: it ends only when the last of them leaves."""
    lock, stack, users, value = Lock(), ExitStack(), 0, None

    @contextmanager
    def setting() -> Iterator[Any]:
        nonlocal users, value
        with lock:
            if not users:
                value = stack.enter_context(enter())
            users += 1
        try:
            yield value
        finally:
            with lock:
                users -= 1
                if not users:
                    stack.close()

    return cast(Callable[[], _Setting], setting)


# scikit-learn changes the warning filters for a moment, and on several threads the change can stay.
filters_kept = shared(warnings.catch_warnings)
_controller = cache(ThreadpoolController)


SHARES = 8  # runs into which a long loop is cut, however many threads there are
_helpers: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("helpers", default=None)


@shared
@contextmanager
def _blas_limited() -> Iterator[int]:
    """It gives the threads that were allowed. Some solvers bring a BLAS that only ever has one."""
    blas = _controller().select(user_api="blas")
    allowed = max((library["num_threads"] for library in blas.info()), default=1)
    limit = blas.limit(limits=1)
    # Only the thread that set a limit may lift it, until that thread has left a ``with`` block.
    with blas.limit(limits=1):
        pass
    try:
        yield allowed
    finally:
        with limit:
            pass


@contextmanager
def one_thread() -> Iterator[None]:
    """One BLAS thread, and a helper for each other thread that BLAS was allowed."""
    if _helpers.get() is not None:
        yield
        return
    with filters_kept(), _blas_limited() as allowed, ThreadPoolExecutor(SHARES) as pool:
        token = _helpers.set((pool, min(allowed, SHARES) - 1))  # none starts until it is used
        try:
            yield
        finally:
            _helpers.reset(token)


def spread(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """``list(map(function, items))``. Whoever is free takes the next, so a busy core holds up none.

    The function should spend its time in compiled code that releases the interpreter's lock.
    ``np.dot`` always does, but ``@`` only for a result of more than 500 entries.
    """
    results: list[Any] = [None] * len(items)
    queue = iter(range(len(items)))

    def work() -> None:
        for k in queue:
            results[k] = function(items[k])

    started = []
    if len(items) > 1 and (helpers := _helpers.get()):
        pool, count = helpers  # the copy of the context carries NumPy's error state
        started = [pool.submit(copy_context().run, work) for _ in range(min(count, len(items) - 1))]
    work()
    for future in started:
        if not future.cancel():
            future.result()
    return results


def summed(function: Callable[[T], Any], items: Iterable[T], is_heavy: bool = False) -> Any:
    """The sum over the items, in an order that does not depend on the number of threads.

    ``is_heavy`` says that one item is work enough for a thread.
    """
    items = list(items)
    length = max(-(-len(items) // SHARES), 1 if is_heavy else 8)
    runs = [items[start : start + length] for start in range(0, len(items), length)]
    return reduce(iadd, spread(lambda run: reduce(iadd, map(function, run)), runs))
