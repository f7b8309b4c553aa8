"""``atol``, the time limit, the progress line, and what a solve leaves behind."""

import itertools
import json
import signal
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.constraints.second_order import RSOC

import lupi_cvx as lc
from lupi_cvx.cli import main
from lupi_cvx.convex import clock
from lupi_cvx.convex.solvers import external
from tests import samples
from tests.convex.storage.cases import VERSION_1, unpack


def svm():
    return lc.SVM().build(samples.dataset())


@pytest.fixture
def slow_clock(monkeypatch):
    """Each look at the time takes a second, so that a limit falls after a known number of steps."""
    ticks = itertools.count()
    monkeypatch.setattr(clock, "time", type("Time", (), {"monotonic": lambda: next(ticks)}))


@pytest.mark.parametrize("solver", ["newton", "CLARABEL"])
def test_a_time_limit_gives_the_bounds_so_far(solver, slow_clock):
    optimum = lc.solve(svm()).value
    early = lc.solve(svm(), solver, time_limit=5)
    assert (early.status, early.reason) == ("uncertified", "the time limit ran out")
    assert 0 < early.certificate.lower < optimum < early.certificate.upper < np.inf
    assert lc.solve(svm(), solver, time_limit=1e9).status == "optimal"


@pytest.mark.parametrize("solver", ["auto", "CLARABEL", "HIGHS", "SCS", "OSQP"])
def test_no_time_at_all_still_gives_true_bounds(solver):
    X, w = np.random.default_rng(0).standard_normal((60, 6)), cp.Variable(5)
    problem = cp.Problem(cp.Minimize(cp.norm1(X[:, 1:] @ w - X[:, 0])))
    bounds = lc.solve(problem, solver, time_limit=0).certificate
    assert bounds.lower <= lc.solve(problem).value <= bounds.upper + 1e-12


def test_atol_passes_an_absolute_gap_and_is_saved(slow_clock, tmp_path, capsys):
    early, path = lc.solve(svm(), time_limit=5).certificate, tmp_path / "run.npz"
    width = early.upper - early.lower
    assert lc.solve(svm(), atol=0.5 * width, time_limit=5).status == "uncertified"
    lc.solve(svm(), atol=2 * width, time_limit=5).save(path)
    assert (lc.load(path).status, lc.load(path).atol) == ("optimal", 2 * width)
    assert main(["check", str(path)]) == 0 and "allows atol" in capsys.readouterr().out
    assert main(["check", str(path), "--tol", "1e-6"]) == 1
    assert main(["check", str(path), "--atol", str(3 * width)]) == 0
    assert unpack(path)["version"] == 2
    lc.solve(svm()).save(path)
    assert unpack(path)["version"] == 1


def test_a_version_2_file_opens():
    # This file is a promise to users. Never write it again.
    result = lc.load(VERSION_1.with_name("version2") / "atol.npz")
    assert (result.status, result.atol) == ("optimal", 1e-9)
    assert result.certificate.lower <= 1 / 3 <= result.certificate.upper


def test_atol_of_zero_leaves_only_the_relative_gap():
    problem = cp.Problem(cp.Minimize(cp.square(3 * cp.Variable() - 1)))
    assert lc.solve(problem).status == "optimal"
    assert "above atol" in lc.solve(problem, atol=0).reason


@pytest.mark.parametrize("name", ["atol", "time_limit"])
@pytest.mark.parametrize("value", [-1, np.nan, "1"])
def test_bad_amounts(name, value):
    with pytest.raises(ValueError, match=f"{name}=.* from 0 up"):
        lc.solve(svm(), **{name: value})


def test_check_takes_a_time_limit(monkeypatch, capsys):
    command = ["check", str(VERSION_1 / "losses.npz"), "--json", "--exact", "--time-limit"]
    assert main([*command, "100"]) == 0 and json.loads(capsys.readouterr().out)["holds"]
    assert main(["check", "nowhere.npz", "--time-limit", "100"]) == 2
    capsys.readouterr()
    assert main([*command, "1e-4"]) == 1
    assert "time limit" in json.loads(capsys.readouterr().out)["reason"]


def test_progress_is_shown_only_on_request(capfd):
    lc.solve(svm())
    assert capfd.readouterr() == ("", "")
    lc.solve(svm(), progress=True)
    out, err = capfd.readouterr()
    assert not out and "steps" in err and "newton: optimum in [" in err


@pytest.mark.parametrize("solver", ["auto", "CLARABEL", "OSQP", "SCS"])
def test_threads_leave_the_process_as_it_was(solver, capfd):
    def state():
        handler = signal.getsignal(signal.SIGINT)
        return list(warnings.filters), sys.stdout, sys.stderr, handler, np.geterr()

    def work(k):
        x = cp.Variable(2)
        problem = cp.Problem(cp.Minimize(cp.sum_squares(x - k) + 1), [x <= 99])
        lc.compare(problem, ["OSQP"])
        lc.SVMPlusClassifier().fit(X, y, Z=Z).predict(X)
        return lc.fit(lc.SVM(), lc.Data(X, y), lc.Kernel(), solver=solver).result.status

    (X, Z, y, _), before = samples.views(30), state()
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(16))) == {"optimal"}
    assert state() == before and capfd.readouterr().out == ""


def cones():
    x, X, t = cp.Variable(3), cp.Variable((2, 3)), cp.Variable(3)
    shares = np.array([[0.2, 0.5, 0.7], [0.8, 0.5, 0.3]])
    yield cp.SOC(t[0], x)
    yield cp.SOC(t, X)
    yield cp.SOC(t[:2], X, axis=1)
    yield cp.ExpCone(x[0], x[1], x[2])
    yield cp.ExpCone(X, cp.Variable((2, 3)), cp.Variable((2, 3)))
    yield cp.PowCone3D(x, t, X[0], shares[0])
    yield cp.PowConeND(x, t[0], np.array([0.2, 0.3, 0.5]))
    yield cp.PowConeND(X, t, shares)
    yield RSOC(t[0], t[1], x)


@pytest.mark.parametrize("cone", list(cones()), ids=lambda cone: type(cone).__name__)
def test_dual_values_of_cones_are_those_of_cvxpy(cone):
    rng = np.random.default_rng(0)
    cost = sum(cp.sum_squares(v - 3 * rng.standard_normal(v.shape) + 1) for v in cone.variables())
    problem = cp.Problem(cp.Minimize(cost), [cone, cone])
    lc.solve(problem)
    ours = [np.array(part) for part in cone.dual_value]
    cp.Problem(problem.objective, [cone]).solve("CLARABEL")
    assert max(np.abs(part).max() for part in ours) > 0.1
    for part, theirs in zip(ours, cone.dual_value, strict=True):
        assert part.shape == np.shape(theirs)
        np.testing.assert_allclose(part, theirs, atol=2e-3)


def test_a_panic_in_clarabel_is_one_failed_attempt(monkeypatch):
    def panic(solver):
        raise type("PanicException", (BaseException,), {})("Eigval error")

    monkeypatch.setattr(external, "solve_clarabel", panic)
    x = cp.Variable(2)
    problem = cp.Problem(cp.Minimize(cp.norm(x) + cp.sum_squares(x)), [x[0] >= 2])
    assert lc.solve(problem, "CLARABEL").status == "uncertified"
    assert lc.solve(problem).value == pytest.approx(6)
