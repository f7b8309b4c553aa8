"""Functions of a matrix's singular values or eigenvalues."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..arrays import EPS, Array
from ..intervals import EVALUATION, TINY, Interval, length, total
from ..linalg.factor import Factor
from ..symbolic import functions as fn
from ..symbolic.algebra import Expr
from ..symbolic.conditions import Notation, dual_norms, semidefinite
from .base import Atom, Binding, Limits, Spelling, lowest_at_ends, through_copy
from .cones import SemidefiniteCone, cholesky_diagonals
from .norms import Normed


class Lift(NamedTuple):
    """``f(t)`` is the least ``cost'y`` with ``Pt + Qy`` in the set of the ``cone`` constraint.

    ``P'`` takes the cone's multipliers to those of ``f``.
    """

    cone: SemidefiniteCone
    P: sp.csr_array
    Q: sp.csr_array
    cost: Array


@dataclass(frozen=True, eq=False)
class MatrixNorm(Normed):
    """A norm of the singular values, for matrices of one shape that are stored by rows."""

    height: int
    width: int

    @abstractmethod
    def _of(self, sigma: Array) -> Array:
        """The norm, from each row of singular values."""

    @abstractmethod
    def _dual_of(self, sigma: Array) -> Array: ...

    @abstractmethod
    def _shrunk(self, sigma: Array, radius: Array) -> Array:
        """The nearest singular values in the dual ball."""

    @abstractmethod
    def _corners(self, cone: SemidefiniteCone) -> tuple[sp.csr_array, Array]:
        """``Q`` and ``cost`` for one matrix of weight 1, which fill in ``[· T; T' ·] ⪰ 0``."""

    @property
    def dim(self) -> int:
        return self.height * self.width

    @property
    def kind(self) -> Hashable:
        return type(self), self.height, self.width

    def _matrices(self, x: Array) -> Array:
        return x.reshape(-1, self.height, self.width)

    def _singular_values(self, x: Array) -> Array:
        is_finite = np.isfinite(x).all(axis=1, keepdims=True)
        sigma = np.linalg.svdvals(self._matrices(np.where(is_finite, x, 0.0)))
        return np.where(is_finite, sigma, np.nan)

    def _norm(self, t: Array) -> Array:
        return self._of(self._singular_values(t))

    def _dual_norm(self, u: Array) -> Array:
        return self._dual_of(self._singular_values(u))

    def _margin(self, depth: Array) -> Array:
        return length(depth)

    def _norm_above(self, t: Interval) -> Array:
        return self._of(_singular_values_above(Interval(*map(self._matrices, t))))

    def _in_dual_ball(self, u: Interval) -> Array:
        sigma = _singular_values_above(Interval(*map(self._matrices, u)))
        return self._dual_of(sigma) * (1 + EVALUATION) <= self.weight

    def _into_dual_ball(self, u: Array, radius: Array) -> Array:
        U, sigma, Vt = np.linalg.svd(self._matrices(_finite(u)), full_matrices=False)
        excess = sigma - self._shrunk(sigma, radius[:, None])
        return u - self._table(U * excess[:, None, :] @ Vt)

    def doubt(self, x: Array) -> Array:
        return 16 * (self.height + self.width + 8) * min(self.height, self.width) * EPS * np.abs(x)

    def dikin(self, u: Array, mu: float) -> Factor:
        # The dual norm of a step is at most its length times this.
        stretch = np.sqrt(self._dual_of(np.ones((1, min(self.height, self.width)))))
        return Factor(np.repeat(self._slack(u) / stretch, self.dim))

    def lift(self) -> Lift:
        cone = SemidefiniteCone(self.units, self.height + self.width)
        P = _placing(cone.layout[: self.height, self.height :].ravel(), cone.dim)
        Q, cost = self._corners(cone)
        P, Q = (sp.kron(-sp.eye_array(self.units), M, format="csr") for M in (P, Q))
        return Lift(cone, P, Q, np.outer(self.weight, cost).ravel())

    def spell(self, t: cp.Expression) -> Spelling:
        cone, P, Q, cost = self.lift()
        y = cp.Variable(len(cost))
        _, constraints, multiplier = cone.spell(P @ t + Q @ y)
        return Spelling(
            cost @ y, constraints, lambda: None if (z := multiplier()) is None else P.T @ z.ravel()
        )


class NuclearNorm(MatrixNorm):
    """``Σ s_g ‖T_g‖*``, the sum of the singular values. Its dual is the spectral norm."""

    def _of(self, sigma: Array) -> Array:
        return total(sigma)

    def _dual_of(self, sigma: Array) -> Array:
        return sigma.max(axis=1)

    def _shrunk(self, sigma: Array, radius: Array) -> Array:
        return np.minimum(sigma, radius)

    def _corners(self, cone: SemidefiniteCone) -> tuple[sp.csr_array, Array]:
        free = np.setdiff1d(np.arange(cone.dim), cone.layout[: self.height, self.height :])
        return _placing(free, cone.dim), cone.centre[free] / 2  # half the trace

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr) -> Notation:
        return dual_norms(t, u, s, fn.nuclear_norm(t), fn.spectral_norm(u))


