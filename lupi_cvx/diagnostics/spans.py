"""Well-scaled bases of column spaces, on which the diagnoses do not depend on units."""

import numpy as np
from scipy import sparse

from lupi_cvx.features.scaling import EPSILON, principal_axes
from lupi_cvx.validation import Matrix


def with_ones(X: Matrix, intercept: bool = True) -> Matrix:
    """Return ``[X 1]``, or X itself where there is no intercept."""
    if not intercept:
        return X
    ones = np.ones((X.shape[0], 1))
    return np.hstack([X, ones]) if isinstance(X, np.ndarray) else sparse.hstack([X, ones], "csr")


def span(A: Matrix) -> Matrix:
    """Return well-scaled columns with the same span as A. Sparse ones are only rescaled."""
    size = abs(A).max(axis=0)
    size = size if isinstance(size, np.ndarray) else size.toarray()
    A = A * (1 / np.where(size > 0, size, 1))
    if not isinstance(A, np.ndarray):
        return sparse.csr_array(A)
    P, sigma, _ = np.linalg.svd(A, full_matrices=False)
    return P * (sigma > EPSILON * max(A.shape) * sigma[0]) * np.sqrt(len(A))


def well_scaled(A: Matrix) -> Matrix:
    """Return columns of size about 1 that, with an intercept, span what those of A do."""
    columns = principal_axes(A)[1] * np.sqrt(len(A)) if isinstance(A, np.ndarray) else span(A)
    return columns if columns.shape[1] else np.zeros((A.shape[0], 1))
