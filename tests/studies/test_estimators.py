"""Studies of scikit-learn estimators, of rows that lack Z, and against the best model without Z."""

from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse, stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import AdaBoostRegressor, ExtraTreesRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import lupi_cvx as lc
from lupi_cvx.studies import Method, study
from lupi_cvx.studies.folds import Splitter

SMALL = {"sizes": [1.0], "cv": KFold(3), "inner_cv": 2, "progress": False}
rng = np.random.default_rng(0)
ROWS = rng.standard_normal((400, 30))
X, Z, UNLABELLED = ROWS[:90], ROWS[:90, :2], (ROWS[90:], ROWS[90:, :2])
y = Z.sum(axis=1) + rng.standard_normal(90)
HAS_Z = np.arange(90) % 3 > 0
PARTIAL = np.where(HAS_Z[:, None], Z, np.nan)
calls = []


class Picker(RegressorMixin, BaseEstimator):
    """Fits the columns of X that Z repeats, or none of them."""

    def fit(self, X, y, Z=None, unlabelled=None, has_Z=None, groups=None):
        calls.append({"X": X, "Z": Z, "unlabelled": unlabelled, "has_Z": has_Z, "groups": groups})
        rows = slice(None) if has_Z is None else has_Z
        self.kept_ = np.zeros(X.shape[1])
        if Z is not None:
            self.kept_ = np.corrcoef(X[rows].T, Z[rows].T)[:-2, -2:].max(axis=1) > 0.99
        self.ridge_ = Ridge().fit(X * self.kept_, y)
        return self

    def predict(self, X):
        return self.ridge_.predict(X * self.kept_)


class NeedsZ(Picker):
    def fit(self, X, y, Z):
        return super().fit(X, y, Z)


def test_an_estimator_without_Z_scores_as_in_scikit_learn_and_never_helps():
    ridge = make_pipeline(StandardScaler(), Ridge())
    search = GridSearchCV(ridge, {"ridge__alpha": [1, 30]}, cv=2)
    methods = {"search": search, "strong": Method(Ridge(30), baseline=DummyRegressor())}
    result = study(X, y, Z, methods, scale=False, **SMALL)
    assert result.scores["search"][0] == pytest.approx(cross_val_score(search, X, y, cv=3))
    assert result.gain("strong").mean > 0.2
    assert result.verdicts == {"search": "no Z", "strong": "no Z"}
    assert result.counts["search"] == {"fits": 3, "unchecked": 3}
    assert "optimal" not in repr(result)
    assert len(result.plot(Figure().subplots()).lines) == 3


def test_an_estimator_and_its_formulation_give_the_same_study():
    plus = lc.SVMPlus(delta=0.1)
    model = lc.FormulationClassifier(plus)
    methods = {
        "formulation": Method(formulation=plus, grid={"C": [0.01, 1]}, baseline_grid={"C": [1]}),
        "estimator": Method(model, {"formulation__C": [0.01, 1]}, baseline_grid={}),
        "piped": Method(make_pipeline(model), {"formulationclassifier__formulation__C": [0.01, 1]}),
    }
    result = study(X, y > 0, PARTIAL, methods, has_Z=HAS_Z, scoring="roc_auc", **SMALL)
    for name in "estimator", "piped":
        assert result.scores[name] == pytest.approx(result.scores["formulation"])
        assert result.counts[name] == result.counts["formulation"]
    baselines = result.baseline_scores
    assert baselines["estimator"] == pytest.approx(baselines["formulation"])
    assert result.baseline_counts["piped"]["fits"] == 3 * (2 * 2 + 1)


