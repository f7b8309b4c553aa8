"""The default reading is ``Xw + b``. It takes every spelling of that, and nothing else."""

import warnings
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

import lupi_cvx as lc
from lupi_cvx.contract import prepared
from lupi_cvx.misreading.experiment import misreading
from lupi_cvx.misreading.plain import is_plain
from problems.suites import prototypes
from tests.samples import HAS_Z, LOSSES, dataset, every_formulation, own, three_classes, views

X, Z, y, target = views()
WHITENER = np.linalg.cholesky(np.linalg.inv(np.cov(X.T)))
CHANGED = "does not score the rows of X as they are"


def scored_as(scores):
    def build(data):
        w = cp.Variable(data.X.shape[1], name="w")
        f = scores(data.X, w, lambda name, shape=(): cp.Variable(shape, name=name))
        loss = "squared" if data.task == "regression" else "hinge"
        return lc.problem({"loss": lc.risk(loss, f, data), "ridge": cp.sum_squares(w)})

    return build


@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.parametrize(
    ("scores", "fault"),
    [
        (lambda X, w, new: X @ w + new("bias"), "intercept named 'bias'"),
        (lambda X, w, new: X @ w + new("w0", 1), "intercept named 'w0'"),
        (lambda X, w, new: X @ w + new("c"), "intercept named 'c'"),
        (lambda X, w, new: X @ w + new("b") + new("shift"), "intercept named 'shift'"),
        (lambda X, w, new: X @ w - new("b"), "subtracts 'b'"),
        (lambda X, w, new: X @ w - new("rho"), "intercept named 'rho'"),
        (lambda X, w, new: X @ w + 10 * new("b"), CHANGED),
        (lambda X, w, new: (X - X.mean(axis=0)) @ w + new("b"), CHANGED),
        (lambda X, w, new: X / X.std(axis=0) @ w + new("b"), CHANGED),
        (lambda X, w, new: X @ (w + new("u", 4)) + new("b"), "further weights on X, named 'u'"),
        (lambda X, w, new: X @ (w + new("v", 4)) + new("b"), "further weights on X, named 'v'"),
        (lambda X, w, new: X @ w - X @ new("u", 4), "further weights on X, named 'u'"),
        (lambda X, w, new: X / X.std(axis=0) @ w, CHANGED),
        (lambda X, w, new: (X - X.mean(axis=0)) @ w, CHANGED),
        (lambda X, w, new: (X - X.mean(axis=0)) @ w + new("bias"), CHANGED),
        (lambda X, w, new: X @ w + 10 * new("bias"), "intercept named 'bias'"),
        (lambda X, w, new: X @ WHITENER @ w + new("b"), CHANGED),
        (lambda X, w, new: X @ WHITENER @ w, CHANGED),
        (lambda X, w, new: X @ (WHITENER @ w) + new("b"), CHANGED),
        (lambda X, w, new: normalize(X) @ w + new("b"), CHANGED),
        (lambda X, w, new: normalize(X) @ w, CHANGED),
        (lambda X, w, new: normalize(X, "l1") @ w, CHANGED),
        (lambda X, w, new: np.tanh(X) @ w + new("b"), CHANGED),
        (lambda X, w, new: X @ w + y * new("b"), "subtracts 'b'"),
        (lambda X, w, new: X @ w + np.r_[-1, -1, np.ones(58)] * new("b"), "subtracts 'b'"),
    ],
)
def test_a_student_that_would_be_misread_is_refused(scores, fault, task):
    with pytest.raises(ValueError, match=f"Own.build .*{fault}.*override model"):
        lc.fit(own(scored_as(scores), task), lc.Data(X + 3, y))


