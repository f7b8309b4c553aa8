"""The rows of every outer fold, training size and inner fold, drawn once for all models."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)

Split: TypeAlias = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Fold:
    """Row numbers. The ``inner`` splits partition ``train``, and ``seed`` shuffles Z."""

    train: np.ndarray
    test: np.ndarray
    inner: list[Split]
    seed: int


@dataclass(frozen=True, eq=False)
class Splitter:
    """Shuffled folds that keep the shares of the classes and of ``has_Z``, and groups together."""

    y: np.ndarray
    stratify: bool
    groups: np.ndarray | None
    rng: np.random.RandomState
    has_Z: np.ndarray | bool = True

    @cached_property
    def _strata(self) -> np.ndarray:
        """A number from 0 up for each row. A teacher needs some rows with Z of every class."""
        classes = np.unique(self.y, return_inverse=True)[1] * self.stratify
        return np.unique(2 * classes + self.has_Z, return_inverse=True)[1]

    def outer(self, cv: Any, repeats: int) -> list[Split]:
        """Return the outer splits."""
        rows = np.arange(len(self.y))
        if isinstance(cv, Integral):
            self._check_enough(rows, int(cv), "cv")
            return [split for _ in range(repeats) for split in self._k_fold(rows, int(cv))]
        given = check_cv(cv).split(rows[:, None], self.y, self.groups)
        splits = [(rows[train], rows[test]) for train, test in given]
        if len(splits) < 2:
            raise ValueError(f"cv gives {len(splits)} splits, and an uncertainty needs 2 or more.")
        if any(np.intersect1d(train, test).size for train, test in splits):
            raise ValueError("cv has a split whose training and test rows overlap. Separate them.")
        return splits

    def folds(self, splits: list[Split], sizes: Any, inner_cv: int) -> list[list[Fold]]:
        """Return the folds of each training size, smallest first. Larger sets contain smaller."""
        for train, _ in splits:
            self._check_enough(train, inner_cv, "inner_cv")
        most = min(len(train) for train, _ in splits)
        counts = _counts(sizes, min(most, inner_cv * max(2, self._strata.max() + 1)), most)
        orders = [(self._ordered(train, inner_cv), test) for train, test in splits]
        return [
            [self._fold(np.sort(order[:count]), test, inner_cv) for order, test in orders]
            for count in counts
        ]

    def _fold(self, train: np.ndarray, test: np.ndarray, inner_cv: int) -> Fold:
        return Fold(train, test, self._k_fold(train, inner_cv), self._seed())

    def _seed(self) -> int:
        return int(self.rng.randint(2**31 - 1))

    def _k_fold(self, rows: np.ndarray, k: int) -> list[Split]:
        stratify = self._strata.any()
        if self.groups is None:
            kind, groups = StratifiedKFold if stratify else KFold, None
        else:
            kind, groups = StratifiedGroupKFold if stratify else GroupKFold, self.groups[rows]
        splitter = kind(k, shuffle=True, random_state=self._seed())
        with warnings.catch_warnings():  # the classes were counted, and few rows may lack Z
            warnings.filterwarnings("ignore", "The least populated class")
            splits = splitter.split(rows, self._strata[rows], groups)
            return [(rows[train], rows[test]) for train, test in splits]

    def _ordered(self, rows: np.ndarray, each: int) -> np.ndarray:
        """Shuffle so that ``each`` rows of every stratum come first, and then all in proportion."""
        rows = self.rng.permutation(rows)
        position = np.empty(len(rows))
        for stratum in np.unique(self._strata):
            members = self._strata[rows] == stratum
            rank = np.arange(members.sum())
            position[members] = np.where(rank < each, 0, rank / len(rank))
        return rows[np.argsort(position, kind="stable")]

    def _check_enough(self, rows: np.ndarray, k: int, name: str) -> None:
        if self.groups is not None and (groups := len(np.unique(self.groups[rows]))) < k:
            raise ValueError(f"{name}={k} needs {k} groups, and has {groups}. Lower it.")
        if not self.stratify:
            if len(rows) < 2 * k:
                raise ValueError(f"{name}={k} needs {2 * k} rows, and has {len(rows)}. Lower it.")
            return
        for label in np.unique(self.y):
            if (count := np.sum(self.y[rows] == label)) < k:
                raise ValueError(
                    f"{name}={k} needs {k} rows of each class in y, and has {count} of class "
                    f"{label}. Lower {name}, merge rare classes, or pass task='regression'."
                )


def _counts(sizes: Any, least: int, most: int) -> list[int | None]:
    """Return increasing numbers of training rows, where None is a whole training fold."""
    counts = set()
    for size in np.atleast_1d(np.array(sizes, dtype=object)):
        if isinstance(size, Real) and 0 < float(size) <= 1:
            counts.add(max(least, round(float(size) * most)))
        elif isinstance(size, Integral) and least <= int(size) <= most:
            counts.add(int(size))
        else:
            raise ValueError(
                f"sizes must hold fractions in (0, 1] or row counts from {least} to {most}; "
                f"got {size!r}."
            )
    if not counts:
        raise ValueError("sizes is empty. Pass sizes=[1.0] to use whole training folds only.")
    return [None if count == most else count for count in sorted(counts)]
