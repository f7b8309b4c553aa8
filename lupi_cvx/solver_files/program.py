"""The numbers and names of a model file, and the CVXPY problem that they state."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lupi_cvx.convex import Violation
from lupi_cvx.convex.arrays import Array, Name
from lupi_cvx.convex.names import with_entries

from .decimals import exact_rows

RELATIONS = {"equal": operator.eq, "lower": operator.ge, "upper": operator.le}


@dataclass(frozen=True, eq=False)
class Limits:
    """``lower ≤ entries ≤ upper``, for the rows or for the columns."""

    noun: str
    names: list[str]
    lower: Array
    upper: Array

    def sides(self) -> Iterator[tuple[str, Array]]:
        """The entries that have each kind of limit."""
        is_equal = self.lower == self.upper
        for side, marked in (
            ("equal", is_equal),
            ("lower", np.isfinite(self.lower) & ~is_equal),
            ("upper", np.isfinite(self.upper) & ~is_equal),
        ):
            if marked.any():
                yield side, np.flatnonzero(marked)

    def constraints(
        self, A: sp.csr_array, x: cp.Variable, taken: set[str]
    ) -> Iterator[cp.Constraint]:
        """A row keeps its own name, unless it has two sides. A column's bound has a suffix."""
        has_suffix = (self._has_both & (self.lower != self.upper)) | (self.noun == "bounds")
        for side, at in self.sides():
            rows, bound = exact_rows(A[at], (self.upper if side == "upper" else self.lower)[at])
            constraint = RELATIONS[side](rows @ x, bound).set_label(f"{side} {self.noun}")
            names = [
                _fresh(f"{self.names[k]}.{side}", taken) if has_suffix[k] else self.names[k]
                for k in at
            ]
            yield with_entries(constraint, names)

    def multipliers(self, slopes: Array) -> dict[Name, Array]:
        """From the slope of the minimum in each entry's limit, which is what solvers report."""
        found: dict[Name, Array] = {}
        for side, at in self.sides():
            u = slopes[at] if side == "lower" else -slopes[at]
            is_shared = self._has_both[at] & (side != "equal")  # the sign says whose it is
            found[f"{side} {self.noun}"] = np.where(is_shared, np.maximum(u, 0), u)
        return found

    @property
    def is_free(self) -> Array:
        return np.isinf(self.lower) & np.isinf(self.upper)

    @property
    def _has_both(self) -> Array:
        return np.isfinite(self.lower) & np.isfinite(self.upper)


def _fresh(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name


@dataclass(frozen=True, eq=False)
class Program:
    """Optimize ``x'Qx/2 + c'x + constant`` with ``Ax`` and ``x`` within their limits.

    ``sign`` is −1 to maximize. Each of the ``blocks`` has the columns ``F_0, F_1, …``, and requires
    that ``x_1 F_1 + … − F_0`` be semidefinite; one marked True holds only a diagonal.
    """

    c: Array
    columns: Limits
    A: sp.csr_array
    rows: Limits
    Q: sp.csr_array
    constant: float = 0.0
    sign: int = 1
    integers: Sequence[str] = ()
    spare_rows: Sequence[str] = ()  # which limit nothing, though a solution may name them
    blocks: Sequence[tuple[sp.csc_array, bool]] = ()

    def problem(self) -> cp.Problem:
        n, taken = len(self.c), set(self.rows.names)
        x = cp.Variable(n, name=_fresh("x", set(self.columns.names)))
        x = with_entries(x, self.columns.names)
        cost = (self.c @ x).set_label("linear")
        if self.constant:
            cost += cp.Constant(self.constant).set_label("constant")
        if self.Q.nnz:  # CVXPY's own test of a sparse matrix often fails to converge
            square = cp.quad_form(x, cp.psd_wrap(self.sign * self.Q))
            cost += (self.sign / 2 * square).set_label(_fresh("quadratic", taken))
        constraints = [
            *self.rows.constraints(self.A, x, taken),
            *self.columns.constraints(sp.eye_array(n, format="csr"), x, taken),
        ]
        for k, (F, is_diagonal) in enumerate(self.blocks, start=1):
            S, order = F[:, 1:] @ x - F[:, [0]].toarray().ravel(), round(F.shape[0] ** 0.5)
            block = S >= 0 if is_diagonal else cp.reshape(S, (order, order), order="C") >> 0
            constraints.append(block.set_label(f"block {k}"))
        return cp.Problem((cp.Minimize if self.sign == 1 else cp.Maximize)(cost), constraints)

    def multipliers(
        self, columns: Mapping[str, float], rows: Mapping[str, float]
    ) -> dict[Name, Array]:
        """The problem's multipliers, from a solver's reduced costs and row duals."""
        found: dict[Name, Array] = {}
        for limits, duals in ((self.columns, columns), (self.rows, rows)):
            slopes = np.array([duals.get(name, 0.0) for name in limits.names])
            found |= limits.multipliers(self.sign * slopes)
        return found

    def stray_duals(
        self, columns: Mapping[str, float], rows: Mapping[str, float], tol: float
    ) -> list[Violation]:
        """A free row or column has no multiplier, so its dual must be zero."""
        least, found = min(np.abs(self.c[self.c != 0]), default=1.0), []
        for limits, duals in ((self.columns, columns), (self.rows, rows)):
            for name in (limits.names[k] for k in np.flatnonzero(limits.is_free)):
                if (size := abs(duals.get(name, 0.0))) > tol * least:
                    found.append(Violation("sign", name, np.zeros(1, int), np.array([size]), True))
        return found