@pytest.mark.parametrize(
    ("loss", "rows"),
    [*((loss, X) for loss in LOSSES), ("hinge", sparse.csr_array(X)), ("huber", np.tile(X, 20))],
)
def test_a_prior_is_refused_in_the_scores_and_read_in_a_penalty(loss, rows):
    def fit(cost):
        def build(data):
            (w, b), w0 = lc.variables(data.X), np.cos(np.arange(data.X.shape[1]))
            total = cost(lambda f: lc.risk(loss, f + b, data), data.X, w, w0)
            return cp.Problem(cp.Minimize(total + cp.sum_squares(w)))

        task = lc.RegularizedERM(loss=loss).task
        return lc.fit(own(build, task), lc.Data(rows, dataset(loss).y))

    with pytest.raises(ValueError, match="adds a constant to w"):
        fit(lambda risk, X, w, w0: risk(X @ (w0 + w)) + cp.sum_squares(X @ w))
    for cost in [
        lambda risk, X, w, w0: risk(X @ w) + cp.norm1(w - w0) + cp.sum_squares(X @ (w - w0)),
        lambda risk, X, w, w0: risk(X @ w0 + X @ (w - w0)),
        lambda risk, X, w, w0: cp.sum_squares(X @ (w - w0)),
    ]:
        read = fit(cost)
        assert_allclose(read.coef, read.result.values["w"])


def test_a_misnamed_intercept_is_found_in_constraints_sparse_rows_kernels_and_softmax():
    def by_class(data):
        w, bias = lc.variables(data.X, ("w", "bias"))
        xi, positive = cp.Variable(60, nonneg=True), data.y > 0
        high = data.X[positive] @ w + bias >= 1 - xi[positive]
        low = data.X[~positive] @ w + bias <= xi[~positive] - 1
        return cp.Problem(cp.Minimize(cp.sum_squares(w) + cp.sum(xi)), [high, low])

    def softmax(data):
        w, bias = cp.Variable((4, 3), name="w"), cp.Variable((1, 3), name="bias")
        f = data.X @ w + bias
        loss = cp.sum(cp.log_sum_exp(f, axis=1) - f[np.arange(60), data.y])
        return cp.Problem(cp.Minimize(loss + cp.sum_squares(w)))

    for arguments in [
        (own(by_class), lc.Data(sparse.csr_array(X), y)),
        (own(by_class), lc.Data(X, y), lc.Kernel()),
        (own(softmax, "multiclass"), three_classes()),
    ]:
        with pytest.raises(ValueError, match="intercept named 'bias'"):
            lc.fit(*arguments)


def two_views(f_intercept, g_weights, g_intercept, student_loss=True):
    def build(data):
        scalars = {name: cp.Variable(name=name) for name in f_intercept + g_intercept} | {"": 0}
        w, v = cp.Variable(4, name="w"), cp.Variable(data.Z.shape[1], name=g_weights)
        f, g = data.X @ w + scalars[f_intercept], data.Z @ v + scalars[g_intercept]
        loss = lc.risk("squared", f, data) if student_loss else None
        return lc.problem(
            {"f": loss, "g": lc.risk("squared", g, data), "gap": cp.sum_squares(f - g)}
        )

    return own(build, "regression")


@pytest.mark.parametrize("privileged", [Z, X], ids=["Z", "a copy of X"])
def test_each_intercept_is_traced_to_its_own_view(privileged):
    data = lc.Data(X, target, privileged)
    for names in ("c", "v", "c"), ("c", "v", "b"), ("", "v", "b"):
        with pytest.raises(ValueError, match="override model"):
            lc.fit(two_views(*names), data)
    for names in ("b", "u", "a", False), ("", "u", "a"), ("b", "v", "b"), ("b", "v", "c"):
        fit = lc.fit(two_views(*names), data)
        assert_allclose(fit.predict(X), X @ fit.result.values["w"] + fit.result.values.get("b", 0))


