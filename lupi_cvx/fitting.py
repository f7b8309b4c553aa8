"""From data to predictions: features, build, solve, diagnose."""

from __future__ import annotations

import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from sklearn.base import clone

from lupi_cvx.convex import Result, Table, solve
from lupi_cvx.convex.reports.table import html_fields
from lupi_cvx.convex.threads import one_thread
from lupi_cvx.data import Data
from lupi_cvx.features import Stage
from lupi_cvx.findings import Finding
from lupi_cvx.formulations.base import Formulation, check_data
from lupi_cvx.margins import margin_table
from lupi_cvx.model import GroupedModel, Model, fold
from lupi_cvx.validation import check_positive


class FitError(ValueError):
    """The problem gave no model: it is infeasible or unbounded, or no solver found a point.

    Attributes
    ----------
    result : Result
        It holds the checked ray, and names the rows that conflict.
    """

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.result)


class FitWarning(UserWarning):
    """A fit is uncertified, or has a finding."""


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Model):
    """A student that predicts from raw X, with the evidence that it is optimal.

    Attributes
    ----------
    coef, intercept
        In the units of the raw X. A kernel model has no ``coef``.
    result : Result
        Status, certificate, multipliers, and the variables in the features' coordinates.
    findings : list of Finding
    features : tuple of Stage
        Fitted copies of the feature stages, in order.
    teacher : Fit or None
        The teacher, if it was a formulation and so was fitted here.
    privileged : Model or None
        What was learned on raw Z: the second view, the slack function or the teacher.
    description : str
        The formulation, the data's shape and the features.
    """

    result: Result
    findings: list[Finding]
    features: tuple[Stage, ...]
    teacher: Fit | None
    privileged: Model | None
    description: str

    def kkt(self) -> Table:
        """Tabulate each training row's margin ``y·f(x)``, slack, multipliers and role."""
        return margin_table(self.result)

    @property
    def support(self) -> np.ndarray:
        """The support vectors, found by complementarity, among the rows of positive weight."""
        table = self.kkt()
        return table["row"][table["alpha"] > 0]

    def _repr_html_(self) -> str:
        findings = {f"finding {k + 1}": str(finding) for k, finding in enumerate(self.findings)}
        return html_fields(
            {"model": self.description.replace("\n", " "), **self.result.summary(), **findings}
        )

    def __repr__(self) -> str:
        lines = [self.description, str(self.result)]
        if self.classes is not None and self._weights.ndim == 1:
            negative, positive = self.classes.tolist()
            lines.append(f"predicts {positive!r} where the score is positive, else {negative!r}")
        if self.teacher is not None:
            lines.append(f"teacher  {self.teacher.result.status}")
        lines += [_wrap(f"finding  {finding}") for finding in self.findings] or ["findings none"]
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class GroupedFit(GroupedModel, Fit):
    """A `Fit` whose predictions need each row's group: ``predict(X, groups=groups)``."""


@one_thread()
def fit(
    formulation: Formulation,
    data: Data,
    features: Stage | Sequence[Stage] | None = None,
    solver: str = "auto",
    tol: float = 1e-6,
) -> Fit:
    """Fit ``formulation`` to ``data`` and certify the answer.

    Parameters
    ----------
    formulation : Formulation
    data : Data
    features : Standardize, CCA, Kernel or a list of them, optional
        Applied in order, to both views. Radii and penalties act on the transformed columns.
        Copies are fitted, and the objects passed in stay as they are.
    solver : str
        "auto", "newton", or the name of an installed CVXPY solver.
    tol : float
        The largest relative duality gap that counts as optimal.

    Raises
    ------
    FitError
        If the problem is infeasible or unbounded.

    Warns
    -----
    FitWarning
        If the answer is uncertified, and once for each finding.
    """
    if not isinstance(formulation, Formulation):
        raise ValueError(f"formulation must be an instance such as SVM(C=1), got {formulation!r}.")
    check_data(formulation, data)
    check_positive("tol", tol)
    stages = formulation.stages(_fresh_stages(features))
    name = type(formulation).__name__

    raw = data = formulation.prepare(data.replace(teacher=None, teacher_scores=None))
    for stage in stages:
        data = stage.fit_data(data)
    problem = formulation.build(data)
    _check_student(name, problem, data)
    result = solve(problem, solver=solver, tol=tol)
    _check_solved(name, result, data)

    findings = list(formulation.diagnose(data, result) or ())
    for finding in findings:
        if finding.point is not None:
            result = result.at(finding.point)
        warnings.warn(finding.message, FitWarning, stacklevel=3)
    if (point := formulation.break_ties(data, result)) is not None:
        preferred = result.at(point)
        result = preferred if preferred.status == "optimal" else result
    if result.status != "optimal":
        warnings.warn(f"{name} is uncertified: {result.reason}", FitWarning, stacklevel=3)

    maps = [stage.X_map_ for stage in stages]
    corrections, mean_offset = _corrections(raw, stages, result)
    student = fold(maps, result.values["w"], result.values.get("b", 0.0) + mean_offset)
    through = "".join(f" → {type(stage).__name__}" for stage in stages)
    kind = partial(GroupedFit, corrections=corrections) if corrections else Fit
    return kind(
        "X",
        *student,
        classes=raw.classes,
        n_features_in_=raw.X.shape[1],
        columns=raw.X_columns,
        result=result,
        findings=findings,
        features=tuple(stages),
        teacher=raw.teacher,
        privileged=_privileged_model(formulation, raw, data, stages, result),
        description=f"{formulation}\non {raw}{through}",
    )


