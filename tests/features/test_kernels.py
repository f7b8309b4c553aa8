import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import laplacian_kernel, polynomial_kernel, rbf_kernel
from sklearn.svm import SVC

import lupi_cvx as lc
from tests.samples import views

X, Z, y, target = views()
NEW = views(2100, seed=3)[0]  # more than one batch


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "linear"},
        {"kernel": "rbf"},
        {"kernel": "rbf", "gamma": 0.01},
        {"kernel": "poly", "degree": 2, "gamma": 0.3, "coef0": 0.5},
        {"kernel": laplacian_kernel},
    ],
)
def test_kernel_svm_matches_libsvm(options):
    fit = lc.fit(lc.SVM(C=2), lc.Data(X, y), features=lc.Kernel(**options))
    reference = SVC(C=2, tol=1e-9, **options).fit(X, y)
    assert_allclose(fit.decision_function(NEW), reference.decision_function(NEW), atol=1e-3)


def test_kernel_ridge_matches_scikit_learn_despite_unlabelled_and_duplicate_rows():
    data = lc.Data(X, target, unlabelled=np.r_[X[:10], NEW[:10]])
    fit = lc.fit(lc.RegularizedERM(0.01, intercept=False), data, features=lc.Kernel(gamma=0.2))
    reference = KernelRidge(alpha=0.6, kernel="rbf", gamma=0.2).fit(X, target)
    assert_allclose(fit.predict(NEW), reference.predict(NEW), atol=1e-6)


@pytest.mark.parametrize("jitter", [0, 1e-7, 1])
def test_a_nearly_singular_kernel_has_few_columns_and_the_exact_ridge_solution(jitter):
    rows = np.r_[NEW[:150, :1], NEW[:150, :1] + jitter * NEW[:150, 1:2]]
    t, K = np.sin(2 * rows[:, 0]) + NEW[:300, 2], rbf_kernel(rows, gamma=0.5)
    ridge, alpha = (
        lc.RegularizedERM(1e-4, intercept=False),
        np.linalg.solve(K + 0.03 * np.eye(300), t),
    )
    fit = lc.fit(ridge, lc.Data(rows, t), lc.Kernel(gamma=0.5))
    assert len(fit.result.values["w"]) < 40
    assert fit.result.value == pytest.approx(1e-4 * alpha @ t / 2, rel=1e-10)
    assert_allclose(fit.predict(rows), K @ alpha, atol=1e-8)
    assert_allclose(fit.predict(X[:, :1]), rbf_kernel(X[:, :1], rows, 0.5) @ alpha, atol=1e-6)


def test_nearly_singular_landmarks_give_the_features_of_the_pseudoinverse():
    rows = NEW[:300, :1]
    stage = lc.Kernel(gamma=0.5, landmarks=40).fit(rows)
    features, landmarks = stage.transform(rows), stage.X_map_.rows
    values, vectors = np.linalg.eigh(rbf_kernel(landmarks, gamma=0.5))
    real = values > 1e-12 * values[-1]
    expected = rbf_kernel(rows, landmarks, 0.5) @ vectors[:, real] / np.sqrt(values[real])
    assert_allclose(features @ features.T, expected @ expected.T, atol=1e-5)


def test_a_kernel_of_zeros_keeps_one_column():
    assert_allclose(lc.Kernel(lambda A, B: 0 * A @ B.T).fit(X).transform(X), np.zeros((60, 1)))


@pytest.mark.parametrize(
    "features",
    [lc.Kernel(gamma=0.3), lc.Kernel(gamma=0.3, landmarks=20), lc.Kernel(laplacian_kernel)],
    ids=["rbf", "landmarks", "function"],
)
def test_sparse_rows_with_an_offset_column_give_the_dense_model(features):
    rows = np.c_[np.tile(X, 5) * (np.abs(np.tile(X, 5)) > np.linspace(0, 3, 20)), X[:, 0] + 1e7]
    plain, fit = (
        lc.fit(lc.RegularizedERM(), lc.Data(kind(rows[:40]), target[:40]), features)
        for kind in (np.array, sparse.csr_array)
    )
    for model in plain, fit:
        for kind in np.array, sparse.csr_array:
            assert_allclose(model.predict(kind(rows)), plain.predict(rows), atol=1e-9)


