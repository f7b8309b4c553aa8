import pickle
from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.linear_model import Ridge

import lupi_cvx as lc
from lupi_cvx.convex import rereading

rng = np.random.default_rng(0)
X = rng.standard_normal((40, 3))
t = X @ [1.0, -2.0, 0.5] + rng.standard_normal(40)
Z = np.column_stack([t, np.abs(t)]) + 0.3 * rng.standard_normal((40, 2))
CLASSES, TARGETS = lc.Data(X, t > 0, Z), lc.Data(X, t, Z)


class Own(lc.Formulation):
    """No dataclass, with its parameters inside a product, in a bound and on the class."""

    task = "regression"
    tilt = 0.0

    def __init__(self, scale=1.0, top=1.0):
        self.scale, self.top = scale, top

    def build(self, data):
        w, b = lc.variables(data.X)
        loss = lc.risk("squared", data.X @ w + b, data)
        penalty = cp.norm1((self.scale * np.eye(3) + 0.1) @ w)
        objective = cp.Minimize(loss + penalty + self.tilt * cp.sum(w))
        return cp.Problem(objective, [w >= -1, w <= self.top])


def assert_same(result, alone):
    assert (result.status, list(result.terms)) == (alone.status, list(alone.terms))
    assert result.value == pytest.approx(alone.value, rel=1e-8)
    assert list(result.multipliers) == list(alone.multipliers)
    for name, value in alone.multipliers.items():
        np.testing.assert_allclose(result.multipliers[name], value, rtol=1e-3, atol=1e-3)
    for name, value in alone.values.items():
        np.testing.assert_allclose(result.values[name], value, atol=1e-4)


def refuse_to_solve(monkeypatch):
    monkeypatch.setattr(lc.convex.result.Result, "of", lambda *_: pytest.fail("it solved"))


def test_ridge_path_is_that_of_scikit_learn():
    gammas = [1.0, 0.0, 0.01, 100.0, 1.0]
    fits = lc.path(lc.RegularizedERM(), "gamma", pd.Series(gammas, index=[4, 3, 2, 1, 0]), TARGETS)
    for gamma, fit in zip(gammas, fits, strict=True):
        np.testing.assert_allclose(fit.coef, Ridge(40 * gamma).fit(X, t).coef_, atol=1e-8)
    assert fits.values.tolist() == gammas and fits[1:3].values.tolist() == gammas[1:3]
    assert repr(fits).splitlines()[3].split()[:2] == ["0.01", "optimal"]


@pytest.mark.parametrize(
    ("formulation", "name", "data"),
    [
        (lc.SVMPlus(delta=0.1), "C", CLASSES),
        (lc.ConstrainedERM(1.0, "logistic"), "radius", CLASSES),
        (lc.AnchoredERM(lc.RegularizedERM()), "nu", TARGETS),
        (lc.RegularizedERM(loss="huber"), "huber_delta", TARGETS),
        (lc.CanonicalShrinkage("huber"), "huber_delta", TARGETS),
    ],
)
def test_each_point_is_the_separate_fit(formulation, name, data):
    values = np.array([3, 0.25, 1, 0.5], np.float32)
    fits = lc.path(formulation, name, values, data, lc.Standardize())
    for value, fit in zip(values.tolist(), fits, strict=True):
        alone = lc.fit(replace(formulation, **{name: value}), data, lc.Standardize())
        assert_same(fit.result, alone.result)
        assert fit.description == alone.description
        np.testing.assert_allclose(fit.decision_function(X), alone.decision_function(X), atol=1e-4)


def test_a_point_is_a_whole_fit(tmp_path):
    fits = lc.path(lc.SVMPlus(delta=0.1), "C", [1, 2, 3], CLASSES)
    fit, alone = pickle.loads(pickle.dumps(fits))[2], lc.fit(lc.SVMPlus(3, delta=0.1), CLASSES)
    np.testing.assert_allclose(fit.kkt()["alpha"], alone.kkt()["alpha"], atol=1e-4)
    fits[2].result.save(tmp_path / "point.npz")
    assert_same(lc.load(tmp_path / "point.npz"), alone.result)
    assert fit.result.gaps.keys() == alone.result.gaps.keys()


