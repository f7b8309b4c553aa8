import pickle
import warnings
from dataclasses import dataclass

import cvxpy as cp
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from matplotlib.figure import Figure
from scipy import stats
from sklearn.datasets import load_diabetes, load_iris, load_wine
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lupi_cvx as lc
from lupi_cvx.studies import Method, study
from lupi_cvx.studies.folds import Splitter
from lupi_cvx.studies.uncertainty import paired_gain

SMALL = {"sizes": [1.0], "cv": 3, "repeats": 1, "inner_cv": 2, "progress": False}


def fixed(formulation, **options):
    return Method(formulation, {}, baseline_grid={}, **options)


def views(seed=0, n=60):
    """Z is the two columns of X that matter."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n + 200, 30))
    Z, y = X[:, :2], X[:n, :2].sum(axis=1) + rng.standard_normal(n)
    return X[:n], y, Z[:n], (X[n:], Z[n:])


ANCHORED = Method(lc.AnchoredERM(lc.RegularizedERM(), radius=1), {"nu": [0.1, 10]})


@pytest.fixture(scope="module")
def helped():
    X, y, Z, unlabelled = views(n=400)
    options = SMALL | {"cv": 5, "repeats": 2, "sizes": [30, 40]}
    method = Method(ANCHORED.formulation, {"nu": [10]}, baseline_grid={"radius": [0.3, 1]})
    return study(X, y, Z, {"_<b>$x^$": method}, unlabelled=unlabelled, **options)


def test_a_good_teacher_helps(helped):
    (row,) = helped.table
    assert row["verdict"] == "helps"
    assert row["gain"] == pytest.approx(row["score"] - row["baseline_score"])
    assert 0 < row["low"] < row["gain"] < row["high"]
    assert pickle.loads(pickle.dumps(helped)).table == helped.table
    assert "helps" in repr(helped)


def test_names_stay_text_and_the_plot_shows_the_scores(helped):
    assert "<b>" not in helped._repr_html_()
    assert "&lt;b&gt;" in helped._repr_html_()
    figure = Figure()
    ax = figure.subplots()
    assert helped.plot(ax) is ax
    figure.draw_without_rendering()  # "$x^$" is not valid mathtext
    assert ax.get_legend().get_texts()[0].get_text() == "_<b>$x^$"
    assert list(ax.lines[0].get_xdata()) == [30, 40]
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(helped.table[0]["score"])
    assert ax.lines[1].get_ydata()[-1] == pytest.approx(helped.table[0]["baseline_score"])


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_not_called_helpful(seed):
    X, y, Z, _ = views(seed)
    noise = np.random.default_rng(seed + 10).standard_normal(Z.shape)
    assert study(X, y, noise, ANCHORED, **SMALL | {"cv": 5}).verdicts["AnchoredERM"] != "helps"


def test_a_gain_from_the_penalty_alone_is_not_credited_to_Z():
    # A noise teacher shrinks the student, which beats a baseline that is held to no ridge.
    rng = np.random.default_rng(0)
    X, y, Z = rng.standard_normal((200, 100)), rng.standard_normal(200), rng.standard_normal(200)
    method = fixed(lc.AnchoredERM(lc.RegularizedERM()), baseline=lc.RegularizedERM(0))
    result = study(X, y, Z, method, **SMALL | {"cv": 5, "repeats": 2})
    assert result.verdicts == {"AnchoredERM": "gain not traced to Z"}


def test_a_fitted_teacher_still_checks_its_column_names():
    X, y, Z, _ = views()
    teacher = Ridge().fit(pd.DataFrame(np.eye(2), columns=["a", "b"]), [0, 1])
    method = fixed(lc.AnchoredERM(teacher), independent_teacher=True)
    with pytest.raises(ValueError, match="another order"):
        study(X, y, pd.DataFrame(Z, columns=["b", "a"]), method, **SMALL)


def test_a_misleading_teacher_hurts():
    X, y, Z, _ = views(n=200)
    method = fixed(lc.AnchoredERM([-1, -1], nu=10), independent_teacher=True)
    assert study(X, y, Z, method, **SMALL).verdicts == {"AnchoredERM": "hurts"}


def test_the_baseline_equals_scikit_learns_nested_cross_validation():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    X, y, outer, gammas = X[:90], y[:90], KFold(3), [0.01, 1, 100]
    method = Method(lc.CoRegularization(), {}, baseline_grid={"gamma": gammas})
    scoring = "neg_mean_squared_error"
    result = study(X[:, :6], y, X[:, 6:], method, scoring=scoring, **SMALL | {"cv": outer})

    splitter = Splitter(y, False, None, np.random.RandomState(0))
    for k, fold in enumerate(splitter.folds(splitter.outer(outer, 1), [1.0], 2)[0]):
        ridge = make_pipeline(StandardScaler(), Ridge())
        grid = {"ridge__alpha": [30 * gamma for gamma in gammas]}  # alpha = rows × gamma
        search = GridSearchCV(ridge, grid, cv=fold.inner, scoring=scoring, refit=False)
        gamma = gammas[search.fit(X[:, :6], y).best_index_]
        ridge.set_params(ridge__alpha=60 * gamma)
        score = cross_val_score(ridge, X[:, :6], y, cv=[(fold.train, fold.test)], scoring=scoring)
        assert result.baseline_chosen["CoRegularization"][k] == {"gamma": gamma}
        assert result.baseline_scores["CoRegularization"][0, k] == pytest.approx(score[0])


def test_rows_outside_a_training_fold_do_not_reach_its_model():
    X, y, Z, _ = views()
    splits = [(np.arange(30), np.arange(30, 40)), (np.arange(10, 30), np.arange(30, 45))]
    before = study(X, y, Z, ANCHORED, features=lc.CCA(), **SMALL | {"cv": splits})
    X, y, Z = X.copy(), y.copy(), Z.copy()
    X[45:], y[45:], Z[30:] = 1e3, -1e3, 1e3
    after = study(X, y, Z, ANCHORED, features=lc.CCA(), **SMALL | {"cv": splits})
    assert after.table == before.table


def test_a_grid_fits_its_teacher_once_for_each_split():
    rows = []

    class Teacher(lc.RegularizedERM):
        def build(self, data):
            rows.append(len(data.y))
            return super().build(data)

    method = Method(lc.AnchoredERM(Teacher()), {"nu": [0.1, 1, 10]}, baseline_grid={})
    X, y, Z, _ = views()
    study(X[:, :2], y, Z, method, **SMALL | {"cv": 2})
    assert rows == [15, 15, 30] * 2


def test_units_and_containers_do_not_matter():
    X, y, Z, _ = views()
    clean = study(X, y, Z, ANCHORED, **SMALL)
    other = study(pd.DataFrame(1e3 * X + 5), list(1e4 * y), Z * [1e-4, 1e3], ANCHORED, **SMALL)
    assert other.scores["AnchoredERM"] == pytest.approx(clean.scores["AnchoredERM"])


def test_the_corrected_interval_covers_where_the_naive_one_does_not():
    # Scores that are correlated by n_test/n, which is the model behind the correction.
    rng = np.random.default_rng(0)
    runs = np.sqrt(0.2) * rng.standard_normal((1000, 1))
    runs = runs + np.sqrt(0.8) * rng.standard_normal((1000, 10))
    gains = [paired_gain(run, 0 * run, 1 / 4, 0.05) for run in runs]
    assert np.mean([gain.low < 0 < gain.high for gain in gains]) == pytest.approx(0.95, abs=0.02)
    assert np.mean(stats.ttest_1samp(runs, 0, axis=1).pvalue > 0.05) < 0.85


def test_folds_keep_groups_apart_and_sizes_nested():
    y, groups = np.tile([0, 0, 1], 40), np.repeat(np.arange(20), 6)
    splitter = Splitter(y, True, groups, np.random.RandomState(0))
    for small, large in zip(*splitter.folds(splitter.outer(4, 2), [30, 1.0], 2), strict=True):
        assert set(small.train) < set(large.train)
        assert y[small.train].sum() == 10
        for train, test in [(large.train, large.test), *large.inner]:
            assert not set(groups[train]) & set(groups[test])


def test_the_defaults_classify_and_regress():
    X, y = load_iris(return_X_y=True)
    options = SMALL | {"cv": 2, "sizes": [30]}
    labels = study(X[50:, 2:], np.array(["a", "b", "c"])[y[50:]], X[50:, :2], **options)
    assert list(labels.verdicts) == [
        "AnchoredERM",
        "CoRegularization",
        "SVMPlus",
        "PrivilegedClassifier",
    ]
    assert min(row["score"] for row in labels.table) > 0.85
    X, y = load_diabetes(return_X_y=True)  # whole numbers, and yet targets
    targets = study(X[:, :4], y, X[:, 4:], **options | {"sizes": [100]})
    assert (targets.task, targets.scoring) == ("regression", "r2")
    assert list(targets.verdicts)[-1] == "PrivilegedRegressor"
    assert min(row["score"] for row in targets.table) > 0.25


def test_a_users_formulation_on_three_classes():
    @dataclass(frozen=True)
    class Sparse(lc.Formulation):
        task = "binary"
        C: float = 1.0

        def build(self, data):
            w, b = cp.Variable(data.X.shape[1], name="w"), cp.Variable(name="b")
            margins = cp.multiply(data.y, data.X @ w + b)
            cost = self.C / (1 + np.abs(data.Z[:, 0]))
            return cp.Problem(cp.Minimize(cp.norm1(w) + cost @ cp.pos(1 - margins)))

    X, y = load_wine(return_X_y=True)
    (row,) = study(X[:, 1:], y, X[:, 0], fixed(Sparse()), **SMALL).table
    assert (row["method"], row["baseline"]) == ("Sparse", "SVM")
    assert min(row["score"], row["baseline_score"]) > 0.9


def test_collapsed_and_infeasible_fits_are_counted_and_not_warned_of():
    X, y = load_diabetes(return_X_y=True)
    hard = lc.HardAnchoredERM(lc.RegularizedERM(), loss="logistic")
    methods = [fixed(lc.SVMPlus()), Method(hard, {"agreement_radius": [1e-3, 5]}, baseline_grid={})]
    with warnings.catch_warnings(action="error", category=lc.FitWarning):
        result = study(X[:, :2], y > 140, X[:, 2], methods, **SMALL)
    assert result.counts["SVMPlus"] == {"fits": 3, "collapsed": 3}
    assert result.counts["HardAnchoredERM"]["infeasible"] == 6
    assert "SVMPlus: 3 collapsed of 3 fits" in repr(result)


def test_dask_gives_the_serial_table(capsys):
    X, y, Z, unlabelled = views()
    methods = [fixed(lc.SVMPlus(delta=0.1)), Method(lc.CoRegularization(), {"nu": [0.1, 10]})]
    options = SMALL | {"unlabelled": unlabelled, "scoring": "roc_auc", "progress": True}
    serial = study(X, y > 0, Z, methods, **options)
    assert "100%" in capsys.readouterr().err
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        remote = study(X, y > 0, Z, methods, **options)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    assert remote.table == serial.table
    assert remote.counts == serial.counts


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Z": None}, "Z is missing"),
        ({"Z": np.ones(59)}, "Z has 59 rows"),
        ({"y": np.r_[np.zeros(59), 1]}, "rows of each class"),
        ({"y": np.ones(60)}, "only one value"),
        ({"methods": []}, "methods is empty"),
        ({"methods": [lc.SVMPlus]}, "instances"),
        ({"methods": lc.AnchoredERM([1, 1])}, "independent_teacher"),
        ({"methods": lc.OracleSVM(np.ones(60))}, "slacks"),
        ({"methods": Method(lc.CoRegularization(), {"mu": [1]})}, "'mu'"),
        ({"cv": 1}, "cv must"),
        ({"cv": [(np.arange(40), np.arange(30, 60))] * 2}, "overlap"),
        ({"sizes": [1000]}, "sizes"),
        ({"confidence": 95}, "confidence"),
        ({"groups": [1, 2]}, "groups has 2 rows"),
    ],
)
def test_bad_input_is_refused(change, message):
    X, y, Z, _ = views()
    with pytest.raises(ValueError, match=message):
        study(**{"X": X, "y": y, "Z": Z} | SMALL | change)


def test_too_few_groups_are_named():
    rows = np.random.default_rng(0).standard_normal((30, 3))
    with pytest.raises(ValueError, match="inner_cv=3 needs 3 groups, and has 2"):
        lc.study(rows[:, :1], rows[:, 1], rows[:, 2:], groups=np.arange(30) % 3, cv=3)


def test_unlabelled_copies_of_held_out_rows_do_not_leak():
    X, y = np.random.default_rng(0).standard_normal((40, 50)), np.arange(40.0)
    student = Method(lc.AnchoredERM(lc.RegularizedERM(), gamma=0.01), {}, baseline_grid={})
    options = {"sizes": [1.0], "repeats": 1, "progress": False}
    tables = [lc.study(X, y, y, student, unlabelled=u, **options).table for u in (None, (X, y))]
    assert tables[0] == tables[1]