def test_a_slack_function_is_no_part_of_the_student():
    def tube(data):
        (w, b), (u, a) = lc.variables(data.X), lc.variables(data.X, "ua")
        error, width = data.X @ w + b - data.y, data.X @ u + a
        return cp.Problem(cp.Minimize(cp.sum(width)), [error <= width, -error <= width])

    def svm_plus(data):
        w, (v, b) = cp.Variable(4, name="w"), lc.variables(data.Z, "vb")
        xi = data.Z @ v + b
        cost = cp.sum_squares(w) + cp.sum_squares(v) + cp.sum(xi)
        return cp.Problem(cp.Minimize(cost), [cp.multiply(data.y, data.X @ w) >= 1 - xi, xi >= 0])

    assert lc.fit(own(tube, "regression"), dataset("squared")).score(X, target) > 0.5
    with pytest.raises(ValueError, match="subtracts 'b'"):
        lc.fit(own(svm_plus), dataset())


def test_other_scalars_are_not_taken_for_intercepts():
    def nu_svm(data):
        (w, b), rho = lc.variables(data.X), cp.Variable(name="rho")
        xi = cp.pos(rho - cp.multiply(data.y, data.X @ w + b))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 - 0.7 * rho + cp.mean(xi)))

    def minimax(data):
        w, t = lc.variables(data.X, "wt")
        return cp.Problem(cp.Minimize(t), [data.X @ w - data.y <= t, data.y - data.X @ w <= t])

    assert lc.fit(own(nu_svm), dataset()).score(X, y) > 0.7
    fit = lc.fit(own(minimax, "regression"), dataset("squared"))
    assert np.abs(fit.predict(X) - target).max() == pytest.approx(fit.result.value)


def through_variables(*steps):
    """An SVM whose scores are the last of some variables, each set equal to one step."""

    def build(data):
        (w, b), bias = lc.variables(data.X), cp.Variable(name="bias")
        f, links = data.X @ w, []
        for step in steps[:-1]:
            links.append(step(f, b, bias) == (f := cp.Variable(60)))
        hinge = cp.pos(1 - cp.multiply(data.y, steps[-1](f, b, bias)))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(hinge)), links)

    return own(build)


STEPS = {
    "f": lambda f, b, bias: f,
    "f+b": lambda f, b, bias: f + b,
    "f-b": lambda f, b, bias: f - b,
    "f+bias": lambda f, b, bias: f + bias,
    "2f": lambda f, b, bias: 2 * f,
}


@pytest.mark.parametrize("steps", ["f f+bias", "f f-b", "f+b f+bias", "f f f+bias", "f 2f f+b"])
def test_other_scores_are_refused_behind_variables_of_their_own(steps):
    with pytest.raises(ValueError, match="override model"):
        lc.fit(through_variables(*map(STEPS.get, steps.split())), lc.Data(X, y))


@pytest.mark.parametrize("steps", ["f+b f", "f f+b", "f f+b f"])
def test_the_right_scores_are_read_behind_variables_of_their_own(steps):
    fit = lc.fit(through_variables(*map(STEPS.get, steps.split())), lc.Data(X, y))
    peer = SVC(kernel="linear", tol=1e-9).fit(X, y)
    assert_allclose(fit.decision_function(X), peer.decision_function(X), atol=1e-3)


def pairs(f, y):
    return f[np.flatnonzero(y > 0)[:20]] - f[np.flatnonzero(y < 0)[:20]]


