"""Least-norm solutions of linear equations, and the dependences among them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import qdldl
import scipy.linalg as la
import scipy.sparse as sp

from ..arrays import EPS, Array, scaled
from .balancing import largest, rescaled
from .fill import LEAST_ORDER, THIN
from .systems import SINGULAR, augmented_lu, suits_pivoting

MOST_ENTRIES = 30_000_000  # in a dense matrix or a basis of a null space
MOST_DEPENDENT = 1600


class _Factors(NamedTuple):
    """``z ↦ B⁺z``, and the part of ``z`` that ``B`` cannot reach."""

    inverse: Callable[[Array], Array]
    null_part: Callable[[Array], Array]


class LeastNorm:
    """The ``x`` of least ``‖x / metric‖`` with ``Ex = r``; ``scale`` holds the rows' sizes.

    ``B`` is ``E`` in those units. Its Gram matrix is used wherever that leaves no doubt.
    """

    def __init__(self, E: Any, metric: Array) -> None:
        self.metric, B = metric, rescaled(E, np.ones(E.shape[0]), metric)
        peak = largest(B, axis=1)
        self.scale = np.where(peak > 0, peak, 1.0)
        self.B = rescaled(B, 1 / self.scale, np.ones(len(metric)))

    def solve(self, r: Array) -> Array:
        return scaled(self.metric, self._refined(self._chosen[0], scaled(1 / self.scale, r)))

    @property
    def is_regular(self) -> bool:
        """Whether the rows are independent, with some digits to spare."""
        return self.B.shape[0] <= self.B.shape[1] and self._chosen[1]

    def null_space(self) -> Array:
        """An orthonormal basis of the ``v`` with ``v'B = 0``."""
        k, rng, null_part = self.B.shape[0], np.random.default_rng(0), self._chosen[0].null_part
        count, found = max(k - self.B.shape[1], 0) + 12, np.zeros((k, 0))
        while k * count < MOST_ENTRIES and count <= MOST_DEPENDENT:
            z = rng.standard_normal((k, min(count, k) - found.shape[1]))
            found = np.hstack([found, null_part(z)])
            values, vectors = np.linalg.eigh(found.T @ found)
            kept = values > 1e-4
            if kept.sum() <= len(kept) - 4 or len(kept) == k:
                basis = found @ vectors[:, kept]
                return np.linalg.qr(null_part(basis)).Q if kept.any() else basis
            count *= 2
        raise np.linalg.LinAlgError("too many equations are dependent")

    def _refined(self, factors: _Factors, z: Array) -> Array:
        y = factors.inverse(z)
        return y + factors.inverse(z - self.B @ y)

    @cached_property
    def _chosen(self) -> tuple[_Factors, bool]:
        """The cheapest factors that tell whether ``B`` is regular, and the answer."""
        B, z = self.B, np.cos(np.arange(self.B.shape[0]) ** 2.0 + 1)

        def miss(factors: _Factors) -> float:
            return np.abs(z - B @ self._refined(factors, z)).max()

        if (bordered := _bordered(B)) is not None and miss(bordered) < 1e-7:
            return bordered, True
        if (gram := _gram(B)) is not None:
            if miss(gram) < 1e-10:
                return gram, True
            null = gram.null_part(gram.null_part(z))
            if np.abs(null).max() > 1e-3 and np.abs(null @ B).max() < SINGULAR:
                return gram, False
        if sp.issparse(B) and suits_pivoting(B):
            stable = _augmented(B)
        elif B.shape[0] * B.shape[1] * min(B.shape) <= (5e9 if sp.issparse(B) else 5e10):
            stable = _singular(B.toarray() if sp.issparse(B) else B)
        elif gram is not None:
            return gram, False
        else:
            raise np.linalg.LinAlgError("the equations are too large to decompose")
        y = self._refined(stable, z)
        return stable, bool(np.abs(B @ y - z).max(initial=0.0) < 1e-5 and np.linalg.norm(y) < 1e11)


