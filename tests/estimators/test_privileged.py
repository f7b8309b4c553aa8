"""The estimators that choose their own teacher and student."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.datasets import load_digits
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import lupi_cvx as lc
from lupi_cvx.data import Data
from lupi_cvx.estimators.privileged import learners, search
from lupi_cvx.estimators.privileged import rows as searched
from lupi_cvx.estimators.privileged.ridges import RIDGES, Ridges, tuned

L, U, TEST = slice(40), slice(40, 240), slice(240, None)


def regression(seed=0, rows=1000):
    """Z holds the part of y that X cannot explain."""
    rng = np.random.default_rng(seed)
    X, Z = rng.standard_normal((rows, 12)), rng.standard_normal((rows, 3))
    return X, X.sum(axis=1) + 4 * Z[:, 0] + 0.3 * rng.standard_normal(rows), Z


@cache
def digits(seed=0):
    """Four digits under noise, with the clean images as Z."""
    Z, y = load_digits(return_X_y=True)
    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.flatnonzero(np.isin(y, [2, 3, 5, 8])))
    return Z[rows] + 7 * rng.standard_normal((len(rows), 64)), y[rows], Z[rows]


def fitted(X, y, Z, keep_fits=False, **options):
    kind = lc.PrivilegedRegressor if y.dtype.kind == "f" else lc.PrivilegedClassifier
    Z, Z_u = (None, None) if Z is None else (Z[L], Z[U])
    options = {"unlabelled": (X[U], Z_u)} | options
    return kind(keep_fits=keep_fits).fit(X[L], y[L], Z, **options)


@pytest.mark.parametrize("width", [None, 0.2])
def test_the_closed_form_errors_are_those_of_refitting(width):
    rng = np.random.default_rng(0)
    X, Y, weights = rng.normal(size=(12, 3)), rng.normal(size=(12, 2)), rng.uniform(0.1, 3, 12)
    groups = np.array([0, 1, 2, 0, 3, 4, 4, 5, 0, 6, 7, 8])
    features = X if width is None else np.linalg.cholesky(rbf_kernel(X, gamma=width))
    errors = Ridges(X, width, weights).errors(Y, groups)
    for k in 0, 8, 16:
        for out in (groups == group for group in range(9)):
            model = Ridge(RIDGES[k]).fit(features[~out], Y[~out], weights[~out])
            expected = np.sum((model.predict(features[out]) - Y[out]) ** 2, axis=1)
            assert_allclose(errors[k, out], expected, rtol=1e-6)


@pytest.mark.parametrize(("dip", "expected"), [(0.0, 14), (0.9, 4)])
def test_a_second_dip_at_a_tiny_ridge_must_be_clear(dip, expected, monkeypatch):
    errors = np.full((17, 20), 2.0) + 1 / np.arange(1, 18)[:, None]
    errors[4], errors[14] = 1, dip * np.tile([0, 2], 10)
    monkeypatch.setattr(Ridges, "errors", lambda *_: errors)
    found = tuned(np.eye(20), np.eye(20), np.ones(20), np.arange(20), [None], 2.0)
    assert found.ridge == RIDGES[expected]


def test_a_held_out_label_reaches_neither_the_teacher_nor_the_student():
    """The search's error on a fold is that of the final problem, built without that fold."""
    X, y, Z = regression()
    data = Data(X[L], y[L], Z[L], unlabelled=(X[U], Z[U])).replace(y=y[L, None])
    student = (found := search.Search(data)).best()
    assert (student.trial.teacher.view, student.tuned.width) == ("XZ", None)
    out, sd = found.folds == 3, 1 / student.scaler.matrix
    rest = data.take(~out)
    view = rest.joint_view()
    t = student.trial.teacher.fit(view.X, view.y)(np.vstack(view.X_blocks))
    rows = np.vstack([rest.X, *rest.X_blocks]) / sd
    weights = np.r_[np.ones(len(rest.y)), np.full(len(t), student.trust)]
    model = Ridge(student.tuned.ridge).fit(rows, np.r_[rest.y, t], weights)
    assert_allclose(student.errors[out], (model.predict(X[L][out] / sd) - y[L][out]) ** 2)


