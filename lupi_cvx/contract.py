"""The base class of every formulation: all that the rest of the package knows of one."""

from __future__ import annotations

import dataclasses
import functools
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import cvxpy as cp
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from lupi_cvx.convex import Result
from lupi_cvx.convex.duality import name_data
from lupi_cvx.data import Data, MissingZError
from lupi_cvx.default_model import default_model
from lupi_cvx.features import Stage
from lupi_cvx.findings import Finding
from lupi_cvx.model import Model
from lupi_cvx.training import TrainingData, training_data

# What a builder may find to be None, the view that can stand in for it, and how to pass it.
OPTIONAL = {
    "Z": ("X", "Z=Z"),
    "X_unlabelled": ("X", "unlabelled=(X_u, Z_u)"),
    "Z_unlabelled": ("Z", "unlabelled=(X_u, Z_u)"),
    "Z_only": ("Z", "Z_only=(Z_rows, labels)"),
    "groups": ("weights", "groups=groups"),
}


class Formulation(ABC):
    """A learning problem: ``build`` turns data into a ``cp.Problem``.

    A subclass sets ``task`` and writes ``build``. The other members have defaults.

    Attributes
    ----------
    task : "binary", "multiclass", "regression", "multioutput" or "unsupervised"
        Whether ``data.y`` reaches ``build`` as ±1, as 0 to k − 1, as floats, as a matrix of
        floats, or not at all.
    link : None, "logistic" or "softmax"
        What turns scores into probabilities, if anything does. A "softmax" model may give one
        score a row for two classes, which is then the log-odds.
    accepts_missing_Z : bool
        Whether ``build`` is right when ``data.Z`` holds only the rows in ``data.has_Z``.
    """

    accepts_missing_Z: ClassVar[bool] = False

    @property
    def task(self) -> str:
        raise ValueError(
            f"{type(self).__name__} must set task to 'binary', 'multiclass', 'regression', "
            "'multioutput' or 'unsupervised'."
        )

    @property
    def link(self) -> str | None:
        return None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Labels of 0 and 1 would silently build another problem, so a direct call is prepared too.
        if "build" in vars(cls):
            cls.build = _on_prepared_data(cls.build)  # type: ignore[method-assign]

    @abstractmethod
    def build(self, data: TrainingData) -> cp.Problem:
        """Return the primal problem. Called directly, it takes plain `Data` too."""

    def model(self, data: TrainingData, result: Result) -> Model | tuple[Model, Model | None]:
        """Return the student, or the student and a model on Z, on the columns that ``build`` saw.

        The default is ``Xw + b`` from the variables named "w" and "b", and ``Zv + c`` from those
        named "v" and "c". Unless this is overridden, ``fit`` refuses a problem with other scores.
        """
        return default_model(type(self).__name__, data, result, self.link)

    def baseline(self) -> Formulation:
        """Return the ordinary model to compare with: the same loss, no teacher and no Z."""
        return self

    def diagnose(self, data: TrainingData, result: Result) -> list[Finding]:
        """Return what the user should know about ``result``, beyond its status."""
        return []

    def _prepare(self, data: Data, stages: Sequence[Stage] = (), **options: Any) -> TrainingData:
        """Return what ``build`` receives. ``options`` are for any fit made on the way."""
        return training_data(data, self.task, stages)

    def __str__(self) -> str:
        fields: tuple[dataclasses.Field[Any], ...] = ()
        if dataclasses.is_dataclass(self):
            fields = dataclasses.fields(self)
        # Keyword-only parameters are the rarely used ones: show them only where they were set.
        shown = [f for f in fields if not f.kw_only or getattr(self, f.name) != f.default]
        shown.sort(key=lambda f: bool(f.kw_only))
        arguments = (f"{f.name}={_brief(getattr(self, f.name))}" for f in shown)
        return f"{type(self).__name__}({', '.join(arguments)})"


def prepared(
    formulation: Formulation, data: Any, stages: Sequence[Stage] = (), **options: Any
) -> TrainingData:
    """Return what ``formulation.build`` receives. Doing it again changes nothing."""
    if not isinstance(data, Data):
        raise ValueError(f"data must be a Data(X, y, Z=Z), got {type(data).__name__}.")
    if data.lacks_some_Z and not formulation.accepts_missing_Z:
        raise ValueError(
            f"has_Z marks rows with no Z, which {type(formulation).__name__} does not take. Drop "
            "those rows, or handle data.has_Z in its build and set accepts_missing_Z = True."
        )
    return formulation._prepare(data, stages, **options)


def prepare_alike(one: Formulation, other: Formulation) -> bool:
    """Whether ``build`` receives the same from both: the same labels, and the same teacher."""
    return type(one) is type(other) and all(
        same_setting(getattr(one, name, None), getattr(other, name, None))
        for name in ("teacher", "teacher_view", "task", "link")
    )


