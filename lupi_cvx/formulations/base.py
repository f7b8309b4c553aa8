"""The base class of every formulation."""

from __future__ import annotations

import dataclasses
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import cvxpy as cp
import numpy as np

from lupi_cvx.data import Data
from lupi_cvx.features import Stage
from lupi_cvx.findings import Finding

if TYPE_CHECKING:
    from lupi_cvx.convex import Result


class Formulation(ABC):
    """A learning problem: ``build`` turns data into a ``cp.Problem``.

    A subclass sets ``task`` and writes ``build``. The student is the variable named "w" (of
    length d, or d×k for multiclass) and an optional "b". Variables named "v" and "c" are read
    as a model on Z, and become ``Fit.privileged``.

    Attributes
    ----------
    task : "binary", "multiclass" or "regression"
        Whether ``data.y`` reaches ``build`` as ±1, as 0 to k − 1, or as floats.
    link : None, "logistic" or "softmax"
        What turns scores into probabilities, if anything does. A "softmax" model may give one
        score a row for two classes, which is then the log-odds.
    privileged_predicts_labels : bool
        Whether the model on Z predicts y, rather than something else such as a slack.
    accepts_missing_Z : bool
        Whether ``build`` is right when ``data.Z`` holds only the rows in ``data.has_Z``.
    """

    privileged_predicts_labels: ClassVar[bool] = False
    accepts_missing_Z: ClassVar[bool] = False

    @property
    def task(self) -> str:
        raise ValueError(
            f"{type(self).__name__} must set task to 'binary', 'multiclass' or 'regression'."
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
    def build(self, data: Data) -> cp.Problem:
        """Return the primal problem."""

    def prepare(self, data: Data) -> Data:
        """Do what needs the raw columns, before any features. Doing it twice changes nothing."""
        return data.encode(self.task)

    def stages(self, requested: list[Stage]) -> list[Stage]:
        """Return the feature stages to apply, given those that the user asked for."""
        return requested

    def baseline(self) -> Formulation:
        """Return the ordinary model to compare with: the same loss, no teacher and no Z."""
        return self

    def diagnose(self, data: Data, result: Result) -> list[Finding]:
        """Return what the user should know about ``result``, beyond its status."""
        return []

    def privileged_intercept(self, values: Mapping[str, Any]) -> Any:
        """Return the intercept of the model on Z, given the variables' values."""
        return values.get("c", 0.0)

    def break_ties(self, data: Data, result: Result) -> dict[str, Any] | None:
        """Return the values to prefer, where several are optimal and they predict differently."""
        return None

    def __str__(self) -> str:
        fields: tuple[dataclasses.Field[Any], ...] = ()
        if dataclasses.is_dataclass(self):
            fields = dataclasses.fields(self)
        # Keyword-only parameters are the rarely used ones: show them only where they were set.
        shown = [f for f in fields if not f.kw_only or getattr(self, f.name) != f.default]
        shown.sort(key=lambda f: bool(f.kw_only))
        arguments = (f"{f.name}={_brief(getattr(self, f.name))}" for f in shown)
        return f"{type(self).__name__}({', '.join(arguments)})"


def _on_prepared_data(build: Callable[..., cp.Problem]) -> Callable[..., cp.Problem]:
    @functools.wraps(build)
    def prepared_build(self: Formulation, data: Data) -> cp.Problem:
        check_data(self, data)
        try:
            return build(self, self.prepare(data))
        except AttributeError as error:
            if error.name == "shape" and error.obj is None:  # data.Z.shape, with no Z
                data.require_Z(type(self).__name__)
            raise

    return prepared_build


def check_data(formulation: Formulation, data: Any) -> None:
    """Check that ``data`` is a ``Data`` of a kind that ``formulation`` takes."""
    if not isinstance(data, Data):
        raise ValueError(f"data must be a Data(X, y, Z=Z), got {type(data).__name__}.")
    if data.lacks_some_Z and not formulation.accepts_missing_Z:
        raise ValueError(
            f"has_Z marks rows with no Z, which {type(formulation).__name__} does not take. Drop "
            "those rows, or handle data.has_Z in its build and set accepts_missing_Z = True."
        )


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"<{value.size} values>"
    if isinstance(value, Formulation | int | np.number | None):
        return str(value)
    if isinstance(value, float | str):
        return repr(value)
    return f"<{getattr(value, '__name__', type(value).__name__)}>"
