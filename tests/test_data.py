import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import lupi_cvx as lc
from tests.samples import views

X, Z, y, target = views(40)
X, Z = np.round(8 * X) + 40, np.round(8 * Z) + 40  # exact in every dtype below
MODEL = lc.SVMPlus(C=0.1, gamma=1, delta=1)


@pytest.fixture(scope="module")
def clean():
    return lc.fit(MODEL, lc.Data(X, y, Z))


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        pd.DataFrame,
        sparse.csr_matrix,
        sparse.coo_array,
        np.asfortranarray,
        lambda A: sparse.csr_matrix(A).todense(),
        lambda A: pd.DataFrame(A).astype("Int64"),
        lambda A: A.astype(np.uint8),
        lambda A: A.astype(np.float32),
        lambda A: A.astype(object),
    ],
)
def test_every_kind_of_table_gives_the_clean_result(convert, clean):
    fit = lc.fit(MODEL, lc.Data(convert(X), y, convert(Z)))
    assert_allclose(fit.decision_function(convert(X)), clean.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("pair", [(0, 1), (5, 8), (False, True), ("no", "yes"), (0.5, 2.5)])
@pytest.mark.parametrize(
    "convert",
    [list, pd.Series, pd.DataFrame, pd.Categorical, lambda a: a[:, None], lambda a: a.astype("O")],
)
def test_any_two_labels_give_the_clean_result(pair, convert, clean):
    labels = np.where(y > 0, pair[1], pair[0])
    fit = lc.fit(MODEL, lc.Data(X, convert(labels), Z))
    assert_allclose(fit.coef, clean.coef, atol=1e-9)
    assert_array_equal(fit.predict(X), np.where(clean.predict(X) > 0, pair[1], pair[0]))


def test_a_direct_build_encodes_the_labels(clean):
    problem = MODEL.build(lc.Data(X, (y > 0).astype(np.uint8)[:, None], Z))
    assert problem.solve(solver="CLARABEL") == pytest.approx(clean.result.value, rel=1e-6)


def test_a_vector_is_one_column():
    assert_array_equal(lc.Data(X, y, Z[:, 0]).Z, Z[:, :1])
    assert_array_equal(lc.Data(X, y, pd.Series(Z[:, 0])).Z, Z[:, :1])


def test_squared_loss_classifies_words_and_regresses_on_numbers():
    signs = lc.fit(lc.RegularizedERM(), lc.Data(X, y)).predict(X)
    words = lc.fit(lc.RegularizedERM(), lc.Data(X, np.where(y > 0, "b", "a"))).predict(X)
    numbers = lc.fit(lc.RegularizedERM(), lc.Data(X, (y + 1) / 2)).predict(X)
    assert_array_equal(words == "b", signs > 0)
    assert_allclose(numbers, (signs + 1) / 2, atol=1e-7)


@pytest.mark.parametrize("unlabelled", [X[:5], X[:5].tolist(), (X[:5],), (X[:5], None)])
def test_unlabelled_rows_need_no_Z(unlabelled):
    data = lc.Data(X, y, unlabelled=unlabelled)
    assert_array_equal(data.X_unlabelled, X[:5])
    assert data.Z_unlabelled is None


def test_an_empty_unlabelled_set_is_none():
    assert lc.Data(X, y, Z, unlabelled=(X[:0], Z[:0])).unlabelled is None


def test_clean_arrays_are_shared_read_only_and_sparse_ones_stay_sparse():
    data = lc.Data(X, y, sparse.csc_array(Z))
    assert np.shares_memory(data.X, X)
    assert X.flags.writeable and not data.X.flags.writeable
    assert sparse.issparse(data.Z)


def spoiled(array, value):
    array = array.copy()
    array[3] = value
    return array


FRAME = pd.DataFrame(X, columns=list("abcd"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": spoiled(X, np.nan)}, "X contains NaN, first in row 3"),
        ({"X": sparse.csr_array(spoiled(X, np.inf))}, "X contains infinity, first in row 3"),
        ({"X": np.ma.masked_equal(spoiled(X, -1), -1)}, "X contains NaN"),
        ({"X": X + 1j}, "X must be a table of real numbers"),
        ({"X": FRAME.assign(a="word")}, "X must be a table of real numbers"),
        ({"X": X[:0], "y": y[:0], "Z": None}, "X must be"),
        ({"X": X[:, :, None]}, "X must be"),
        ({"Z": spoiled(Z, -np.inf)}, "Z contains infinity"),
        ({"Z": Z[:-1]}, "Z has 39 rows but X has 40"),
        ({"y": y[:-1]}, "y has 39 rows but X has 40"),
        ({"y": spoiled(y, np.nan)}, "y contains NaN"),
        ({"y": ["a", np.nan] * 20}, "y contains missing values"),
        ({"y": pd.Series(["a", None] * 20, dtype="string")}, "y contains missing values"),
        ({"y": np.c_[y, y]}, "y must hold one label a row"),
        ({"y": None}, "y is missing"),
        ({"y": np.ones(40)}, "y has only one class"),
        ({"y": target}, "y has 40 distinct values"),
        ({"Z": None}, "Z is missing, and SVMPlus needs it"),
        ({"weights": y}, "weights must be non-negative"),
        ({"weights": 0 * y}, "at least one must be positive"),
        ({"weights": y > 0}, "y has only one class"),
        ({"weights": [1, 2]}, "weights has 2 rows but X has 40"),
        ({"X": FRAME, "Z": pd.DataFrame(Z)[::-1]}, "index of Z differs from the index of X"),
        ({"X": FRAME, "y": pd.Series(y)[::-1]}, "index of y differs"),
        ({"unlabelled": (X[:5], Z[:4])}, "unlabelled Z has 4 rows but unlabelled X has 5"),
        ({"unlabelled": (Z, X)}, "unlabelled X has 3 columns"),
        ({"unlabelled": (X, spoiled(Z, np.nan))}, "unlabelled Z contains NaN"),
        ({"X": FRAME, "unlabelled": FRAME[list("bacd")]}, "columns of unlabelled X differ"),
        ({"Z_only": (Z, y[:3])}, "y of Z_only has 3 rows"),
        ({"Z_only": (Z, y + 5)}, "Z_only has labels that y lacks"),
        ({"Z_only": Z}, "Z_only must be a pair"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        lc.fit(MODEL, lc.Data(**{"X": X, "y": y, "Z": Z, **changes}))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (FRAME[list("bacd")], "another order"),
        (FRAME.rename(columns={"a": "z"}), r"missing \['a'\], unknown \['z'\]"),
        (X[:, :3], "X has 3 columns but the training rows have 4"),
        (X[0], "single row"),
        (spoiled(X, np.nan), "X contains NaN"),
    ],
)
def test_bad_rows_at_prediction_are_named(rows, message):
    fit = lc.fit(lc.SVM(), lc.Data(FRAME, y), features=lc.Standardize())
    with pytest.raises(ValueError, match=message):
        fit.predict(rows)


DATES = pd.Series(pd.date_range("2020-01-01", periods=40)).where(np.arange(40) != 3)


@pytest.mark.parametrize(
    "times", [DATES, DATES - DATES[0], DATES.dt.tz_localize("UTC")], ids=lambda t: str(t.dtype)
)
@pytest.mark.parametrize("convert", [pd.Series, pd.DataFrame, lambda t: pa.table({"t": t})])
def test_a_missing_time_is_refused_like_nan(times, convert):
    fit = lc.fit(lc.RegularizedERM(), lc.Data(X[:, 0], target))
    for call in [
        lambda: lc.Data(convert(times), y),
        lambda: lc.Data(X, y, convert(times)),
        lambda: lc.Data(X, np.asarray(times, times.dtype.base)),
        lambda: lc.SVMPlusClassifier().fit(X, y, Z=convert(times)),
        lambda: fit.predict(convert(times)),
    ]:
        with pytest.raises(ValueError, match=r"NaT.*row 3"):
            call()
    assert len(lc.Data(X, y, convert(times), has_Z=times.notna()).Z) == 39


def test_a_pyarrow_table_fits_and_predicts_by_name(clean):
    table = pa.Table.from_pandas(FRAME)
    fit = lc.fit(MODEL, lc.Data(table, y, pa.table({str(k): Z[:, k] for k in range(3)})))
    estimator = lc.FormulationClassifier(MODEL).fit(table, y, Z=Z)
    for model in fit, estimator:
        for rows in table, FRAME:
            assert_allclose(model.decision_function(rows), clean.decision_function(X), atol=1e-5)
    with pytest.raises(ValueError, match="another order"):
        fit.predict(table.select(list("bacd")))


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y: lc.SVMPlusClassifier(kernel="poly").fit(X, y, Z=y),
        lambda X, y: lc.fit(lc.SVM(), lc.Data(X, y), lc.Standardize()),
        lambda X, y: lc.fit(lc.SVM(), lc.Data(X, y), lc.CCA()),
    ],
)
def test_a_huge_sparse_matrix_is_refused_before_it_is_written_out(call):
    with pytest.raises(ValueError, match=r"X is sparse.*8 GB.*TruncatedSVD"):
        call(sparse.eye_array(20_000, 50_000, format="csr"), np.arange(20_000) % 2)