@pytest.mark.parametrize("features", [lc.Kernel(), lc.Kernel("poly"), [lc.Kernel(), lc.Kernel()]])
def test_sparse_rows_stay_sparse_in_the_model_its_pickle_and_its_file(features, tmp_path):
    rows = sparse.random_array((60, 10**5), density=1e-4, rng=0, format="csr")
    fit = lc.fit(lc.SVM(), lc.Data(rows, y), features)
    fit.student.save(path := tmp_path / "student.npz")
    assert path.stat().st_size + len(pickle.dumps(fit.student)) < 2e5  # dense rows take 5e7
    for model in lc.load(path), pickle.loads(pickle.dumps(fit)):
        assert_allclose(model.decision_function(rows), fit.decision_function(rows), rtol=0)
    assert np.mean(fit.predict(rows) == y) > 0.9


def test_each_view_has_its_own_kernel():
    stage = lc.Kernel("rbf", 0.3, privileged_kernel="polynomial", privileged_gamma=2).fit(X, Z)
    A, B = stage.transform(X), stage.transform_privileged(Z)
    assert_allclose(A @ A.T, rbf_kernel(X, gamma=0.3), atol=1e-9)
    assert_allclose(B @ B.T, polynomial_kernel(Z, gamma=2), atol=1e-7)


def test_rbf_features_survive_a_large_offset():
    features = lc.Kernel(gamma=0.3).fit(X + 1e8).transform(X + 1e8)
    assert_allclose(features @ features.T, rbf_kernel(X, gamma=0.3), atol=1e-6)


def test_a_gram_matrix_rounded_to_float32_keeps_its_rank():
    stage = lc.Kernel(lambda A, B: (1e4 * A @ B.T).astype(np.float32)).fit(X)
    assert stage.transform(X).shape == (60, 4)


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (lc.Kernel(lambda A, B: np.tanh(A @ B.T)), "kernel is indefinite"),
        (lc.Kernel(privileged_kernel=lambda A, B: -A @ B.T), "privileged_kernel is indefinite"),
        (lc.Kernel(lambda A, B: (A + 1) @ B.T), "not symmetric"),
        (lc.Kernel(lambda A, B: np.sum(A * B)), "one value for each pair of rows"),
        (lc.Kernel(lambda A, B: A @ B.T * np.nan), "kernel contains NaN"),
        (lc.Kernel(max_rows=59), "X has 60 rows.*max_rows is 59"),
    ],
)
def test_bad_kernels_are_refused(stage, message):
    with pytest.raises(ValueError, match=message):
        stage.fit(X, Z)


def test_a_huge_gram_matrix_is_refused_by_default():
    with pytest.raises(ValueError, match="320 GB"):
        lc.Kernel().fit(np.zeros((200_000, 1)))


def test_nystrom_features_are_exact_on_their_landmarks_and_close_elsewhere():
    rows = np.random.default_rng(0).standard_normal((400, 2))
    stage = lc.Kernel(gamma=0.2, landmarks=60).fit(rows)
    features, landmarks = stage.transform(rows), stage.X_map_.rows
    assert features.shape[1] <= len(landmarks) == 60
    exact = rbf_kernel(rows, landmarks, gamma=0.2)
    np.testing.assert_allclose(features @ stage.transform(landmarks).T, exact, atol=1e-5)
    assert np.abs(features @ features.T - rbf_kernel(rows, gamma=0.2)).mean() < 1e-4


def test_too_many_rows_are_sent_to_nystrom():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((20_000, 2))
    data = lc.Data(rows, np.hypot(*rows.T) > 1.2)
    with pytest.raises(ValueError, match="Nyström"):
        lc.fit(lc.SVM(), data, lc.Kernel())
    fit = lc.fit(lc.SVM(), data, lc.Kernel(landmarks=30))
    assert fit.result.status == "optimal"
    assert np.mean(fit.predict(rows) == data.y) > 0.99


def test_a_nearly_singular_kernel_keeps_its_leading_eigenvectors():
    rows = np.random.default_rng(0).standard_normal((200, 1))
    values, vectors = np.linalg.eigh(rbf_kernel(rows, gamma=0.5))
    kept = values > 1e-12 * values[-1]
    features = lc.Kernel(gamma=0.5).fit(rows).transform(rows)
    assert_allclose(np.abs(features), np.abs(vectors[:, kept]) * np.sqrt(values[kept]), atol=1e-6)