SPELLINGS = {
    "plain": lambda X, w, b: cp.pos(1 - cp.multiply(y, X @ w + b)),
    "signed rows": lambda X, w, b: cp.logistic(-(y[:, None] * X) @ w - y * b),
    "a few rows": lambda X, w, b: cp.square(X[5:11] @ w + b - y[5:11]),
    "scaled": lambda X, w, b: cp.square((X @ w + b - y) / np.sqrt(60)),
    "weighted": lambda X, w, b: cp.square(cp.multiply(np.exp(Z[:, 0]), X @ w + b - y)),
    "a column of ones": lambda X, w, b: cp.abs(np.c_[X, np.ones(60)] @ cp.hstack([w, b]) - y),
    "differences of rows": lambda X, w, b: cp.pos(1 - pairs(X, y) @ w) + cp.square(b),
    "differences of scores": lambda X, w, b: cp.square((pairs(X @ w + b, y) - 1) / 7),
    "bag means": lambda X, w, b: cp.square(np.kron(np.eye(20), [1, 1, 1]) @ (X @ w + b - y)),
    "correlated errors": lambda X, w, b: cp.square((X @ w + b - y)[1:] - (X @ w + b - y)[:-1] / 2),
    "soft labels": lambda X, w, b: cp.logistic(-cp.multiply(np.tanh(Z[:, 0]), X @ w + b)),
    "single precision": lambda X, w, b: cp.square(X.astype("f4") @ w + b - y),
    "a loop": lambda X, w, b: sum(cp.pos(1 - y[i] * (X[i] @ w + b)) for i in range(60)),
    "smoothed": lambda X, w, b: cp.abs(X @ w + b - y) + cp.square(np.corrcoef(Z) @ X @ w),
}
TABLES = {
    "dense": X + 3,
    "one column": X[:, :1],
    "equal columns": X[:, [0, 0]],
    "counts": np.round(np.abs(X[:, :2])),
    "signs": np.sign(X),
    "one-hot": np.eye(4)[X.argmax(axis=1)],
    "mostly zero": X * (X > 1.3),
    "wide": np.random.default_rng(0).standard_normal((60, 90)),
    "unequal units": X * [1e-3, 1, 1e3, 1] + [0, 0, 0, 1e3],
}


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_of_the_scores_is_read(spelling, table, intercept):
    def build(data):
        w, b = lc.variables(data.X, intercept=intercept)
        return cp.Problem(
            cp.Minimize(cp.sum(SPELLINGS[spelling](data.X, w, b)) + cp.sum_squares(w))
        )

    fit = lc.fit(own(build), lc.Data(rows := TABLES[table], y))
    values = fit.result.values
    assert_allclose(fit.decision_function(rows), rows @ values["w"] + values.get("b", 0))


def test_differences_of_whitened_rows_are_refused():
    def build(data):
        w, _ = lc.variables(data.X)
        return cp.Problem(cp.Minimize(cp.sum_squares(pairs(data.X @ WHITENER, y) @ w - 1)))

    with pytest.raises(ValueError, match=CHANGED):
        lc.fit(own(build), lc.Data(X, y))


def test_a_mean_that_mirrors_a_row_is_no_subtracted_intercept():
    rows, labels = [[-3], [-1], [2], [4]], [0, 0, 1, 1]
    assert lc.fit(lc.SoftmaxRegression(), lc.Data(rows, labels)).score(rows, labels) == 1


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("table", ["one column", "one-hot"])
def test_a_second_view_that_copies_X_is_no_part_of_the_student(table, intercept):
    rows = TABLES[table]
    fit = lc.fit(lc.CoRegularization(intercept=intercept), lc.Data(rows, target, rows))
    assert_allclose(
        fit.coef, Ridge(0.6, fit_intercept=intercept).fit(rows, target).coef_, atol=1e-6
    )


FAMILIES = "sparse_svm_plus", "margin_transfer", "nonnegative_student"


@pytest.mark.parametrize(
    "key", [key for key in prototypes.PROBLEMS if key.startswith(FAMILIES) and "column" not in key]
)
def test_each_prototype_with_a_student_is_read(key):
    sample = prototypes._data(60, 0)
    fit = lc.fit(own(lambda _: prototypes.PROBLEMS[key](60, 0)), lc.Data(sample.X, sample.y))
    assert_allclose(fit.coef, fit.result.values["w"])


