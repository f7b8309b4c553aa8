"""Teachers that are fitted inside the fit, and teachers that read both views."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import lupi_cvx as lc

rng = np.random.default_rng(0)
X, Z, X_u, Z_u = (rng.standard_normal(shape) for shape in [(45, 3), (45, 2), (30, 3), (30, 2)])
y = X[:, 0] + Z[:, 0] + 0.3 * rng.standard_normal(45)
words = np.array(["low", "mid", "top"])[np.digitize(y, [-0.5, 0.5])]
VIEWS = {"X": X, "Z": Z, "XZ": np.c_[X, Z]}


def data(labels=y, **options):
    return lc.Data(X, labels, Z, unlabelled=(X_u, Z_u), **options)


def assert_same(fit, other):
    assert_allclose(fit.decision_function(X_u), other.decision_function(X_u), atol=1e-6)


def test_a_student_of_both_views_is_least_squares_on_labels_and_scores():
    rows = np.r_[X, X_u]
    scores = Ridge(2.0).fit(np.c_[X, Z], y).predict(np.c_[rows, np.r_[Z, Z_u]])
    weights = np.r_[np.full(45, 1 / 45), np.full(75, 3 / 75)]
    expected = Ridge(1e-12).fit(np.r_[X, rows], np.r_[y, scores], weights)
    for teacher in Ridge(2.0), lc.RegularizedERM(2 / 45):
        fit = lc.fit(lc.AnchoredERM(teacher, nu=3, teacher_view="XZ"), data())
        assert_allclose(fit.coef, expected.coef_, atol=1e-7)
        assert fit.privileged is None  # it would not read Z alone


@pytest.mark.parametrize("view", VIEWS)
def test_an_unfitted_model_teaches_as_if_fitted_to_its_view(view):
    forest = RandomForestRegressor(5, random_state=0)
    fit = lc.fit(lc.AnchoredERM(forest, teacher_view=view), data(), lc.Standardize())
    assert not hasattr(forest, "estimators_")
    forest.fit(VIEWS[view], y)
    assert_same(fit, lc.fit(lc.AnchoredERM(forest, teacher_view=view), data(), lc.Standardize()))
    copy = pickle.loads(pickle.dumps(fit))
    assert_allclose(copy.teacher.predict(VIEWS[view]), forest.predict(VIEWS[view]))
    assert "optimal" in repr(copy)


def test_a_teacher_learns_from_the_weights_and_rows_that_it_has():
    weights, has_Z = rng.integers(0, 4, 45), np.arange(45) % 4 > 0
    given = data(weights=weights, has_Z=has_Z, Z_only=(Z_u, Z_u[:, 0]))
    for teacher in Ridge(), lc.RegularizedERM(1 / weights[has_Z].sum()):
        taught = lc.fit(lc.AnchoredERM(teacher, teacher_view="XZ"), given).teacher
        expected = Ridge().fit(VIEWS["XZ"][has_Z], y[has_Z], weights[has_Z])
        assert_allclose(taught.predict(VIEWS["XZ"]), expected.predict(VIEWS["XZ"]), atol=1e-7)
    assert lc.fit(lc.AnchoredERM(KNeighborsRegressor()), given).result.status == "optimal"


@pytest.mark.parametrize("labels", [y > 0, np.where(y > 0, 7, 3), np.where(y > 0, "b", "a")])
def test_a_regressor_teaches_a_classifier_by_signs(labels):
    signs = Ridge().fit(Z, np.sign(y))
    fits = (lc.fit(lc.AnchoredERM(t, loss="logistic"), data(labels)) for t in (Ridge(), signs))
    assert_same(*fits)


@pytest.mark.parametrize("labels", [1 * (y > 0), np.digitize(y, [-0.5, 0.5])])
def test_a_classifier_teaches_a_regression_its_expected_label(labels):
    fitted = LogisticRegression().fit(Z, labels)
    expected = lc.AnchoredERM(lambda rows: fitted.predict_proba(rows) @ np.unique(labels))
    for teacher in fitted, LogisticRegression(), lc.SoftmaxRegression(1 / 45):
        fits = [lc.fit(student, data(labels)) for student in (lc.AnchoredERM(teacher), expected)]
        assert_allclose(fits[0].coef, fits[1].coef, atol=1e-3)  # scikit-learn stops at 1e-4


def test_an_unfitted_classifier_teaches_several_classes():
    teachers = LogisticRegression(), LogisticRegression().fit(VIEWS["XZ"], words)
    assert_same(
        *(lc.fit(lc.GeneralizedDistillation(t, teacher_view="XZ"), data(words)) for t in teachers)
    )
    student = lc.AnchoredERM(LogisticRegression(), loss="logistic", teacher_view="XZ")
    each = lc.FormulationClassifier(student).fit(X, words, Z=Z, unlabelled=(X_u, Z_u))
    assert_same(each.students_[1], lc.fit(student, data(words == "mid")))
    with pytest.raises(ValueError, match="gives one score a row"):
        lc.fit(lc.GeneralizedDistillation(Ridge()), data(words))


def test_a_formulation_with_features_of_its_own():
    teacher = lc.FormulationRegressor(lc.RegularizedERM(), lc.Kernel())
    fitted = lc.fit(lc.RegularizedERM(), lc.Data(Z, y), lc.Kernel())
    fit = lc.fit(lc.AnchoredERM(teacher), data())
    assert_same(fit, lc.fit(lc.AnchoredERM(fitted), data()))
    assert fit.coef.shape == (3,)


def test_a_formulation_on_both_views_gets_stages_of_the_joined_columns():
    stages = [lc.Standardize(), lc.Kernel()]
    fit = lc.fit(lc.AnchoredERM(lc.RegularizedERM(), teacher_view="XZ"), data(), stages)
    joined = lc.Data(VIEWS["XZ"], y, unlabelled=np.c_[X_u, Z_u])
    expected = lc.fit(lc.RegularizedERM(), joined, stages)
    assert_allclose(fit.teacher.predict(VIEWS["XZ"]), expected.predict(VIEWS["XZ"]), atol=1e-7)


def test_frames_and_sparse_views_teach_as_arrays_do():
    def fitted(teacher, X, Z):
        return lc.fit(lc.AnchoredERM(teacher, teacher_view="XZ"), lc.Data(X, y, Z))

    left, right = pd.DataFrame(X, columns=list("abc")), pd.DataFrame(Z, columns=list("pq"))
    by_name = make_pipeline(make_column_transformer(("passthrough", list("qpcba"))), Ridge())
    expected = fitted(Ridge(), X, Z)
    assert_same(fitted(by_name, left, right), expected)
    assert_same(fitted(Ridge(), left, right.set_axis(["a", "b"], axis=1)), expected)
    assert_same(fitted(Ridge(), X, sparse.csr_array(Z)), expected)


def test_an_unfitted_teacher_does_not_see_held_out_labels():
    """The labels are noise. A teacher fitted beforehand recalls them on the unlabelled copies."""
    rows, labels = rng.standard_normal((80, 60)), np.arange(80) % 2
    forest = RandomForestClassifier(10, bootstrap=False, random_state=0)

    def accuracy(teacher):
        model = lc.FormulationClassifier(lc.AnchoredERM(teacher, nu=100), lc.Kernel())
        params = {"Z": rows, "unlabelled": (rows, rows)}
        return cross_val_score(model, rows, labels, params=params, cv=2).mean()

    assert accuracy(forest) < 0.65
    assert accuracy(forest.fit(rows, labels)) > 0.95


def test_the_parameters_of_an_unfitted_teacher_are_reached():
    teacher = make_pipeline(Ridge())
    fits = lc.path(lc.AnchoredERM(teacher), "teacher__ridge__alpha", [1.0, 50.0], data=data())
    assert_same(fits[1], lc.fit(lc.AnchoredERM(Ridge(50.0)), data()))
    model = lc.FormulationRegressor(lc.AnchoredERM(teacher, nu=10, teacher_view="XZ"))
    grid = {"formulation__teacher__ridge__alpha": [1e6, 1.0]}
    assert list(GridSearchCV(model, grid).fit(X, y, Z=Z).best_params_.values()) == [1.0]
    assert teacher[0].alpha == 1


def test_a_teacher_of_both_views_needs_Z():
    student = lc.AnchoredERM(Ridge(), teacher_view="XZ")
    with pytest.raises(ValueError, match="Z is missing"):
        lc.fit(student, lc.Data(X, y))
    with pytest.raises(ValueError, match="has_Z leaves no row of the classes"):
        lc.fit(lc.AnchoredERM(Ridge(), loss="hinge", teacher_view="XZ"), data(y > 0, has_Z=y > 0))
    assert lc.FormulationRegressor(student).fit(X, y).formulation_ == student.baseline()
