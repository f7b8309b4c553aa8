"""QR and the SVD, taken from a Gram matrix where that loses no more than five digits."""

import numpy as np
from scipy.linalg import blas, lapack, qr

WELL_CONDITIONED = 1e-5  # the least ratio of a Gram matrix's extreme eigenvalues


def compressed(centred: np.ndarray) -> np.ndarray:
    """Return few rows R with ``R'R = A'A``, for an A whose columns sum to zero."""
    m, width = centred.shape
    if m <= 1.5 * width:  # the reflection that takes the ones to the first axis empties that row
        return centred[1:] - centred[0] / (np.sqrt(m) + 1)
    return triangle_of(centred)


def triangle_of(A: np.ndarray) -> np.ndarray:
    """Return the R of ``A = QR``, for an A with no more columns than rows."""
    width = A.shape[1]
    if not A[width:].any() and not np.tril(A[:width], -1).any():
        return A[:width]
    if (R := _safe_cholesky(A.T @ A)) is not None:
        return R
    return np.triu(lapack.dgeqrt(min(32, width), A)[0][:width])


def thin_qr(A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Q as well."""
    if (R := _safe_cholesky(A.T @ A)) is not None:
        return times_triangle(A, inverse(R)), R
    return qr(A, mode="economic", check_finite=False)


def times_triangle(A: np.ndarray, R: np.ndarray) -> np.ndarray:
    """``A @ R``, in half the time."""
    return blas.dtrmm(1.0, R, A.T, trans_a=True).T


def ridged(R: np.ndarray, ridge: float) -> np.ndarray:
    """Return the triangle T with ``T'T = R'R + ridge·I``, for a triangular R."""
    return lapack.dtpqrt(len(R), min(32, len(R)), R, np.sqrt(ridge) * np.eye(len(R)))[0]


def inverse(R: np.ndarray) -> np.ndarray:
    """Return the inverse of a triangle, or infinities if it has none."""
    inverted, is_singular = lapack.dtrtri(R)
    return np.full_like(R, np.inf) if is_singular else inverted


def thin_svd(A: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return P, σ and Q with ``A = P diag(σ) Q'``."""
    if A.shape[0] < A.shape[1]:
        Q, sigma, P = thin_svd(A.T)
        return P, sigma, Q
    if _safe_cholesky(gram := A.T @ A) is not None:
        squares, Q = np.linalg.eigh(-gram)
        return A @ Q / np.sqrt(-squares), np.sqrt(-squares), Q
    P, sigma, Qt = np.linalg.svd(A, full_matrices=False)
    return P, sigma, Qt.T


def _safe_cholesky(gram: np.ndarray) -> np.ndarray | None:
    R, failed = lapack.dpotrf(gram)
    is_safe = not failed and lapack.dpocon(R, np.linalg.norm(gram, 1))[0] > WELL_CONDITIONED
    return R if is_safe else None