@pytest.mark.parametrize("table", ["dense", "signs", "mostly zero"])
@pytest.mark.parametrize(
    ("cost", "fault"),
    [
        (lambda X, w, b, u: cp.square(X @ w - b - target), "subtracts 'b'"),
        (lambda X, w, b, u: cp.square(X / (2 + X.max(axis=0)) @ w / 3 + b - target), CHANGED),
        (lambda X, w, b, u: cp.square(X @ w + u[0] - u[1] - target), "intercept named 'u'"),
        (lambda X, w, b, u: cp.square(X @ (w - u) + b - target) + cp.tv(w), "further weights"),
        (lambda X, w, b, u: cp.square(np.tri(60) @ (X @ w + u[0] - target)), "intercept named 'u'"),
        (lambda X, w, b, u: cp.square(X @ w + target.mean() - target), "centres y"),
        (
            lambda X, w, b, u: sum(
                cp.pos(s * (X @ w + b - target + target.mean()) - 0.1) for s in (1, -1)
            ),
            "centres y",
        ),
        (lambda X, w, b, u: cp.square(X @ w + b - (target - target.mean()) / 3), "centres y"),
    ],
)
def test_a_misreading_is_found_whatever_the_columns(cost, fault, table):
    def build(data):
        w, b = lc.variables(data.X)
        loss = cp.sum(cost(data.X, w, b, cp.Variable(4, name="u")))
        return cp.Problem(cp.Minimize(loss + cp.sum_squares(w)))

    with pytest.raises(ValueError, match=fault):
        lc.fit(own(build, "regression"), lc.Data(TABLES[table], target))


@pytest.mark.parametrize("table", ["signs", "mostly zero", "one column"])
def test_a_margin_is_no_intercept_whatever_the_columns(table):
    def robust(data):
        (w, b), t = lc.variables(data.X), cp.Variable(name="t")
        hinge = cp.pos(1 - cp.multiply(data.y, data.X @ w + b) + t / 10)
        return cp.Problem(cp.Minimize(cp.sum(hinge)), [cp.norm(w) <= t])

    rows = TABLES[table]
    labels = rows.sum(axis=1) > 0
    assert lc.fit(own(robust), lc.Data(rows, labels)).score(rows, labels) > 0.9


def variable(name, shape=()):
    return cp.Variable(shape, name=name)


def represented(kernel, intercept=None):
    def scores(X, y, w, b):
        alpha = variable("alpha", 60)
        return kernel(X) @ alpha + (variable(intercept) if intercept else b), w == X.T @ alpha

    return scores


def spline(X, y, w, b):
    bends = np.maximum(X[:, :1] - [-0.5, 0.2, 0.6], 0) @ variable("q", 3)
    return X @ w + bends + b, cp.sum(bends) == 0


def centred_and_restored(X, y, w, b):
    centre = variable("centre")
    return (X - X.mean(axis=0)) @ w + centre, b == centre - X.mean(axis=0) @ w


def split_in_signs(X, y, w, b):
    plus, minus = (cp.Variable(4, nonneg=True) for _ in range(2))
    return X @ (plus - minus) + b, w == plus - minus


# The scores that a builder means, any equalities behind them, and what is wrong with Xw + b.
MEANT = {
    "plain": (lambda X, y, w, b: [X @ w + b], None),
    "representer": (represented(lambda X: X @ X.T), None),
    "centred and restored": (centred_and_restored, None),
    "split in signs": (split_in_signs, None),
    "another kernel": (represented(rbf_kernel), CHANGED),
    "representer with a bias": (represented(lambda X: X @ X.T, "bias"), "named 'bias'"),
    "derived": (lambda X, y, w, b: [X @ w + (X * X[:, :1]) @ variable("q", 4) + b], "named 'q'"),
    "spline": (spline, "named 'q'"),
    "reversed": (lambda X, y, w, b: [X[:, ::-1] @ w + b], CHANGED),
    "recoded": (lambda X, y, w, b: [(1 - X) @ w + b], CHANGED),
    "prior": (lambda X, y, w, b: [X @ (w + np.arange(4)) + b], "adds a constant to w"),
    "prior apart": (lambda X, y, w, b: [X @ w + X @ np.ones(4) + b], "adds a constant to w"),
    "centred y": (lambda X, y, w, b: [X @ w + b + y.mean()], "centres y"),
    "rescaled y": (lambda X, y, w, b: [y.std() * (X @ w + b)], "rescales it"),
}
CHOICES = {
    "all": lambda X: slice(None),
    "some": lambda X: slice(40),
    "by value": lambda X: X[:, 3] < 0.5,
}


