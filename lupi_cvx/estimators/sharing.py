"""What the problems of one estimator do once between them: fit features, and evaluate a kernel."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lupi_cvx.contract import Formulation
from lupi_cvx.data import Data
from lupi_cvx.features.kernels import NAMED, KernelMap, row_keys
from lupi_cvx.features.stage import AffineMap
from lupi_cvx.fitting import Fit, Fitter, FitWarning, cautions
from lupi_cvx.model import Model
from lupi_cvx.training import training_data
from lupi_cvx.validation import stack

MOST_WEIGHTS = 2**24  # of a joint model, which has one for each kernel row and problem


class Fitters:
    """Makes the `Fitter` of each problem. One with the rows of the last takes over its features."""

    def __init__(self, solver: str, tol: float) -> None:
        self.solver, self.tol = solver, tol
        self._last: Fitter | None = None

    def of(self, problem: Data, features: Any, once: bool = True) -> Fitter:
        fitter = Fitter(problem, features, self.solver, self.tol, once)
        if self._last is not None and self._last.raw.X is problem.X:
            for task, made in self._last.stages.made.items():
                labels = training_data(problem, task)
                fitter.stages.made[task] = made.replace(y=labels.y, classes=labels.classes)
        self._last = fitter
        return fitter


def warned(fitter: Fitter, formulation: Formulation) -> Fit:
    """Fit, with the warnings of `lupi_cvx.fit`."""
    fit = fitter.fit(formulation)
    for message in cautions(formulation, fit):
        warnings.warn(message, FitWarning, stacklevel=2)
    return fit


def joined(students: list[Model]) -> list[Model]:
    """Return one model with the scores of all students, or them if their features differ."""
    first, weights = students[0], [student.weights for student in students]
    if len(students) == 1 or not all(_are_alike(first, student) for student in students):
        return students
    joint: dict[str, Any] = {"classes": None, "intercept": [each.intercept for each in students]}
    if not first.maps:
        return [replace(first, weights=np.column_stack(weights), **joint)]
    kernels: list[Any] = [student.maps[-1] for student in students]
    rows, known = stack([kernel.rows for kernel in kernels]), dict[bytes, int]()
    places = [known.setdefault(key, len(known)) for key in row_keys(rows)]
    if len(known) * len(students) > MOST_WEIGHTS:
        return students
    W = np.zeros((len(known), len(students)))
    owners = np.repeat(range(len(students)), [len(w) for w in weights])
    np.add.at(W, (np.array(places), owners), np.concatenate(weights))
    kernel = replace(kernels[0], rows=rows[np.unique(places, return_index=True)[1]])
    return [replace(first, weights=W, maps=(*first.maps[:-1], kernel), **joint)]


def _are_alike(one: Model, other: Model) -> bool:
    """Whether both give one score, and their maps differ at most in the rows of a last kernel."""
    if other.corrections or other.weights.ndim > 1 or len(one.maps) != len(other.maps):
        return False
    if not one.maps:
        return True
    *leading, (a, b) = zip(one.maps, other.maps, strict=True)
    return (
        isinstance(a, KernelMap)
        and isinstance(b, KernelMap)
        and b.projection is None  # a student from an earlier release may still have one
        and b.triangle is None
        and _is_same(a.function, b.function)
        and all(_is_same(*pair) for pair in leading)
    )


def _is_same(a: Any, b: Any) -> bool:
    if isinstance(a, AffineMap) and isinstance(b, AffineMap):
        return np.array_equal(a.mean, b.mean) and np.array_equal(a.matrix, b.matrix)
    if isinstance(a, partial) and isinstance(b, partial) and a.func in NAMED.values():
        return a.func is b.func and a.keywords == b.keywords
    return a is b
