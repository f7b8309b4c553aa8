"""Checks on what the user passes in. Each error names the argument and the cause."""

import math
from collections.abc import Collection, Iterator
from importlib.util import find_spec
from numbers import Integral, Real
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError
from scipy import sparse
from sklearn.utils import check_array

from lupi_cvx.convex.threads import filters_kept

Matrix: TypeAlias = np.ndarray | sparse.csr_array
Columns: TypeAlias = tuple[Any, ...] | None

NAT = float(np.iinfo(np.int64).min)  # what a missing date or duration becomes as a number
MOST_DENSE = 2**27  # entries of a sparse matrix that may be written out: 1 GiB


def read_only(array: np.ndarray) -> np.ndarray:
    """Return a view that cannot be written to, leaving the flags of ``array`` alone."""
    view = array.view()
    view.flags.writeable = False
    return view


def as_matrix(name: str, values: Any, *, min_rows: int = 1, finite: bool = True) -> Matrix:
    """Return finite float64 rows, sharing memory with clean input. A vector is one column."""
    # check_array would take a twentieth of a small fit to say that there is nothing to do.
    is_clean = type(values) is np.ndarray and values.dtype == float and values.size
    matrix = values if is_clean and values.ndim in (1, 2) else _converted(name, values, min_rows)
    if matrix.ndim < 2:
        matrix = matrix.reshape(-1, 1)
    # SciPy sorts a sparse matrix's indices in place, so that one is copied.
    matrix = sparse.csr_array(matrix, copy=True) if sparse.issparse(matrix) else read_only(matrix)
    if finite:
        check_finite(name, matrix)
    return matrix