def test_features_and_teacher_are_fitted_once():
    student = lc.AnchoredERM(lc.RegularizedERM())
    first, second = lc.path(student, "nu", [1, 2], TARGETS, lc.Standardize())
    assert first.teacher is second.teacher and first.features[0] is second.features[0]
    first, second = lc.path(student, "teacher__gamma", [1, 2], TARGETS, lc.Standardize())
    alone = lc.fit(lc.AnchoredERM(lc.RegularizedERM(2)), TARGETS, lc.Standardize())
    assert_same(second.result, alone.result)
    assert first.features[0] is second.features[0]


@pytest.mark.parametrize("name", ["scale", "top", "tilt"])
def test_any_parameter_of_a_users_class(name):
    own, values = Own(0.2, 0.7), [0.3, -0.2, 0.0, 0.1, 0.2]
    own.tilt = 0.05
    fits = lc.path(own, name, values, TARGETS)
    assert vars(own) == {"scale": 0.2, "top": 0.7, "tilt": 0.05}
    for value, fit in zip(values, fits, strict=True):
        setattr(own, name, value)
        assert_same(fit.result, lc.fit(own, TARGETS).result)


def test_a_value_with_no_model_keeps_its_place():
    with pytest.warns(lc.FitWarning, match="At top = -2: Own is infeasible"):
        fits = lc.path(Own(), "top", [1, -2, 0], TARGETS)
    assert [type(fit) for fit in fits] == [lc.Fit, lc.FitError, lc.Fit]
    assert [result.status for result in fits.results] == ["optimal", "infeasible", "optimal"]
    with pytest.raises(lc.FitError):
        lc.path(Own(), "top", [-2], TARGETS)


def test_scores_are_checked_at_every_point_that_changes_them():
    @dataclass
    class Shifted(lc.Formulation):
        task = "regression"
        shift: float = 0.0

        def build(self, data):
            w, b = lc.variables(data.X)
            return lc.problem({"loss": lc.risk("squared", (data.X + self.shift) @ w + b, data)})

    with pytest.raises(ValueError, match="does not score the rows"):
        lc.path(Shifted(), "shift", [0, 1], TARGETS)


x, p = cp.Variable(3, name="x", bounds=[-5, 5]), cp.Parameter(name="p", nonneg=True, value=7.0)
free, q = cp.Variable(name="free"), cp.Parameter(name="q")
squares = cp.sum_squares(X @ x - t)


@pytest.mark.parametrize(
    ("objective", "constraints", "parameter"),
    [
        (cp.Minimize(squares + (p * cp.norm1(x) / 3).set_label("lasso")), [], p),
        (cp.Maximize(q * cp.sum(x) - squares / 2), [cp.norm(x) <= 1], q),
        (cp.Minimize(squares + p * cp.max(x)), [cp.norm1(x) <= 2], p),
        (cp.Minimize(squares), [3 * cp.sum_squares(x) <= p], p),
        (cp.Minimize(squares), [cp.norm(x) + 0.5 <= p], p),
        (cp.Minimize(squares), [cp.sum(x) == 15 * q], q),
        (cp.Minimize(cp.sum(cp.huber(X @ x - t, p)) + cp.sum_squares(x)), [], p),
        (cp.Minimize(squares + q * free - 0.7 * free), [free >= 0], q),
    ],
)
def test_each_point_is_the_separate_solve(objective, constraints, parameter):
    problem, before = cp.Problem(objective, constraints), parameter.value
    values = [0.9, 0.3, 2.0, 0.0, 0.8] + [-0.5, -0.1] * (parameter is q)
    x.value = np.ones(3)
    results = lc.path(problem, parameter.name(), values)
    assert parameter.value == before and x.value.tolist() == [1, 1, 1]
    for parameter.value, result in zip(values, results, strict=True):
        assert_same(result, lc.solve(problem))
    parameter.value = before


