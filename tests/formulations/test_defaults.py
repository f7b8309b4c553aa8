"""Defaults are right in any units, and a number that the user gives keeps its meaning."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.preprocessing import scale

import lupi_cvx as lc
from problems.benchmarks import sweep
from tests.samples import LOSSES, TEACHER, dataset, name, views

DIABETES, X_TEST, _, Y_TEST = sweep.bundled("diabetes", 0)
RIDGE = lc.RegularizedERM()
X, Z, y, target = views()
AUTOMATIC = [
    lc.ConstrainedERM(),
    lc.AnchoredERM(RIDGE),
    lc.HardAnchoredERM(RIDGE),
    lc.HardCoRegularization(),
]


@pytest.mark.parametrize("stage", [None, lc.Kernel(), lc.Kernel(landmarks=30)], ids=repr)
@pytest.mark.parametrize("formulation", AUTOMATIC, ids=name)
def test_raw_targets_get_about_what_ridge_regression_gets(formulation, stage):
    peer = Ridge().fit(DIABETES.X, DIABETES.y).score(X_TEST, Y_TEST)
    assert lc.fit(formulation, DIABETES, stage).score(X_TEST, Y_TEST) > peer - 0.04


@pytest.mark.parametrize("kind", [lc.ConstrainedERM, lc.HardCoRegularization])
def test_with_no_intercept_the_default_ball_has_room_for_the_mean(kind):
    X, X_test, Z = (np.c_[rows, np.ones(len(rows))] for rows in (DIABETES.X, X_TEST, DIABETES.Z))
    fit = lc.fit(kind(intercept=False), lc.Data(X, DIABETES.y, Z))
    assert fit.score(X_test, Y_TEST) > Ridge().fit(X, DIABETES.y).score(X_test, Y_TEST) - 0.04


@pytest.mark.parametrize("rows", [15, 60])
@pytest.mark.parametrize("formulation", AUTOMATIC, ids=name)
def test_the_defaults_follow_the_units_of_X_and_y(formulation, rows):
    X, Z, _, target = views(rows)
    plain = lc.fit(formulation, lc.Data(X, target, Z)).predict(X)
    scaled = lc.fit(formulation, lc.Data(X / 1e3, 1e5 * target + 1e6, Z)).predict(X / 1e3)
    assert_allclose((scaled - 1e6) / 1e5, plain, atol=1e-4)
    as_sparse = lc.fit(formulation, lc.Data(sparse.csr_array(X), target, sparse.csr_array(Z)))
    assert_allclose(as_sparse.predict(X), plain, atol=1e-4)


def test_the_default_ball_on_standardized_columns_gives_the_ridge():
    peer = Ridge(0.01 * len(DIABETES.y)).fit(DIABETES.X, DIABETES.y)
    assert_allclose(lc.fit(lc.ConstrainedERM(), DIABETES).coef, peer.coef_, atol=1e-4)


@pytest.mark.parametrize(
    ("rows", "gamma", "used"), [(60, 0.3, 0.3), (60, "auto", 0), (9, "auto", 0.01), (9, 0, 0)]
)
def test_the_anchored_ridge(rows, gamma, used):
    data = lc.Data(scale(X[:rows]), target[:rows], Z[:rows])
    peer = Ridge(used * rows / 3).fit(data.X, (data.y + 2 * data.Z @ TEACHER) / 3)
    fit = lc.fit(lc.AnchoredERM(TEACHER, 2, gamma=gamma), data)
    assert_allclose(fit.coef, peer.coef_, atol=1e-7)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("options", [{}, {"radius": 0.01}, {"intercept": False}], ids=str)
@pytest.mark.parametrize(
    "teacher", [1e4 * TEACHER, lambda Z: Z[:, 2] * 0 + 50], ids=["big", "flat"]
)
def test_the_hard_anchor_is_feasible_by_default(loss, options, teacher):
    fit = lc.fit(lc.HardAnchoredERM(teacher, loss=loss, **options), dataset(loss))
    assert fit.result.status == "optimal"


def test_a_radius_that_is_too_small_gets_the_least_that_works():
    t, data = 5 * Z @ TEACHER, lc.Data(X, target, Z)
    with pytest.raises(lc.FitError, match="least agreement_radius that works") as caught:
        lc.fit(lc.HardAnchoredERM(5 * TEACHER, 1.0), data)
    least = float(re.search(r"works is ([\d.]+)\.$", str(caught.value))[1])
    assert least == pytest.approx(np.std(t - LinearRegression().fit(X, t).predict(X)), rel=1e-3)
    assert lc.fit(lc.HardAnchoredERM(5 * TEACHER, least), data).result.status == "optimal"


@pytest.mark.parametrize("stage", [lc.Standardize(), lc.CCA(), lc.Kernel()], ids=repr)
@pytest.mark.parametrize(
    "formulation",
    [
        lc.AnchoredERM(RIDGE),
        lc.MarginTransfer(),
        lc.GeneralizedDistillation(lc.SoftmaxRegression()),
    ],
    ids=name,
)
def test_a_formulation_as_teacher_gives_the_same_model_in_any_units(formulation, stage):
    fits = [lc.fit(formulation, lc.Data(X, y, unit * Z), stage) for unit in (1, 0.01)]
    assert_allclose(*(fit.decision_function(X) for fit in fits), atol=1e-5)
    assert_allclose(
        fits[0].teacher.decision_function(Z), fits[1].teacher.decision_function(Z / 100), atol=1e-5
    )


def test_the_teacher_gets_the_solver_and_tol():
    teacher = lc.fit(lc.AnchoredERM(RIDGE), dataset("squared"), solver="SCS", tol=1e-9).teacher
    assert (teacher.result.solver, teacher.result.tol) == ("SCS", 1e-9)


@pytest.mark.filterwarnings("ignore::lupi_cvx.FitWarning")
@pytest.mark.parametrize("labels", [(0, 1), (1, 0), ("a", "b"), ("b", "a")], ids=str)
@pytest.mark.parametrize("has_Z", [None, np.arange(200) % 25 > 0], ids=["all", "some"])
@pytest.mark.parametrize("formulation", [lc.SVMPlus(), lc.SquaredSVMPlus()], ids=name)
def test_a_collapsed_student_predicts_the_larger_class(formulation, has_Z, labels):
    X, Z = np.random.default_rng(0).standard_normal((2, 200, 2))
    y = np.where(np.arange(200) < 164, *labels)
    fit = lc.fit(formulation, lc.Data(X, y, Z, has_Z=has_Z))
    estimator = lc.FormulationClassifier(formulation).fit(X, y, Z=Z, has_Z=has_Z)
    assert fit.findings[0].code == "collapsed"
    assert fit.score(X, y) == fit.student.score(X, y) == estimator.score(X, y) == 0.82


@pytest.mark.filterwarnings("ignore::lupi_cvx.FitWarning")
@pytest.mark.parametrize("multiclass", ["ovr", "ovo"])
@pytest.mark.parametrize("largest", [0, 1, 2])
def test_collapsed_students_of_several_classes_predict_the_largest(multiclass, largest):
    X, Z = np.random.default_rng(0).standard_normal((2, 200, 2))
    y = (np.repeat([0, 1, 2], [90, 60, 50]) + largest) % 3
    model = lc.FormulationClassifier(lc.SVMPlus(), multiclass=multiclass).fit(X, y, Z=Z)
    assert len(model.findings_) == 3 and set(model.predict(X)) == {largest}


@pytest.mark.parametrize("stage", sweep.STAGES)
@pytest.mark.parametrize("data", ["diabetes", "wine", "severe diabetes"])
def test_no_default_is_far_below_its_baseline_unless_Z_is_to_blame(data, stage):
    for formulation in sweep.formulations(data == "diabetes"):
        gain, notes = sweep.gain(formulation, stage, data, seed=0)
        assert "uncertified" not in notes, formulation
        if gain <= -sweep.FAR:
            assert sweep.control(formulation, stage, data) > -sweep.FAR, formulation
