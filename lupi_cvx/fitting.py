"""From data to predictions: features, build, solve, diagnose."""

from __future__ import annotations

import os
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from lupi_cvx import model
from lupi_cvx.contract import Formulation, check_formulation, gives_way, prepare_alike, prepared
from lupi_cvx.convex import Result, Table
from lupi_cvx.convex.reports.table import html_fields
from lupi_cvx.convex.solve import Series, write_back
from lupi_cvx.convex.threads import one_thread
from lupi_cvx.data import Data, MissingZError
from lupi_cvx.default_model import check_scores, check_shapes
from lupi_cvx.diagnostics.infeasibility import remedies
from lupi_cvx.features import Stage
from lupi_cvx.features.pickling import plain_stage, restored_stage
from lupi_cvx.findings import Finding
from lupi_cvx.margins import margin_table
from lupi_cvx.model import Model
from lupi_cvx.students import predictors
from lupi_cvx.training import Stages, TrainingData, as_given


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


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Model):
    """The whole record of a fit: a student that predicts from raw X, and the evidence for it.

    It holds the training rows, those of Z included, and so does its pickle. Ship ``student``.

    Attributes
    ----------
    student : Model
        The predictor alone, with nothing of Z.
    coef, intercept
        In the units of the raw X. A kernel model has no ``coef``.
    result : Result
        Status, certificate, multipliers, and the variables in the features' coordinates.
    findings : list of Finding
    features : tuple of Stage
        Fitted copies of the feature stages, in order.
    teacher : Fit, scikit-learn model or None
        The teacher, if it was fitted here: a formulation's `Fit`, or a fitted copy of a model.
    privileged : Model or None
        What was learned on raw Z: the second view, the slack function or the teacher.
    description : str
        The formulation, the data's shape and the features.
    """

    result: Result
    findings: list[Finding]
    features: tuple[Stage, ...]
    teacher: Any
    privileged: Model | None
    description: str

    @property
    def student(self) -> Model:
        """What prediction from X needs, and no more. Corrections that read Z are left out."""
        return self.shared if self.reads_Z else self._alone()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Refuse, since no file holds a whole fit: save ``student`` or ``result``."""
        raise ValueError(
            "A Fit has no file of its own. Call fit.student.save for the model or "
            "fit.result.save for the certificate, or pickle the fit to keep everything."
        )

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
        if self.classes is not None and self.weights.ndim == 1:
            negative, positive = self.classes.tolist()
            lines.append(f"predicts {positive!r} where the score is positive, else {negative!r}")
        if isinstance(self.teacher, Fit):
            lines.append(f"teacher  {self.teacher.result.status}")
        lines += [_wrap(f"finding  {finding}") for finding in self.findings] or ["findings none"]
        return "\n".join(lines)

    def __getstate__(self) -> dict[str, Any]:
        teacher = self.teacher
        privileged: Any = self.privileged
        if privileged is not None:
            privileged = "teacher" if privileged is teacher else model.plain(privileged)
        return super().__getstate__() | {
            "result": self.result.__getstate__(),
            "findings": [
                (finding.code, finding.message, finding.point) for finding in self.findings
            ],
            "features": [plain_stage(stage) for stage in self.features],
            "teacher": teacher.__getstate__() if isinstance(teacher, Fit) else teacher,
            "privileged": privileged,
            "description": self.description,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "version" not in state:
            return
        teacher, privileged = state["teacher"], state["privileged"]
        if isinstance(teacher, dict):
            teacher = unpickled(Fit, teacher)
        if privileged is not None:
            privileged = teacher if privileged == "teacher" else model.restored(privileged)
        vars(self).update(
            result=unpickled(Result, state["result"]),
            findings=[Finding(*finding) for finding in state["findings"]],
            features=tuple(map(restored_stage, state["features"])),
            teacher=teacher,
            privileged=privileged,
            description=state["description"],
        )


GroupedFit = Fit  # the name in pickles from 0.1.0


def unpickled(kind: Any, state: dict[str, Any]) -> Any:
    """Return the object of the class ``kind`` whose ``__getstate__`` gave ``state``."""
    new = object.__new__(kind)
    new.__setstate__(state)
    return new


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
    features : Standardize, CCA, Kernel, KnowledgeTransfer or a list of them, optional
        Applied in order, to both views. Radii and penalties act on the transformed columns.
        Copies are fitted, and the objects passed in stay as they are.
        A teacher that is a formulation learns from the transformed columns too.
    solver : str
        "auto", "newton", or the name of an installed CVXPY solver.
    tol : float
        The largest relative duality gap that counts as optimal. A teacher that is a formulation
        is fitted with the same ``solver`` and ``tol``.

    Raises
    ------
    FitError
        If the problem is infeasible or unbounded.

    Warns
    -----
    FitWarning
        If the answer is uncertified, and once for each finding.
    """
    check_formulation(formulation)
    fitted = Fitter(data, features, solver, tol, once=True).fit(formulation)
    for message in cautions(formulation, fitted):
        warnings.warn(message, FitWarning, stacklevel=3)
    return fitted


