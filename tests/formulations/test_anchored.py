import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import lupi_cvx as lc
from tests.samples import TEACHER, views

X, Z, y, target = views()
X_u, Z_u, _, _ = views(30, seed=2)
X, X_u = X * [1, 10, 0.1, 1] + 3, X_u * [1, 10, 0.1, 1] + 3  # far from white
DATA = lc.Data(X, target, Z, unlabelled=(X_u, Z_u))
ALL_X, ALL_Z = np.r_[X, X_u], np.r_[Z, Z_u]


def assert_imitates(fit, scores, rows=ALL_X, labels=target):
    """With squared loss and ν = 2, the teacher's scores are just more weighted rows."""
    weights = np.r_[np.full(60, 1 / 60), np.full(len(rows), 2 / len(rows))]
    reference = Ridge(alpha=0).fit(np.r_[X, rows], np.r_[labels, scores], sample_weight=weights)
    assert_allclose(fit.decision_function(X), reference.predict(X), atol=1e-6)


RIDGE = Ridge(alpha=6).fit(Z, target)


@pytest.mark.parametrize("features", [None, lc.Standardize(), lc.CCA(ridge=0)])
@pytest.mark.parametrize(
    "teacher",
    [
        lambda: lc.fit(lc.RegularizedERM(gamma=0.1), lc.Data(Z, target)),
        lambda: RIDGE,
        lambda: RIDGE.predict,
    ],
    ids=["fit", "estimator", "function"],
)
def test_every_fitted_teacher_reads_raw_Z(teacher, features):
    assert_imitates(lc.fit(lc.AnchoredERM(teacher(), 2), DATA, features), RIDGE.predict(ALL_Z))


def test_a_formulation_as_teacher_reads_the_features_of_Z():
    scaled = (ALL_Z - ALL_Z.mean(axis=0)) / ALL_Z.std(axis=0)
    for features, rows in (None, ALL_Z), (lc.Standardize(), scaled):
        fit = lc.fit(lc.AnchoredERM(lc.RegularizedERM(0.1), 2), DATA, features)
        assert_imitates(fit, Ridge(alpha=6).fit(rows[:60], target).predict(rows))


@pytest.mark.parametrize("convert", [np.array, list, pd.Series, lambda v: v[:, None]])
def test_a_weight_vector_teacher(convert):
    assert_imitates(lc.fit(lc.AnchoredERM(convert(TEACHER), 2), DATA), ALL_Z @ TEACHER)


def test_a_same_view_teacher():
    w = np.array([1.0, -0.1, 2.0, 0.0])
    assert_imitates(lc.fit(lc.AnchoredERM(w, 2), lc.Data(X, target, unlabelled=X_u)), ALL_X @ w)
    assert_imitates(lc.fit(lc.AnchoredERM(w, 2, teacher_view="X"), DATA), ALL_X @ w)
    learned = lc.fit(lc.AnchoredERM(lc.RegularizedERM(0.1), 2, teacher_view="X"), DATA)
    assert_imitates(learned, Ridge(alpha=6).fit(X, target).predict(ALL_X))
    assert learned.privileged is None


def test_a_classifier_gives_its_scores_or_log_odds():
    data = lc.Data(X, np.where(y > 0, "b", "a"), Z, unlabelled=(X_u, Z_u))
    linear, bayes = LogisticRegression().fit(Z, data.y), GaussianNB(var_smoothing=1).fit(Z, data.y)
    tree = DecisionTreeClassifier(random_state=0).fit(Z, y)
    for teacher, scores in [
        (linear, linear.decision_function(ALL_Z)),
        (bayes, bayes.predict_log_proba(ALL_Z) @ [-1, 1]),
        (tree, np.log(999) * tree.predict(ALL_Z)),
    ]:
        assert_imitates(lc.fit(lc.AnchoredERM(teacher, 2), data), scores, labels=y)


def test_a_teacher_that_selects_columns_by_name():
    frame = pd.DataFrame(Z, columns=list("pqr"))
    select = make_column_transformer(("passthrough", ["r", "p"]))
    teacher = make_pipeline(select, Ridge()).fit(frame, target)
    fit = lc.fit(lc.AnchoredERM(teacher, 2), lc.Data(X, target, frame))
    assert_imitates(fit, teacher.predict(frame), rows=X)
    with pytest.raises(ValueError, match="another order"):
        lc.fit(lc.AnchoredERM(teacher), lc.Data(X, target, frame[list("qpr")]))


def test_a_teacher_learns_from_rows_without_X_and_transfers_through_unlabelled_pairs():
    data = lc.Data(X, target, unlabelled=(X_u, Z_u), Z_only=(Z, target))
    fit = lc.fit(lc.AnchoredERM(lc.RegularizedERM(0.1), 2), data)
    assert_imitates(fit, RIDGE.predict(Z_u), rows=X_u)
    assert_allclose(fit.teacher.coef, RIDGE.coef_, atol=1e-7)
    assert fit.privileged is fit.teacher


def test_a_strong_anchor_gives_the_transferred_teacher():
    transferred = lc.CCA(ridge=0).fit(ALL_X, ALL_Z).transfer(TEACHER)
    assert_allclose(lc.fit(lc.AnchoredERM(TEACHER, 1e6), DATA).coef, transferred, atol=1e-4)


def test_the_hard_form_matches_the_soft_one_at_the_same_disagreement():
    soft = lc.fit(lc.AnchoredERM(TEACHER, 2), DATA)
    S = np.sqrt(np.mean((soft.predict(ALL_X) - ALL_Z @ TEACHER) ** 2))
    assert_allclose(lc.fit(lc.HardAnchoredERM(TEACHER, S), DATA).coef, soft.coef, atol=1e-4)


def test_the_hard_form_is_infeasible_below_the_least_disagreement():
    with pytest.raises(lc.FitError, match="infeasible") as caught:
        lc.fit(lc.HardAnchoredERM(TEACHER, 0.1), DATA)
    assert "anchor" in caught.value.result.conflicts


@pytest.mark.parametrize(
    ("teacher", "data", "message"),
    [
        (np.ones(4), DATA, "teacher takes 4 columns but Z has 3. Set teacher_view"),
        (Ridge().fit(X, target), DATA, "teacher takes 4 columns"),
        (StandardScaler(), DATA, "teacher is StandardScaler.., which cannot predict"),
        (Ridge, DATA, "pass an instance"),
        (None, DATA, "teacher must be"),
        ([1, np.nan, 0], DATA, "teacher contains NaN"),
        (lambda Z: Z[:, 0] * np.nan, DATA, "teacher's output contains NaN"),
        (lambda Z: Z, DATA, "teacher's output must be a vector"),
        (lambda Z: Z[1:, 0], DATA, "teacher gave 59 scores for 60 rows"),
        (GaussianNB().fit(Z, np.arange(60) % 3), DATA, "teacher has 3 classes"),
        (TEACHER, lc.Data(X, target, Z, unlabelled=X_u), "unlabelled has no Z"),
    ],
)
def test_bad_teachers_are_named(teacher, data, message):
    with pytest.raises(ValueError, match=message):
        lc.fit(lc.AnchoredERM(teacher), data)
