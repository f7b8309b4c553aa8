import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import entr, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import lupi_cvx as lc
from tests.samples import dataset, three_classes

TASKS = pytest.mark.parametrize("data", [dataset(weighted=True), three_classes(weighted=True)])


def logistic_regression(X, y, weights, gamma, intercept=True):
    model = LogisticRegression(C=1 / gamma, fit_intercept=intercept, tol=1e-12, max_iter=1000)
    return model.fit(X, y, sample_weight=weights)


@TASKS
@pytest.mark.parametrize("intercept", [True, False])
def test_without_imitation_it_is_scikit_learns_logistic_regression(data, intercept):
    peer = logistic_regression(data.X, data.y, data.weights / data.weights.sum(), 0.1, intercept)
    student = lc.GeneralizedDistillation(lc.SoftmaxRegression(), 3, 0, 0.1, intercept)
    for formulation in student, student.baseline():
        fit = lc.fit(formulation, data)
        assert_allclose(fit.decision_function(data.X), peer.decision_function(data.X), atol=1e-5)
        assert (fit.predict(data.X) == peer.predict(data.X)).all()


@TASKS
def test_soft_labels_against_weighted_copies_of_each_row_and_the_dual(data):
    teacher, T, imitation, gamma = LogisticRegression().fit(data.Z, data.y), 2.5, 0.7, 0.05
    fit = lc.fit(lc.GeneralizedDistillation(teacher, T, imitation, gamma), data)
    X, Z, k = np.vstack(data.X_blocks), np.vstack(data.Z_blocks), len(teacher.classes_)
    q = imitation * softmax(teacher.predict_log_proba(Z) / T, axis=1)
    q[:60] += (1 - imitation) * (data.y[:, None] == teacher.classes_)
    mass = q * np.r_[data.weights / data.weights.sum(), np.full(30, 1 / 60)][:, None]
    peer = logistic_regression(X.repeat(k, 0), np.tile(teacher.classes_, 90), mass.ravel(), gamma)
    assert_allclose(fit.decision_function(X), peer.decision_function(X), atol=1e-5)

    s, u = mass.sum(axis=1, keepdims=True), fit.result.multipliers["normaliser"]
    u = u if k > 2 else np.c_[s[:, 0] - u, u]
    g = X.T @ (mass - u)[:, 1 if k == 2 else 0 :]
    assert_allclose(u.sum(axis=0), mass.sum(axis=0), atol=1e-10)
    assert np.sum(s * entr(u / s)) - np.sum(g**2) / (2 * gamma) == pytest.approx(fit.result.value)


@TASKS
def test_every_kind_of_teacher_gives_the_same_student(data):
    plain = lc.SoftmaxRegression(0.1, intercept=False)
    fitted = lc.fit(plain, lc.Data(data.Z, data.y, weights=data.weights))
    peer = logistic_regression(data.Z, data.y, data.weights / data.weights.sum(), 0.1, False)

    class Probabilities:
        classes_, predict_proba = peer.classes_, staticmethod(peer.predict_proba)

    teachers = plain, fitted, peer, Probabilities(), peer.predict_log_proba, fitted.coef.tolist()
    coefs = [lc.fit(lc.GeneralizedDistillation(t, 4, 0.9), data).coef for t in teachers]
    assert_allclose(coefs[1:], [coefs[0]] * 5, atol=1e-5)


@TASKS
def test_a_teacher_that_is_sure_of_the_labels_adds_nothing(data):
    data = lc.Data(data.X, data.y, data.Z)
    tree = DecisionTreeClassifier(random_state=0).fit(data.Z, data.y)
    student = lc.fit(lc.GeneralizedDistillation(tree, temperature=5, imitation=1), data)
    assert_allclose(student.coef, lc.fit(lc.SoftmaxRegression(), data).coef, atol=1e-5)


def test_a_regression_teacher_sees_signs_whatever_the_labels_are():
    data, student = dataset(), lc.GeneralizedDistillation(lc.RegularizedERM())
    fits = [lc.fit(student, lc.Data(data.X, y, data.Z)) for y in (data.y, 6.5 + 1.5 * data.y)]
    assert fits[0].intercept == pytest.approx(fits[1].intercept)


def test_a_teacher_may_know_more_classes_than_the_student():
    data = three_classes()
    teacher = LogisticRegression().fit(data.Z, np.r_[["extra"] * 5, data.y[5:]])
    teachers = teacher, lambda Z: teacher.decision_function(Z)[:, 1:]
    assert_allclose(*(lc.fit(lc.GeneralizedDistillation(t), data).coef for t in teachers))


def test_teachers_whose_columns_are_not_the_classes_are_refused():
    data = three_classes()
    for teacher, message in [
        (lc.SVM(), "SoftmaxRegression"),
        (lambda Z: Z[:, 0], "one logit a class"),
        (LogisticRegression().fit(data.Z, np.arange(60) % 3), "same labels"),
        (make_pipeline(SVC(decision_function_shape="ovo")).fit(data.Z, data.y), "pairs"),
    ]:
        with pytest.raises(ValueError, match=message):
            lc.fit(lc.GeneralizedDistillation(teacher), data)


def test_a_class_that_the_teacher_never_names_has_no_best_intercept():
    student = lc.GeneralizedDistillation(lambda Z: Z - [0, 0, 1e4], imitation=1)
    with pytest.warns(lc.FitWarning):
        fit = lc.fit(student, three_classes())
    assert [finding.code for finding in fit.findings] == ["no_minimiser"]
