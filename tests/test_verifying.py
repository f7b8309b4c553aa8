import copy
from itertools import combinations

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import (
    ElasticNet,
    Lasso,
    LassoCV,
    LogisticRegression,
    LogisticRegressionCV,
    MultiTaskLasso,
    Ridge,
    RidgeCV,
)
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR, LinearSVC, NuSVC

import lupi_cvx as lc

pytestmark = pytest.mark.filterwarnings(
    "ignore:With alpha=0",
    "ignore::FutureWarning",
    "ignore::UserWarning:sklearn",
    "ignore:Solver terminated early",
)

rng = np.random.default_rng(0)
X = rng.standard_normal((60, 4)) + 0.5
TARGETS = X @ rng.standard_normal((4, 3)) + 1.5 * rng.standard_normal((60, 3)) + 1
TWO = np.where(TARGETS[:, 0] > np.quantile(TARGETS[:, 0], 0.35), "yes", "no")
THREE = np.array([7, -1, 3])[(TARGETS - TARGETS.mean(axis=0)).argmax(axis=1)]
FOUR = np.array(list("dbca"))[TARGETS[:, 0].argsort().argsort() // 8 % 7 % 4]
WEIGHTS = rng.uniform(0.2, 3, 60)
TIGHT = {"tol": 1e-10, "max_iter": 100_000, "random_state": 0}


def logistic(**options):
    return LogisticRegression(**TIGHT, **options)


def linear(**options):
    return LinearSVC(**TIGHT, **options)


CASES = [
    (Ridge(3.0), TARGETS[:, 0]),
    (Ridge(0.0), TARGETS[:, :1]),
    (Ridge(3.0, fit_intercept=False), TARGETS),
    (Ridge(np.array([0.0, 5.0, 50.0])), TARGETS),
    (Ridge(2.0, positive=True, tol=1e-12), TARGETS),
    *((logistic(solver=s, C=0.3), TWO) for s in ("lbfgs", "newton-cg", "sag", "liblinear")),
    (logistic(solver="liblinear", intercept_scaling=0.3, class_weight="balanced"), TWO),
    (logistic(solver="liblinear", dual=True, fit_intercept=False), TWO),
    (logistic(solver="liblinear", l1_ratio=1, intercept_scaling=3), TWO),
    (logistic(solver="saga", l1_ratio=0.3, C=0.2), TWO),
    (logistic(solver="saga", l1_ratio=1, C=0.5), THREE),
    (logistic(solver="saga", penalty="l1", C=0.2), TWO),
    (logistic(penalty=None, C=0.01), TWO),
    (logistic(C=np.inf), THREE),
    (logistic(solver="newton-cholesky", class_weight="balanced"), THREE),
    (logistic(class_weight={7: 3.0}, fit_intercept=False), THREE),
    (linear(C=0.5, intercept_scaling=0.2), TWO),
    (linear(loss="hinge", class_weight={"no": 4}), TWO),
    (linear(penalty="l1", C=0.1, class_weight="balanced"), TWO),
    (linear(fit_intercept=False, dual=True), TWO),
    (linear(class_weight={7: 3.0, 3: 0.5}), THREE),
    (linear(multi_class="crammer_singer", C=0.1), TWO),
    (linear(multi_class="crammer_singer", C=0.1, class_weight={7: 3.0}), THREE),
    (SVC(tol=1e-10, kernel="linear", C=0.1), TWO),
    (SVC(tol=1e-10, class_weight="balanced"), TWO),
    (SVC(tol=1e-10, gamma="auto", class_weight={"no": 2}), TWO),
    (SVC(tol=1e-10, kernel="poly", degree=2, coef0=1, C=0.3), TWO),
    (SVC(tol=1e-10, class_weight="balanced"), FOUR),
    (SVC(tol=1e-10, kernel="linear", C=0.1, class_weight={7: 3.0}), THREE),
    (SVR(tol=1e-10, C=2, epsilon=0.5), TARGETS[:, 0]),
    (SVR(tol=1e-10, kernel="linear", epsilon=0), TARGETS[:, 0]),
    (SVR(tol=1e-10, kernel="poly", degree=2, coef0=1, C=0.3), TARGETS[:, :1]),
    (Lasso(0.2, **TIGHT), TARGETS[:, 0]),
    (Lasso(0.0, **TIGHT), TARGETS[:, :1]),
    (Lasso(0.1, positive=True, **TIGHT), TARGETS),
    (ElasticNet(0.3, l1_ratio=0.2, fit_intercept=False, **TIGHT), TARGETS),
    (ElasticNet(0.3, l1_ratio=0, **TIGHT), TARGETS[:, 0]),
]


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(("estimator", "y"), CASES, ids=lambda x: type(x).__name__)
def test_a_converged_fit_is_optimal(estimator, y, weights):
    verdict = lc.verify(clone(estimator).fit(X, y, weights), X, y, weights)
    assert verdict.status == "optimal", verdict


@pytest.mark.parametrize(("estimator", "y"), CASES, ids=lambda x: type(x).__name__)
def test_a_fit_to_other_rows_is_suboptimal(estimator, y):
    verdict = lc.verify(clone(estimator).fit(X[20:], y[20:]), X, y)
    assert verdict.status == "suboptimal" and verdict.excess[0] > 1e-3, verdict


@pytest.mark.parametrize(
    "estimator",
    [
        Ridge(solver="lsqr", max_iter=1),
        LogisticRegression(max_iter=2),
        LinearSVC(loss="hinge", max_iter=2, random_state=0),
        SVC(max_iter=5),
        SVR(max_iter=5),
        Lasso(0.01, max_iter=1),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_fit_stopped_early_is_suboptimal(estimator):
    y = (TWO == "yes").astype(int)
    assert lc.verify(estimator.fit(X, y), X, y).status == "suboptimal"


def test_the_value_is_the_documented_objective():
    model = LogisticRegression(C=0.3).fit(X, THREE)
    loss = log_loss(THREE, model.predict_proba(X), normalize=False)
    expected = 0.3 * loss + (model.coef_**2).sum() / 2
    assert lc.verify(model, X, THREE).value == pytest.approx(expected, rel=1e-12)

    model = SVC(C=2, gamma=0.3).fit(X[30:], TWO[30:])
    margins = np.where(TWO == "yes", 1, -1) * model.decision_function(X)
    norm = model.dual_coef_ @ rbf_kernel(model.support_vectors_, gamma=0.3) @ model.dual_coef_.T
    expected = norm.item() / 2 + 2 * np.maximum(1 - margins, 0).sum()
    assert lc.verify(model, X, TWO).value == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_value_of_an_elastic_net_and_its_own_gap(dtype):
    rows = X.astype(dtype)
    model = ElasticNet(0.2, l1_ratio=0.7, tol=0.1).fit(rows, TARGETS, WEIGHTS)
    w = model.coef_.astype(float)
    loss = np.average((TARGETS - model.predict(rows.astype(float))) ** 2, 0, WEIGHTS).sum() / 2
    verdict = lc.verify(model, rows, TARGETS, WEIGHTS)
    assert verdict.value == pytest.approx(loss + 0.14 * abs(w).sum() + 0.03 * (w**2).sum(), 1e-12)
    assert 0 < verdict.excess[0] <= verdict.excess[1] <= model.dual_gap_.sum()


def test_the_value_of_an_svr():
    y = TARGETS[:, 0]
    model = SVR(C=2, gamma=0.3, epsilon=0.4).fit(X[30:], y[30:])
    norm = model.dual_coef_ @ rbf_kernel(model.support_vectors_, gamma=0.3) @ model.dual_coef_.T
    expected = norm.item() / 2 + 2 * WEIGHTS @ np.maximum(abs(y - model.predict(X)) - 0.4, 0)
    assert lc.verify(model, X, y, WEIGHTS).value == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("kernel", ["linear", "rbf", laplacian_kernel])
def test_a_multiclass_svc_is_the_sum_of_its_pairs(kernel):
    model = SVC(kernel=kernel, gamma=0.3, C=0.2, **TIGHT, decision_function_shape="ovo")
    scores, expected = model.fit(X, FOUR, WEIGHTS).decision_function(X), 0.0
    verdict = lc.verify(model, X, FOUR, WEIGHTS)
    for f, pair in zip(scores.T, combinations("abcd", 2), strict=True):
        rows = np.isin(FOUR, pair)
        alone = clone(model).fit(X[rows], FOUR[rows], WEIGHTS[rows])
        at = alone.support_
        norm = alone.dual_coef_[0] @ alone.decision_function(X[rows])[at]  # as Σ dual_i = 0
        margins = np.where(pair[0] == FOUR, f, -f)[rows]
        expected += norm / 2 + 0.2 * WEIGHTS[rows] @ np.maximum(1 - margins, 0)
    assert verdict.status == "optimal" and verdict.value == pytest.approx(expected, rel=1e-7)
    assert {"w_0_1", "b_2_3"} < verdict.result.values.keys()
    assert lc.verify(model.fit(X, TWO), X, TWO).result.values.keys() == {"w", "b"}


@pytest.mark.parametrize(
    ("estimator", "y", "other", "fitted"),
    [
        (Lasso(0.2, **TIGHT), TARGETS, {"alpha": 0.22}, "coef_"),
        (ElasticNet(0.2, **TIGHT), TARGETS, {"l1_ratio": 0.6}, "intercept_"),
        (SVR(tol=1e-10), TARGETS[:, 0], {"epsilon": 0.12}, "dual_coef_"),
        (SVR(tol=1e-10, kernel="linear"), TARGETS[:, 0], {"C": 0.3}, "intercept_"),
        (SVC(tol=1e-10), FOUR, {"C": 1.05}, "dual_coef_"),
        (SVC(tol=1e-10, kernel="linear"), THREE, {"C": 0.5}, "intercept_"),
    ],
)
def test_another_parameter_or_one_altered_number_is_suboptimal(estimator, y, other, fitted):
    assert lc.verify(clone(estimator).fit(X, y).set_params(**other), X, y).status == "suboptimal"
    model = clone(estimator).fit(X, y)
    getattr(model, fitted).flat[-1] += 0.05
    assert lc.verify(model, X, y).status == "suboptimal"


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("rows", [X, sparse.csr_array(X)], ids=["dense", "sparse"])
def test_an_svr_with_no_support_vectors(kernel, rows):
    model = SVR(kernel=kernel, epsilon=100).fit(rows, TARGETS[:, 0])
    assert not len(model.support_) and lc.verify(model, rows, TARGETS[:, 0]).status == "optimal"
    assert lc.verify(model.set_params(epsilon=1), rows, TARGETS[:, 0]).status == "suboptimal"


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (SVC(C=np.inf), TWO),
        (SVC(C=np.inf), THREE),
        (SVC(class_weight={"no": np.inf}), TWO),
        (SVR(C=np.inf), TARGETS[:, 0]),
        (SVR(C=np.inf, epsilon=0), TARGETS[:, 0]),
    ],
)
def test_an_infinite_cost_is_a_constraint(estimator, y):
    model, weights = clone(estimator).set_params(gamma=3, tol=1e-10), np.arange(60.0) % 7
    assert lc.verify(model.fit(X, y, weights), X, y, weights + 1).status == "infeasible"
    assert lc.verify(model.fit(X, y, weights + 1), X, y, weights + 1).status == "optimal"
    assert lc.verify(model.set_params(tol=0.1).fit(X, y), X, y).status == "infeasible"


def test_a_hard_margin():
    rows, y, weights = np.array([[0.0], [1], [3], [5], [6]]), [0, 0, 1, 1, 0], [1, 1, 1, 1, 0]
    model = SVC(C=np.inf, kernel="linear", max_iter=100).fit(rows, y, weights)
    verdict = lc.verify(model, rows, y, weights)
    assert verdict.status == "optimal" and verdict.value == pytest.approx(0.5)
    assert lc.verify(model, rows, [0, 0, 1, 1, 1], weights).status == "optimal"
    wider = rows + np.array([[-1], [-1], [1], [1], [1]])
    assert lc.verify(model, wider, y, weights).status == "suboptimal"
    verdict = lc.verify(model.fit(rows, y), rows, y)
    assert verdict.status == verdict.result.status == "infeasible" and "margin" in verdict.reason


def test_a_given_kernel_with_zero_weights_is_judged_as_it_predicts():
    gram, y, weights = laplacian_kernel(X), TARGETS[:, 0], np.arange(60.0) % 7
    model = SVR(kernel="precomputed", tol=1e-10).fit(gram, y, weights)
    norm = model.dual_coef_[0] @ model.predict(gram)[model.support_]
    expected = norm / 2 + weights @ np.maximum(abs(y - model.predict(gram)) - 0.1, 0)
    assert lc.verify(model, gram, y, weights).value == pytest.approx(expected, rel=1e-10)


def test_large_kernels_are_refused():
    model = SVC().fit(X, FOUR)
    with pytest.raises(ValueError, match="10,020 rows"):
        lc.verify(model, np.tile(X, (167, 1)), np.tile(FOUR, 167))
    rows = np.r_[np.arange(60), np.zeros(9000, dtype=int)]  # a class that is in three pairs
    with pytest.raises(ValueError, match="Gram entries"):
        lc.verify(model, X[rows], FOUR[rows])


@pytest.mark.parametrize("convert", [sparse.csr_matrix, sparse.coo_array, pd.DataFrame, list])
@pytest.mark.parametrize(
    "estimator",
    [
        Ridge(tol=1e-12),
        logistic(),
        linear(),
        ElasticNet(0.05, **TIGHT),
        SVR(tol=1e-10),
        SVC(tol=1e-10),
        SVC(tol=1e-10, kernel="linear", C=0.1),
    ],
)
def test_containers_and_zero_weights(estimator, convert):
    rows, y = convert(X * (X > 0)), pd.Series(TWO == "yes", index=np.arange(60)[::-1])
    weights = WEIGHTS * (np.arange(60) % 7 > 0)
    model = clone(estimator).fit(rows, y, weights)
    assert lc.verify(estimator=model, X=rows, y=y, sample_weight=weights).status == "optimal"


def test_given_kernels():
    gram = laplacian_kernel(X)
    model = SVC(kernel="precomputed", tol=1e-10).fit(gram, TWO)
    assert lc.verify(model, gram, TWO).status == "optimal"
    assert lc.verify(model, gram, TWO[::-1]).status == "suboptimal"
    with pytest.raises(ValueError, match="fitted on 60 rows"):
        lc.verify(model, gram[:50], TWO[:50])
    model = SVC(kernel=laplacian_kernel, tol=1e-10).fit(X, TWO)
    assert lc.verify(model, X, TWO).status == "optimal"
    with pytest.raises(ValueError, match="not the data"):
        lc.verify(model, X[::-1], TWO)


def test_the_sigmoid_kernel_is_judged_only_where_it_is_convex():
    rows = 3 * np.eye(60) + 0.02 * X @ X.T / 4
    model = SVC(kernel="sigmoid", gamma=0.1, tol=1e-10).fit(rows, TWO)
    assert lc.verify(model, rows, TWO).status == "optimal"
    with pytest.raises(ValueError, match=r"'sigmoid'.*indefinite"):
        lc.verify(SVC(kernel="sigmoid").fit(X, TWO), X, TWO)


def test_a_negative_weight_breaks_positive_ridge():
    model = Ridge().fit(X, -X[:, 0]).set_params(positive=True)
    verdict = lc.verify(model, X, -X[:, 0])
    assert verdict.status == "infeasible" and verdict.violations[0].name == "positive"


def test_the_estimator_is_left_alone():
    model = logistic().fit(X, TWO).sparsify()
    before = copy.deepcopy(model)
    assert lc.verify(model, X, TWO).status == "optimal"
    assert vars(model).keys() == vars(before).keys() and (model.coef_ != before.coef_).nnz == 0


@pytest.mark.parametrize(
    "estimator",
    [LassoCV(), MultiTaskLasso(), RidgeCV(), LogisticRegressionCV(), NuSVC(), make_pipeline(SVC())],
)
def test_other_estimators_are_refused_by_name(estimator):
    with pytest.raises(ValueError, match=f"type is {type(estimator).__name__}"):
        lc.verify(estimator, X, TWO)


def test_bad_arguments():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = LogisticRegression().fit(frame, TWO)
    for arguments, message in [
        ((SVC(), X, TWO), "not fitted"),
        ((SVC().fit(X, THREE, 1.0 * (THREE != 7)), X, THREE), "weights are all zero"),
        ((SVR().fit(X, TARGETS[:, 0]), X, TARGETS), "one target"),
        ((LinearSVC().fit(X, TWO).set_params(C=np.inf), X, TWO), "'C' parameter"),
        ((Ridge().fit(X, TARGETS), X, TARGETS[:, 0]), "rows of coefficients"),
        ((model,), "X and y are needed"),
        ((model, X[:, :3], TWO), "3 columns"),
        ((model, frame[list("bacd")], TWO), "another order"),
        ((model, X[1:], TWO), "59"),
        ((model, X * np.nan, TWO), "NaN"),
        ((model, X, THREE), "y has the labels"),
        ((model, X, TWO, WEIGHTS[1:]), "sample_weight has 59"),
        ((model, X, TWO, -WEIGHTS), "non-negative"),
        ((model, X, TWO, None, 2.0), "tol"),
    ]:
        with pytest.raises(ValueError, match=message):
            lc.verify(*arguments)


def test_a_problem_goes_to_the_convex_half():
    x = cp.Variable(name="x")
    problem = cp.Problem(cp.Minimize(cp.square(x)), [x >= 1])
    assert lc.verify(problem, {"x": 1.0}).status == "optimal"
    assert lc.verify(problem=problem, values={"x": 2.0}).excess == pytest.approx((3, 3))
