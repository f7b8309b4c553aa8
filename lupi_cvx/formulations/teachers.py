"""Turning any kind of teacher into scores on the training rows."""

from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.exceptions import NotFittedError

from lupi_cvx.data import Data
from lupi_cvx.formulations.base import Formulation
from lupi_cvx.model import Model
from lupi_cvx.validation import Columns, Matrix, as_vector, check_names, dense

LEAST_PROBABILITY = 1e-3  # trees give probabilities of 0 and 1, whose log-odds are infinite


def as_teacher(teacher: Any) -> Any:
    """Return a model or function as it is, and anything else as a private weight vector."""
    if isinstance(teacher, type):
        raise ValueError(f"teacher is the class {teacher.__name__}; pass an instance of it.")
    if teacher is None or isinstance(teacher, str):
        raise ValueError(
            "teacher must be a formulation, a fitted model, a function or a weight vector; "
            f"got {teacher!r}."
        )
    if isinstance(teacher, Formulation) or callable(teacher) or _is_model(teacher):
        return teacher
    return as_vector("teacher", teacher)


def _is_model(teacher: Any) -> bool:
    return any(hasattr(teacher, name) for name in ("decision_function", "predict_proba", "predict"))


def with_teacher_scores(data: Data, teacher: Any, view: str | None) -> Data:
    """Return ``data`` with the teacher's scores on its labelled, then unlabelled, rows."""
    view = view or ("Z" if data.Z_blocks else "X")
    blocks = data.X_blocks if view == "X" else _privileged_blocks(data)
    columns = data.X_columns if view == "X" else data.Z_columns
    if isinstance(teacher, Formulation):
        from lupi_cvx.fitting import fit  # fitting imports the formulations

        teacher = fit(teacher, data if view == "X" else data.privileged_view("the teacher"))
        data = data.replace(teacher=teacher)
    scores = [_scores(teacher, rows, view, columns) for rows in blocks]
    return data.replace(teacher_view=view, teacher_scores=np.concatenate(scores))


def _privileged_blocks(data: Data) -> list[Matrix]:
    if not data.pairs:
        data.require_Z("a teacher that reads Z")
    if data.X_unlabelled is not None and data.Z_unlabelled is None:
        raise ValueError(
            "unlabelled has no Z, so a teacher that reads Z cannot score those rows. "
            "Pass unlabelled=(X_u, Z_u), or teacher_view='X' if the teacher reads X."
        )
    return [Z for _, Z in data.pairs]


def _scores(teacher: Any, rows: Matrix, view: str, columns: Columns) -> np.ndarray:
    is_vector = isinstance(teacher, np.ndarray)
    width = len(teacher) if is_vector else getattr(teacher, "n_features_in_", rows.shape[1])
    if width != rows.shape[1]:
        raise ValueError(
            f"teacher takes {width} columns but {view} has {rows.shape[1]}. "
            "Set teacher_view to 'X' or 'Z', whichever the teacher reads."
        )
    if is_vector:
        return rows @ teacher
    if isinstance(teacher, Model):
        check_names(f"{view}, which the teacher reads,", columns, teacher.columns)
        values = teacher.decision_function(rows)
    elif _is_model(teacher):
        values = _estimator_scores(teacher, dense(rows), view, columns)
    else:
        values = teacher(dense(rows))
    scores = as_vector("The teacher's output", values)
    if len(scores) != rows.shape[0]:
        raise ValueError(f"teacher gave {len(scores)} scores for {rows.shape[0]} rows.")
    return scores


def _estimator_scores(teacher: Any, rows: Any, view: str, columns: Columns) -> Any:
    if hasattr(teacher, "feature_names_in_"):
        import pandas  # the teacher was fitted on a DataFrame, and may select columns by name

        names = tuple(teacher.feature_names_in_)
        check_names(f"{view}, which the teacher reads,", columns, names)
        rows = pandas.DataFrame(rows, columns=list(names))
    classes = getattr(teacher, "classes_", None)
    if classes is not None and len(classes) != 2:
        raise ValueError(f"teacher has {len(classes)} classes; one score a row needs two.")
    try:
        if hasattr(teacher, "decision_function"):
            return teacher.decision_function(rows)
        if hasattr(teacher, "predict_proba"):
            p = teacher.predict_proba(rows)[:, 1]
            return logit(np.clip(p, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))
        predictions = teacher.predict(rows)
    except NotFittedError as error:
        raise ValueError("teacher is not fitted. Fit it first, or pass a formulation.") from error
    return predictions if classes is None else np.where(predictions == max(classes), 1.0, -1.0)