@pytest.mark.parametrize("rows", [X, 1.0 * (X > 0)], ids=["real", "zeros and ones"])
@pytest.mark.parametrize("choice", CHOICES)
@pytest.mark.parametrize("case", MEANT)
def test_a_builder_is_refused_just_when_its_own_scores_differ(case, choice, rows):
    (scores, fault), meant = MEANT[case], []

    def build(data):
        (w, b), at = lc.variables(data.X), CHOICES[choice](data.X)
        f, *links = scores(data.X, data.y, w, b)
        meant.append((f, w, b))
        ridge = sum(cp.sum_squares(x) for x in f.variables() if x.shape)
        cost = cp.sum_squares((f - data.y)[at]) + ridge
        return cp.Problem(cp.Minimize(cost), links)

    formulation, data = own(build, "regression"), lc.Data(rows, target + 2)
    formulation.build(data).solve(cp.CLARABEL)
    f, w, b = (0.0 if x.value is None else x.value for x in meant[0])
    assert np.allclose(f, rows @ w + b, atol=1e-4) == (fault is None)
    if fault is None:
        assert_allclose(lc.fit(formulation, data).predict(rows), f, atol=1e-4)
    else:
        with pytest.raises(ValueError, match=fault):
            lc.fit(formulation, data)


def test_derived_columns_are_refused_in_a_margin_and_in_softmax():
    def distributed(data):
        (w, b), q = lc.variables(data.X), variable("q", 4)
        margin = cp.multiply(data.y, data.X @ w + b) + (data.y[:, None] * data.X**2) @ q
        return cp.Problem(cp.Minimize(cp.sum(cp.pos(1 - margin)) + cp.sum_squares(w)))

    def softmax(data):
        w, q = variable("w", (4, 3)), variable("q", (4, 3))
        f = data.X @ w + data.X**2 @ q
        loss = cp.sum(cp.log_sum_exp(f, axis=1) - f[np.arange(60), data.y])
        return cp.Problem(cp.Minimize(loss + cp.sum_squares(w) + cp.sum_squares(q)))

    for arguments in (own(distributed), dataset()), (own(softmax, "multiclass"), three_classes()):
        with pytest.raises(ValueError, match="further weights on X, named 'q'"):
            lc.fit(*arguments)


def test_a_penalty_on_the_true_scores_does_not_hide_a_loss_on_others():
    def build(data):
        w, b = lc.variables(data.X)
        loss = cp.sum_squares((data.X - data.X.mean(axis=0)) @ w + b - data.y)
        return cp.Problem(cp.Minimize(loss + cp.sum_squares(data.X @ w + b)))

    with pytest.raises(ValueError, match=CHANGED):
        lc.fit(own(build, "regression"), lc.Data(X + 3, target))


@pytest.mark.parametrize("source", ["own", "global"])
def test_building_again_leaves_no_trace_in_a_random_builder(source):
    class Pairs(lc.Formulation):
        task = "binary"

        def build(self, data):
            draw = (self.rng if source == "own" else np.random).choice
            i, j = (draw(np.flatnonzero(data.y == label), 90) for label in (1, -1))
            self.w = variable("w", 4)
            hinge = cp.pos(1 - (data.X[i] - data.X[j]) @ self.w)
            return cp.Problem(cp.Minimize(cp.sum(hinge) + cp.sum_squares(self.w)))

    def after(use):
        np.random.seed(0)  # noqa: NPY002
        (formulation := Pairs()).rng = np.random.default_rng(0)
        use(formulation, lc.Data(X, y))
        return *formulation.w.value, formulation.rng.random(), np.random.rand()  # noqa: NPY002

    assert_allclose(after(lc.fit), after(lambda f, data: lc.solve(f.build(data))))


