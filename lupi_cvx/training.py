"""What a builder receives: encoded labels, transformed views and a teacher's scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from lupi_cvx.data import Data
from lupi_cvx.features import CCA, Stage
from lupi_cvx.features.stage import D, as_stages
from lupi_cvx.validation import Matrix, check_choice, read_only

TASKS = ("binary", "multiclass", "regression", "multioutput", "unsupervised")


@dataclass(frozen=True, eq=False, repr=False, init=False)
class TrainingData(Data):
    """`Data` as ``Formulation.build`` sees it, after the features.

    Attributes
    ----------
    y, y_Z_only : ndarray
        ±1 for the task "binary", 0 to k − 1 for "multiclass", floats for "regression", and a
        matrix of floats for "multioutput".
    task : str
    classes : ndarray or None
        The sorted labels of a classification task.
    features : tuple of Stage
        The fitted stages that made these columns.
    teacher_scores : ndarray or None
        For a `Taught` formulation, the teacher's score of each row of ``scored_blocks``.
    scored : ndarray of bool or None
        Which of the labelled, then unlabelled, rows the teacher scored.
    teacher : Fit, scikit-learn model or None
        The teacher, if it was fitted to these rows.
    teacher_view : "X", "Z", "XZ" or None
    """

    task: str = ""
    classes: np.ndarray | None = None
    features: tuple[Stage, ...] = ()
    teacher_scores: np.ndarray | None = None
    scored: np.ndarray | None = None
    teacher: Any = None
    teacher_view: str | None = None

    @property
    def scored_blocks(self) -> list[Matrix]:
        """The matrices of X that the teacher scored: labelled rows, then unlabelled."""
        if self.scored is None:
            return []
        parts = zip(self.X_blocks, np.split(self.scored, [len(self.y)]), strict=False)
        return [X if rows.all() else X[rows] for X, rows in parts if rows.any()]

    @property
    def correlations(self) -> np.ndarray | None:
        """Each column's correlation with Z, if the features end in a `CCA` of both views."""
        if not self.Z_blocks:
            self.require_Z("data.correlations")
        last = self.features[-1] if self.features else None
        if not isinstance(last, CCA) or last.Z_map_ is None:
            return None
        return np.pad(last.correlations_, (0, self.X.shape[1] - len(last.correlations_)))

    @property
    def is_kernel(self) -> bool:
        """Whether the columns of X come from a kernel other than the linear one."""
        return any("X" in stage.kernel_views for stage in self.features)

    def privileged_view(self, user: str = "this formulation") -> Self:
        """As for `Data`, and check that those rows have enough classes to learn from."""
        view = super().privileged_view(user)
        if self.classes is not None:
            absent = np.setdiff1d(self.classes, _decoded(view, view.y)).tolist()
            if absent and self.lacks_some_Z:
                raise ValueError(f"has_Z leaves no row of the classes {absent}; {user} needs some.")
            if len(absent) == len(self.classes) - 1:
                raise ValueError(f"Z_only has only one class, and {user} needs rows of two.")
        return view.replace(features=tuple(stage.of_Z() for stage in self.features))


class Stages(list[Stage]):
    """The stages of one data set, which are fitted once however many formulations ask."""

    def __init__(self, features: Any) -> None:
        super().__init__(as_stages(features))
        self.made: dict[str, TrainingData] = {}


def training_data(data: Data, task: str, stages: Sequence[Stage] = ()) -> TrainingData:
    """Encode the labels for ``task``, then fit each stage and pass the views through it."""
    made = stages.made if isinstance(stages, Stages) else {}
    if task in made:
        return made[task]
    if not (isinstance(data, TrainingData) and data.task == task):
        data = _encoded(as_given(data), task)
    for stage in stages:
        same_units = data.features[-1].kernel_views if data.features else ""
        data = stage.fit_data(data, same_units).replace(features=(*data.features, stage))
    return made.setdefault(task, data)


def as_given(data: Data) -> Data:
    """Return plain `Data`, with the user's own labels."""
    if not isinstance(data, TrainingData):
        return data
    return _as(Data, data).replace(y=_decoded(data, data.y), y_Z_only=_decoded(data, data.y_Z_only))


def _as(kind: type[D], data: Data) -> D:
    new = object.__new__(kind)
    vars(new).update({field.name: getattr(data, field.name) for field in fields(Data)})
    return new


def _decoded(data: TrainingData, y: np.ndarray) -> np.ndarray:
    if data.classes is None:
        return y
    return data.classes[y if data.task == "multiclass" else (y > 0) * 1]


def _encoded(data: Data, task: str) -> TrainingData:
    check_choice("task", task, TASKS)
    y, both, classes = data.y, [data.y, data.y_Z_only], None
    if task == "unsupervised":
        both = [np.empty((len(labels), 0)) for labels in both]
    elif not y.size:
        raise ValueError(f"y is missing, and the task {task!r} needs it. Pass Data(X, y).")
    elif task == "multioutput":
        if y.dtype.kind not in "biuf":
            raise ValueError("y must be numbers for the task 'multioutput'.")
        both = [labels.reshape(len(labels), y[0].size).astype(float) for labels in both]
    elif y.ndim == 2:
        raise ValueError(
            f"y must hold one label a row, but has shape {y.shape}. Fit each column on its own, "
            "or write a formulation whose task is 'multioutput'."
        )
    # Two words or booleans have no scale, so regression on them is classification.
    elif task == "regression" and y.dtype.kind in "iuf":
        both = [labels.astype(float) for labels in both]
    else:
        classes = _classes(y, data.y_Z_only, task)
        both = [np.searchsorted(classes, labels) for labels in both]
        both = both if task == "multiclass" else [2.0 * index - 1 for index in both]
    y, y_Z_only = map(read_only, both)
    return _as(TrainingData, data).replace(task=task, classes=classes, y=y, y_Z_only=y_Z_only)


def _classes(y: np.ndarray, y_Z_only: np.ndarray, task: str) -> np.ndarray:
    classes = np.unique(y)
    if len(classes) == 1:
        raise ValueError(f"y has only one class, {classes[0]}. A classifier needs rows of two.")
    if task == "regression" and len(classes) > 2:
        raise ValueError(f"y must be numbers for regression, but has {len(classes)} text labels.")
    if task == "binary" and len(classes) > 2:
        raise ValueError(
            f"y has {len(classes)} distinct values, but this formulation is for two classes. "
            "Pick two classes, or for regression use loss='squared' or 'huber'."
        )
    if task == "multiclass" and y.dtype.kind == "f" and len(classes) > 2 and (classes % 1).any():
        raise ValueError("y is continuous, but this formulation needs class labels.")
    if len(y_Z_only) and not np.isin(y_Z_only, classes).all():
        unknown = np.setdiff1d(y_Z_only, classes).tolist()
        raise ValueError(f"Z_only has labels that y lacks: {unknown}. Use the same classes.")
    return classes
