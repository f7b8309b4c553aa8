"""Fitting one point of a grid after another to the same rows, and telling how each fit ended."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from lupi_cvx.contract import Formulation
from lupi_cvx.data import Data
from lupi_cvx.estimators import FormulationClassifier, FormulationRegressor
from lupi_cvx.estimators.base import Estimator
from lupi_cvx.estimators.sharing import Fitters
from lupi_cvx.fitting import Fit, Fitter
from lupi_cvx.studies.routing import fit_with
from lupi_cvx.validation import named


class Candidate(NamedTuple):
    """One point of a grid. Those with the same ``features`` hold the very same object."""

    point: dict[str, Any]
    model: Any
    features: Any


def fit_arguments(data: Data) -> dict[str, Any]:
    """Return what ``data`` holds besides X and y, as the arguments of an estimator's ``fit``."""
    Z, given = data.Z, dict[str, Any](unlabelled=data.unlabelled)
    if Z is not None and data.lacks_some_Z:
        Z = sparse.eye_array(len(data.y), format="csr")[:, data.has_Z] @ Z
        given["has_Z"] = data.has_Z
    given["Z"] = named(Z, data.Z_columns)
    return {name: value for name, value in given.items() if value is not None}


class Cloned:
    """Fits a fresh copy of a scikit-learn estimator each time."""

    def __init__(self, X: Any, y: np.ndarray, arguments: dict[str, Any], seed: int) -> None:
        self.X, self.y, self.arguments, self.seed = X, y, arguments, seed

    def refit(self, candidate: Candidate) -> tuple[Any, list[str]]:
        model = clone(candidate.model)
        # Unseeded, it would differ from its baseline by chance, and from one run to the next.
        unseeded = [
            key
            for key, value in model.get_params().items()
            if key.rpartition("__")[2] == "random_state" and value is None
        ]
        model.set_params(**dict.fromkeys(unseeded, self.seed))
        return fit_with(model, self.X, self.y, self.arguments), _events(model)


class _Refitted(Estimator):
    """An estimator whose rows are checked once, and whose every fit follows on from the last."""

    features: Any
    formulation_: Formulation
    _fitters_in_use: Fitters

    def start(self, X: Any, y: np.ndarray, arguments: dict[str, Any]) -> None:
        Z, unlabelled, has_Z = map(arguments.get, ("Z", "unlabelled", "has_Z"))
        self._data = self._start(X, y, Z, None, unlabelled, has_Z=has_Z)
        self._fitters: dict[tuple[bytes, bytes], Fitter] = {}

    def refit(self, candidate: Candidate) -> tuple[Any, list[str]]:
        if candidate.features is not self.features:
            self._fitters.clear()
        _, self.formulation, self.features = candidate
        self._keep(self._fit(self._data), whole=True)
        return self, [event for fit in self.fits_ for event in _events(fit)]

    def _fit_one(self, data: Data) -> Fit:
        # Several classes make several problems, which differ in their labels or their rows.
        if (key := (data.y.tobytes(), data.kept.tobytes())) not in self._fitters:
            self._fitters[key] = self._fitters_in_use.of(data, self.features, once=False)
        return self._fitters[key].fit(self.formulation_)

    def _scores(self, X: Any, groups: Any = None) -> np.ndarray:
        return np.column_stack([each.decision_function(X, groups) for each in self.students_])


class RefittedClassifier(_Refitted, FormulationClassifier):  # type: ignore[misc]
    pass


class RefittedRegressor(_Refitted, FormulationRegressor):  # type: ignore[misc]
    pass


def _events(model: Any) -> list[str]:
    """A word for each fit behind a model, its teacher's included, and for each that went amiss."""
    if isinstance(model, Fit):
        teacher = [] if model.teacher is None else _events(model.teacher)
        return _ended([model.result], model.findings) + teacher
    if isinstance(model, Pipeline):
        return _events(model[-1])
    if hasattr(model, "best_estimator_"):
        return _events(model.best_estimator_)
    if not hasattr(model, "findings_"):
        return ["fits", "unchecked"]
    results = model.result_
    return _ended(results if isinstance(results, list) else [results], model.findings_)


def _ended(results: list[Any], findings: Any) -> list[str]:
    statuses = [result.status for result in results if result.status != "optimal"]
    return ["fits"] * len(results) + [finding.code for finding in findings] + statuses