def test_rows_drawn_with_no_seed_are_still_checked():
    def bootstrap(intercept):
        def build(data):
            (w, b), i = lc.variables(data.X, ("w", intercept)), rng.integers(60, size=60)
            return cp.Problem(cp.Minimize(cp.sum_squares(data.X[i] @ w + b - data.y[i])))

        return lc.fit(own(build, "regression"), lc.Data(X, target))

    rng = np.random.default_rng(0)  # out of the formulation's reach, so each build differs
    assert bootstrap("b").score(X, target) > 0.5
    with pytest.raises(ValueError, match="intercept named 'bias'"):
        bootstrap("bias")


def test_a_large_sparse_X_stays_sparse_in_the_experiment():
    rows = sparse.random_array((300, 50_000), density=1e-4, rng=0, format="csr")

    def build(data):
        assert data.X.nnz < 50 * 300
        w, bias = lc.variables(data.X, ("w", "bias"))
        return cp.Problem(cp.Minimize(cp.sum_squares(data.X @ w + bias - data.y)))

    data = prepared(own(build, "regression"), lc.Data(rows, np.cos(np.arange(300))))
    assert "intercept named 'bias'" in misreading(build, data, build(data))


@pytest.mark.parametrize("marks", [{}, {"has_Z": HAS_Z}], ids=["all Z", "some Z"])
def test_each_built_in_is_plain_and_would_pass_the_experiment(marks):
    for formulation, given in every_formulation(**marks):
        is_by_default = type(formulation).model is lc.Formulation.model
        if is_by_default and (formulation.accepts_missing_Z or not marks):
            problem = formulation.build(data := prepared(formulation, given))
            named = {x.name(): x for x in problem.variables()}
            assert is_plain(data, problem, named["w"], named.get("b"))
            assert misreading(formulation.build, data, problem) is None


@pytest.mark.parametrize(
    ("errors", "fault"),
    [
        (lambda X, y, w, b: X @ w + b - y, None),
        (lambda X, y, w, b: X @ w + b - y + y.mean(), "centres y"),
        (lambda X, y, w, b: X @ w + variable("bias") - y, "named 'bias'"),
        (lambda X, y, w, b: (X - X.mean(axis=0)) @ w - y, CHANGED),
    ],
)
def test_many_rows_with_weights_of_every_size_change_no_verdict(errors, fault):
    def build(data):
        weighted = cp.multiply(data.weights, errors(data.X, data.y, *lc.variables(data.X)))
        return cp.Problem(cp.Minimize(cp.sum_squares(weighted[::-1])))

    many, _, _, values = views(50_000)
    weights = np.logspace(-8, 0, len(values))
    data = prepared(own(build, "regression"), lc.Data(many, values + 1e6, weights=weights))
    found = misreading(build, data, build(data))
    assert fault in found if fault else found is None


def test_normal_equations_are_read_unless_they_are_centred():
    def fit(centre):
        def build(data):
            w, rows = variable("w", 4), data.X - centre * data.X.mean(axis=0)
            cost = cp.quad_form(w, rows.T @ rows) - 2 * (rows.T @ data.y) @ w
            return cp.Problem(cp.Minimize(cost + cp.transforms.indicator([w <= 9])))

        return lc.fit(own(build, "regression"), lc.Data(X + 3, target))

    assert_allclose(fit(0).coef, np.linalg.lstsq(X + 3, target)[0], atol=1e-6)
    with pytest.raises(ValueError, match=CHANGED):
        fit(1)


def test_a_change_to_one_entry_of_a_large_X_is_noticed():
    def build(data):
        w, b = lc.variables(data.X)
        return cp.Problem(cp.Minimize(cp.sum_squares(np.clip(data.X, -9, 9) @ w + b - data.y)))

    many, _, _, values = views(5000)
    assert lc.fit(own(build, "regression"), lc.Data(many, values)).result.status == "optimal"
    many[1234, 1] = 50
    with pytest.raises(ValueError, match=CHANGED):
        lc.fit(own(build, "regression"), lc.Data(many, values))


