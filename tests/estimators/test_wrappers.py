import pickle
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import lupi_cvx as lc
from lupi_cvx.estimators import FormulationClassifier, FormulationRegressor
from lupi_cvx.formulations import (
    GeneralizedDistillation,
    MarginTransfer,
    SoftmaxRegression,
    SVMPlusMTL,
)

table, kind = load_wine(return_X_y=True)
X, Z, y = scale(table[::2, :4]), scale(table[::2, 6:]), np.array(["b", "c", "a"])[kind[::2]]
two = np.where(y == "c", 7, 3)
LOGISTIC = lc.RegularizedERM(1 / len(X), "logistic")
EXACT = dict(solver="newton-cholesky", tol=1e-12)


@dataclass(frozen=True)
class Own(lc.Formulation):
    task = "binary"
    C: float = 1.0

    def build(self, data):
        w, v = cp.Variable(data.X.shape[1], name="w"), cp.Variable(Z.shape[1], name="v")
        loss = cp.pos(1 - cp.multiply(data.y, data.X @ w + data.Z @ v))
        return cp.Problem(cp.Minimize(cp.norm1(w) + cp.sum_squares(v) + self.C * cp.sum(loss)))


class PlainOwn(lc.Formulation):
    task, build = "binary", Own.build

    def __init__(self, C=1.0):
        self.C = C


def test_one_against_the_rest_matches_scikit_learn():
    ours = FormulationClassifier(LOGISTIC).fit(X, y)
    theirs = OneVsRestClassifier(LogisticRegression(**EXACT)).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    assert_allclose(X @ ours.coef_.T + ours.intercept_, theirs.decision_function(X), atol=1e-5)
    assert len(ours.certificate_) == 3


def test_pairs_match_scikit_learn():
    ours = FormulationClassifier(lc.SVM(), multiclass="ovo").fit(X, y)
    theirs = OneVsOneClassifier(SVC(kernel="linear", tol=1e-9)).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("labels", [y, two], ids=["three", "two"])
def test_softmax_is_one_problem_and_takes_weights(labels):
    weights = 1 + np.arange(len(X)) % 3
    ours = FormulationClassifier(SoftmaxRegression(1 / weights.sum()), class_weight="balanced")
    theirs = LogisticRegression(class_weight="balanced", **EXACT)
    for model in ours, theirs:
        model.fit(X, labels, sample_weight=weights)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert ours.result_.status == "optimal" and ours.certificate_.gap < 1e-6


def test_probabilities_from_pairs_are_close_to_the_softmax_and_agree_with_predict():
    ours = FormulationClassifier(LOGISTIC, multiclass="ovo").fit(X, y)
    p = ours.predict_proba(X)
    assert np.abs(p - LogisticRegression().fit(X, y).predict_proba(X)).mean() < 0.03
    assert_array_equal(ours.classes_[p.argmax(axis=1)], ours.predict(X))


@pytest.mark.parametrize("formulation", [lc.SVMPlus(), lc.RegularizedERM(), Own()], ids=str)
def test_other_losses_offer_no_probabilities(formulation):
    assert not hasattr(FormulationClassifier(formulation), "predict_proba")


@pytest.mark.parametrize("multiclass", ["ovr", "ovo"])
def test_every_binary_problem_gets_its_own_rows_of_Z(multiclass):
    has_Z = np.arange(len(X)) % 4 > 0
    gaps = np.where(has_Z[:, None], Z, np.nan)
    model = FormulationClassifier(lc.SVMPlus(delta=0.5), multiclass=multiclass)
    last = model.fit(X, y, Z=gaps, has_Z=has_Z).result_[-1]
    rows = (y != "a") | (multiclass == "ovr")
    data = lc.Data(X[rows], y[rows] == "c", gaps[rows], has_Z=has_Z[rows])
    assert last.value == pytest.approx(lc.fit(model.formulation, data).result.value)
    with pytest.raises(ValueError, match="Z contains NaN"):
        model.fit(X, y, Z=gaps)


def test_a_regression_loss_classifies_by_the_sign():
    ours = FormulationClassifier(lc.RegularizedERM(1 / len(X))).fit(X, two)
    scores = Ridge().fit(X, np.where(two == 7, 1, -1)).predict(X)
    assert_allclose(ours.decision_function(X), scores, atol=1e-8)
    assert_array_equal(ours.predict(X), np.where(scores > 0, 7, 3))


