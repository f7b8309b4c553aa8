"""From what a formulation's ``model`` returns to predictors on the raw columns."""

from dataclasses import replace

import numpy as np

from lupi_cvx.contract import Formulation
from lupi_cvx.convex import Result
from lupi_cvx.data import Data
from lupi_cvx.model import Model
from lupi_cvx.training import TrainingData

TIE_BREAK = 1e-300  # a score that is zero for every purpose but its sign


def predictors(
    formulation: Formulation, raw: Data, data: TrainingData, result: Result, has_collapsed: bool
) -> tuple[Model, Model | None]:
    """Return the student, and what was learned on Z, each on the columns of ``raw``."""
    name, found = type(formulation).__name__, formulation.model(data, result)
    student, privileged = found if isinstance(found, tuple) and len(found) == 2 else (found, None)
    is_student = isinstance(student, Model) and student.view == "X"
    if not (is_student and isinstance(privileged, Model | None)):
        raise ValueError(
            f"{name}.model must return an lc.Model on X, or a pair of that and a model on Z; "
            f"got {found!r}."
        )
    if student.link is None and formulation.link is not None:
        student = replace(student, link=formulation.link)
    if student.classes is not None and (np.diff(order := np.argsort(student.classes)) < 0).any():
        student = _reordered(student, order)
    if has_collapsed:
        student = _for_the_larger_class(student, data)
    student = _on_raw_columns(name, student, raw, data)
    if privileged is None:
        is_on_Z = data.teacher_view == "Z" and isinstance(data.teacher, Model)
        return student, data.teacher if is_on_Z else None
    return student, _on_raw_columns(name, replace(privileged, view="Z"), raw, data)


def _reordered(model: Model, order: np.ndarray) -> Model:
    """The same predictor with its classes in sorted order, which is how estimators read scores."""
    w, b = model.weights, np.broadcast_to(model.intercept, model.weights.shape[1:])
    w, b = (-w, -b) if w.ndim == 1 else (w[:, order], b[order])
    classes = None if model.classes is None else model.classes[order]
    corrections = {group: _reordered(g, order) for group, g in model.corrections.items()}
    return replace(model, weights=w, intercept=b, classes=classes, corrections=corrections)


def _for_the_larger_class(student: Model, data: TrainingData) -> Model:
    """A student that scores every row zero would predict whichever label sorts first."""
    if data.task != "binary" or student.weights.any():
        return student
    is_positive = data.weights @ data.y > 0
    if (student.intercept > 0) == is_positive:
        return student
    return replace(student, intercept=TIE_BREAK * is_positive)


def _on_raw_columns(name: str, model: Model, raw: Data, data: TrainingData) -> Model:
    view = model.view
    seen, given = (getattr(rows, f"{view}_blocks") for rows in (data, raw))
    if not seen or model.n_features_in_ != seen[0].shape[1]:
        raise ValueError(
            f"{name}.model gave weights for {model.n_features_in_} columns of {view}, but build "
            f"saw {seen[0].shape[1] if seen else 'none'}. Give one row of weights for each."
        )
    corrections = {r: _on_raw_columns(name, g, raw, data) for r, g in model.corrections.items()}
    maps = [getattr(stage, f"{view}_map_") for stage in data.features]
    on_raw = model.after(maps, given[0].shape[1], getattr(raw, f"{view}_columns"))
    return replace(on_raw, corrections=corrections) if corrections else on_raw
