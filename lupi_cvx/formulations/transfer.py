"""Margin and rank transfer (Sharmanska, Quadrianto and Lampert, 2013)."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np

from lupi_cvx.data import Data
from lupi_cvx.formulations.svm import SVM
from lupi_cvx.formulations.teachers import Taught
from lupi_cvx.formulations.terms import LinearModel, minimize, quadratic
from lupi_cvx.validation import check_count, check_positive


@dataclass(frozen=True, eq=False)
class Transfer(Taught):
    """An SVM that asks for a large margin only where the teacher has one."""

    task = "binary"
    teacher: Any = field(default=SVM())
    C: float = 1.0
    epsilon: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("C", self.C)
        check_positive("epsilon", self.epsilon)

    def prepare(self, data: Data) -> Data:
        # A margin needs a label, so the teacher is not asked about unlabelled rows.
        scored = super().prepare(data.replace(X_unlabelled=None, Z_unlabelled=None))
        return scored.replace(X_unlabelled=data.X_unlabelled, Z_unlabelled=data.Z_unlabelled)

    def scores(self, data: Data) -> np.ndarray:
        """The teacher's score of each labelled row, or NaN where it has none."""
        scores = np.full(len(data.y), np.nan)
        scores[self.is_scored(data)[: len(data.y)]] = data.teacher_scores
        return scores

    def required(self, margins: np.ndarray) -> np.ndarray:
        """ρ: the teacher's margins raised to ε, and the ordinary 1 where it has none."""
        return np.where(np.isnan(margins), 1.0, np.maximum(self.epsilon, margins))

    def baseline(self) -> SVM:
        return SVM(self.C)


@dataclass(frozen=True, eq=False)
class MarginTransfer(Transfer):
    """``min ‖w‖²/2 + Σ Cᵢ max(0, ρᵢ − yᵢ(xᵢ'w + b))``, with ``ρ = max(ε, y∘t)``.

    The teacher's scores are t, so rows that it finds hard ask little of the student. A row with
    no Z has ``ρ = 1``.

    Parameters
    ----------
    teacher, teacher_view
        As in `AnchoredERM`. The default is ``SVM(C=1)`` on the raw Z.
    C : float
        Row i costs ``Cᵢ = C · weights[i]``.
    epsilon : float
        ε > 0, the margin asked of rows that the teacher gets wrong.
    """

    def build(self, data: Data) -> cp.Problem:
        f, rho = LinearModel(data.X), self.required(data.y * self.scores(data))
        hinge = self.C * data.weights @ cp.pos(rho - cp.multiply(data.y, f(data.X)))
        return minimize([*quadratic(1, f.weights, "ridge"), hinge.set_label("margin")], [])


@dataclass(frozen=True, eq=False)
class RankTransfer(Transfer):
    """``min ‖w‖²/2 + Σ Cᵢⱼ max(0, ρᵢⱼ − (xᵢ − xⱼ)'w)``, with ``ρᵢⱼ = max(ε, tᵢ − tⱼ)``.

    The sum runs over pairs of a positive row i and a negative row j. A ranking has no intercept,
    so b puts the score zero midway between the two classes' mean scores.

    Parameters
    ----------
    teacher, teacher_view, epsilon
        As in `MarginTransfer`.
    C : float
        A pair costs ``Cᵢⱼ = C · weights[i] · weights[j]``.
    max_pairs : int, keyword only
        Where there are more pairs, this many are drawn without replacement, and their costs are
        raised in proportion. The certificate is then for that sample.
    random_state : int, keyword only
        The seed of the draw.
    """

    max_pairs: int = field(default=10_000, kw_only=True)
    random_state: int = field(default=0, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("max_pairs", self.max_pairs)
        check_count("random_state", self.random_state, least=0)

    def build(self, data: Data) -> cp.Problem:
        w, b = cp.Variable(data.X.shape[1], name="w"), cp.Variable(name="b")
        (i, j), t, s, positive = self.pairs(data), self.scores(data), data.weights, data.y > 0
        sampled = len(i) / (positive.sum() * (~positive).sum())
        cost, rho = self.C * s[i] * s[j] / sampled, self.required(t[i] - t[j])
        hinge = cost @ cp.pos(rho - (data.X[i] - data.X[j]) @ w)
        midpoint = data.X.T @ (s / np.where(positive, s @ positive, s @ ~positive)) / 2
        return minimize(
            [*quadratic(1, w, "ridge"), hinge.set_label("margin")],
            [(midpoint @ w + b == 0).set_label("threshold")],
        )

    def pairs(self, data: Data) -> tuple[np.ndarray, np.ndarray]:
        """Return the row numbers i and j of each pair, in the order of the multipliers."""
        y = data.encode(self.task).y
        positive, negative = np.flatnonzero(y > 0), np.flatnonzero(y < 0)
        count = len(positive) * len(negative)
        rng = np.random.default_rng(self.random_state)
        drawn = np.sort(rng.choice(count, min(count, self.max_pairs), replace=False))
        return positive[drawn // len(negative)], negative[drawn % len(negative)]
