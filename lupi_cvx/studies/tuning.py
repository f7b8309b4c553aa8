"""One unit of a study's work: tune a model inside a fold, and score it on the held-out rows."""

import warnings
from collections import Counter
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from lupi_cvx.convex.threads import shared
from lupi_cvx.data import Data
from lupi_cvx.estimators import FormulationClassifier, FormulationRegressor
from lupi_cvx.features import Standardize
from lupi_cvx.features.stage import as_stages
from lupi_cvx.fitting import Fit, FitError, FitWarning
from lupi_cvx.studies.folds import Fold
from lupi_cvx.studies.methods import Contestant


@dataclass(frozen=True, eq=False)
class Setting:
    """What all the work of one study shares."""

    data: Data
    task: str
    scorer: Callable[..., float]
    scale: bool


@dataclass(frozen=True)
class Outcome:
    """The held-out score, the parameters chosen, and how all the fits on the way ended."""

    score: float
    chosen: dict[str, Any]
    counts: Counter[str]


def candidates(contestant: Contestant, setting: Setting) -> list[tuple[dict[str, Any], Any]]:
    """Return each point of the grid, with its unfitted estimator."""
    kind = FormulationRegressor if setting.task == "regression" else FormulationClassifier
    grid, found = contestant.grid, []
    for values in product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        model = kind(contestant.formulation, contestant.features, keep_fits=True).set_params(
            **{k if k.startswith("features") else f"formulation__{k}": v for k, v in point.items()}
        )
        if setting.scale and contestant.reads_raw_units:  # a fitted teacher reads raw columns
            model.set_params(features=[Standardize(), *as_stages(model.features)])
        found.append((point, model))
    return found


def tune_and_score(contestant: Contestant, fold: Fold, setting: Setting) -> Outcome:
    """Choose parameters on the inner splits, refit to the training rows, and score the rest."""
    counts: Counter[str] = Counter()
    points, models = zip(*candidates(contestant, setting), strict=True)

    def trial(train: np.ndarray, test: np.ndarray) -> _Trial:
        return _Trial(contestant, setting, train, test, fold.seed, counts)

    # Copies are fitted, or a grid of kernel fits would be held all at once.
    with _fit_warnings_silenced():
        merit: np.ndarray = np.zeros(len(models))
        if len(models) > 1:
            for inner in (trial(*split) for split in fold.inner):
                merit += [inner.score(copy(model)) for model in models]
        outer = trial(fold.train, fold.test)
        # Rounding must not break ties, or the units of a column would change the choice.
        merit = np.round(merit / (np.abs(merit[np.isfinite(merit)]).max(initial=0) or 1), 10)
        for best in np.argsort(-merit, kind="stable"):
            if np.isfinite(score := outer.score(copy(models[best]))):
                return Outcome(score, points[best], counts)
    raise ValueError(
        f"methods holds {contestant.formulation}, and no point of its grid gave a model on one "
        f"fold. Loosen its constraints. The last error was: {outer.error}"
    )


class _Trial:
    """One split, scaled with the statistics of its training rows alone."""

    def __init__(
        self,
        contestant: Contestant,
        setting: Setting,
        train: np.ndarray,
        test: np.ndarray,
        seed: int,
        counts: Counter[str],
    ) -> None:
        self.setting, self.counts, self.error = setting, counts, ""
        data = _training_data(setting.data, train, contestant.Z, seed)
        self.X_test, self.y_test = setting.data.X[test], setting.data.y[test]
        self.mean, self.sd, self.y = 0.0, 1.0, data.y
        if setting.scale and not contestant.reads_raw_units:
            # Done here and not as a stage, so that a teacher too is free of the columns' units.
            scaler = Standardize()
            data, self.X_test = scaler.fit_data(data), scaler.X_map_(self.X_test)
            if setting.task == "regression":
                self.mean, self.sd = data.y.mean(), data.y.std() or 1.0
                self.y = (data.y - self.mean) / self.sd
        self.data = data

    def score(self, model: Any) -> float:
        """Fit ``model`` and return its score, or −∞ where its problem has no solution."""
        try:
            model.fit(self.data.X, self.y, Z=self.data.Z, unlabelled=self.data.unlabelled)
        except FitError as error:
            self.counts.update(["fits", error.result.status])
            self.error = str(error)
            return -np.inf
        for fit in model.fits_:
            self.counts.update(_events(fit))
        is_regression = self.setting.task == "regression"
        predictor = _InOriginalUnits(model, self.mean, self.sd) if is_regression else model
        score = float(self.setting.scorer(predictor, self.X_test, self.y_test))
        if not np.isfinite(score):
            raise ValueError(
                f"scoring gave {score} on a fold of {len(self.y_test)} rows. "
                "Use fewer folds, or another score."
            )
        return score


class _InOriginalUnits(RegressorMixin, BaseEstimator):
    def __init__(self, model: Any, mean: float, sd: float) -> None:
        self.model, self.mean, self.sd = model, mean, sd

    def predict(self, X: Any) -> np.ndarray:
        return self.mean + self.sd * self.model.predict(X)


def _training_data(data: Data, rows: np.ndarray, use_of_Z: str, seed: int) -> Data:
    rng = np.random.default_rng(seed)

    def privileged(Z: Any) -> Any:
        if Z is None or use_of_Z == "withheld":
            return None
        return Z[rng.permutation(Z.shape[0])] if use_of_Z == "shuffled" else Z

    data = data.take(rows)
    return data.replace(Z=privileged(data.Z), Z_unlabelled=privileged(data.Z_unlabelled))


def _events(fit: Fit) -> list[str]:
    events = ["fits", *(finding.code for finding in fit.findings)]
    if fit.result.status != "optimal":
        events.append(fit.result.status)
    return events + (_events(fit.teacher) if fit.teacher else [])


_fit_warnings_silenced = shared(
    lambda: warnings.catch_warnings(action="ignore", category=FitWarning)
)
