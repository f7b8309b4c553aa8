"""Rows that are copies of one another, and so would vouch for each other when one is held out."""

import numpy as np

from lupi_cvx.data import Data
from lupi_cvx.features.kernels import row_keys
from lupi_cvx.validation import Matrix, dense, side_by_side, stack

FEW_VALUES = 10  # rows agree by chance if no column takes more values than this


def originals(rows: Matrix) -> np.ndarray:
    """For each row, the number of the first that it is a copy of, or its own."""
    seen: dict[bytes, int] = {}
    first = np.array([seen.setdefault(key, k) for k, key in enumerate(row_keys(rows))])
    if len(seen) < len(first):
        some = list(seen.values())[:: 1 + len(seen) // 200]
        steps = np.count_nonzero(np.diff(np.sort(dense(rows[some]), axis=0), axis=0), axis=0)
        if steps.max() >= FEW_VALUES:
            return first
    return np.arange(len(first))


def is_original(rows: Matrix) -> np.ndarray:
    """Which rows are no copy of an earlier one."""
    return originals(rows) == np.arange(rows.shape[0])


def without_unlabelled_copies(data: Data) -> Data:
    """Drop each unlabelled row that repeats a labelled row, or an earlier unlabelled one."""
    if (X := data.X_unlabelled) is None:
        return data
    Z = data.Z_unlabelled
    blocks = data.X_blocks if Z is None else [side_by_side(*pair) for pair in data.pairs]
    is_new = is_original(stack(blocks))[-X.shape[0] :]
    if is_new.all():
        return data
    X, Z = (None if rows is None or not is_new.any() else rows[is_new] for rows in (X, Z))
    return data.replace(X_unlabelled=X, Z_unlabelled=Z)