def test_the_regressor_is_ridge_regression():
    weights = 1 + np.arange(len(X)) % 3
    ours = FormulationRegressor(lc.RegularizedERM(1 / weights.sum()))
    ours.fit(X, Z[:, 0], sample_weight=weights)
    theirs = Ridge().fit(X, Z[:, 0], sample_weight=weights)
    assert_allclose([*ours.coef_, ours.intercept_], [*theirs.coef_, theirs.intercept_], atol=1e-8)
    with pytest.raises(ValueError, match="FormulationClassifier"):
        FormulationRegressor(lc.SVM()).fit(X, two)


@pytest.mark.parametrize(
    "formulation", [lc.SVMPlus(), MarginTransfer(), MarginTransfer(lc.SVM(5), teacher_view="Z")]
)
def test_without_Z_the_ordinary_model_is_fitted(formulation):
    ours = FormulationClassifier(formulation).fit(X, two)
    assert_allclose(ours.coef_, SVC(kernel="linear", tol=1e-9).fit(X, two).coef_, atol=1e-4)


def test_a_teacher_that_reads_X_is_kept_and_survives_cloning():
    teacher = Ridge().fit(X, Z[:, 1])
    model = FormulationRegressor(lc.AnchoredERM(teacher))
    model = clone(pickle.loads(pickle.dumps(clone(model).set_params(formulation__nu=3))))
    mixture = (Z[:, 0] + 3 * teacher.predict(X)) / 4
    assert_allclose(model.fit(X, Z[:, 0]).coef_, Ridge(0).fit(X, mixture).coef_, atol=1e-8)


def test_one_fitted_teacher_serves_several_classes_only_natively():
    with pytest.raises(ValueError, match="one fitted teacher"):
        FormulationClassifier(lc.AnchoredERM(np.ones(7), loss="logistic")).fit(X, y, Z=Z)
    formulation = GeneralizedDistillation(LogisticRegression().fit(Z, y))
    ours = clone(FormulationClassifier(formulation)).fit(X, y, Z=Z)
    assert_allclose(ours.coef_.T, lc.fit(formulation, lc.Data(X, y, Z)).coef)


@pytest.mark.parametrize("kind", [Own, PlainOwn])
def test_a_formulation_of_ones_own(kind):
    model = clone(FormulationClassifier(kind()).set_params(formulation__C=0.3))
    expected = Own(0.3).build(lc.Data(X, two, Z)).solve(solver="CLARABEL")
    assert model.fit(X, two, Z=Z).result_.value == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"Z is missing.*fit\(X, y, Z=Z\)"):
        model.fit(X, two)


def test_nested_parameters_are_set_on_copies():
    stages = [lc.Standardize(), lc.Kernel()]
    model = FormulationClassifier(lc.AnchoredERM(LOGISTIC), stages)
    model.set_params(formulation__teacher__C=2, formulation__teacher=lc.SVM(), features__gamma=0.1)
    parameters = model.set_params(features__1__degree=2).get_params()
    assert parameters["formulation__teacher__C"] == model.formulation.teacher.C == 2
    assert (parameters["features__1__gamma"], parameters["features__degree"]) == (0.1, 2)
    assert (stages[1].gamma, stages[1].degree) == ("scale", 3)
    for name in "formulation__mu", "features__2__gamma", "C", "tol__C":
        with pytest.raises(ValueError, match="Invalid parameter"):
            model.set_params(**{name: 1})


def test_groups_and_given_slacks_reach_the_formulations_that_need_them():
    groups, weights = np.arange(len(X)) % 2, np.arange(len(X)) % 5
    ours = FormulationClassifier(SVMPlusMTL()).fit(X, two, groups=groups)
    direct = lc.fit(SVMPlusMTL(), lc.Data(X, two, groups=groups))
    assert_allclose(ours.decision_function(X, groups), direct.decision_function(X, groups))
    with pytest.raises(ValueError, match="groups is missing"):
        ours.fit(X, two)
    scores = SVC(kernel="linear").fit(X, two).decision_function(X)
    slacks = 0.1 + np.maximum(0, 1 - np.sign(two - 5) * scores)
    direct = lc.fit(lc.OracleSVM(slacks), lc.Data(X, two, weights=weights))
    oracle = FormulationClassifier(lc.OracleSVM(slacks), class_weight="balanced")
    assert_allclose(oracle.fit(X, two, sample_weight=weights).coef_[0], direct.coef, atol=1e-6)
