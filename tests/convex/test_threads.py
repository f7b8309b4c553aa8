import cvxpy as cp
from threadpoolctl import threadpool_info, threadpool_limits

from lupi_cvx.convex import solve, threads
from lupi_cvx.convex.solvers.newton import method


def blas_threads():
    pools = (pool for pool in threadpool_info() if "scipy_openblas" in pool["filepath"])
    return {pool["num_threads"] for pool in pools}


def test_a_solve_runs_on_one_thread_and_gives_the_rest_back(monkeypatch):
    seen, step = set(), method._Method.step
    monkeypatch.setattr(method._Method, "step", lambda *a: seen.update(blas_threads()) or step(*a))
    with threadpool_limits(2):
        before = blas_threads()
        solve(cp.Problem(cp.Minimize(cp.square(cp.Variable() - 1) + 1)))
        assert seen <= {1}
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