class SpectralNorm(MatrixNorm):
    """``Σ s_g ‖T_g‖₂``, the largest singular value. Its dual is the nuclear norm."""

    def _of(self, sigma: Array) -> Array:
        return sigma.max(axis=1)

    def _dual_of(self, sigma: Array) -> Array:
        return total(sigma)

    def _shrunk(self, sigma: Array, radius: Array) -> Array:
        levels = (sigma.cumsum(axis=1) - radius) / np.arange(1, sigma.shape[1] + 1)
        return np.maximum(sigma - levels.max(axis=1, keepdims=True, initial=0.0), 0)

    def _corners(self, cone: SemidefiniteCone) -> tuple[sp.csr_array, Array]:
        return sp.csr_array(cone.centre[:, None]), np.ones(1)  # σI

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr) -> Notation:
        return dual_norms(t, u, s, fn.spectral_norm(t), fn.nuclear_norm(u))


def _placing(rows: Array, size: int) -> sp.csr_array:
    return sp.eye_array(size, format="csr")[:, rows]


def _finite(x: Array) -> Array:
    """LAPACK fails on anything else."""
    return np.where(np.isfinite(x), x, 0.0)


def _singular_values_above(T: Interval) -> Array:
    """At least each singular value, of every matrix in each box of a stack.

    Whatever the factors are, ``σ_i(T) ≤ ‖U‖‖V‖σ_i + ‖T − UΣV'‖_F`` by Weyl's inequality. So the
    computed decomposition is only multiplied back, with the rounding of its sums of ``k`` products.
    """
    U, sigma, Vt = np.linalg.svd(_finite(T.mid), full_matrices=False)
    sigma, k = np.abs(sigma), sigma.shape[1]
    scaled = U * sigma[:, None, :]
    miss = np.abs(T.mid - scaled @ Vt) + T.radius + (k + 2) * EPS * (np.abs(scaled) @ np.abs(Vt))
    is_zero = ~T.size.any(axis=(1, 2)) & ~sigma.any(axis=1)
    stretch = np.sqrt(_gram_above(U) * _gram_above(Vt.mT))
    error = length(miss.reshape(len(miss), -1)) + TINY * ~is_zero
    return (stretch[:, None] * sigma + error[:, None]) * (1 + EVALUATION)


def _gram_above(U: Array) -> Array:
    """At least ``‖U‖²``: the largest row sum of ``|U'U|``, short of one rounding."""
    gram = np.abs(U.mT @ U) + (U.shape[1] + 2) * EPS * (np.abs(U).mT @ np.abs(U))
    return np.maximum(total(gram).max(axis=1), 1)


