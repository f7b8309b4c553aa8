"""Rows that are copies of one another, and so would vouch for each other when one is held out."""

from collections import Counter

import numpy as np

from lupi_cvx.data import Data
from lupi_cvx.features.kernels import row_keys
from lupi_cvx.validation import side_by_side, stack


def originals(rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each row, the number of the first that it is a copy of, or its own.

    Equal rows are no copies if any differ in their targets, or if chance would make some equal.
    """
    seen: dict[bytes, int] = {}
    first = np.array([seen.setdefault(key, k) for k, key in enumerate(row_keys(rows))])
    if (count := len(seen)) < len(rows) and (targets[first] == targets).all():
        columns = rows[list(seen.values())].T
        ties = [np.sum((np.unique(x, return_counts=True)[1] / count) ** 2) for x in columns]
        if np.prod(ties) * count**2 / 2 < 1:  # the equal pairs expected of independent columns
            return first
    return np.arange(len(rows))


def without_unlabelled_copies(data: Data) -> Data:
    """For each labelled row, drop one unlabelled row that equals it. More may be chance."""
    if (X := data.X_unlabelled) is None:
        return data
    Z = data.Z_unlabelled
    blocks = data.X_blocks if Z is None else [side_by_side(*pair) for pair in data.pairs]
    keys = list(row_keys(stack(blocks)))
    left, is_new = Counter(keys[: -X.shape[0]]), np.ones(X.shape[0], bool)
    for k, key in enumerate(keys[-X.shape[0] :]):
        left[key] -= 1
        is_new[k] = left[key] < 0
    if is_new.all():
        return data
    X, Z = (None if rows is None or not is_new.any() else rows[is_new] for rows in (X, Z))
    return data.replace(X_unlabelled=X, Z_unlabelled=Z)
