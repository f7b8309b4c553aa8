"""A classifier and a regressor that fit the student which their search chose."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metadata_routing import UNUSED

from lupi_cvx.convex.threads import one_thread
from lupi_cvx.data import Data
from lupi_cvx.estimators.base import Classifier, Estimator, Regressor
from lupi_cvx.estimators.privileged import report
from lupi_cvx.estimators.privileged.learners import expected_targets, kernel, limits
from lupi_cvx.estimators.privileged.rows import checked
from lupi_cvx.estimators.privileged.search import Search, Student
from lupi_cvx.estimators.sharing import Fitters, warned
from lupi_cvx.features.stage import Fitted
from lupi_cvx.fitting import Fit
from lupi_cvx.formulations import AnchoredERM, Formulation, RegularizedERM
from lupi_cvx.model import log_probabilities


class _Privileged(Estimator):
    __metadata_request__fit: ClassVar = {"groups": True, "sample_weight": UNUSED}

    def __init__(self, *, solver: str = "auto", tol: float = 1e-6, keep_fits: bool = False) -> None:
        self.solver = solver
        self.tol = tol
        self.keep_fits = keep_fits

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        Z: Any = None,
        *,
        unlabelled: Any = None,
        has_Z: Any = None,
        groups: Any = None,
    ) -> Self:
        """Choose a teacher and a student from these rows, and fit and certify the student.

        Parameters
        ----------
        X, y, Z, unlabelled, has_Z
            As in `SVMPlusClassifier.fit`. Most of the gain comes through unlabelled pairs.
        groups : array of shape (n,), optional
            Rows of one group, such as one patient's, are held out together. By default, copies are.
        """
        data = checked(self._start(X, y, Z, None, unlabelled, has_Z=has_Z, groups=groups))
        with one_thread():
            self._keep(self._fit(data), self.keep_fits)
        return self

    def _taught(
        self, data: Data, Y: np.ndarray, problems: Callable[[Data], Iterable[Data]]
    ) -> Iterator[Fit]:
        """Search with the targets Y, and fit each of ``problems`` to one of their last columns."""
        fitters = Fitters(self.solver, self.tol)
        student = (search := Search(data.replace(y=Y))).best()
        self.choice_ = report.choice(search, student)
        self.reason_ = report.reason(search, student, self.choice_)
        self._slope = student.slope
        if student.trial is None or len(student.trial.scored) == len(search.Y):
            data = data.replace(X_unlabelled=None, Z_unlabelled=None)
        rows, width = np.vstack(data.X_blocks), student.tuned.width
        maps = limits(width, rows), student.scaler
        stages = [*(Fitted(step, None) for step in maps), kernel(width, len(rows))]
        formulations = _formulations(student, data.replace(y=Y))[Y.shape[1] == 2 :]
        for problem, formulation in zip(problems(data), formulations, strict=True):
            yield warned(fitters.of(problem, stages), formulation)


def _formulations(student: Student, data: Data) -> list[Formulation]:
    """The student's problem for each column of y, with the teacher fitted to all of ``data``."""
    n, columns = data.y.shape
    gamma, trial = student.tuned.ridge / n, student.trial
    if trial is None:
        return [RegularizedERM(gamma)] * columns
    view = data if trial.teacher.view == "X" else data.joint_view()
    scores = trial.teacher.fit(np.asarray(view.X), view.y)

    def teacher(column: int) -> Callable[[np.ndarray], np.ndarray]:
        return lambda rows: expected_targets(scores(rows), trial.slope)[:, column]

    nu = student.trust * sum(map(len, view.X_blocks)) / n
    options: dict[str, Any] = {"gamma": gamma, "teacher_view": trial.teacher.view}
    return [AnchoredERM(teacher(column), nu, **options) for column in range(columns)]


class PrivilegedClassifier(_Privileged, Classifier):
    """``min Σ (f − y)² + ρ Σ (f − t)² + λ‖w‖²`` for each class, with nothing to tune.

    This is `AnchoredERM` on labels of ±1. The second sum runs over the labelled and unlabelled
    rows, which a teacher on X and Z has scored as t. The teacher, the trust ρ, the student's kernel
    and the ridge λ are chosen on held-out training rows. Z is left out unless it helps there.

    Parameters
    ----------
    solver, tol
        As in `lupi_cvx.fit`.
    keep_fits : bool
        As in `FormulationClassifier`.

    Attributes
    ----------
    reason_ : str
        What was chosen and why, in a few sentences.
    choice_ : dict
        The same in numbers: "uses_Z", "teacher_view", "Z_share" of the teacher's variance, "trust",
        the student's "kernel", "width" and "ridge", "Z_lead" in standard errors, and the mean
        held-out "errors" of the students and teachers.
    classes_, students_, fits_, result_, certificate_, findings_, coef_, intercept_
        As in `FormulationClassifier`.
    """

    class_weight, multiclass = None, "ovr"

    def _fit(self, data: Data) -> Iterator[Fit]:
        self._problems(data, "regression")  # which records the classes
        Y = np.where(data.y[:, None] == self.classes_, 1.0, -1.0)
        return self._taught(data, Y, lambda rows: self._problems(rows, "regression"))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the softmax of the scores, at the temperature that suited the held-out rows."""
        scores = self.decision_function(X) * self._slope
        return np.exp(log_probabilities(scores * (2 if scores.ndim == 1 else 1), False))


class PrivilegedRegressor(_Privileged, Regressor):
    """``min Σ (f − y)² + ρ Σ (f − t)² + λ‖w‖²``, with nothing to tune.

    It chooses as `PrivilegedClassifier` does.

    Parameters
    ----------
    solver, tol, keep_fits
        As in `PrivilegedClassifier`.

    Attributes
    ----------
    reason_, choice_, students_, fits_, result_, certificate_, findings_, coef_, intercept_
        As in `PrivilegedClassifier`, for the one problem solved.
    """

    def _fit(self, data: Data) -> Iterator[Fit]:
        return self._taught(data, data.y[:, None], lambda rows: [rows])