def test_the_student_is_the_certified_problem_that_the_choice_describes():
    X, y, Z = regression()
    model = fitted(X, y, Z, keep_fits=True)
    data = Data(X[L], y[L], Z[L], unlabelled=(X[U], Z[U])).replace(y=y[L, None])
    both = np.c_[X, Z][:240]
    student = search.Search(data).best()
    t = student.trial.teacher.fit(both[L], data.y)(both)[:, 0]
    sd, choice = 1 / student.scaler.matrix, model.choice_
    weights = np.r_[np.ones(40), np.full(240, choice["trust"])]
    expected = Ridge(choice["ridge"]).fit(np.r_[X[L], X[:240]] / sd, np.r_[y[L], t], weights)
    assert_allclose(model.coef_, expected.coef_ / sd, rtol=1e-6)
    assert model.result_.status == "optimal"
    assert model.fits_[0].description.startswith("AnchoredERM")


def test_a_rich_Z_helps_a_regressor():
    gains = []
    for X, y, Z in map(regression, range(3)):
        model, ridge = fitted(X, y, Z), RidgeCV(RIDGES).fit(X[L], y[L])
        gains.append(model.score(X[TEST], y[TEST]) - ridge.score(X[TEST], y[TEST]))
        assert model.choice_["uses_Z"]
        assert model.reason_.startswith("Z is used.")
    assert np.mean(gains) > 0.08


def test_a_rich_Z_helps_a_classifier_beyond_the_unlabelled_rows():
    scores = []
    for X, y, Z in map(digits, range(3)):
        svc = GridSearchCV(SVC(), {"C": [1, 10]}, cv=3).fit(X[L], y[L])
        models = fitted(X, y, Z), fitted(X, y, None), svc
        scores.append([model.score(X[TEST], y[TEST]) for model in models])
    taught, control, svc = np.mean(scores, axis=0)
    assert taught > max(svc + 0.05, control + 0.02)


@pytest.mark.parametrize("sample", [regression, digits])
def test_noise_gives_the_model_without_Z(sample):
    X, y, _ = sample()
    model = fitted(X, y, np.random.default_rng(1).standard_normal((len(y), 30)))
    assert not model.choice_["uses_Z"]
    assert model.reason_.startswith("Z is not used")
    assert_array_equal(model.predict(X), fitted(X, y, None).predict(X))


def test_a_good_teacher_is_dropped_if_its_unlabelled_pairs_do_not_match():
    X, y, Z = digits()
    model = fitted(X, y, Z, unlabelled=(X[U], Z[U][::-1]))
    assert model.choice_["Z_lead"] > 2
    assert model.score(X[TEST], y[TEST]) > fitted(X, y, None).score(X[TEST], y[TEST]) - 0.02


def test_without_pairs_it_says_where_gains_come_from():
    X, y, Z = regression()
    assert "unlabelled pairs" in fitted(X, y, Z, unlabelled=None).reason_
    assert "unlabelled pairs" in fitted(X, y, Z, unlabelled=(X[U], None)).reason_


