"""Deciding whether a loss falls for ever, so that no weights minimize it."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from lupi_cvx.convex import Result
from lupi_cvx.diagnostics.spans import span, with_ones
from lupi_cvx.findings import Finding
from lupi_cvx.training import TrainingData
from lupi_cvx.validation import Matrix, dense, stack


def separation(
    result: Result, X: Matrix, y: np.ndarray, intercept: bool, held: Sequence[Matrix] = ()
) -> list[Finding]:
    """The findings of a logistic "loss" whose weights may grow while ``held`` keeps its scores."""
    # Separated rows can only have zero multipliers, so checked positive ones rule them out.
    if result.certificate.lower > 0 and np.min(result.multipliers.get("loss", 0.0)) > 0:
        return []
    fixed = with_ones(stack(list(held)), intercept) if held else None
    return missing_minimizer(with_ones(X, intercept), y, fixed)


def joint_separation(
    data: TrainingData, is_free: Sequence[bool], nu: float, intercept: bool
) -> list[Finding]:
    """The same for a logistic model on each view, given which have no ridge, and the weight ν."""

    def free(rows: Matrix, has_no_ridge: bool) -> Matrix:
        return sparse.csr_array(with_ones(rows if has_no_ridge else rows[:, :0], intercept))

    privileged = data.privileged_view()
    X, Z = (stack(list(blocks)) for blocks in zip(*data.pairs, strict=True))
    design = sparse.block_diag([free(data.X, is_free[0]), free(privileged.X, is_free[1])], "csr")
    gaps = sparse.hstack([free(X, is_free[0]), -free(Z, is_free[1])], "csr")
    return missing_minimizer(
        dense(design) if isinstance(data.X, np.ndarray) else design,
        np.r_[data.y, privileged.y],
        dense(gaps) if nu else None,
    )


def absent_classes(targets: np.ndarray, classes: np.ndarray) -> list[Finding]:
    """The findings of a cross-entropy with free intercepts, given each row's weight by class."""
    shares = targets.sum(axis=0)
    absent = classes[shares <= np.finfo(float).eps * shares.sum()]
    message = (
        f"The teacher gives the classes {absent.tolist()} no probability on any row, so the "
        "loss falls for ever as their intercepts do. Lower imitation, or raise temperature."
    )
    return [Finding("no_minimiser", message)] if absent.size else []


def missing_minimizer(design: Matrix, y: np.ndarray, held: Matrix | None = None) -> list[Finding]:
    """Report it if the logistic loss of the scores ``design @ θ`` has no minimizer.

    That is so exactly when some θ has ``held @ θ = 0``, no negative margin and one positive
    margin. The largest sum of margins within [0, 1] is then at least 1, and otherwise 0.
    """
    if design.shape[1] == 0:
        return []
    basis = span(design if held is None else stack([design, held]))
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
        "The logistic loss has no minimiser: an unpenalized direction separates the classes, so "
        "the loss falls for ever along it and the size of the weights is arbitrary. "
        "Add a ridge or a finite radius."
    )
    return [Finding("no_minimiser", message)]
