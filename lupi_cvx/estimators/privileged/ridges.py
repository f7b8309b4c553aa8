"""Kernel ridge regression, tuned by leave-one-out errors in closed form."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

RIDGES = np.logspace(3, -5, 17)  # for rows of unit variance; a tie goes to the largest
EVIDENCE, CLEAR = 1.0, 2.0  # leads, in standard errors


class Ridges:
    """``min Σ sᵢ(f(xᵢ) + b − yᵢ)² + λ‖f‖²`` for every y and λ, from one eigendecomposition.

    The coefficients of f are ``My``, with ``M = V diag(1/(σ + λ)) V'``. Were the rows g left out,
    their residuals would be ``M_gg⁻¹(My)_g``.
    """

    def __init__(self, rows: np.ndarray, width: float | None, weights: np.ndarray) -> None:
        kernel = "linear" if width is None else "rbf"
        K = pairwise_kernels(rows, metric=kernel, filter_params=True, gamma=width)
        root, share = np.sqrt(weights)[:, None], weights / weights.sum()
        K = K - share @ K
        sigma, U = np.linalg.eigh(root * (K - (K @ share)[:, None]) * root.T)
        V = root * U
        self.sigma, self.V = np.maximum(sigma, 0), V - np.outer(share, V.sum(axis=0))

    def left_out(self, Y: np.ndarray, ridge: float, rows: np.ndarray) -> np.ndarray:
        """The residuals of ``rows``, when all of them are left out."""
        return self._left_out(self.V.T @ Y, 1 / (self.sigma + ridge), rows)

    def errors(self, Y: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Each row's squared error at each of `RIDGES`, when it is left out with its group."""
        VY, spectra = self.V.T @ Y, 1 / (self.sigma + RIDGES[:, None])
        residuals = self.V @ (spectra[..., None] * VY) / (spectra @ self.V.T**2)[..., None]
        for group in np.flatnonzero(np.bincount(groups) > 1):
            rows = groups == group
            residuals[:, rows] = self._left_out(VY, spectra[:, None], rows)
        return np.sum(residuals**2, axis=2)

    def _left_out(self, VY: np.ndarray, spectra: np.ndarray, rows: np.ndarray) -> np.ndarray:
        part = self.V[rows] * spectra
        return np.linalg.solve(part @ self.V[rows].T, part @ VY)


class Tuned(NamedTuple):
    """The γ of an RBF kernel, or None for the linear one, with its best ridge."""

    width: float | None
    ridge: float
    errors: np.ndarray
    fits: Ridges


def tuned(
    rows: np.ndarray,
    Y: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
    widths: Iterable[float | None],
    margin: float,
) -> Tuned:
    """Choose a ridge, and the first of ``widths`` unless another leads it by ``margin``."""
    found = []
    for width in widths:
        errors = weights * (fits := Ridges(rows, width, weights)).errors(Y, groups)
        best = (totals := errors.sum(axis=1)).argmin()
        if width is None:  # a later dip tends to rest on a direction that only a few rows span
            first = np.argmax(np.diff(totals, append=np.inf) > 0)
            best = best if lead(errors[best], errors[first], groups) > CLEAR else first
        found.append(Tuned(width, float(RIDGES[best]), errors[best], fits))
    return found[preferred([each.errors for each in found], groups, margin)]


def preferred(errors: list[np.ndarray], groups: np.ndarray, margin: float) -> int:
    """The position of the least errors if they lead the first by ``margin``, and otherwise 0."""
    best = int(np.argmin(np.sum(errors, axis=1)))
    return best if lead(errors[best], errors[0], groups) > margin else 0


def lead(errors: np.ndarray, others: np.ndarray, groups: np.ndarray) -> float:
    """By how many standard errors ``errors`` are below ``others``. Groups are independent."""
    gains = np.bincount(groups, others - errors)[np.unique(groups)]
    noise = gains.std(ddof=1) + 1e-9 * others.mean()  # a gain that is only rounding is none
    return float(gains.mean() * np.sqrt(len(gains)) / noise) if noise else 0.0
