import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import lupi_cvx as lc
from lupi_cvx.estimators import SVMPlusClassifier
from lupi_cvx.estimators.defaults import LEAST_DELTA, leave_one_out_r2
from problems.benchmarks.defaults import KINDS, bundled, gain, planted

X, X_test, y, y_test, Z = bundled("wine", "real", 0)


def test_explicit_parameters_give_the_textbook_model():
    model = SVMPlusClassifier(C=0.25, delta=None, kernel="linear", standardize=False)
    model.fit([[1], [-1]], [1, -1], Z=[0, 1])
    assert_allclose([model.result_.value, *model.coef_[0]], [3 / 8, 1 / 2], atol=1e-6)


def test_explicit_kernels_are_those_of_a_plain_fit():
    model = SVMPlusClassifier(2, 0.5, None, kernel_gamma=0.3, privileged_kernel_gamma=0.7)
    features = [lc.Standardize(), lc.Kernel(gamma=0.3, privileged_gamma=0.7)]
    direct = lc.fit(lc.SVMPlus(2, 0.5), lc.Data(X, y == 1, Z), features)
    scores = model.fit(X, y == 1, Z=Z).decision_function(X_test)
    assert_allclose(scores, direct.decision_function(X_test), atol=1e-5)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3}])
def test_without_Z_it_is_SVC_on_standardised_columns(class_weight):
    scale = StandardScaler().fit(X).transform
    svc = SVC(class_weight=class_weight, tol=1e-9).fit(scale(X), y)
    ours = pickle.loads(pickle.dumps(SVMPlusClassifier(class_weight=class_weight).fit(X, y)))
    assert_allclose(ours.decision_function(X_test), svc.decision_function(scale(X_test)), atol=1e-4)


def test_units_do_not_matter_and_weights_are_repeats():
    X, X_test, y, _, Z = planted("slack", 0)
    counts, units = np.arange(len(y)) % 3, np.logspace(-6, 6, 10)
    weighted = SVMPlusClassifier().fit(X * units, y, Z=1e6 * Z + 1e7, sample_weight=counts)
    repeated = SVMPlusClassifier().fit(*(np.repeat(rows, counts, axis=0) for rows in (X, y, Z)))
    scores = weighted.decision_function(X_test * units)
    assert_allclose(scores, repeated.decision_function(X_test), atol=1e-5)
    assert LEAST_DELTA < weighted.delta_ == pytest.approx(repeated.delta_, abs=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["iris", "wine", "diabetes"])
def test_the_default_stays_close_to_SVC(name, kind):
    assert abs(np.mean([gain(bundled(name, kind, seed)) for seed in range(2)])) <= 2


@pytest.mark.parametrize("name", ["breast_cancer", "digits"])
def test_the_default_stays_close_to_SVC_on_the_larger_sets(name):
    X, X_test, y, y_test, Z = bundled(name, "real", 0)
    assert abs(gain((X[y < 4], X_test[y_test < 4], y[y < 4], y_test[y_test < 4], Z[y < 4]))) <= 2


def test_an_informative_Z_helps():
    assert np.mean([gain(planted("slack", seed)) for seed in range(10)]) > 1


@pytest.mark.parametrize("kind", ["noise", "imbalanced", "the label"])
def test_the_default_keeps_half_of_what_the_SVM_learns_where_a_fixed_delta_collapses(kind):
    X, _, y, _, Z = bundled("diabetes", "noise" if kind == "the label" else kind, 0)
    Z = y if kind == "the label" else Z
    model = SVMPlusClassifier(kernel="linear", standardize=True, keep_fits=True).fit(X, y, Z=Z)
    w, signs = model.result_.values["w"], 2 * y - 1
    value = w @ w / 2 + np.maximum(0, 1 - signs * model.decision_function(X)).sum()
    svm = SVMPlusClassifier(kernel="linear").fit(X, y).result_.value
    assert value <= (svm + 2 * np.bincount(y).min()) / 2 * (1 + 1e-6)
    if kind == "noise":
        with pytest.warns(lc.FitWarning, match="collapsed"):
            assert not model.set_params(delta=1).fit(X, y, Z=Z).coef_.any()