def same_setting(one: Any, other: Any) -> bool:
    """Whether two formulations, or two values of a parameter, are certainly the same."""
    if one is other or not isinstance(one, Formulation):
        return one is other or (np.isscalar(one) and np.array_equal(one, other))
    # A formulation's own == may fail on arrays, or ignore what a subclass adds.
    if type(one) is not type(other) or vars(one).keys() != vars(other).keys():
        return False
    return all(same_setting(value, vars(other)[name]) for name, value in vars(one).items())


def gives_way(formulation: Formulation, data: Data) -> bool:
    """Whether ``has_Z`` marks every row as an ordinary one, and there is a baseline to fit them."""
    return data.lacks_some_Z and data.Z is None and formulation.baseline() is not formulation


def check_formulation(value: Any) -> None:
    """Check that an argument is an instance of a formulation."""
    if not isinstance(value, Formulation):
        raise ValueError(f"formulation must be an instance such as SVM(C=1), got {value!r}.")


def is_unfitted(model: Any) -> bool:
    """Whether it is a scikit-learn model that has yet to learn."""
    if not (isinstance(model, BaseEstimator) and hasattr(model, "fit")):
        return False
    try:
        check_is_fitted(model)
    except NotFittedError:
        return True
    return False


def is_fixed_teacher(teacher: Any) -> bool:
    """Whether it, or a teacher of its own, brings scores that the training rows do not change."""
    if isinstance(teacher, Formulation):
        return is_fixed_teacher(getattr(teacher, "teacher", None))
    if is_unfitted(teacher):
        parts = teacher.get_params().values()
        return any(is_fixed_teacher(part) for part in parts if isinstance(part, Formulation))
    return teacher is not None


def fixed_inputs(formulation: Formulation, rows: int) -> list[str]:
    """The parameters that were made for one set of rows and labels, and fit no other.

    These are a teacher that is already fitted, and any array with an entry for each row.
    """
    found = []
    for name, value in vars(formulation).items():
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        if isinstance(value, Formulation):
            found += fixed_inputs(value, rows)
        elif is_fixed_teacher(value) if name == "teacher" else shape[:1] == (rows,):
            found.append(name)
    return found


def _on_prepared_data(build: Callable[..., cp.Problem]) -> Callable[..., cp.Problem]:
    @functools.wraps(build)
    def prepared_build(self: Formulation, data: Data) -> cp.Problem:
        is_direct, data = not isinstance(data, TrainingData), prepared(self, data)
        try:
            problem = build(self, data)
        except Exception as error:
            missing = _cause(error, functools.partial(build, self), data)
            if missing == "Z" and is_direct and gives_way(self, data):
                return self.baseline().build(data)
            if missing is None or isinstance(error, MissingZError):
                raise
            raise (MissingZError if missing == "Z" else ValueError)(
                f"{missing} is missing, and {type(self).__name__} needs it. Pass "
                f"Data(X, y, {OPTIONAL[missing][1]}). Without it, build raised {error!r}."
            ) from error
        if isinstance(problem, cp.Problem):
            rows = {"X": data.X, "Z": data.Z, "X_u": data.X_unlabelled, "Z_u": data.Z_unlabelled}
            name_data(
                problem, **rows, y=data.y, s=data.weights, t=data.teacher_scores, n=len(data.y)
            )
        return problem

    return prepared_build


def _cause(error: Exception, build: Callable[[Data], Any], data: Data) -> str | None:
    """The absent rows that ``build`` was using when it raised ``error``.

    With rows in their place the error goes, and with a useless object it stays. A fault in a branch
    for ``data.Z is None`` goes with either, and so is the builder's own.
    """

    def place(error: Exception, is_own: bool) -> list[tuple[Any, ...]]:
        """The lines that led to the error: all of them, or those in the builder's own file."""
        frames = traceback.extract_tb(error.__traceback__)[1:]
        kept = (f for f in frames if not is_own or f.filename == frames[0].filename)
        return [(f.name, f.lineno, is_own or type(error)) for f in kept]

    def recurs(name: str, stand_in: Any, is_own: bool) -> bool:
        try:
            build(data.replace(**{name: stand_in}))
        except Exception as again:
            return place(again, is_own) == place(error, is_own)
        return False

    if isinstance(error, MissingZError):
        return "Z"
    for name, (view, _) in OPTIONAL.items():
        can_try = getattr(data, name) is None and (rows := getattr(data, view)) is not None
        if can_try and not recurs(name, rows, False) and recurs(name, object(), True):
            return name
    return None


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"<{value.size} values>"
    if isinstance(value, Formulation | int | np.number | None):
        return str(value)
    if isinstance(value, float | str):
        return repr(value)
    return f"<{getattr(value, '__name__', type(value).__name__)}>"
