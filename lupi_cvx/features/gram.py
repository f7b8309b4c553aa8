"""Factors of a Gram matrix, and the checks that a matrix is one."""

import numpy as np
from scipy.linalg import lapack

RANK_CUTOFF = 1e-12  # of the largest eigenvalue
PIVOT_CUTOFF = 3e-14  # of the largest pivot; so far below that it does not move that cutoff
ROUNDING = 1e-5  # a Gram matrix rounded to float32 is indefinite by less than this


def pivoted_cholesky(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return rows p that span the rest, and L with ``LL' = gram`` whose first rows are those."""
    diagonal = gram.diagonal()
    U, order, rank, _ = lapack.dpstrf(gram.T, PIVOT_CUTOFF * diagonal.max())
    L, order = U.T, order - 1
    rest = L[rank:, :rank]
    residual = diagonal[order[rank:]] - np.einsum("ij,ij->i", rest, rest)
    # A negative residual shows how large the rounding error is, and a pivot near it is noise.
    while rank and L[rank - 1, rank - 1] ** 2 < -4 * residual.min(initial=0):
        rank -= 1
        residual += rest[:, rank] ** 2
    return order[:rank], np.tril(L[:, :rank])


def is_nearly_singular(triangle: np.ndarray, gram: np.ndarray) -> bool:
    """Whether ``LL'`` may have an eigenvalue that `leading_directions` would drop from ``gram``."""
    return lapack.dpocon(triangle.T, np.linalg.norm(gram, 1))[0] < 10 * RANK_CUTOFF


def leading_directions(name: str, gram: np.ndarray) -> np.ndarray:
    """Return ``VΛ^(−1/2)``, for the eigenvalues that stand above rounding."""
    values, vectors = spectrum(name, gram, ROUNDING)
    real = values > max(RANK_CUTOFF * values[-1], -2 * values[0])
    return vectors[:, real] / np.sqrt(values[real])


def directions(features: np.ndarray) -> int:
    """How many directions of a kernel stand above rounding, however its features are factored."""
    pivots, triangle = pivoted_cholesky(gram := features.T @ features)
    if len(pivots) == len(gram) and not is_nearly_singular(triangle, gram):
        return len(gram)
    return int(np.linalg.matrix_rank(gram, rtol=RANK_CUTOFF, hermitian=True))


def principal_axes(L: np.ndarray) -> np.ndarray:
    """Return the V for which ``LV`` has orthogonal columns, less those that are only rounding."""
    values, vectors = np.linalg.eigh(L.T @ L)
    return vectors[:, values > RANK_CUTOFF * values[-1]]


def check_gram(name: str, gram: np.ndarray) -> None:
    """Check that a matrix is symmetric and positive semidefinite, but for rounding."""
    check_symmetric(name, gram, ROUNDING * np.abs(gram).max())
    shifted, allowed = gram.copy(), ROUNDING * np.linalg.norm(gram)
    shifted[np.diag_indices_from(gram)] += allowed
    if allowed and lapack.dpotrf(shifted.T, clean=False, overwrite_a=True)[1]:
        raise ValueError(
            f"{name} is indefinite: its Gram matrix has an eigenvalue below {-allowed:.3g}. "
            "Use a positive semidefinite kernel, computed in float64."
        )


def spectrum(name: str, gram: np.ndarray, rounding: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a Gram matrix's eigenvalues and vectors. It may be indefinite by ``rounding``."""
    values, vectors = np.linalg.eigh(gram)
    if values[0] < -rounding * values[-1]:
        raise ValueError(
            f"{name} is indefinite: its Gram matrix has eigenvalues from {values[0]:.3g} to "
            f"{values[-1]:.3g}. Use a positive semidefinite kernel, computed in float64."
        )
    return values, vectors


def check_symmetric(name: str, gram: np.ndarray, allowed: float) -> None:
    """Check that no entry of a Gram matrix differs from its mirror by more than ``allowed``."""
    if np.abs(gram - gram.T).max() > allowed:
        raise ValueError(f"{name} is not symmetric: k(a, b) must equal k(b, a).")