@pytest.mark.parametrize("width", [3, 20])
def test_the_leave_one_out_formula_matches_refitting(width):
    rng = np.random.default_rng(0)
    rows, target, cost = rng.normal(size=(12, width)), rng.normal(size=12), rng.uniform(1, 2, 12)
    errors = [
        Ridge(0.5).fit(rows[kept], target[kept], cost[kept]).predict(rows[~kept]) - target[~kept]
        for kept in ~np.eye(12, dtype=bool)
    ]
    spread = cost @ (target - np.average(target, weights=cost)) ** 2
    expected = 1 - cost @ np.ravel(errors) ** 2 / spread
    assert leave_one_out_r2(rows, target, cost, 0.5) == pytest.approx(expected, abs=1e-4)


def test_a_pair_of_classes_with_no_Z_gets_the_SVM():
    model = SVMPlusClassifier().fit(X, y, Z=np.where(y[:, None] == 2, Z, np.nan), has_Z=y == 2)
    assert model.result_[0].value == pytest.approx(SVMPlusClassifier().fit(X, y).result_[0].value)
    assert_array_equal(np.array(model.delta_) > 0, [False, True, True])


@pytest.mark.parametrize(
    "model",
    [
        lambda k: lc.SVMPlusClassifier(kernel=k, multiclass="ovr"),
        lambda k: lc.FormulationClassifier(lc.MarginTransfer(), [lc.Standardize(), lc.Kernel(k)]),
    ],
)
def test_one_kernel_serves_every_class_in_fit_and_in_predict(model):
    shapes = []

    def kernel(A, B):
        shapes.append((len(A), len(B)))
        return rbf_kernel(A, B)

    fitted = model(kernel).fit(X[::3], y[::3], Z=Z[::3])
    assert len(shapes) == 2 + 3 * hasattr(fitted, "formulation")  # a teacher scores its rows
    shapes.clear()
    scores = fitted.decision_function(X_test)
    assert len(shapes) == 1
    for k in range(3):
        alone = model(kernel).fit(X[::3], y[::3] == k, Z=Z[::3])
        assert_allclose(scores[:, k], alone.decision_function(X_test), atol=1e-5)


@pytest.mark.parametrize("standardize", [True, False])
def test_sparse_rows_stay_sparse_and_give_the_dense_model(standardize):
    rows = np.c_[X * (np.median(X, axis=0) < X), X[:, 0] + 1e6, np.full(len(y), 0.1), 0 * y][::2]
    plain, model = (
        SVMPlusClassifier(standardize=standardize).fit(
            kind(rows), y[::2], Z=kind(Z[::2]), sample_weight=1.1 + y[::2]
        )
        for kind in (np.array, sparse.csr_array)
    )
    assert sparse.issparse(model.students_[0].maps[-1].rows)
    for new in rows + 0.1, sparse.csr_array(rows + 0.1):
        assert_allclose(model.decision_function(new), plain.decision_function(new), atol=1e-5)


def test_many_rows_get_landmarks_or_a_refusal():
    X, X_test, y, y_test, Z = planted("slack", 0, n=400)
    model = SVMPlusClassifier(max_rows=100, keep_fits=True).fit(X, y, Z=Z)
    assert model.result_.values["w"].shape == (100,) and model.score(X_test, y_test) > 0.8
    with pytest.raises(ValueError, match="landmarks"):
        model.set_params(landmarks=None).fit(X, y, Z=Z)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("C", 0),
        ("gamma", "scale"),
        ("delta", "safe"),
        ("kernel", "sigmoid"),
        ("kernel_gamma", -1),
        ("multiclass", "all"),
        ("class_weight", {0: -1}),
        ("class_weight", "even"),
        ("landmarks", 0),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=f"^{name}"):
        SVMPlusClassifier(**{name: value}).fit(X, y, Z=Z)
