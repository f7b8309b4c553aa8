"""Training data: checked once, trusted afterwards."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from lupi_cvx.validation import (
    Columns,
    Matrix,
    as_groups,
    as_labels,
    as_mask,
    as_matrix,
    as_more_rows,
    as_vector,
    check_aligned,
    check_choice,
    check_finite,
    column_names,
    read_only,
)

if TYPE_CHECKING:
    from lupi_cvx.fitting import Fit

TASKS = ("binary", "multiclass", "regression")


class Data:
    """Rows ``(x, y)``, with privileged features ``z`` that exist only during training.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (n, d)
        The features that the student sees. A vector is one column.
    y : array of shape (n,) or (n, 1)
        Class labels of any sortable type, or regression targets.
    Z : array, DataFrame or sparse matrix of shape (n, e), optional
        Privileged features of the same rows.
    unlabelled : tuple ``(X_u, Z_u)``, optional
        Further rows with no label. ``Z_u`` may be None, and ``X_u`` alone means the same.
    weights : array of shape (n,), optional
        The weight of each row's loss. Rows of weight zero are dropped.
    Z_only : tuple ``(Z_rows, labels)``, optional
        Labelled rows that have privileged features and no X.
    has_Z : array of bool of shape (n,), optional
        False marks a row with no privileged features. Its row of Z is ignored, and may be NaN.
    groups : array of shape (n,), optional
        The group of each row, for `SVMPlusMTL`.

    Attributes
    ----------
    X, Z, X_unlabelled, Z_unlabelled, Z_only : float64 matrices
        None where absent. Clean dense input is held as a read-only view, not copied.
        Z holds only the rows where ``has_Z`` is true.
    y, y_Z_only : ndarray
        Inside ``Formulation.build``: ±1 for the task "binary", 0 to k − 1 for "multiclass"
        and floats for "regression". Elsewhere, the labels as given.
    classes : ndarray or None
        Inside ``build``, the sorted labels of a classification task.
    weights : ndarray
        Positive; all ones by default.
    kept : ndarray of bool
        Which of the rows passed in are held, that is, had a positive weight.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        Z: Any = None,
        *,
        unlabelled: Any = None,
        weights: Any = None,
        Z_only: Any = None,
        has_Z: Any = None,
        groups: Any = None,
    ) -> None:
        self.X: Matrix = as_matrix("X", X)
        self.y = as_labels("y", y)
        self.Z: Matrix | None = None if Z is None else as_matrix("Z", Z, finite=False)
        self._has_Z = None if has_Z is None else as_mask("has_Z", has_Z)
        self.groups = None if groups is None else as_groups(groups)
        ones = read_only(np.ones(self.X.shape[0]))
        self.weights = ones if weights is None else as_vector("weights", weights)
        check_aligned(
            {
                "X": (X, self.X),
                "y": (y, self.y),
                "Z": (Z, self.Z),
                "weights": (weights, self.weights),
                "has_Z": (has_Z, self._has_Z),
                "groups": (groups, self.groups),
            }
        )
        self._drop_marked_Z()
        self.X_columns: Columns = column_names(X)
        self.Z_columns: Columns = column_names(Z)
        self.X_unlabelled: Matrix | None = None
        self.Z_unlabelled: Matrix | None = None
        self.Z_only: Matrix | None = None
        self.y_Z_only: np.ndarray = self.y[:0]
        if unlabelled is not None:
            self._add_unlabelled(unlabelled)
        if Z_only is not None:
            self._add_Z_only(Z_only)
        self._drop_weightless_rows()
        self._labels = self.y, self.y_Z_only

        # Filled in on the way to a builder, always on a copy.
        self.task: str | None = None
        self.classes: np.ndarray | None = None
        self.teacher: Fit | None = None
        self.teacher_view: str | None = None
        self.teacher_scores: np.ndarray | None = None
        self.correlations: np.ndarray | None = None
        self.same_units = ""  # the views, of "XZ", that are coordinates of a kernel

    def _drop_marked_Z(self) -> None:
        if self.Z is None:
            if self._has_Z is not None:
                raise ValueError("Z is missing, but has_Z is given. Pass Z, or leave has_Z out.")
            return
        if self.lacks_some_Z:
            self.Z = self.Z[self.has_Z]
        remedy = "Drop or fill in such rows, or mark them False in has_Z."
        check_finite("Z", self.Z, np.flatnonzero(self.has_Z), remedy)

    def _add_unlabelled(self, unlabelled: Any) -> None:
        is_list_of_tables = isinstance(unlabelled, list) and any(
            np.ndim(item) == 2 for item in unlabelled[:1]
        )
        views = unlabelled if isinstance(unlabelled, tuple) or is_list_of_tables else [unlabelled]
        if len(views) not in (1, 2):
            raise ValueError(f"unlabelled must be a pair (X_u, Z_u), but has {len(views)} items.")
        X, Z = (*views, None)[:2]
        X_rows = as_more_rows("unlabelled X", X, self.X.shape[1], self.X_columns, min_rows=0)
        Z_rows = None if Z is None else self._privileged_rows("unlabelled Z", Z, min_rows=0)
        check_aligned({"unlabelled X": (X, X_rows), "unlabelled Z": (Z, Z_rows)})
        if X_rows.shape[0]:
            self.X_unlabelled, self.Z_unlabelled = X_rows, Z_rows

    def _add_Z_only(self, Z_only: Any) -> None:
        if not isinstance(Z_only, tuple | list) or len(Z_only) != 2:
            raise ValueError("Z_only must be a pair (Z_rows, labels).")
        Z, y = Z_only
        self.Z_only = self._privileged_rows("Z_only", Z)
        self.y_Z_only = as_labels("y of Z_only", y)
        check_aligned({"Z_only": (Z, self.Z_only), "y of Z_only": (y, self.y_Z_only)})
        if (self.y.dtype.kind in "US") != (self.y_Z_only.dtype.kind in "US"):
            raise ValueError("y and the labels of Z_only mix strings and numbers. Use one kind.")

    def _privileged_rows(self, name: str, Z: Any, min_rows: int = 1) -> Matrix:
        known = self.Z_blocks
        if known:
            rows = as_more_rows(name, Z, known[0].shape[1], self.Z_columns, min_rows)
        else:
            rows = as_matrix(name, Z, min_rows=min_rows)
        self.Z_columns = self.Z_columns or column_names(Z)
        return rows

    def _drop_weightless_rows(self) -> None:
        # A row of weight zero would still impose its constraints.
        self.kept = read_only(self.weights > 0)
        if self.weights.min() < 0 or not self.kept.any():
            raise ValueError("weights must be non-negative, and at least one must be positive.")
        if not self.kept.all():
            self.Z = None if self.Z is None else self.Z[self.kept[self.has_Z]]
            for name in "X", "y", "weights", "_has_Z", "groups":
                if (rows := getattr(self, name)) is not None:
                    setattr(self, name, rows[self.kept])
        if not self.has_Z.any():
            self.Z = None

    @property
    def has_Z(self) -> np.ndarray:
        """Which labelled rows have privileged features."""
        return np.full(len(self.y), self.Z is not None) if self._has_Z is None else self._has_Z

    @property
    def lacks_some_Z(self) -> bool:
        """Whether any row was marked as having no privileged features."""
        return self._has_Z is not None and not self._has_Z.all()

    def split(self) -> tuple[Data, Data]:
        """Return the labelled rows that have Z, and those that do not. Either may be empty."""

        def part(rows: Any, Z: Matrix | None) -> Data:
            X, y, weights = self.X[rows], self.y[rows], self.weights[rows]
            groups = None if self.groups is None else self.groups[rows]
            return self.replace(X=X, y=y, weights=weights, groups=groups, Z=Z, _has_Z=None)

        if self.has_Z.all():
            return self, part(slice(0), None)
        return part(self.has_Z, self.Z), part(~self.has_Z, None)

    @property
    def unlabelled(self) -> tuple[Matrix, Matrix | None] | None:
        """The pair ``(X_u, Z_u)``, or None."""
        return None if self.X_unlabelled is None else (self.X_unlabelled, self.Z_unlabelled)

    @property
    def X_blocks(self) -> list[Matrix]:
        """Every matrix of ordinary features: labelled, then unlabelled."""
        return [X for X in (self.X, self.X_unlabelled) if X is not None]

    @property
    def Z_blocks(self) -> list[Matrix]:
        """Every matrix of privileged features: labelled, unlabelled, then without X."""
        return [Z for Z in (self.Z, self.Z_unlabelled, self.Z_only) if Z is not None]

    @property
    def pairs(self) -> list[tuple[Matrix, Matrix]]:
        """The blocks of rows that have both views: labelled, then unlabelled."""
        paired = self.X[self.has_Z] if self.lacks_some_Z else self.X
        blocks = (paired, self.Z), (self.X_unlabelled, self.Z_unlabelled)
        return [(X, Z) for X, Z in blocks if X is not None and Z is not None]

    def require_Z(self, user: str) -> Matrix:
        """Return Z, or say that ``user`` cannot do without it."""
        if self.Z is None and self.lacks_some_Z:
            raise ValueError(f"has_Z leaves no row with Z, and {user} needs some.")
        if self.Z is None:
            raise ValueError(f"Z is missing, and {user} needs it. Pass Data(X, y, Z=Z).")
        return self.Z

    def privileged_view(self, user: str) -> Data:
        """Return the labelled privileged rows, with or without X, as a data set of their own."""
        y, y_Z_only = self._labels
        y, weights = y[self.has_Z], self.weights[self.has_Z]
        if self.lacks_some_Z and self.Z_blocks and self.classes is not None:
            absent = np.setdiff1d(self.classes, np.r_[y, y_Z_only]).tolist()
            if absent:
                raise ValueError(f"has_Z leaves no row of the classes {absent}; {user} needs some.")
        if self.Z_only is None:
            view = Data(self.require_Z(user), y, weights=weights)
        elif self.Z is None:
            if self.classes is not None and len(np.unique(y_Z_only)) == 1:
                raise ValueError(f"Z_only has only one class, and {user} needs rows of two.")
            view = Data(self.Z_only, y_Z_only)
        else:
            weights = np.r_[weights, np.full(len(y_Z_only), self.weights.mean())]
            view = Data(stack([self.Z, self.Z_only]), np.r_[y, y_Z_only], weights=weights)
        view = view.replace(X_columns=self.Z_columns, X_unlabelled=self.Z_unlabelled)
        return view if self.task is None else view.encode(self.task)

    def encode(self, task: str) -> Data:
        """Return a copy whose labels are in the form that ``task`` expects."""
        check_choice("task", task, TASKS)
        if task == self.task:
            return self
        y, y_Z_only = self._labels
        # Two words or booleans have no scale, so regression on them is classification.
        if task == "regression" and y.dtype.kind in "iuf":
            classes, encoded = None, [labels.astype(float) for labels in self._labels]
        else:
            classes = _classes(y, y_Z_only, task)
            encoded = [np.searchsorted(classes, labels) for labels in self._labels]
            if task != "multiclass":
                encoded = [2.0 * index - 1 for index in encoded]
        return self.replace(
            task=task, classes=classes, y=read_only(encoded[0]), y_Z_only=read_only(encoded[1])
        )

    def with_signs(self) -> Data:
        """Return a copy of binary data whose labels are ±1 under every task."""
        return self.replace(_labels=(self.y, self.y_Z_only), task=None, classes=None)

    def replace(self, **attributes: Any) -> Data:
        """Return a shallow copy with some attributes changed. Nothing is checked again."""
        new = copy.copy(self)
        vars(new).update(attributes)
        return new

    def __repr__(self) -> str:
        names = "X", "Z", "X_unlabelled", "Z_unlabelled", "Z_only"
        shapes = {name: getattr(getattr(self, name), "shape", None) for name in names}
        return f"Data({', '.join(f'{k}: {s[0]}×{s[1]}' for k, s in shapes.items() if s)})"