def test_a_parameter_may_be_a_vector():
    target = cp.Parameter(3)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - target)), [x >= 0])
    results = lc.path(problem, target, pd.DataFrame(X[:4]))
    np.testing.assert_allclose([r.values["x"] for r in results], X[:4].clip(0), atol=1e-6)


def test_a_stale_reading_is_never_certified(monkeypatch):
    monkeypatch.setattr(rereading, "_is_equal", lambda new, old: bool(old))
    monkeypatch.setattr(rereading, "_shared", lambda new, old: new)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - p) + cp.sum_squares(x)))
    statuses = [result.status for result in lc.path(problem, p, [1, 2, 3])]
    assert statuses == ["optimal", "uncertified", "uncertified"]


@pytest.mark.parametrize("layout", [np.asfortranarray, sparse.csr_array])
def test_no_point_holds_its_own_copy_of_X(layout):
    rows = np.random.default_rng(1).standard_normal((60, 20))
    data = lc.Data(layout(rows), rows[:, 0] > 0, rows[:, :2])
    maps = [fit.result.form.A for fit in lc.path(lc.SVMPlus(delta=0.1), "C", [1, 2, 3], data)]
    assert maps[0].sparse is maps[1].sparse is maps[2].sparse
    assert all(
        len(set(map(id, ms))) == 1
        for ms in zip(*([p.matrix for p in A.panels] for A in maps), strict=True)
    )


LASSO = cp.Problem(cp.Minimize(squares + p * cp.norm1(x)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((lc.SVM(), "c", [1], CLASSES), "Invalid parameter 'c' for SVM. It has .*'C'"),
        ((lc.SVM(), "C", [1, -1], CLASSES), "C must be"),
        ((lc.SVM(), "C", [1]), "data must be"),
        ((lc.SVM, "C", [1], CLASSES), "problem must be an instance"),
        ((Own(), "top", [1, np.nan], TARGETS), "values must be numbers"),
        ((Own(), "top", [1, "2"], TARGETS), "values must be numbers"),
        ((Own(), "top", [], TARGETS), "one or more"),
        ((Own(), "top", 1.0, TARGETS), "one or more"),
        ((LASSO, "lambda", [1]), r"The problem has \['p'\]"),
        ((LASSO, q, [1]), "parameter must be"),
        ((LASSO, p, [1, -1]), "values has -1, which 'p' cannot take"),
        ((LASSO, p, [1], TARGETS), "for a formulation"),
    ],
)
def test_bad_input_is_refused_before_any_solve(arguments, message, monkeypatch):
    refuse_to_solve(monkeypatch)
    with pytest.raises(ValueError, match=message):
        lc.path(*arguments)
    assert p.value == 7


def test_the_plot_shows_the_path_and_names_stay_text():
    names, radii = ["_a", "$x^$", "c"], [2, 0.01, 0.5]
    fits = lc.path(lc.ConstrainedERM(), "radius", radii, lc.Data(pd.DataFrame(X, columns=names), t))
    weights, objective, multipliers = lc.plots.path(fits, (figure := Figure()).subplots(3))
    figure.draw_without_rendering()  # "$x^$" is not valid mathtext
    assert [text.get_text() for text in weights.get_legend().get_texts()] == names
    ordered = [fits[k] for k in np.argsort(radii)]
    assert list(weights.lines[1].get_ydata()) == [fit.coef[1] for fit in ordered]
    assert list(objective.lines[0].get_ydata()) == [fit.result.value for fit in ordered]
    assert list(multipliers.lines[0].get_ydata()) == [f.result.multipliers["ball"] for f in ordered]
