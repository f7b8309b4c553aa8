"""Write a quadratic form as a weighted sum of squares."""

from __future__ import annotations

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import qdldl
import scipy.linalg as la
import scipy.sparse as sp

from ..arrays import EPS, Array, quotient
from ..certificates.dependence import exact_rank


class Factoring(NamedTuple):
    """A matrix that was replaced by a computed factor, which drops what is zero to rounding."""

    matrix: sp.csr_array
    rank: int

    @property
    def keeps_rank(self) -> bool:
        return self.rank == self.matrix.shape[0] or exact_rank(self.matrix) == self.rank


def factoring_error(x: Array, P: Any) -> float:
    """About the most by which the factor misstates ``x'Px``: its backward error, times ``‖x‖²``."""
    P = abs(P if sp.issparse(P) else np.asarray(P))
    scale = np.sqrt(P.diagonal())
    rows = quotient(P @ quotient(1.0, scale), scale) - (scale > 0)  # a diagonal matrix is exact
    return float(16 * EPS * rows.max() * np.sum((scale * np.ravel(x) * (rows > EPS)) ** 2))


def as_squares(x: cp.Expression, P: Any) -> tuple[Array, cp.Expression, tuple[Factoring, ...]]:
    """Write ``x'Px`` as ``Σ s_i t_i²``, accurately for each variable on its own scale.

    Returns ``s``, ``t``, and the factoring if one was needed.
    """
    x, P = cp.vec(x, order="C"), sp.csr_array(P, dtype=float)
    diagonal = P.diagonal()
    if P.count_nonzero() == np.count_nonzero(diagonal) and (diagonal >= 0).all():
        return diagonal, x, ()

    used = np.flatnonzero(abs(P) @ np.ones(len(diagonal)))
    scale = np.sqrt(np.abs(diagonal[used]))
    scale[scale == 0] = scale.max() or 1.0
    unit = sp.csr_array(((P + P.T) / 2)[used][:, used] / scale / scale[:, None])
    is_sparse = len(diagonal) > 32 and P.nnz < len(diagonal) ** 2 / 8
    s, F = (_sparse_factor(unit) if is_sparse else None) or _dense_factor(unit.toarray())
    F = sp.csr_array(F * scale) if is_sparse else F * scale
    return (
        s,
        F @ (x if len(used) == len(diagonal) else x[used]),
        (Factoring(P[used][:, used], len(s)),),
    )


def _dense_factor(P: Array) -> tuple[Array, Any]:
    eigenvalues, Q = la.eigh(P)
    if eigenvalues[0] < -(len(P) + 8) * 4 * EPS * eigenvalues[-1]:
        raise ValueError(
            f"problem has a quad_form whose matrix is indefinite (eigenvalue {eigenvalues[0]:.1e} "
            f"beside {eigenvalues[-1]:.1e}, after scaling), so it is not convex. Factor the matrix "
            "as F'F and write sum_squares(F @ x)."
        )
    kept = eigenvalues > np.sqrt(len(P)) * 4 * EPS * eigenvalues[-1]
    return eigenvalues[kept], Q[:, kept].T


def _sparse_factor(P: sp.csr_array) -> tuple[Array, Any] | None:
    """``LDL'`` without its zero pivots, if that gives ``P`` back to rounding."""
    eye = sp.eye_array(P.shape[0])
    try:
        L, d, order = qdldl.Solver(sp.csc_array(P + EPS * eye)).factors()
    except (RuntimeError, ValueError):
        return None
    F, kept = sp.csr_array((L + eye).T)[:, np.argsort(order)], d > len(d) * 4 * EPS
    error = abs(F.T @ (F * np.abs(d)[:, None]) - P).max()
    lost = (np.abs(d) * ~kept) @ F.power(2)
    return (d[kept], F[kept]) if error <= (len(d) + 32) * 4 * EPS and lost.max() < 1e-10 else None
