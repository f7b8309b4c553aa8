import pickle
from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

import lupi_cvx as lc
from tests.samples import (
    dataset,
    name,
    other_classifiers,
    risk_formulations,
    svm_formulations,
    views,
)

X, Z, y, target = views()
STAGES = {
    "none": None,
    "standardize": lc.Standardize(),
    "cca": lc.CCA(),
    "linear": lc.Kernel("linear"),
    "rbf": lc.Kernel("rbf", gamma=0.1),
    "chain": [lc.Standardize(), lc.Kernel("poly", degree=2), lc.CCA(ridge=0.1)],
}
FORMULATIONS = risk_formulations("squared_hinge") + svm_formulations() + other_classifiers()
FORMULATIONS[3] = lc.HardAnchoredERM(lc.SVM(C=0.1), 1.3, radius=4, loss="squared_hinge")


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("formulation", FORMULATIONS, ids=name)
def test_every_formulation_works_with_every_stage_and_predicts_from_raw_X(formulation, stage):
    if isinstance(formulation, lc.RankTransfer):  # so that its intercept is the variable b
        formulation = replace(formulation, threshold="midpoint")
    fit = lc.fit(formulation, dataset(), features=STAGES[stage])
    assert fit.result.status == "optimal"
    new, _, labels, _ = views(200, seed=5)
    features = new
    for step in fit.features:
        features = step.transform(features)
    scores = features @ fit.result.values["w"] + fit.result.values["b"]
    assert_allclose(fit.decision_function(new), scores, atol=1e-8)
    assert np.mean(fit.predict(new) == labels) > 0.65
    if stage in ("rbf", "chain"):
        assert not hasattr(fit, "coef")
    else:
        assert_allclose(new @ fit.coef + fit.intercept, scores, atol=1e-8)


@pytest.mark.parametrize("formulation", FORMULATIONS, ids=name)
def test_sparse_views_give_the_dense_result(formulation):
    X_u, Z_u, _, _ = views(30, seed=2)
    as_sparse = sparse.csr_matrix
    data = lc.Data(as_sparse(X), y, as_sparse(Z), unlabelled=(as_sparse(X_u), Z_u))
    assert_allclose(lc.fit(formulation, data).coef, lc.fit(formulation, dataset()).coef, atol=1e-4)


@pytest.mark.parametrize("stage", STAGES)
def test_a_fit_pickles_and_is_independent_of_the_callers_objects(stage):
    arrays = [X.copy(), y.copy(), Z.copy()]
    model = lc.AnchoredERM(lambda Z: Z[:, 0], loss="logistic", radius=5)
    fit = lc.fit(model, lc.Data(*arrays), features=STAGES[stage])
    before = fit.decision_function(X)
    for array, original in zip(arrays, (X, y, Z), strict=True):
        assert_array_equal(array, original)
        array[:] = 0
    assert_array_equal(fit.decision_function(X), before)
    assert_allclose(pickle.loads(pickle.dumps(fit)).decision_function(X), before, atol=1e-12)
    assert not hasattr(STAGES[stage], "X_map_")


def test_the_summary_tells_what_was_fitted_and_how_well():
    text = str(lc.fit(lc.SVMPlus(C=2.0), dataset(), features=lc.Standardize()))
    for part in "SVMPlus(C=2.0,", "X: 60×4", "Standardize", "optimal", "slack_cost", "margin":
        assert part in text
    assert len(text.splitlines()) < 20


def test_an_unreachable_tolerance_warns_and_still_predicts():
    with pytest.warns(lc.FitWarning, match="uncertified"):
        fit = lc.fit(lc.SVM(), dataset(), tol=1e-30)
    assert fit.result.status == "uncertified"
    assert_allclose(fit.coef, lc.fit(lc.SVM(), dataset()).coef, atol=1e-5)


@dataclass(frozen=True)
class SparseSVMPlus(lc.Formulation):
    task = "binary"
    C: float = 1.0

    def build(self, data):
        w, b = cp.Variable(data.X.shape[1], name="w"), cp.Variable(name="b")
        v, c = cp.Variable(data.Z.shape[1], name="v"), cp.Variable(name="c")
        slack = data.Z @ v + c
        margin = cp.multiply(data.y, data.X @ w + b) >= 1 - slack
        cost = cp.norm1(w) + cp.sum_squares(v) / 2 + self.C * cp.sum(slack)
        return cp.Problem(cp.Minimize(cost), [margin.set_label("margin"), slack >= 0])


