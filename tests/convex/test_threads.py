import threading
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from lupi_cvx.convex import solve, threads
from lupi_cvx.convex.solvers.newton import smooth


def blas_threads():
    pools = (pool for pool in threadpool_info() if "scipy_openblas" in pool["filepath"])
    return {pool["num_threads"] for pool in pools}


def test_a_solve_runs_on_one_thread_and_gives_the_rest_back(monkeypatch):
    seen, step = set(), smooth._Method.step
    monkeypatch.setattr(smooth._Method, "step", lambda *a: seen.update(blas_threads()) or step(*a))
    with threadpool_limits(2):
        before = blas_threads()
        solve(cp.Problem(cp.Minimize(cp.square(cp.Variable() - 1) + 1)))
        assert seen == {1}
        assert blas_threads() == before


def test_a_helper_shares_the_work_and_ends_with_the_solve():
    before, meeting = threading.active_count(), threading.Barrier(2, timeout=20)
    with threadpool_limits(2), threads.one_thread():
        assert sorted(threads.spread(lambda _: meeting.wait(), "ab")) == [0, 1]
    assert threading.active_count() == before


def test_no_helper_starts_under_a_limit_of_one_thread():
    with threadpool_limits(1), threads.one_thread():
        assert set(threads.spread(lambda _: threading.get_ident(), range(99))) == {
            threading.get_ident()
        }


def test_the_answer_does_not_depend_on_the_number_of_threads():
    X, found = np.random.default_rng(0).standard_normal((30_000, 40)), []
    for limit in (1, 2):
        w = cp.Variable(39, name="w")
        with threadpool_limits(limit):
            found.append(solve(cp.Problem(cp.Minimize(cp.sum_squares(X[:, 1:] @ w - X[:, 0])))))
    assert np.array_equal(*(result.values["w"] for result in found))
    assert found[0].certificate == found[1].certificate


def test_the_threads_come_back_whichever_solve_ends_last():
    before, first, second = blas_threads(), threads.one_thread(), threads.one_thread()
    with ThreadPoolExecutor(1) as A, ThreadPoolExecutor(1) as B:
        for pool, setting in (A, first), (B, second):
            pool.submit(setting.__enter__).result()
        for pool, setting in (A, first), (B, second):
            assert blas_threads() == {1}
            pool.submit(setting.__exit__, None, None, None).result()
        assert blas_threads() == before


def test_overlapping_users_share_one_setting():
    events = []

    class Recorder:
        def __enter__(self):
            events.append("set")

        def __exit__(self, *error):
            events.append("restored")

    setting = threads.shared(Recorder)
    first, second = setting(), setting()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert events == ["set"]
    second.__exit__(None, None, None)
    assert events == ["set", "restored"]
