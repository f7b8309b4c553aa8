"""Findings: answers that are optimal and yet useless, and the tests that detect them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from lupi_cvx.data import stack
from lupi_cvx.features.scaling import EPSILON, principal_axes
from lupi_cvx.validation import Matrix


@dataclass(frozen=True)
class Finding:
    """Something about a fit that its status does not tell.

    Attributes
    ----------
    code : str
        A fixed word to test for: "collapsed", "no_minimiser", "negligible" or your own.
    message : str
        What happened and what to do about it.
    point : dict, optional
        Exact optimal values of some variables. ``fit`` moves there and certifies again.
    """

    code: str
    message: str
    point: dict[str, Any] | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def constant_is_optimal(
    X: Matrix, Z: Matrix, y: np.ndarray, cost: np.ndarray, delta: float | None, b: float
) -> bool:
    """Decide whether SVM+ has the optimum ``w = 0``, ``v = 0`` with intercept b of 0 or ±1.

    The slacks there are ``1 − yb``. The point is optimal exactly when multipliers exist with
    ``[X 1]'(α∘y) = 0`` and ``[Z 1]'(α + β − C) = 0`` that are complementary to it. Only the
    column spaces matter, so the test does not depend on the scale of the data, of C or of γ.
    """
    cost = cost / cost.mean()
    cap = np.full(len(y), np.inf) if delta is None else (1 + delta) * cost
    student, slack = _span_with_ones(X).T, _span_with_ones(Z).T
    alpha = np.column_stack([np.where(y * b < 0, cap, 0), cap])  # ζ > 0 puts α at its cap
    beta = np.column_stack([np.zeros(len(y)), np.where(y * b > 0, cap, 0)])  # ξ > 0 needs β = 0
    both = sparse.hstack([sparse.eye_array(len(y))] * 2)
    programme = linprog(
        np.zeros(2 * len(y)),
        A_ub=both if b else None,
        b_ub=cap if b else None,
        A_eq=sparse.block_array([[student * y, None], [slack, slack]]),
        b_eq=np.r_[np.zeros(student.shape[0]), slack @ cost],
        bounds=np.vstack([alpha, beta]),
    )
    return bool(programme.success)


def missing_minimiser(design: Matrix, y: np.ndarray, held: Matrix | None = None) -> list[Finding]:
    """Report it if the logistic loss of the scores ``design @ θ`` has no minimiser.

    That is so exactly when some θ has ``held @ θ = 0``, no negative margin and one positive
    margin. The largest sum of margins within [0, 1] is then at least 1, and otherwise 0.
    """
    if design.shape[1] == 0:
        return []
    basis = _span(design if held is None else stack([design, held]))
    margins, fixed = basis[: len(y)] * y[:, None], basis[len(y) :]
    programme = linprog(
        -margins.sum(axis=0),
        A_ub=stack([margins, -margins]),
        b_ub=np.repeat([1.0, 0.0], len(y)),
        A_eq=fixed,
        b_eq=np.zeros(fixed.shape[0]),
        bounds=(None, None),
    )
    if not programme.success or -programme.fun < 0.5:
        return []
    message = (
        "The logistic loss has no minimiser: an unpenalised direction separates the classes, so "
        "the loss falls for ever along it and the size of the weights is arbitrary. "
        "Add a ridge or a finite radius."
    )
    return [Finding("no_minimiser", message)]


def with_ones(X: Matrix, intercept: bool = True) -> Matrix:
    """Return ``[X 1]``, or X itself where there is no intercept."""
    if not intercept:
        return X
    ones = np.ones((X.shape[0], 1))
    return np.hstack([X, ones]) if isinstance(X, np.ndarray) else sparse.hstack([X, ones], "csr")


def _span(A: Matrix) -> Matrix:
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
    columns = principal_axes(A)[1] * np.sqrt(len(A)) if isinstance(A, np.ndarray) else _span(A)
    return columns if columns.shape[1] else np.zeros((A.shape[0], 1))


def _span_with_ones(A: Matrix) -> sparse.csr_array:
    return sparse.csr_array(with_ones(well_scaled(A)))
