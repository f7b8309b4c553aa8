"""The pieces that the builders are written in."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import cvxpy as cp
import numpy as np

from lupi_cvx.convex import Result
from lupi_cvx.data import Data, stack
from lupi_cvx.findings import Finding, missing_minimiser, with_ones
from lupi_cvx.formulations.base import Formulation
from lupi_cvx.validation import Matrix, check_choice, check_positive

# Each takes the scores f, the labels y and the Huber threshold, and gives one loss a row.
LOSSES: dict[str, Callable[[cp.Expression, np.ndarray, float], cp.Expression]] = {
    "squared": lambda f, y, _: cp.square(f - y) / 2,
    "huber": lambda f, y, delta: cp.huber(f - y, delta) / 2,
    "logistic": lambda f, y, _: cp.logistic(-cp.multiply(y, f)),
    "hinge": lambda f, y, _: cp.pos(1 - cp.multiply(y, f)),
    "squared_hinge": lambda f, y, _: cp.square(cp.pos(1 - cp.multiply(y, f))) / 2,
}


@dataclass(frozen=True, eq=False)
class RiskMinimization(Formulation):
    """A formulation with a choice of ``loss`` and ``intercept``. The loss decides the task."""

    accepts_missing_Z = True
    huber_delta: float = field(default=1.0, kw_only=True)

    if TYPE_CHECKING:  # subclasses declare these fields, so as to choose their position

        @property
        def loss(self) -> str: ...
        @property
        def intercept(self) -> bool: ...

    def __post_init__(self) -> None:
        check_choice("loss", self.loss, LOSSES)
        check_choice("intercept", self.intercept, (True, False))
        check_positive("huber_delta", self.huber_delta)

    @property
    def task(self) -> str:
        return "regression" if self.loss in ("squared", "huber") else "binary"

    @property
    def link(self) -> str | None:
        return "logistic" if self.loss == "logistic" else None

    @property
    def loss_options(self) -> dict[str, Any]:
        """The arguments that give another formulation the same loss."""
        return {"loss": self.loss, "intercept": self.intercept, "huber_delta": self.huber_delta}

    def risk(self, scores: cp.Expression, data: Data, label: str = "loss") -> cp.Expression:
        """The weighted mean loss of ``scores`` on the labelled rows of ``data``."""
        losses = LOSSES[self.loss](scores, data.y, self.huber_delta)
        return (data.weights / data.weights.sum() @ losses).set_label(label)

    def diagnose_unpenalised(
        self, result: Result, X: Matrix, y: np.ndarray, held: Sequence[Matrix] = ()
    ) -> list[Finding]:
        """The findings where weights on X may grow so long as the scores of ``held`` do not."""
        if self.loss != "logistic" or any(rows is X for rows in held):
            return []
        # Separated rows can only have zero multipliers, so checked positive ones rule them out.
        if result.certificate.lower > 0 and np.min(result.multipliers.get("loss", 0.0)) > 0:
            return []
        fixed = with_ones(stack(list(held)), self.intercept) if held else None
        return missing_minimiser(with_ones(X, self.intercept), y, fixed)


class LinearModel:
    """The variables of ``x ↦ x'w + b``. Calling it on a matrix gives the rows' scores."""

    def __init__(self, X: Matrix, intercept: bool = True, names: str = "wb") -> None:
        self.weights = cp.Variable(X.shape[1], name=names[0])
        self.intercept = cp.Variable(name=names[1]) if intercept else None
        self._scores: list[tuple[Matrix, cp.Expression]] = []

    def __call__(self, X: Matrix) -> cp.Expression:
        # CVXPY copies a matrix each time it enters an expression, so each enters only once.
        for seen, scores in self._scores:
            if seen is X:
                return scores
        scores = X @ self.weights if self.intercept is None else X @ self.weights + self.intercept
        self._scores.append((X, scores))
        return scores


def quadratic(coefficient: float, t: cp.Expression, label: str) -> list[cp.Expression]:
    """The term ``coefficient · ‖t‖²/2``, or no term if the coefficient is zero."""
    return [(float(coefficient) / 2 * cp.sum_squares(t)).set_label(label)] if coefficient else []


def ball(t: cp.Expression, radius: float | None, label: str) -> list[cp.Constraint]:
    """The constraint ``‖t‖ ≤ radius``, or no constraint if the radius is None or infinite."""
    return [] if is_unlimited(radius) else [(cp.norm(t) <= radius).set_label(label)]


def is_unlimited(radius: float | None) -> bool:
    """Whether ``radius`` stands for no ball."""
    return radius is None or radius == math.inf


def check_radius(name: str, radius: float | None) -> None:
    """Check that a radius is positive or None."""
    if radius is not None:
        check_positive(name, radius, infinite=True)


def joined(blocks: list[cp.Expression]) -> cp.Expression:
    """The entries of all blocks as one vector."""
    return blocks[0] if len(blocks) == 1 else cp.hstack(blocks)


def root_mean(t: cp.Expression) -> cp.Expression:
    """``t/√m``, whose squared norm is the mean square of the m entries of t."""
    return t / math.sqrt(t.size)


def minimize(terms: list[cp.Expression], constraints: list[cp.Constraint]) -> cp.Problem:
    """The problem of minimising the sum of ``terms``, each of which keeps its label."""
    return cp.Problem(cp.Minimize(sum(terms[1:], terms[0])), constraints)
