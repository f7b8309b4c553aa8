"""Training data: checked once, trusted afterwards."""

from __future__ import annotations

import copy
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from lupi_cvx.validation import (
    Columns,
    Matrix,
    as_groups,
    as_labels,
    as_mask,
    as_matrix,
    as_more_rows,
    as_targets,
    as_weights,
    check_aligned,
    check_finite,
    column_names,
    read_only,
    side_by_side,
    stack,
)


class MissingZError(ValueError):
    """Something that needs privileged features got none."""


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Data:
    """Rows ``(x, y)``, with privileged features ``z`` that exist only during training.

    It is frozen. A builder gets it as `TrainingData`, with the labels encoded.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (n, d)
        The features that the student sees. A vector is one column.
    y : array of shape (n,) or (n, 1)
        Class labels of any sortable type, or regression targets. A formulation of your own may
        also take several columns of targets, or None.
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
        The labels as given. Without labels, y has no columns.
    weights : ndarray
        Positive; all ones by default.
    kept : ndarray of bool
        Which of the rows passed in are held, that is, had a positive weight.
    """

    X: Matrix
    y: np.ndarray
    Z: Matrix | None
    weights: np.ndarray
    groups: np.ndarray | None
    kept: np.ndarray
    X_columns: Columns
    Z_columns: Columns
    y_Z_only: np.ndarray
    _has_Z: np.ndarray | None
    Z_only: Matrix | None = None
    X_unlabelled: Matrix | None = None
    Z_unlabelled: Matrix | None = None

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
        rows = as_matrix("X", X)
        count, fill = rows.shape[0], vars(self).update
        fill(
            X=rows,
            y=np.empty((count, 0)) if y is None else as_targets("y", y),
            Z=None if Z is None else as_matrix("Z", Z, finite=False),
            _has_Z=None if has_Z is None else as_mask("has_Z", has_Z),
            groups=None if groups is None else as_groups(groups),
            weights=as_weights("weights", weights, count),
            kept=read_only(np.ones(count, dtype=bool)),
            X_columns=column_names(X),
            Z_columns=column_names(Z),
        )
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
        fill(Z=self._marked_Z(), y_Z_only=self.y[:0])
        if unlabelled is not None:
            fill(self._unlabelled(unlabelled))
        if Z_only is not None:
            fill(self._Z_only(Z_only))
        if not self.has_Z.any():
            fill(Z=None)
        fill(vars(self.reweighted(self.weights)))

    def _marked_Z(self) -> Matrix | None:
        if self.Z is None:
            if self._has_Z is not None:
                raise ValueError("Z is missing, but has_Z is given. Pass Z, or leave has_Z out.")
            return None
        Z = self.Z[self.has_Z] if self.lacks_some_Z else self.Z
        remedy = "Drop or fill in such rows, or mark them False in has_Z."
        check_finite("Z", Z, np.flatnonzero(self.has_Z), remedy)
        return Z

    def _unlabelled(self, unlabelled: Any) -> dict[str, Any]:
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
        if not X_rows.shape[0]:
            return {}
        columns = self.Z_columns or column_names(Z)
        return {"X_unlabelled": X_rows, "Z_unlabelled": Z_rows, "Z_columns": columns}

    def _Z_only(self, Z_only: Any) -> dict[str, Any]:
        if not isinstance(Z_only, tuple | list) or len(Z_only) != 2:
            raise ValueError("Z_only must be a pair (Z_rows, labels).")
        Z, y = Z_only
        rows = self._privileged_rows("Z_only", Z)
        labels = (as_labels if self.y.ndim == 1 else as_targets)("y of Z_only", y)
        check_aligned({"Z_only": (Z, rows), "y of Z_only": (y, labels)})
        if (self.y.dtype.kind in "US") != (labels.dtype.kind in "US"):
            raise ValueError("y and the labels of Z_only mix strings and numbers. Use one kind.")
        if self.y.shape[1:] != labels.shape[1:]:
            raise ValueError("y and the labels of Z_only must have the same number of columns.")
        return {"Z_only": rows, "y_Z_only": labels, "Z_columns": self.Z_columns or column_names(Z)}

    def _privileged_rows(self, name: str, Z: Any, min_rows: int = 1) -> Matrix:
        if known := self.Z_blocks:
            return as_more_rows(name, Z, known[0].shape[1], self.Z_columns, min_rows)
        return as_matrix(name, Z, min_rows=min_rows)

    @property
    def has_Z(self) -> np.ndarray:
        """Which labelled rows have privileged features."""
        return np.full(len(self.y), self.Z is not None) if self._has_Z is None else self._has_Z

    @property
    def lacks_some_Z(self) -> bool:
        """Whether any row was marked as having no privileged features."""
        return self._has_Z is not None and not self._has_Z.all()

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
            raise MissingZError(f"has_Z leaves no row with Z, and {user} needs some.")
        if self.Z is None:
            raise MissingZError(f"Z is missing, and {user} needs it. Pass Data(X, y, Z=Z).")
        return self.Z

    def require_pairs(self, user: str = "this formulation") -> list[tuple[Matrix, Matrix]]:
        """Return ``pairs``, or say that ``user`` cannot do without any."""
        if not (pairs := self.pairs):
            raise ValueError(
                f"{user} needs rows with both X and Z. Pass Z= or unlabelled=(X_u, Z_u)."
            )
        return pairs

    def privileged_view(self, user: str = "this formulation") -> Self:
        """Return the labelled rows of Z, with or without X, as the X of a data set of their own."""
        if self.Z_only is None:
            self.require_Z(user)
        mean = np.full(len(self.y_Z_only), 1.0 if self.Z is None else self.weights.mean())
        y = self.y[self.has_Z]
        if len(self.y_Z_only):  # even an empty array would give its type to the labels
            y = np.concatenate([y, self.y_Z_only])
        return self.replace(
            X=stack([Z for Z in (self.Z, self.Z_only) if Z is not None]),
            X_unlabelled=self.Z_unlabelled,
            X_columns=self.Z_columns,
            y=y,
            y_Z_only=y[:0],
            weights=np.concatenate([self.weights[self.has_Z], mean]),
            kept=np.ones(len(y), dtype=bool),
            **dict.fromkeys(("Z", "Z_unlabelled", "Z_only", "Z_columns", "_has_Z", "groups")),
        )

    def joint_view(self, user: str = "this formulation") -> Self:
        """Return the rows that have both views, with the columns of X and then of Z as their X."""
        self.require_Z(user)
        labelled, *unlabelled = (side_by_side(X, Z) for X, Z in self.pairs)
        view = self.replace(Z_only=None, y_Z_only=self.y[:0]).privileged_view(user)
        X_u = unlabelled[0] if unlabelled else None
        return view.replace(X=labelled, X_unlabelled=X_u, X_columns=self.columns_of("XZ"))

    def columns_of(self, view: str) -> Columns:
        """The names of the columns of "X", "Z" or "XZ", if each has one of its own."""
        parts = [getattr(self, f"{letter}_columns") for letter in view]
        names = () if None in parts else sum(parts, ())
        return names if 0 < len(names) == len(set(names)) else None

    def take(self, rows: np.ndarray) -> Self:
        """Return only some labelled rows, chosen by a mask or by increasing numbers."""
        has_Z, kept = self.has_Z[rows], np.zeros_like(self.kept)
        kept[np.flatnonzero(self.kept)[rows]] = True
        in_Z = (np.cumsum(self.has_Z) - 1)[rows][has_Z]
        per_row = {name: getattr(self, name) for name in ("X", "y", "weights", "_has_Z", "groups")}
        return self.replace(
            **{name: values[rows] for name, values in per_row.items() if values is not None},
            Z=self.Z[in_Z] if self.Z is not None and has_Z.any() else None,
            kept=read_only(kept),
        )

    def split(self) -> tuple[Self, Self | None]:
        """Return the labelled rows that have Z, and any that ``has_Z`` marks as having none."""
        if not self.lacks_some_Z:
            return self, None
        return self.take(self.has_Z), self.take(~self.has_Z)

    def reweighted(self, weights: np.ndarray) -> Self:
        """Return the rows with other weights. One of weight zero, which would still bind, goes."""
        data = self.replace(weights=weights)
        return data if weights.all() else data.take(weights > 0)

    def replace(self, **changes: Any) -> Self:
        """Return a shallow copy with some attributes changed. Nothing is checked again."""
        if unknown := changes.keys() - {field.name for field in fields(self)}:
            raise TypeError(f"{type(self).__name__} has no attribute {sorted(unknown)[0]!r}.")
        new = copy.copy(self)
        vars(new).update(changes)
        return new

    def __repr__(self) -> str:
        names = "X", "Z", "X_unlabelled", "Z_unlabelled", "Z_only"
        shapes = {name: getattr(getattr(self, name), "shape", None) for name in names}
        return f"Data({', '.join(f'{k}: {s[0]}×{s[1]}' for k, s in shapes.items() if s)})"
