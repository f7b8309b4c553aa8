"""Turning any kind of teacher into scores on the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.utils.validation import has_fit_parameter

from lupi_cvx.contract import Formulation, is_unfitted
from lupi_cvx.data import Data
from lupi_cvx.features import Stage
from lupi_cvx.fitting import fit
from lupi_cvx.model import Model
from lupi_cvx.training import TrainingData, as_given, training_data
from lupi_cvx.validation import (
    Matrix,
    as_matrix,
    check_choice,
    check_names,
    dense,
    named,
    side_by_side,
)

LEAST_PROBABILITY = 1e-3  # trees give probabilities of 0 and 1, whose log-odds are infinite


@dataclass(frozen=True, eq=False)
class Taught(Formulation):
    """A formulation whose ``build`` finds a teacher's scores in ``data.teacher_scores``.

    They are for ``data.scored_blocks``: all labelled and unlabelled rows that have the
    teacher's view. There is one score a row, or one for each of more than two classes.

    Parameters
    ----------
    teacher, teacher_view
        As in `AnchoredERM`.
    """

    _scores_unlabelled: ClassVar[bool] = True
    accepts_missing_Z = True
    teacher: Any
    teacher_view: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        check_choice("teacher_view", self.teacher_view, ("X", "Z", "XZ", None))
        object.__setattr__(self, "teacher", _as_teacher(self.teacher))

    def _prepare(self, data: Data, stages: Sequence[Stage] = (), **options: Any) -> TrainingData:
        raw, data = data, training_data(data, self.task, stages)
        if data.teacher_scores is not None:
            return data
        view = self.teacher_view or ("Z" if raw.Z_blocks else "X")
        asked = (
            raw if self._scores_unlabelled else raw.replace(X_unlabelled=None, Z_unlabelled=None)
        )
        blocks = _blocks(asked, view)
        teacher = self.teacher
        if isinstance(teacher, Formulation) or is_unfitted(teacher):
            teacher = _fitted(teacher, view, as_given(raw), data, len(stages), options)
            data = data.replace(teacher=teacher)
        # A soft label may be 0, and a temperature magnifies small ones.
        least = float(np.finfo(float).tiny) if self.link == "softmax" else LEAST_PROBABILITY
        as_labels = _labels_are_targets(teacher, data)
        outputs = (_outputs(teacher, rows, view, raw, least, as_labels) for rows in blocks)
        scores = [_scores(each, None if as_labels else teacher, data) for each in outputs]
        scored = np.full(sum(X.shape[0] for X in raw.X_blocks), self._scores_unlabelled)
        scored[: len(raw.y)] = raw.has_Z if "Z" in view else True
        return data.replace(teacher_view=view, teacher_scores=np.concatenate(scores), scored=scored)


def _as_teacher(teacher: Any) -> Any:
    """Return a model or function as it is, and anything else as private weights."""
    if isinstance(teacher, type):
        raise ValueError(f"teacher is the class {teacher.__name__}; pass an instance of it.")
    if teacher is None or isinstance(teacher, str):
        raise ValueError(
            "teacher must be a formulation, a model, a function or a weight vector; "
            f"got {teacher!r}."
        )
    if isinstance(teacher, Formulation) or callable(teacher) or _is_model(teacher):
        return teacher
    if hasattr(teacher, "fit"):
        raise ValueError(f"teacher is {teacher}, which cannot predict. Pass a model that can.")
    weights = dense(as_matrix("teacher", teacher)).copy()
    return weights[:, 0] if weights.shape[1] == 1 else weights


def _is_model(teacher: Any) -> bool:
    return any(hasattr(teacher, name) for name in ("decision_function", "predict_proba", "predict"))


def _fitted(
    teacher: Any, view: str, raw: Data, data: TrainingData, count: int, options: dict[str, Any]
) -> Any:
    """Fit ``teacher`` to its view of ``raw``. A formulation gets the last ``count`` stages."""
    is_formulation = isinstance(teacher, Formulation)
    task = teacher.task if is_formulation else "regression" if is_regressor(teacher) else None
    if _has_many_classes(data) and task not in ("multiclass", None):
        raise ValueError(
            f"y has more than two classes, but the teacher {teacher} gives one score a row. "
            "Use teacher=SoftmaxRegression(), or a scikit-learn classifier."
        )
    codes_labels_alike = is_formulation and data.task == "regression"
    if data.classes is not None and task == "regression" and not codes_labels_alike:
        # The student reads a score by its sign, whatever the labels are.
        signs = training_data(raw, "binary")
        raw = raw.replace(y=signs.y, y_Z_only=signs.y_Z_only)
    if view == "Z":
        raw, data = raw.privileged_view("the teacher"), data.privileged_view("the teacher")
    elif view == "XZ":
        data.joint_view("the teacher")  # which checks that those rows have every class
        raw = raw.joint_view("the teacher")
    if is_formulation:
        return fit(teacher, raw, data.features[len(data.features) - count :], **options)
    is_weighted = (raw.weights != 1).any() and has_fit_parameter(teacher, "sample_weight")
    weights = {"sample_weight": raw.weights} if is_weighted else {}
    return clone(teacher).fit(named(dense(raw.X, view), raw.X_columns), raw.y, **weights)


def _has_many_classes(data: TrainingData) -> bool:
    return data.classes is not None and len(data.classes) > 2


def _blocks(data: Data, view: str) -> list[Matrix]:
    if view == "X":
        return data.X_blocks
    if not data.pairs:
        data.require_Z("a teacher that reads Z")
    if data.X_unlabelled is not None and data.Z_unlabelled is None:
        raise ValueError(
            "unlabelled has no Z, so a teacher that reads Z cannot score those rows. "
            "Pass unlabelled=(X_u, Z_u) or none, or teacher_view='X' if the teacher reads X."
        )
    return [Z if view == "Z" else side_by_side(X, Z) for X, Z in data.pairs]


def _classes(teacher: Any) -> Any:
    return teacher.classes if isinstance(teacher, Model) else getattr(teacher, "classes_", None)


def _labels_are_targets(teacher: Any, data: TrainingData) -> bool:
    """Whether the student regresses on a classifier's labels, for which scores cannot stand."""
    if data.task != "regression" or data.classes is not None or _classes(teacher) is None:
        return False
    labels = set(np.asarray(_classes(teacher)).tolist())
    return labels != {-1, 1} and set(data.y.tolist()) <= labels