class Fitter:
    """Fits formulations to one data set, and keeps of each fit what the next can use."""

    def __init__(
        self,
        data: Data,
        features: Any = None,
        solver: str = "auto",
        tol: float = 1e-6,
        once: bool = False,
    ) -> None:
        self.series = Series(solver, tol, once=once)
        self.raw, self.stages = as_given(data), Stages(features)
        self._prepared: list[tuple[Formulation, TrainingData]] = []
        self._checked: np.ndarray | None = None

    @one_thread()
    def fit(self, formulation: Formulation) -> Fit:
        """As `fit`, but with no warning of its own."""
        name, data = type(formulation).__name__, self._training_data(formulation)
        through = "".join(f" → {type(stage).__name__}" for stage in data.features)
        description = f"{formulation}\non {self.raw}{through}"
        try:
            problem = formulation.build(data)
        except MissingZError:
            if not gives_way(formulation, data):
                raise
            formulation = formulation.baseline()
            problem = formulation.build(data := prepared(formulation, data))
        if not isinstance(problem, cp.Problem):
            raise ValueError(
                f"{name}.build must return a cp.Problem, got {type(problem).__name__}."
            )
        is_read_by_default = type(formulation).model is Formulation.model
        if is_read_by_default:  # no need to solve before refusing
            check_shapes(name, data, {x.name(): x.shape for x in problem.variables()})
        write_back(problem, result := self.series.solve(problem))
        if result.status in ("infeasible", "unbounded") or not _has_point(result):
            raise FitError(_failure(formulation, data, problem, result), result)

        # The forms of a series share ``a`` only if they have the same rows, and so the same scores.
        if is_read_by_default and result.form.a is not self._checked:
            is_general = check_scores(formulation, data, problem, result)
            self._checked = result.form.a if is_general else None
        findings = list(formulation.diagnose(data, result) or ())
        for finding in findings:
            if finding.point is not None:
                result = result.at(finding.point)
        has_collapsed = any(finding.code == "collapsed" for finding in findings)
        student, privileged = predictors(formulation, self.raw, data, result, has_collapsed)
        return Fit(
            **vars(student),
            result=result,
            findings=findings,
            features=data.features,
            teacher=data.teacher,
            privileged=privileged,
            description=description,
        )

    def _training_data(self, formulation: Formulation) -> TrainingData:
        for earlier, data in self._prepared:
            if prepare_alike(earlier, formulation):
                return data
        options = {"solver": self.series.solver, "tol": self.series.tol}
        data = prepared(formulation, self.raw, self.stages, **options)
        self._prepared.append((formulation, data))
        return data


def cautions(formulation: Formulation, fitted: Fit) -> list[str]:
    """What to warn of: each finding, and an answer that is uncertified."""
    messages = [finding.message for finding in fitted.findings]
    if fitted.result.status != "optimal":
        messages.append(f"{type(formulation).__name__} is uncertified: {fitted.result.reason}")
    return messages


def _has_point(result: Result) -> bool:
    return bool(result.values) and all(np.isfinite(x).all() for x in result.values.values())


def _failure(formulation: Formulation, data: Data, problem: cp.Problem, result: Result) -> str:
    sentences = [f"{type(formulation).__name__} is {result.status}: {result.reason}."]
    if result.status == "infeasible":
        sentences += remedies(formulation, problem, result)
        if not data.kept.all():
            sentences.append("Rows are numbered after dropping those of weight zero.")
    return " ".join(sentences)


def _wrap(text: str) -> str:
    return textwrap.fill(text, width=100, subsequent_indent=" " * 9)