def test_a_users_formulation_gets_labels_features_and_a_privileged_model():
    data = lc.Data(X, np.where(y > 0, "yes", "no"), Z)
    fit = lc.fit(SparseSVMPlus(), data, features=lc.Standardize())
    assert fit.result.status == "optimal"
    assert (y * fit.decision_function(X) >= 1 - fit.privileged.predict(Z) - 1e-7).all()
    words, signs = (SparseSVMPlus().build(d).solve("CLARABEL") for d in (data, lc.Data(X, y, Z)))
    assert words == signs
    with pytest.raises(ValueError, match="Z is missing, and SparseSVMPlus needs it"):
        lc.fit(SparseSVMPlus(), lc.Data(X, y))


class Softmax(lc.Formulation):
    task = "multiclass"

    def build(self, data):
        k = len(data.classes)
        w, b = cp.Variable((data.X.shape[1], k), name="w"), cp.Variable((1, k), name="b")
        logits = data.X @ w + b
        chosen = cp.sum(cp.multiply(np.eye(k)[data.y], logits))
        loss = cp.sum(cp.log_sum_exp(logits, axis=1)) - chosen
        return cp.Problem(cp.Minimize(loss + cp.sum_squares(w) / 2))


def test_a_multiclass_formulation_matches_scikit_learn():
    iris = load_iris()
    rows, labels = iris.data, iris.target_names[iris.target]
    fit = lc.fit(Softmax(), lc.Data(rows, labels), features=lc.Standardize())
    scaled = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    reference = LogisticRegression(tol=1e-10, max_iter=1000).fit(scaled, labels)
    assert_allclose(fit.coef, (reference.coef_ / rows.std(axis=0)).T, atol=1e-3)
    assert_array_equal(fit.predict(rows), reference.predict(scaled))


class Unbounded(lc.Formulation):
    task = "regression"

    def __init__(self, name="w"):
        self.name = name

    def build(self, data):
        return cp.Problem(cp.Minimize(cp.sum(cp.Variable(data.X.shape[1], name=self.name))))


def test_an_unbounded_problem_raises_with_its_result():
    with pytest.raises(lc.FitError, match="unbounded") as caught:
        lc.fit(Unbounded(), dataset())
    assert pickle.loads(pickle.dumps(caught.value)).result.status == "unbounded"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lc.fit(lc.SVM, dataset()), "formulation must be an instance"),
        (lambda: lc.fit(lc.SVM(), X), "data must be a Data"),
        (lambda: lc.fit(lc.SVM(), dataset(), features="cca"), "features must be"),
        (lambda: lc.fit(lc.SVM(), dataset(), tol=-1), "tol must be"),
        (lambda: lc.fit(Unbounded("theta"), dataset()), "must name the student's weights"),
        (lambda: lc.SVM(C=0), "C must be a finite number > 0"),
        (lambda: lc.SVM(C="1"), "C must be"),
        (lambda: lc.SVMPlus(gamma=0), "gamma must be"),
        (lambda: lc.SVMPlus(delta=-1), "delta must be"),
        (lambda: lc.OracleSVM([1, -1]), "slacks must be >= 0"),
        (lambda: lc.OracleSVM([1, 1]).build(dataset()), "slacks has 2 rows but X has 60"),
        (lambda: lc.ConstrainedERM(radius=np.nan), "radius must be"),
        (lambda: lc.RegularizedERM(gamma=np.inf), "gamma must be"),
        (lambda: lc.RegularizedERM(loss="log"), "loss must be one of"),
        (lambda: lc.RegularizedERM(intercept="no"), "intercept must be"),
        (lambda: lc.RegularizedERM(huber_delta=0), "huber_delta must be"),
        (lambda: lc.AnchoredERM([1], nu=-1), "nu must be"),
        (lambda: lc.AnchoredERM([1], teacher_view="z"), "teacher_view must be"),
        (lambda: lc.HardAnchoredERM([1], agreement_radius=0), "agreement_radius must be"),
        (lambda: lc.CoRegularization(privileged_gamma=-1), "privileged_gamma must be"),
        (lambda: lc.HardCoRegularization(privileged_radius=0), "privileged_radius must be"),
        (lambda: lc.CanonicalShrinkage("hinge", closed_form=True), "closed_form needs"),
        (lambda: lc.fit(lc.CoRegularization(), lc.Data(X, y)), "Z is missing"),
        (lambda: lc.fit(lc.CanonicalShrinkage(), lc.Data(X, y)), "Z is missing"),
        (lambda: lc.CCA(ridge=-1), "ridge"),
        (lambda: lc.CCA(n_components=0), "n_components"),
        (lambda: lc.Kernel("sigmoid"), "kernel"),
        (lambda: lc.Kernel(privileged_gamma=0), "privileged_gamma"),
        (lambda: lc.Kernel("poly", degree=1.5), "degree"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