def softmax_with(intercepts):
    def build(data):
        f = data.X @ (w := variable("w", (4, 3))) + intercepts()[None, :]
        loss = cp.sum(cp.log_sum_exp(f, axis=1)) - cp.sum(cp.multiply(f, np.eye(3)[data.y]))
        return cp.Problem(cp.Minimize(loss + cp.sum_squares(w)))

    return own(build, "multiclass"), three_classes()


def with_cost(cost, task="regression"):
    def build(data):
        w = variable("w", 4)
        return cp.Problem(cp.Minimize(cost(data.X @ w, data.y) + cp.sum_squares(w)))

    return own(build, task), lc.Data(X, target + 9 if task == "regression" else y)


def quantiles(f, y):
    errors = [y - f - bias for bias in variable("bias", 3)]
    return sum(cp.sum(cp.abs(e) + k * e / 2) for k, e in enumerate(errors, start=-1))


def scaled_lasso(f, y):
    return cp.sum_squares((rho := variable("rho")) * y - f - variable("b")) - 60 * cp.log(rho)


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (softmax_with(lambda: cp.hstack([0, variable("bias", 2)])), "named 'bias'"),
        (softmax_with(lambda: cp.hstack([variable(f"b{k}") for k in range(3)])), "named 'b0'"),
        (with_cost(quantiles), "named 'bias'"),
        (with_cost(scaled_lasso), "rescales y by 'rho'"),
        (with_cost(lambda f, y: cp.sum_squares(f) / 2 - (y - y.mean()) @ f), "centres y"),
        (with_cost(lambda f, y: cp.norm1(cp.diff(y - f))), "centres y"),
        (with_cost(lambda f, y: cp.norm(f + variable("b") - (y > 0)), "binary"), "either side"),
        (with_cost(lambda f, y: cp.sum(cp.pos(1 + cp.multiply(y, f))), "binary"), "lower scores"),
    ],
)
def test_a_level_that_the_student_would_lack_is_refused(arguments, fault):
    with pytest.raises(ValueError, match=fault):
        lc.fit(*arguments)


def test_a_column_may_be_left_out_while_it_has_no_weight():
    @dataclass
    class Without(lc.Formulation):
        task = "regression"
        pull: float = 0.0

        def build(self, data):
            w, b = lc.variables(data.X)
            loss = cp.sum_squares(data.X[:, 1:] @ w[1:] + b - data.y)
            return cp.Problem(cp.Minimize(loss), [w[0] == self.pull])

    fit = lc.fit(Without(), lc.Data(X, target))
    assert_allclose(fit.predict(X), Ridge(0).fit(X[:, 1:], target).predict(X[:, 1:]), atol=1e-6)
    with pytest.raises(ValueError, match=CHANGED):
        lc.path(Without(), "pull", [0, 1], lc.Data(X, target))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("complain", [warnings.warn, int])
def test_building_again_leaves_the_formulation_alone(complain):
    class Keeps(lc.Formulation):
        task, rows = "binary", 1.0 * (X > 0)

        def __init__(self):
            self.kept, self.C = {}, cp.Parameter(nonneg=True)

        def build(self, data):
            if not np.isin(data.X, [0, 1]).all():
                complain("X is not binary")
            w, b = self.kept["wb"] = lc.variables(data.X)
            self.C.value = 1 / data.X.mean()
            hinge = cp.pos(1 - (data.y[:, None] * data.X) @ w - data.y * b)
            return cp.Problem(cp.Minimize(self.C * cp.sum(hinge) + cp.sum_squares(w) / 2))

    fit = lc.fit(formulation := Keeps(), lc.Data(Keeps.rows, y))
    assert formulation.C.value == 1 / Keeps.rows.mean()
    peer = SVC(kernel="linear", C=formulation.C.value, tol=1e-9).fit(Keeps.rows, y)
    assert_allclose([fit.coef, formulation.kept["wb"][0].value], [peer.coef_[0]] * 2, atol=1e-5)