@dataclass(frozen=True, eq=False)
class NegativeLogDet(Atom):
    """``−Σ s_g log det T_g``, with conjugate ``−s log det(−U/s) − sn`` on ``U ≺ 0``.

    ``T`` and ``U`` are stored as in a :class:`SemidefiniteCone`.
    """

    weight: Array
    order: int
    is_of_symmetric_part, has_perspective = True, False

    smooth = True
    has_curved_dual = True

    @property
    def domain(self) -> SemidefiniteCone:
        return SemidefiniteCone(self.units, self.order)

    @property
    def units(self) -> int:
        return len(self.weight)

    @property
    def dim(self) -> int:
        return self.domain.dim

    @property
    def rank(self) -> int:
        return self.order

    @property
    def limits(self) -> Limits:
        return -np.inf, np.tile(np.where(self.domain.nonnegative, 0.0, np.inf), self.units)

    def _matrices(self, t: Array) -> Array:
        return t.reshape(self.units, -1)[:, self.domain.layout]

    def _duals(self, u: Array) -> Array:
        return self.multiplier(-u).reshape(self.units, self.order, self.order)

    def value(self, t: Array) -> Array:
        return -self.weight * _log_pivots(self._matrices(t)).sum(axis=1)

    def conjugate(self, u: Array) -> Array:
        logs = _log_pivots(self._duals(u)) - np.log(self.weight)[:, None]
        return -self.weight * (logs + 1).sum(axis=1)

    def magnitude(self, t: Array) -> Array:
        logs = _finite(_log_pivots(self._matrices(t)))
        return self.weight * (1 + np.abs(logs)).sum(axis=1)

    def typical(self, size: Array) -> Array:
        return self.weight * self.order

    def sensitivity(self, t: Array, size: Array) -> Array:
        moves = np.abs(self.gradient(t)) * size
        return self.magnitude(t) + moves.reshape(self.units, -1).sum(axis=1)

    def value_above(self, t: Interval) -> Array:
        return self._above(self.domain.log_det_below(t.table(self.dim)))

    def admits(self, u: Interval) -> bool:
        return bool(np.isfinite(self._dual_log_det(u)).all())

    def lagrangian_below(self, u: Interval, t: Array) -> Array:
        log = np.log(self.weight)
        shift = self.order * (1 - log - EVALUATION * (1 + np.abs(log)))
        conjugate = self._above(self._dual_log_det(u)), self._above(shift)
        return np.concatenate([lowest_at_ends(u, t), -conjugate[0], -conjugate[1]])

    def _dual_log_det(self, u: Interval) -> Array:
        return self.domain.log_det_below(self.domain.in_primal(-u.table(self.dim)))

    def _above(self, log: Array) -> Array:
        """At least ``−s · log``."""
        return -self.weight * (log - EVALUATION * np.abs(log)) + TINY

    def clip(self, u: Array, depth: Array | float = 0.0) -> Array:
        return -self.domain.clip(-u, depth)

    def doubt(self, x: Array) -> Array:
        return self.domain.doubt(x)

    def _share(self, mu: float) -> Array:
        """The second difference along ``R E R'``, with ``RR' = −U``, is ``≤ −s log(1 − ‖E‖²)``."""
        return np.sqrt(-np.expm1(-mu / self.weight))

    def dikin(self, u: Array, mu: float) -> Factor:
        return self.domain.dikin(-u * np.repeat(self._share(mu), self.dim), mu)

    def room(self, u: Array, mu: float, natural: Array) -> Array:
        return self.envelope(u) * np.repeat(self._share(mu), self.dim)

    def envelope(self, x: Array) -> Array:
        return self.domain.envelope(x)

    def gradient(self, t: Array) -> Array:
        T = _finite(self._matrices(t))
        d = np.sqrt(np.abs(np.diagonal(T, axis1=1, axis2=2))) + TINY**0.5
        scale = d[:, :, None] * d[:, None, :]
        inverse = np.linalg.pinv(_finite(T / scale), 0.0, hermitian=True) / scale
        return self.from_multiplier(-self.weight[:, None, None] * inverse, t)

    def recession(self) -> None:
        return None

    def rescaled(self, unit: Array, cost: float) -> tuple[Self, Array]:
        return replace(self, weight=self.weight / cost), self.envelope(unit)

    def spell(self, t: cp.Expression) -> Spelling:
        at = self._matrices(np.arange(self.size))
        return through_copy(
            t, lambda x: -sum(s * cp.log_det(x[k]) for s, k in zip(self.weight, at, strict=True))
        )

    def roles(self, t: Array, u: Array, binding: Binding) -> Array:
        return np.full(self.units, "smooth")

    def multiplier(self, u: Array) -> Array:
        return self.domain.multiplier(u)

    @property
    def multiplier_size(self) -> int:
        return self.domain.multiplier_size

    def from_multiplier(self, written: Array, t: Array) -> Array:
        return self.domain.from_multiplier(written, t)

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr) -> Notation:
        conjugate = -s * (fn.log_det(u / s) + t.shape[0])
        gradient, domain = s * fn.inverse(t), [semidefinite(t)]
        return Notation(-fn.log_det(t), conjugate, slope=-u, gradient=gradient, implies=domain)


@np.errstate(divide="ignore")
def _log_pivots(stack: Array) -> Array:
    """Logarithms that add up to each ``log det``; −∞ for a matrix that is not positive definite."""
    return 2 * np.log(cholesky_diagonals(stack))
