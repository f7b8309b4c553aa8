"""SVM+ for multi-task learning (Liang and Cherkassky, 2008)."""

from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np

from lupi_cvx.contract import Formulation
from lupi_cvx.convex import Result
from lupi_cvx.formulations.svm import SVM
from lupi_cvx.formulations.terms import problem, symbols, variables
from lupi_cvx.model import Model
from lupi_cvx.training import TrainingData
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

    def build(self, data: TrainingData) -> cp.Problem:
        members = list(_members(data).values())
        on_Z = self.view == "Z" or (self.view is None and data.Z is not None)
        Z = data.require_Z("view='Z'") if on_Z else data.X
        w, _ = variables(data.X, intercept=False)  # the offsets would make b redundant
        v = cp.Variable((Z.shape[1], len(members)), name="group_v" if on_Z else "group_w")
        offsets = cp.Variable(len(members), name="group_b")
        by_group = cp.hstack([Z[rows] @ v[:, r] + offsets[r] for r, rows in enumerate(members)])
        f = data.X @ w + by_group[np.argsort(np.concatenate(members))]
        C, gamma = symbols(C=self.C, gamma=self.gamma)
        return problem(
            {
                "ridge": cp.sum_squares(w) / 2,
                "group_ridge": gamma / 2 * cp.sum_squares(v),
                "margin": C * (data.weights @ cp.pos(1 - cp.multiply(data.y, f))),
            }
        )

    def model(self, data: TrainingData, result: Result) -> Model:
        values, members = result.values, _members(data)
        view, v = ("Z", values["group_v"]) if "group_v" in values else ("X", values["group_w"])
        # The mean offset is the shared model's intercept, which serves a new group.
        sizes = [data.weights[rows].sum() for rows in members.values()]
        b = np.average(values["group_b"], weights=sizes)
        parts = zip(members, v.T, values["group_b"] - b, strict=True)
        corrections = {group: Model(v_r, b_r, view=view) for group, v_r, b_r in parts}
        return Model(values["w"], b, data.classes, corrections=corrections)

    def baseline(self) -> SVM:
        return SVM(self.C)


def _members(data: TrainingData) -> dict[Any, np.ndarray]:
    """The row numbers of each group, in the order of the sorted labels."""
    if data.groups is None:
        raise ValueError(
            "groups is missing, and SVMPlusMTL needs it. Pass groups=groups to Data, or to an "
            "estimator's fit. A search passes it on only with metadata routing enabled."
        )
    groups, index = np.unique(data.groups, return_inverse=True)
    members = {r: np.flatnonzero(index == k) for k, r in enumerate(groups.tolist())}
    if pure := [r for r, rows in members.items() if not np.ptp(data.y[rows])]:
        raise ValueError(
            f"groups {pure} each hold one class, so their offsets could grow without limit. "
            "Merge them with other groups, or drop their rows."
        )
    return members