def _outputs(
    teacher: Any, rows: Any, view: str, data: Data, least: float, as_labels: bool
) -> np.ndarray:
    """What the teacher says about ``rows``, as a matrix."""
    columns = data.columns_of(view)
    is_weights = isinstance(teacher, np.ndarray)
    width = len(teacher) if is_weights else getattr(teacher, "n_features_in_", rows.shape[1])
    if width != rows.shape[1]:
        raise ValueError(
            f"teacher takes {width} columns but {view} has {rows.shape[1]}. "
            "Set teacher_view to 'X', 'Z' or 'XZ', whichever the teacher reads."
        )
    reader = f"{view}, which the teacher reads,"
    if isinstance(teacher, Model):
        check_names(reader, columns, teacher.columns)
    elif not is_weights:
        names = tuple(getattr(teacher, "feature_names_in_", ())) or None
        check_names(reader, columns, names)
        rows = named(dense(rows, view), names)
    if is_weights:
        values = rows @ teacher
    elif as_labels and hasattr(teacher, "predict_proba"):
        values = teacher.predict_proba(rows) @ _classes(teacher)
    elif as_labels:
        values = teacher.predict(rows)
    else:
        values = _model_outputs(teacher, rows, least) if _is_model(teacher) else teacher(rows)
    outputs = dense(as_matrix("The teacher's output", values))
    if len(outputs) != rows.shape[0]:
        raise ValueError(f"teacher gave {len(outputs)} scores for {rows.shape[0]} rows.")
    return outputs


def _model_outputs(teacher: Any, rows: Any, least: float) -> Any:
    classes = getattr(teacher, "classes_", None)
    if classes is not None and len(classes) > 2 and _scores_pairs(teacher):
        raise ValueError("teacher scores pairs of classes. Set its decision_function_shape='ovr'.")
    if hasattr(teacher, "decision_function"):
        return teacher.decision_function(rows)
    if hasattr(teacher, "predict_proba"):
        p = np.asarray(teacher.predict_proba(rows), dtype=float)
        logits = np.log(np.clip(p, least, 1 - least))
        return logits[:, 1] - logits[:, 0] if p.shape[1] == 2 else logits
    predictions = teacher.predict(rows)
    if classes is None:
        return predictions
    if len(classes) == 2:
        return np.where(predictions == max(classes), 1.0, -1.0)
    return 1.0 * (np.reshape(predictions, (-1, 1)) == np.asarray(classes))


def _scores_pairs(teacher: Any) -> bool:
    parameters = teacher.get_params() if hasattr(teacher, "get_params") else {}
    return any(k.endswith("decision_function_shape") and v == "ovo" for k, v in parameters.items())


def _scores(outputs: np.ndarray, teacher: Any, data: TrainingData) -> np.ndarray:
    """One score a row, or one for each target or for each of more than two classes."""
    known = _classes(teacher)
    if data.task == "multioutput":
        if outputs.shape[1] != data.y.shape[1]:
            raise ValueError(
                f"teacher gives {outputs.shape[1]} scores a row; y has {data.y.shape[1]}."
            )
        return outputs
    if not _has_many_classes(data):
        if known is not None and len(known) != 2:
            raise ValueError(f"teacher has {len(known)} classes; one score a row needs two.")
        if outputs.shape[1] == 2 and data.task in ("binary", "multiclass"):
            return outputs[:, 1] - outputs[:, 0]
        if outputs.shape[1] != 1:
            raise ValueError(
                f"The teacher's output must be a vector, but has shape {outputs.shape}."
            )
        return outputs[:, 0]
    classes = np.asarray(data.classes).tolist()
    known = classes if known is None else np.asarray(known).tolist()
    if not set(classes) <= set(known):
        raise ValueError(
            f"teacher knows the classes {known}, but y has {classes}. Fit it to the same labels."
        )
    if outputs.shape[1] != len(known):
        raise ValueError(
            f"teacher gives {outputs.shape[1]} scores a row, but there are {len(known)} classes. "
            "It must give one logit a class."
        )
    return outputs[:, [known.index(label) for label in classes]]