def _gram(B: Any) -> _Factors | None:
    """``BB'``, shifted so that it can be factored: quick, but blind below 1e-7."""
    k = B.shape[0]
    entries = np.sum(np.bincount(B.indices).astype(float) ** 2) if sp.issparse(B) else k * k
    if not k or min(entries, k * k) > MOST_ENTRIES:
        return None
    if sp.issparse(B) and k * B.shape[1] < min(100 * entries / k, MOST_ENTRIES):
        B = B.toarray()  # BLAS multiplies a hundred entries in the time that SciPy takes for one
    H = B @ B.T
    shift = 32 * EPS * H.diagonal().max()
    solve: Callable[[Array], Array]
    if sp.issparse(H) and H.nnz < k * min(k / 20, 40) and k > 150:
        try:
            factor = qdldl.Solver(sp.csc_array(H + shift * sp.eye_array(k)))
        except RuntimeError:
            return None
        solve = partial(np.apply_along_axis, factor.solve, 0)
    elif k * k > MOST_ENTRIES:
        return None
    else:
        H = H.toarray() if sp.issparse(H) else H
        H.flat[:: k + 1] += shift
        root, failed = la.lapack.dpotrf(H)
        if failed:
            return None

        def solve(z: Array) -> Array:
            return la.lapack.dpotrs(root, z)[0]

    return _from_gram(B, solve)


def _bordered(B: Any) -> _Factors | None:
    """``BB' = SS' + DD'`` as ``[[SS', D], [D', −I]]``, if the long columns ``D`` are few."""
    if not sp.issparse(B) or (k := B.shape[0]) < LEAST_ORDER:
        return None
    is_long = np.bincount(B.indices, minlength=B.shape[1]) > THIN
    S, D = B[:, ~is_long], B[:, is_long]
    if not 0 < (count := D.shape[1]) <= k / 8 or D.nnz < k or (H := S @ S.T).nnz > THIN * k:
        return None
    H = H + sp.diags_array(32 * EPS * (H.diagonal() + 1e-6))
    K = sp.block_array([[H, D], [D.T, -sp.eye_array(count)]])
    try:
        factor = qdldl.Solver(sp.csc_array(K))
    except RuntimeError:
        return None

    def solve(z: Array) -> Array:
        return factor.solve(np.append(z, np.zeros(count)))[:k]

    return _from_gram(B, partial(np.apply_along_axis, solve, 0))


def _from_gram(B: Any, solve: Callable[[Array], Array]) -> _Factors:
    Bt = B.T

    def null_part(z: Array) -> Array:
        for _ in range(2):  # the products with B itself correct what squaring it lost
            z = z - solve(B @ (Bt @ z))
        return z

    return _Factors(lambda z: Bt @ solve(z), null_part)


def _singular(B: Array) -> _Factors:
    if B.shape[1] > 2 * B.shape[0] > 0:
        return _singular_of_wide(B)
    U, s, Vt = np.linalg.svd(B, full_matrices=False)
    rank = np.count_nonzero(s > SINGULAR * s.max(initial=1.0))
    U, s, V = U[:, :rank], s[:rank], Vt[:rank].T
    return _Factors(lambda z: V @ scaled(1 / s, U.T @ z), lambda z: z - U @ (U.T @ z))


def _singular_of_wide(B: Array) -> _Factors:
    """With ``B' = QR``, only ``R`` is decomposed, and ``Q`` stays a product of reflections."""
    k, n = B.shape
    V, T, _ = la.lapack.dgeqrt(min(k, 32), B.T)
    square = _singular(np.triu(V[:k]).T)

    def inverse(z: Array) -> Array:
        y = np.zeros((n, z.size // k), order="F")
        y[:k] = square.inverse(z).reshape(k, -1)
        return la.lapack.dgemqrt(V, T, y, overwrite_c=True)[0].reshape(n, *z.shape[1:])

    return _Factors(inverse, square.null_part)


def _augmented(B: sp.csr_array) -> _Factors:
    n, lu = B.shape[1], augmented_lu(B.T)

    def solve(z: Array) -> Array:
        return lu.solve(np.concatenate([np.zeros((n, *z.shape[1:])), z]))

    return _Factors(lambda z: solve(z)[:n], lambda z: -SINGULAR * solve(z)[n:])