def _classes(y: np.ndarray, y_Z_only: np.ndarray, task: str) -> np.ndarray:
    classes = np.unique(y)
    if len(classes) == 1:
        raise ValueError(f"y has only one class, {classes[0]}. A classifier needs rows of two.")
    if task == "regression" and len(classes) > 2:
        raise ValueError(f"y must be numbers for regression, but has {len(classes)} text labels.")
    if task == "binary" and len(classes) > 2:
        raise ValueError(
            f"y has {len(classes)} distinct values, but this formulation is for two classes. "
            "Pick two classes, or for regression use loss='squared' or 'huber'."
        )
    if task == "multiclass" and y.dtype.kind == "f" and len(classes) > 2 and (classes % 1).any():
        raise ValueError("y is continuous, but this formulation needs class labels.")
    if len(y_Z_only) and not np.isin(y_Z_only, classes).all():
        unknown = np.setdiff1d(y_Z_only, classes).tolist()
        raise ValueError(f"Z_only has labels that y lacks: {unknown}. Use the same classes.")
    return classes


def stack(blocks: list[Matrix]) -> Matrix:
    """Return the rows of all ``blocks`` as one matrix. A single block is not copied."""
    if len(blocks) == 1:
        return blocks[0]
    if any(sparse.issparse(block) for block in blocks):
        return sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.vstack(blocks)
