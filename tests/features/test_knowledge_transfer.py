import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import lupi_cvx as lc
from lupi_cvx import model, model_file

rng = np.random.default_rng(0)
X = rng.uniform(-2, 2, (700, 2))
CLEAN = np.sin(2 * X[:, 0]) * X[:, 1]
Z = np.c_[CLEAN + 0.2 * rng.standard_normal(700), rng.standard_normal(700)]
y = CLEAN > 0
DATA = lc.Data(X[:20], y[:20], Z[:20], unlabelled=(X[20:300], Z[20:300]))


def test_it_appends_the_mean_of_Z_given_X():
    features = lc.KnowledgeTransfer().fit(X[:300], Z[:300]).transform(X)
    assert_allclose(features[:300, :2], scale(X[:300]), atol=1e-12)
    expected = (CLEAN - Z[:300, 0].mean()) / Z[:300, 0].std()
    assert np.sqrt(np.mean((features[300:, 2] - expected[300:]) ** 2)) < 0.2


def test_it_learns_frequencies_from_discrete_rows():
    level = np.arange(1500) % 30
    flag = np.random.default_rng(1).random(1500) < level / 30
    features = lc.KnowledgeTransfer(landmarks=50).fit(level, flag).transform(level)
    assert np.corrcoef(features.T)[0, 1] > 0.98


def test_what_X_cannot_predict_stays_near_zero():
    assert np.abs(lc.KnowledgeTransfer().fit(X, Z[:, 1]).transform(X)[:, 2]).mean() < 0.1


def test_a_linear_student_learns_what_only_Z_makes_linear():
    alone, taught = (lc.fit(lc.SVM(), DATA, s) for s in (lc.Standardize(), lc.KnowledgeTransfer()))
    assert alone.score(X[300:], y[300:]) < 0.7
    known = scale(np.c_[X, CLEAN])
    oracle = SVC(kernel="linear").fit(known[:20], y[:20])
    assert taught.score(X[300:], y[300:]) > oracle.score(known[300:], y[300:]) - 0.05
    assert taught.result.status == "optimal"


def test_units_sparse_rows_and_rows_without_Z_change_nothing():
    expected = lc.KnowledgeTransfer().fit(X[20:300], Z[20:300]).transform(X)
    has_Z, holed = np.arange(300) >= 20, np.r_[np.full((20, 2), np.nan), 1e6 * Z[20:300] + 5]
    data = lc.Data(sparse.csr_array(X[:300] * [1e3, 1e-3]), y[:300], holed, has_Z=has_Z)
    (stage,) = lc.fit(lc.SVM(), data, lc.KnowledgeTransfer()).features
    assert_allclose(stage.transform(X * [1e3, 1e-3]), expected, atol=1e-5)


def test_without_Z_it_standardizes():
    assert_allclose(lc.KnowledgeTransfer().fit(X).transform(X), scale(X), atol=1e-12)


@pytest.mark.parametrize("after", [[], [lc.Kernel()], [lc.CCA()]], ids=str)
def test_the_student_is_saved_and_pickled(after, tmp_path):
    fit = lc.fit(lc.SVMPlus(delta=0.1), DATA, [lc.KnowledgeTransfer(), *after])
    fit.student.save(tmp_path / "student.npz")
    for copy in lc.load(tmp_path / "student.npz"), pickle.loads(pickle.dumps(fit)):
        assert_array_equal(copy.decision_function(X), fit.decision_function(X))
    assert_array_equal(copy.features[0].transform(X), fit.features[0].transform(X))
    assert np.load(tmp_path / "student.npz")["version"] == 3


def test_the_student_has_too_few_numbers_to_give_Z_back():
    student = lc.fit(lc.SVM(), DATA, lc.KnowledgeTransfer()).student
    _, (_, kernel, regression) = student.maps[0].chains
    assert len(kernel.rows) == len(regression.matrix) <= 150
    copies = np.tile(np.arange(20), 10)
    noise = lc.KnowledgeTransfer().fit(X[copies], Z[copies, 1]).transform(X[:20])[:, 2]
    assert np.std(noise - scale(Z[:20, 1])) > 0.5


@pytest.mark.parametrize(
    "change",
    [
        lambda joined: joined["chains"].pop(),
        lambda joined: joined["chains"][0].clear(),
        lambda joined: joined["chains"][1].pop(),
        lambda joined: joined["chains"][0].append(json.loads(json.dumps(joined))),
    ],
)
def test_a_joined_map_that_does_not_fit_is_refused(change):
    arrays = model_file.encode(model.plain(lc.fit(lc.SVM(), DATA, lc.KnowledgeTransfer()).student))
    header = json.loads(arrays["model"].tobytes())
    change(header["maps"][0])
    with pytest.raises(ValueError, match=r"joined map|does not fit|unknown kind"):
        model_file.decode(arrays | {"model": np.frombuffer(json.dumps(header).encode(), np.uint8)})


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="X and Z for the same rows"):
        lc.KnowledgeTransfer().fit(X, Z[:5])
    with pytest.raises(ValueError, match="Pass landmarks=335 or fewer"):
        lc.KnowledgeTransfer().fit(np.arange(200_000), np.arange(200_000))
