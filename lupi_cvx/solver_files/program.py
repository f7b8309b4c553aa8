"""The numbers and names of a model file, and the CVXPY problem that they state."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lupi_cvx.convex.arrays import Array, Name
from lupi_cvx.convex.names import with_entries

from .decimals import exact_rows


class Side(NamedTuple):
    """Some entries that are ``== bound``, ``>= bound`` or ``<= bound``, and their names."""

    label: str
    at: Array
    bound: Array
    names: list[str]


@dataclass(frozen=True, eq=False)
class Limits:
    """``lower ≤ entries ≤ upper``, for the rows or for the columns."""

    noun: str
    names: list[str]
    lower: Array
    upper: Array

    def sides(self) -> Iterator[tuple[str, Side]]:
        """A row keeps its own name, unless it has two sides. A column's bound has a suffix."""
        is_equal, is_limited = self.lower == self.upper, np.isfinite([self.lower, self.upper])
        has_suffix = (is_limited.all(axis=0) & ~is_equal) | (self.noun == "bounds")
        for side, marked, bound in (
            ("equal", is_equal, self.lower),
            ("lower", is_limited[0] & ~is_equal, self.lower),
            ("upper", is_limited[1] & ~is_equal, self.upper),
        ):
            if len(at := np.flatnonzero(marked)):
                names = [self.names[k] + f".{side}" * bool(has_suffix[k]) for k in at]
                yield side, Side(f"{side} {self.noun}", at, bound[at], names)

    def constraints(self, A: sp.csr_array, x: cp.Variable) -> Iterator[cp.Constraint]:
        for side, (label, at, bound, names) in self.sides():
            rows, bound = exact_rows(A[at], bound)
            t = rows @ x
            constraint = (
                t == bound if side == "equal" else t >= bound if side == "lower" else t <= bound
            )
            yield with_entries(constraint.set_label(label), names)

    def multipliers(self, duals: Array) -> dict[Name, Array]:
        """From the slope of the minimum in each entry's bound, which is what solvers report."""
        found, has_both = dict[Name, Array](), np.isfinite(self.lower) & np.isfinite(self.upper)
        for side, (label, at, _, _) in self.sides():
            u = duals[at] if side == "lower" else -duals[at]
            found[label] = u if side == "equal" else np.where(has_both[at], np.maximum(u, 0), u)
        return found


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
        name, n = "x", len(self.c)
        while name in self.columns.names:
            name += "_"
        x = with_entries(cp.Variable(n, name=name), self.columns.names)
        cost = (self.c @ x).set_label("linear")
        if self.constant:
            cost += cp.Constant(self.constant).set_label("constant")
        if self.Q.nnz:  # CVXPY's own test of a sparse matrix often fails to converge
            square = cp.quad_form(x, cp.psd_wrap(self.sign * self.Q))
            cost += (self.sign / 2 * square).set_label("quadratic")
        constraints = [
            *self.rows.constraints(self.A, x),
            *self.columns.constraints(sp.eye_array(n, format="csr"), x),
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