@filters_kept()
def _converted(name: str, values: Any, min_rows: int) -> Any:
    if values is None:
        raise ValueError(f"{name} is missing: pass an array of numbers.")
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        return check_array(
            np.asarray(values) if isinstance(values, np.matrix) else values,
            accept_sparse="csr",
            dtype=np.float64,
            ensure_2d=False,
            ensure_all_finite=False,
            ensure_min_samples=min_rows,
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a table of real numbers. {error}") from error


def check_finite(
    name: str,
    matrix: Matrix,
    numbers: np.ndarray | None = None,
    remedy: str = "Drop or fill in such rows.",
) -> None:
    """Check for NaN, NaT and infinity. ``numbers`` are the rows' positions as passed."""
    entries = matrix if isinstance(matrix, np.ndarray) else matrix.data
    if entries.flags.forc:  # one pass, since any bad entry spoils the sum of the squares
        with np.errstate(all="ignore"):
            # BLAS would wake threads that then spin on the cores that the fit wants.
            if np.einsum("i,i", flat := entries.ravel("K"), flat) < NAT**2:
                return
    if not (bad := ~np.isfinite(entries) | (entries == NAT)).any():
        return
    row = np.nonzero(bad)[0][0] if isinstance(matrix, np.ndarray) else matrix.tocoo().row[bad][0]
    first = entries[bad][0]
    cause = "NaN" if np.isnan(first) else "NaT, a missing time" if first == NAT else "infinity"
    row = row if numbers is None else numbers[row]
    raise ValueError(f"{name} contains {cause}, first in row {row}. {remedy}")


def dense(matrix: Matrix, name: str = "A view") -> np.ndarray:
    """Return ``matrix`` as a NumPy array, unless it is sparse and would be huge."""
    if isinstance(matrix, np.ndarray):
        return matrix
    if (size := math.prod(matrix.shape)) > MOST_DENSE:
        raise ValueError(
            f"{name} is sparse, and this step needs {matrix.shape[0]:,} rows of its "
            f"{matrix.shape[1]:,} columns dense, which would take {8e-9 * size:.3g} GB. Reduce the "
            "columns first, as TruncatedSVD does; or keep it sparse, with a linear model and no "
            "standardization; or pass a dense array if you have the memory."
        )
    return matrix.toarray()


def stack(blocks: list[Matrix]) -> Matrix:
    """Return the rows of all ``blocks`` as one matrix. A single block is not copied."""
    if len(blocks) == 1:
        return blocks[0]
    if any(sparse.issparse(block) for block in blocks):
        return sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.vstack(blocks)


def side_by_side(left: Matrix, right: Matrix) -> Matrix:
    """Return the columns of two views of the same rows as one matrix."""
    if sparse.issparse(left) or sparse.issparse(right):
        return sparse.hstack([sparse.csr_array(left), sparse.csr_array(right)], format="csr")
    return np.hstack([left, right])


def batches(rows: Matrix) -> Iterator[slice]:
    """Cut ``rows`` into pieces whose dense form, or Gram matrix with training rows, is modest."""
    size = max(1, min(2048, MOST_DENSE // rows.shape[1]))
    return (slice(start, start + size) for start in range(0, rows.shape[0], size))


def as_vector(name: str, values: Any) -> np.ndarray:
    """Return a private float64 copy of a vector or a single column."""
    matrix = as_matrix(name, values)
    if matrix.shape[1] != 1:
        raise ValueError(f"{name} must be a vector, but has shape {matrix.shape}.")
    return read_only(dense(matrix)[:, 0].copy())


def as_weights(name: str, values: Any, count: int) -> np.ndarray:
    """Return one weight a row; all ones by default."""
    if values is None:
        return read_only(np.ones(count))
    weights = as_vector(name, values)
    if weights.min() < 0 or not weights.any():
        raise ValueError(
            f"{name} must be non-negative, and not all zero: at least one must be positive."
        )
    return weights


def as_targets(name: str, values: Any) -> np.ndarray:
    """Return one label a row, or a private table of several numeric targets a row."""
    if np.ndim(values) == 2 and np.shape(values)[1] > 1:
        return read_only(dense(as_matrix(name, values), name).copy())
    return as_labels(name, values)


def as_labels(name: str, values: Any) -> np.ndarray:
    """Return a private copy of one label or target a row, of whatever type they have."""
    if values is None or np.ma.is_masked(values):
        raise ValueError(f"{name} is missing or masked. Pass rows with no label as unlabelled=.")
    # NumPy would turn the NaN in a list of strings into the string "nan".
    labels = np.array(values, dtype=object if isinstance(values, list | tuple) else None)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"{name} must hold one label a row, but has shape {labels.shape}.")
    if labels.dtype == object:
        is_text = [isinstance(label, str | bytes) for label in labels]
        if not (all(is_text) or all(isinstance(label, Real | np.bool_) for label in labels)):
            raise ValueError(
                f"{name} contains missing values (None, NaN) or labels of mixed types. "
                "Use all strings or all numbers, and pass rows with no label as unlabelled=."
            )
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f":
        check_finite(name, labels)
    elif labels.dtype.kind in "cmM":
        as_vector(name, labels)
    return read_only(labels)


def as_mask(name: str, values: Any) -> np.ndarray:
    """Return one boolean a row."""
    mask = as_vector(name, values)
    if not np.isin(mask, (0, 1)).all():
        raise ValueError(f"{name} must hold True or False for each row, not row numbers.")
    return read_only(mask == 1)


def as_groups(values: Any) -> np.ndarray:
    """Return one group label a row."""
    try:
        return as_labels("groups", values)
    except ValueError as error:
        raise ValueError(
            "groups must hold one label for every row, all strings or all numbers, none missing."
        ) from error


def check_aligned(arrays: dict[str, tuple[Any, Matrix | None]]) -> None:
    """Check that arrays, each ``name: (as given, as converted)``, describe the same rows."""
    counts = [(name, new.shape[0]) for name, (_, new) in arrays.items() if new is not None]
    for name, count in counts[1:]:
        if count != counts[0][1]:
            raise ValueError(
                f"{name} has {count} rows but {counts[0][0]} has {counts[0][1]}. "
                "They must describe the same rows."
            )
    indexes = [(name, old.index) for name, (old, _) in arrays.items() if hasattr(old, "iloc")]
    for name, index in indexes[1:]:
        if not index.equals(indexes[0][1]):
            raise ValueError(
                f"The index of {name} differs from the index of {indexes[0][0]}, so their rows "
                "may not match. Align them with .loc, or pass arrays to pair rows by position."
            )


def column_names(values: Any) -> Columns:
    """Return the column names of a data frame of any library, and None for anything else."""
    if not hasattr(values, "columns"):
        return None
    try:
        table = nw.from_native(values, pass_through=True)
    except DuplicateError:  # repeated names identify no column
        return None
    return tuple(table.columns) if isinstance(table, nw.DataFrame) else None


def named(rows: Any, columns: Columns) -> Any:
    """Return dense rows under their names, since a pipeline may select columns by name."""
    has_names = columns and all(isinstance(name, str) for name in columns)
    if not (has_names and isinstance(rows, np.ndarray) and find_spec("pandas")):
        return rows
    import pandas

    return pandas.DataFrame(rows, columns=columns)


def check_names(name: str, names: Columns, expected: Columns) -> None:
    """Check that column names agree, where both sides have them."""
    if names is None or expected is None or names == expected:
        return
    missing = [column for column in expected if column not in names]
    unknown = [column for column in names if column not in expected]
    cause = f"missing {missing}, unknown {unknown}" if missing or unknown else "another order"
    raise ValueError(
        f"The columns of {name} differ from the training columns ({cause}). "
        "Pass the same column names in the same order."
    )


def as_more_rows(name: str, values: Any, width: int, names: Columns, min_rows: int = 1) -> Matrix:
    """Return further rows of a view whose columns are already known."""
    check_names(name, column_names(values), names)
    matrix = as_matrix(name, values, min_rows=min_rows)
    if matrix.shape[1] != width:
        hint = " Write a single row as [row]." if matrix.shape == (width, 1) else ""
        raise ValueError(
            f"{name} has {matrix.shape[1]} columns but the training rows have {width}.{hint}"
        )
    return matrix


def check_positive(name: str, value: Any, *, zero: bool = False, infinite: bool = False) -> None:
    """Check that a parameter is a positive number, optionally allowing zero or infinity."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if 0 < number < math.inf or (zero and number == 0) or (infinite and number == math.inf):
            return
    wanted = f"{'a' if infinite else 'a finite'} number {'>= 0' if zero else '> 0'}"
    raise ValueError(f"{name} must be {wanted}, got {value!r}.")


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Check that a parameter is an integer of at least ``least``."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be an integer >= {least}, got {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Check that a parameter is one of a few values."""
    if np.ndim(value) != 0 or value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