@pytest.mark.parametrize("classes", [2, 4])
def test_units_labels_and_containers_change_nothing(classes):
    X, y, Z = digits()
    y = y % 2 if classes == 2 else y
    model, names = fitted(X, y, Z), np.array(list("zyxwvutsr"))
    units = np.geomspace(1e-4, 1e4, 64)
    frame = pd.DataFrame(X * units + 1e3 * units).add_prefix("x")
    other = fitted(frame, names[y], sparse.csr_array(Z / units))
    assert_array_equal(other.predict(frame), names[model.predict(X)])
    assert_allclose(other.predict_proba(frame)[:, ::-1], model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_are_calibrated(classes):
    X, y, Z = digits()
    y = y % 2 if classes == 2 else y
    p = (model := fitted(X, y, Z)).predict_proba(X[TEST])
    assert abs(p.max(axis=1).mean() - model.score(X[TEST], y[TEST])) < 0.1
    assert log_loss(y[TEST], p) < 0.8 * np.log(classes)


def test_rows_without_Z_are_used_and_their_Z_is_ignored():
    X, y, Z = regression()
    has_Z, holed = np.arange(40) % 4 > 0, Z.copy()
    holed[L][~has_Z] = np.nan
    model = fitted(X, y, holed, has_Z=has_Z)
    assert model.choice_["uses_Z"]
    assert_array_equal(model.coef_, fitted(X, y, Z, has_Z=has_Z).coef_)
    few = fitted(X, y, Z, has_Z=np.arange(40) < 5)
    assert_array_equal(few.coef_, fitted(X, y, None).coef_)


def test_groups_stop_a_row_from_vouching_for_its_twin():
    """Z only says who the patient is, and each patient has one target."""
    rng, patient, leads = np.random.default_rng(0), np.arange(60) // 4, []
    model = lc.PrivilegedRegressor()
    for _ in range(5):
        X, Z = rng.standard_normal((60, 3)), rng.standard_normal((15, 20))[patient]
        y = rng.standard_normal(15)[patient]
        leads.append([model.fit(X, y, Z, groups=g).choice_["Z_lead"] for g in (None, patient)])
    by_row, by_patient = np.mean(leads, axis=0)
    assert by_row > 3
    assert by_patient < 2

    with config_context(enable_metadata_routing=True):
        params, cv = {"Z": Z, "groups": patient}, GroupKFold(2)
        routed = cross_validate(model, X, y, cv=cv, params=params, return_estimator=True)
    rows = next(cv.split(X, y, patient))[0]
    direct = model.fit(X[rows], y[rows], Z[rows], groups=patient[rows])
    assert routed["estimator"][0].choice_ == direct.choice_
    with pytest.raises(ValueError, match="groups has one group with 98% of"):
        model.fit(X, y, Z, groups=np.arange(60) > 0)


def test_a_column_that_is_seldom_far_from_zero_cannot_throw_a_linear_student(tmp_path):
    X, y, _ = regression()
    rain = np.where(np.arange(1000) % 10, 0, np.where(np.arange(1000) < 40, 1e-3, 5.0))
    model, dry = (lc.PrivilegedRegressor().fit(rows[L], y[L]) for rows in (np.c_[X, rain], X))
    assert model.score(np.c_[X, rain][TEST], y[TEST]) > dry.score(X[TEST], y[TEST]) - 0.05
    assert_allclose(dry.predict(X), X @ dry.coef_ + dry.intercept_)
    model.students_[0].save(tmp_path / "student.npz")
    copy = lc.load(tmp_path / "student.npz")
    assert_array_equal(copy.predict(np.c_[X, rain]), model.predict(np.c_[X, rain]))


def test_repeated_rows_do_not_vouch_for_each_other():
    X, y, _ = regression()
    twice = np.tile(np.arange(60), 2)
    model, ridge = (
        lc.PrivilegedRegressor().fit(X[twice], y[twice]),
        RidgeCV(RIDGES).fit(X[:60], y[:60]),
    )
    assert model.score(X[TEST], y[TEST]) > ridge.score(X[TEST], y[TEST]) - 0.02


def test_rows_that_agree_by_chance_are_no_copies():
    kind = np.arange(200) % 25
    X, y = np.eye(25)[kind], kind < 5
    assert lc.PrivilegedClassifier().fit(X, y).score(X, y) == 1


def test_levels_and_discrete_pairs_are_no_copies():
    rng = np.random.default_rng(0)
    level, Z = rng.integers(0, 12, 800), rng.integers(0, 2, 800)
    X, y = np.c_[level, level**2, np.sin(level)], np.cos(2.0 * level) + Z + rng.normal(0, 0.1, 800)
    fits = [lc.PrivilegedRegressor().fit(X[:200], y[:200], groups=g) for g in (None, range(200))]
    assert fits[0].choice_ == fits[1].choice_
    data = searched.checked(Data(X[L], y[L], Z[L], unlabelled=(X[40:], Z[40:])))
    assert len(data.X_unlabelled) >= 760 - 40


def test_unlabelled_rows_from_a_later_time_are_taken():
    time = np.arange(300.0)
    y = np.sin(time / 3)
    model = lc.PrivilegedRegressor().fit(time[:20, None], y[:20], unlabelled=(time[20:], None))
    assert model.score(time[:20, None], y[:20]) > 0.9


def test_the_sample_keeps_the_share_of_a_rare_class():
    y = np.random.default_rng(0).random(5000) < 0.03
    found = searched.sample(Data(y, y).replace(y=np.where(np.c_[~y, y], 1.0, -1.0)))
    assert np.mean(found.y[:, 1] > 0) == pytest.approx(0.03, abs=0.015)


def test_labelled_rows_among_the_pairs_change_nothing():
    X, y, Z = regression()
    assert_array_equal(fitted(X, y, Z, unlabelled=(X[:240], Z[:240])).coef_, fitted(X, y, Z).coef_)
    alone = fitted(X, y, Z, unlabelled=None)
    assert_array_equal(fitted(X, y, Z, unlabelled=(X[L], Z[L])).coef_, alone.coef_)


def test_pairs_that_a_pipeline_left_unscaled_are_refused():
    X, y, Z = regression()
    X = X * np.geomspace(1e-3, 1e3, 12) + 20
    given = {"privilegedregressor__Z": Z[L], "privilegedregressor__unlabelled": (X[U], Z[U])}
    with pytest.raises(ValueError, match="unlabelled X seems to be in other units"):
        make_pipeline(StandardScaler(), lc.PrivilegedRegressor()).fit(X[L], y[L], **given)


def test_the_sample_misses_neither_a_rare_class_nor_the_rows_with_Z(monkeypatch):
    monkeypatch.setattr(searched, "SAMPLE", 100)
    X, _, Z = regression(rows=600)
    y = np.arange(600) % 100 == 1
    X[y] += 3
    model = lc.PrivilegedClassifier().fit(X, y, Z, has_Z=np.arange(600) < 20)
    assert model.predict(X[y]).all() and not model.predict(X[~y]).any()
    assert "teacher on XZ" in model.choice_["errors"]


def test_the_pickle_predicts_and_holds_no_row_of_Z():
    X, y, Z = digits()
    Z = Z + np.random.default_rng(0).random(Z.shape)
    saved = pickle.dumps(model := fitted(X, y, Z))
    assert model.choice_["uses_Z"]
    assert not any(value.tobytes() in saved for value in Z[:240:7, 20])
    assert b"Teacher" not in saved
    copy = pickle.loads(saved)
    assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
    assert copy.reason_ == model.reason_


def test_large_data_are_searched_on_a_sample_and_fitted_whole(monkeypatch):
    for module, name in (searched, "SAMPLE"), (learners, "EXACT_ROWS"), (learners, "LANDMARKS"):
        monkeypatch.setattr(module, name, 60)
    X, _, Z = regression(rows=1500)
    y = np.sin(2 * X[:, 0]) + Z[:, 0]
    model = lc.PrivilegedRegressor().fit(
        X[:300, :1], y[:300], Z[:300], unlabelled=(X[300:, :1], Z[300:])
    )
    assert np.std(model.predict(X[:, :1]) - np.sin(2 * X[:, 0])) < 0.2
    monkeypatch.setattr(searched, "MOST_ROWS", 200)
    with pytest.raises(ValueError, match="X has 240 rows, unlabelled ones included"):
        fitted(X, y, Z)
