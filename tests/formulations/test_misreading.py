"""The default reading is ``Xw + b``. It takes every spelling of that, and nothing else."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

import lupi_cvx as lc
from problems.suites import prototypes
from tests.samples import LOSSES, dataset, own, three_classes, views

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
