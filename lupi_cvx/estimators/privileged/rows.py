"""The rows that a search reads, and which of them it holds out together."""

import numpy as np

from lupi_cvx.data import Data
from lupi_cvx.features.repeats import originals, without_unlabelled_copies
from lupi_cvx.validation import Matrix, dense

SAMPLE = 800  # the most labelled rows, and the most unlabelled ones
FOLDS = 10
LARGEST_GROUP = 0.9  # its share of the rows
MOST_ROWS = 200_000


def checked(data: Data) -> Data:
    """Return dense rows, less the unlabelled ones that are copies."""
    if (count := sum(X.shape[0] for X in data.X_blocks)) > MOST_ROWS:
        raise ValueError(
            f"X has {count:,} rows, unlabelled ones included, and the limit is {MOST_ROWS:,}. "
            "Pass a sample of them, or fit AnchoredERM with features of your choice."
        )
    views = {name: getattr(data, name) for name in ("X", "Z", "X_unlabelled", "Z_unlabelled")}
    data = data.replace(**{k: dense(rows, k) for k, rows in views.items() if rows is not None})
    if _is_half_scaled(data.X_blocks):
        raise ValueError(
            "X is scaled, but unlabelled X seems to be in other units. Pass both raw, with no "
            "scaler in a Pipeline: that would not transform the unlabelled rows."
        )
    return without_unlabelled_copies(data)


def _is_half_scaled(blocks: list[Matrix]) -> bool:
    """Whether the first block has come from a scaler, and most columns of the second lie apart."""
    if len(blocks) < 2 or min(map(len, blocks)) < 20:
        return False
    is_scaled = np.isclose([np.std(blocks[0], axis=0), np.ptp(blocks[0], axis=0)], 1).any(axis=0)
    low, high = np.stack([np.quantile(rows, [0.1, 0.9], axis=0) for rows in blocks], axis=1)
    narrower, span = (high - low).min(axis=0), high.max(axis=0) - low.min(axis=0)
    return bool(np.mean(is_scaled & (narrower > 0) & (span > 10 * narrower)) > 0.5)


def sample(data: Data) -> Data:
    """At most `SAMPLE` rows of each kind. No class is missed, nor are the rows with Z."""
    order = np.random.default_rng(0).permutation(len(data.y))
    classes, is_assured = data.y.argmax(axis=1)[order], np.zeros(len(order), bool)
    is_assured[np.flatnonzero(data.has_Z[order])[: SAMPLE // 4]] = True
    for label in range(data.y.shape[1]):  # only a few, or the class would seem common
        is_assured[np.flatnonzero(classes == label)[:FOLDS]] = True
    data = data.take(np.sort(np.r_[order[is_assured], order[~is_assured]][:SAMPLE]))
    if (X := data.X_unlabelled) is None:
        return data
    some, Z = np.sort(np.random.default_rng(0).permutation(len(X))[:SAMPLE]), data.Z_unlabelled
    return data.replace(X_unlabelled=X[some], Z_unlabelled=None if Z is None else Z[some])


def groups_of(data: Data) -> np.ndarray:
    """Each row's group as 0, 1, …: the one that was given, or else the row and its copies."""
    found = _numbered(originals(np.asarray(data.X), data.y) if data.groups is None else data.groups)
    if (largest := np.bincount(found).max()) <= LARGEST_GROUP * len(found):
        return found
    if len(found) == 1:
        raise ValueError("X has 1 sample, and choosing a model needs another to hold out.")
    if data.groups is None:
        return np.arange(len(found))
    raise ValueError(
        f"groups has one group with {largest / len(found):.0%} of the rows, which leaves too few "
        "to learn from when it is held out. Pass smaller groups, or none."
    )


def folds_of(Y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Deal the groups out in the order of their targets, so that each fold gets some of all."""
    targets = _numbered(Y.argmax(axis=1)) if Y.shape[1] > 1 else Y[:, 0]
    means = np.bincount(groups, targets) / np.bincount(groups)
    return means.argsort(kind="stable").argsort()[groups] % FOLDS


def _numbered(labels: np.ndarray) -> np.ndarray:
    """Labels as 0, 1, … in the order of their first rows, so that their names do not matter."""
    _, first, index = np.unique(labels, return_index=True, return_inverse=True)
    return first.argsort().argsort()[index]
