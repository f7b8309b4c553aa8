"""SVM+ for multi-task learning (Liang and Cherkassky, 2008)."""

from __future__ import annotations

from dataclasses import dataclass, field

import cvxpy as cp
import numpy as np

from lupi_cvx.data import Data
from lupi_cvx.formulations.base import Formulation
from lupi_cvx.formulations.svm import SVM
from lupi_cvx.formulations.terms import LinearModel, joined, minimize, quadratic
from lupi_cvx.validation import check_choice, check_positive


@dataclass(frozen=True)
class SVMPlusMTL(Formulation):
    """``min ‖w‖²/2 + γ Σ‖v_r‖²/2 + Σ Cᵢ max(0, 1 − yᵢ(xᵢ'w + zᵢ'v_r + b_r))``.

    Row i belongs to the group r that ``Data(..., groups=)`` gives it. The groups share w, and
    each has a correction of its own. Predict with ``fit.predict(X, groups=groups)``.

    Parameters
    ----------
    C : float
        Row i costs ``Cᵢ = C · weights[i]``.
    gamma : float
        γ, the ridge on the corrections. As it grows, groups come to differ only in their offsets.
    view : {"X", "Z"}, optional, keyword only
        Which columns z the corrections read. The default is Z where there is one, and otherwise
        X. Corrections on Z need it at prediction time too.
    """

    task = "binary"
    C: float = 1.0
    gamma: float = 1.0
    view: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        check_positive("C", self.C)
        check_positive("gamma", self.gamma)
        check_choice("view", self.view, ("X", "Z", None))

    def prepare(self, data: Data) -> Data:
        if data.groups is None:
            raise ValueError(
                "groups is missing, and SVMPlusMTL needs it. Pass Data(X, y, groups=groups)."
            )
        labels = np.unique(data.groups).tolist()
        data = super().prepare(data)
        members = zip(labels, _members(data), strict=True)
        if pure := [label for label, rows in members if not np.ptp(data.y[rows])]:
            raise ValueError(
                f"groups {pure} each hold one class, so their offsets could grow without limit. "
                "Merge them with other groups, or drop their rows."
            )
        return data

    def build(self, data: Data) -> cp.Problem:
        on_Z = self.view == "Z" or (self.view is None and data.Z is not None)
        Z, members = data.require_Z("view='Z'") if on_Z else data.X, _members(data)
        f = LinearModel(data.X, intercept=False)  # the offsets would make it redundant
        v = cp.Variable((Z.shape[1], len(members)), name="group_v" if on_Z else "group_w")
        offsets = cp.Variable(len(members), name="group_b")
        by_group = joined([Z[rows] @ v[:, r] + offsets[r] for r, rows in enumerate(members)])
        scores = f(data.X) + by_group[np.argsort(np.concatenate(members))]
        hinge = self.C * data.weights @ cp.pos(1 - cp.multiply(data.y, scores))
        ridges = quadratic(1, f.weights, "ridge") + quadratic(self.gamma, v, "group_ridge")
        return minimize([*ridges, hinge.set_label("margin")], [])

    def baseline(self) -> SVM:
        return SVM(self.C)


def _members(data: Data) -> list[np.ndarray]:
    """The row numbers of each group, in the order of the sorted labels."""
    return [np.flatnonzero(data.groups == group) for group in np.unique(np.asarray(data.groups))]