def test_each_argument_reaches_a_step_inside_a_search():
    calls.clear()
    search = GridSearchCV(make_pipeline(Picker()), {}, cv=GroupKFold(2))
    options = {"has_Z": HAS_Z, "groups": np.arange(90) // 5, "unlabelled": UNLABELLED}
    result = study(X, y, PARTIAL, search, scale=False, **SMALL | options | {"cv": 9, "repeats": 1})
    assert result.verdicts == {"GridSearchCV": "helps"}
    kinds = []
    for call in calls:
        rows = [np.flatnonzero(X[:, 0] == x)[0] for x in call["X"][:, 0]]
        assert call["groups"].tolist() == options["groups"][rows].tolist()
        assert set(np.bincount(call["groups"])) <= {0, 5}
        assert np.array_equal(call["unlabelled"][0], UNLABELLED[0])
        if call["Z"] is None:
            assert call["unlabelled"][1] is call["has_Z"] is None
            kinds.append("withheld")
        else:
            assert call["has_Z"].tolist() == HAS_Z[rows].tolist()
            given = call["Z"][call["has_Z"], 0]
            assert set(given) <= set(Z[HAS_Z, 0])
            kinds.append("real" if np.array_equal(given, Z[rows][call["has_Z"], 0]) else "shuffled")
    assert [kinds.count(kind) for kind in ("withheld", "real", "shuffled")] == [27] * 3


def test_Z_is_scaled_by_the_rows_that_have_it():
    calls.clear()
    study(X, y, sparse.csr_array(np.nan_to_num(PARTIAL, nan=1e6)), Picker(), has_Z=HAS_Z, **SMALL)
    first = calls[0]
    assert first["Z"][first["has_Z"]] == pytest.approx(stats.zscore(Z[30:][HAS_Z[30:]]))


def test_every_training_set_has_rows_with_Z_of_each_class():
    labels, has_Z = np.arange(120) % 2, np.arange(120) < 12
    splitter = Splitter(labels, True, None, np.random.RandomState(0), has_Z)
    for fold in splitter.folds(splitter.outer(5, 2), [0.1], 3)[0]:
        for train, _ in fold.inner:
            assert np.bincount(labels[train][has_Z[train]]).tolist() == [2, 2]


def test_a_method_must_also_beat_the_best_model_without_Z():
    frame = pd.DataFrame(X, columns=[f"x{k}" for k in range(30)])
    knows = make_pipeline(make_column_transformer(("passthrough", ["x0", "x1"])), Ridge(0.9))
    picker = make_pipeline(StandardScaler(), Picker())
    options = SMALL | {"cv": KFold(6)}
    assert study(frame, y, Z, picker, **options).verdicts == {"Pipeline": "helps"}
    result = study(frame, y, Z, {"picker": picker, "<i>\x1b": knows}, **options)
    row = result.table[0]
    assert (row["verdict"], row["best"]) == ("no clear gain over the best", "<i>\x1b")
    differences = result.scores["picker"][0] - result.scores["<i>\x1b"][0]
    error = differences.std(ddof=1) * np.sqrt(1 / 6 + 1 / 5)
    interval = stats.t.interval(0.95, 5, differences.mean(), error)
    assert (row["best_low"], row["best_high"]) == pytest.approx(interval)
    assert row["best_gain"] == pytest.approx(row["score"] - row["best_score"])
    assert f"{row['best_gain']:+.3g} (" in repr(result)
    assert "\x1b" not in repr(result)
    assert "<i>" not in result._repr_html_()
    assert "no unlabelled pairs" in repr(result)
    assert "no unlabelled pairs" not in repr(replace(result, unlabelled_pairs=5))


def test_an_unfitted_teacher_is_fitted_in_each_fold_and_may_select_columns_by_name():
    frame = pd.DataFrame(Z, columns=["a", "b"]).assign(noise=X[:, 9] ** 2)
    teacher = make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), Ridge(0.6))
    by_name = Method(lc.AnchoredERM(teacher, radius=1), {}, baseline_grid={})
    ours = Method(lc.AnchoredERM(lc.RegularizedERM(0.01), radius=1), {}, baseline_grid={})
    result = study(X, y, frame, by_name, **SMALL)  # alpha = 60 rows × gamma
    expected = study(X, y, Z, ours, **SMALL).scores["AnchoredERM"]
    assert result.scores["AnchoredERM"] == pytest.approx(expected, abs=1e-4)
    assert result.counts["AnchoredERM"] == {"fits": 12, "unchecked": 6}  # half on shuffled Z
    assert "Every fit that has a certificate was optimal" in repr(result)


def test_an_estimator_as_a_baseline_keeps_its_own_parameters():
    method = Method(lc.SVMPlus(delta=0.1), {"gamma": [1, 10]}, baseline=SVC())
    result = study(X, y > 0, Z, method, features=lc.CCA(), scale=False, **SMALL)
    expected = cross_val_score(SVC(), X, y > 0, cv=SMALL["cv"])
    assert result.baseline_scores["SVMPlus"][0] == pytest.approx(expected)
    assert result.table[0]["best"] == "SVMPlus's baseline"


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_every_backend_gives_the_serial_table(backend, capsys):
    methods = [
        Method(lc.CoRegularization(), {}),
        ExtraTreesRegressor(3),
        AdaBoostRegressor(n_estimators=2),
    ]
    serial = study(X, y, Z, methods, **SMALL)
    with joblib.parallel_config(backend=backend):
        parallel = study(X, y, Z, methods, n_jobs=2, **SMALL | {"progress": True})
    assert parallel.table == serial.table
    assert "12/12" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"methods": StandardScaler()}, "classifier or regressor"),
        ({"methods": Ridge}, "instances"),
        ({"methods": SVC()}, "for classification, but the task is regression"),
        ({"methods": Method(Ridge(), {"C": [1]})}, "'C'"),
        ({"methods": Ridge(), "features": lc.CCA()}, "features is for formulations"),
        ({"methods": NeedsZ()}, "cannot do without Z"),
        ({"methods": Method(NeedsZ(), baseline=Ridge()), "has_Z": HAS_Z}, "takes no has_Z"),
        (
            {"methods": make_pipeline(StandardScaler(), Picker()), "unlabelled": UNLABELLED},
            "last step",
        ),
        ({"methods": FrozenEstimator(Ridge().fit(X, y))}, "already fitted"),
        ({"methods": lc.FormulationRegressor(lc.AnchoredERM([1, 1]))}, "already fitted"),
        ({"Z": PARTIAL}, "has_Z"),
        ({"has_Z": np.zeros(90, dtype=bool)}, "has_Z leaves no row"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        study(**{"X": X, "y": y, "Z": Z} | SMALL | change)