def _fresh_stages(features: Any) -> list[Stage]:
    if features is None:
        return []
    stages = features if isinstance(features, list | tuple) else [features]
    if not all(isinstance(stage, Stage) for stage in stages):
        raise ValueError(
            f"features must be Standardize(), CCA(), Kernel() or a list of them, got {features!r}."
        )
    return [clone(stage) for stage in stages]


def _check_student(name: str, problem: Any, data: Data) -> None:
    if not isinstance(problem, cp.Problem):
        raise ValueError(f"{name}.build must return a cp.Problem, got {type(problem).__name__}.")
    shapes = {variable.name(): variable.shape for variable in problem.variables()}
    outputs = np.shape(data.classes) if data.task == "multiclass" else ()  # type: ignore[arg-type]
    if shapes.get("w") != (data.X.shape[1], *outputs):
        raise ValueError(
            f"{name}.build must name the student's weights: "
            f"cp.Variable({(data.X.shape[1], *outputs)}, name='w'). Its variables are {shapes}."
        )
    if np.prod(shapes.get("b", ())) not in (1, np.prod(outputs)):
        raise ValueError(f"{name}.build's intercept b has shape {shapes['b']}, not {outputs}.")


def _check_solved(name: str, result: Result, data: Data) -> None:
    w = result.values.get("w")
    if result.status in ("optimal", "uncertified") and w is not None and np.isfinite(w).all():
        return
    message = f"{name} is {result.status}: {result.reason}."
    if result.status == "infeasible":
        message += " Loosen these constraints, with larger slacks or radii."
        if not data.kept.all():
            message += " Rows are numbered after dropping those of weight zero."
    raise FitError(message, result)


def _privileged_model(
    formulation: Formulation, raw: Data, data: Data, stages: list[Stage], result: Result
) -> Model | None:
    v = result.values.get("v")
    if v is None:
        return raw.teacher if raw.teacher_view == "Z" else None
    c = formulation.privileged_intercept(result.values)
    is_model_on_Z = data.Z_blocks and np.shape(v)[:1] == data.Z_blocks[0].shape[1:]
    if not is_model_on_Z or np.size(c) not in (1, np.size(v[0])):
        return None
    return Model(
        "Z",
        *fold([stage.Z_map_ for stage in stages], v, c),
        classes=raw.classes if formulation.privileged_predicts_labels else None,
        n_features_in_=raw.Z_blocks[0].shape[1],
        columns=raw.Z_columns,
    )


def _corrections(raw: Data, stages: list[Stage], result: Result) -> tuple[dict[Any, Model], float]:
    """Read "group_w" (on X) or "group_v" (on Z), with "group_b", as one model for each group.

    Their mean offset is taken out and returned, to be the shared model's intercept.
    """
    values = result.values
    if raw.groups is None or "group_b" not in values or not {"group_w", "group_v"} & {*values}:
        return {}, 0.0
    view, weights = ("X", values["group_w"]) if "group_w" in values else ("Z", values["group_v"])
    maps = [getattr(stage, f"{view}_map_") for stage in stages]
    width, columns = getattr(raw, view).shape[1], getattr(raw, f"{view}_columns")
    groups, group_of_row = np.unique(raw.groups, return_inverse=True)
    mean = float(np.average(values["group_b"][group_of_row], weights=raw.weights))
    parts = zip(groups.tolist(), weights.T, values["group_b"] - mean, strict=True)
    return {r: Model(view, *fold(maps, w, b), None, width, columns) for r, w, b in parts}, mean


def _wrap(text: str) -> str:
    return textwrap.fill(text, width=100, subsequent_indent=" " * 9)
