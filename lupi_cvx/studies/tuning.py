"""One unit of a study's work: tune a model inside a fold, and score it on the held-out rows."""

import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone

from lupi_cvx.contract import Formulation
from lupi_cvx.convex.threads import one_thread, shared
from lupi_cvx.data import Data
from lupi_cvx.features import Standardize
from lupi_cvx.features.stage import as_stages
from lupi_cvx.fitting import FitError, FitWarning
from lupi_cvx.parameters import updated
from lupi_cvx.studies.folds import Fold
from lupi_cvx.studies.learners import (
    Candidate,
    Cloned,
    RefittedClassifier,
    RefittedRegressor,
    fit_arguments,
)
from lupi_cvx.studies.methods import Contestant
from lupi_cvx.validation import named


@dataclass(frozen=True, eq=False)
class Setting:
    """What all the work of one study shares."""

    data: Data
    task: str
    scorer: Callable[..., float]
    scale: bool
    groups: np.ndarray | None


@dataclass(frozen=True)
class Outcome:
    """The held-out score, the parameters chosen, and how all the fits on the way ended."""

    score: float
    chosen: dict[str, Any]
    counts: Counter[str]


def candidates(contestant: Contestant, setting: Setting) -> list[Candidate]:
    """Return each point of the grid, in its order."""
    grid, model = contestant.grid, contestant.model
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    if not isinstance(model, Formulation):
        return [Candidate(p, clone(model).set_params(**clone(p, safe=False)), None) for p in points]
    own, found = {"formulation": model, "features": contestant.features}, []
    known: dict[tuple[int, ...], Any] = {}
    for point in points:
        changes = {k if k.startswith("features") else f"formulation__{k}": point[k] for k in grid}
        formulation, features = updated("a method", own, changes).values()
        if setting.scale and contestant.reads_raw_units:  # a fitted teacher reads raw columns
            features = [Standardize(), *as_stages(features)]
        key = tuple(id(point[k]) for k in grid if k.startswith("features"))
        found.append(Candidate(point, formulation, known.setdefault(key, features)))
    return found


def tune_and_score(contestant: Contestant, fold: Fold, setting: Setting) -> Outcome:
    """Choose parameters on the inner splits, refit to the training rows, and score the rest."""
    counts: Counter[str] = Counter()
    grid = candidates(contestant, setting)
    # A trial holds one set of features at a time, or a grid of kernels would be held all at once.
    features = [id(candidate.features) for candidate in grid]
    order = sorted(range(len(grid)), key=lambda k: features.index(features[k]))

    def trial(train: np.ndarray, test: np.ndarray) -> _Trial:
        return _Trial(contestant, setting, train, test, fold.seed, counts)

    with one_thread(), _fit_warnings_silenced():
        merit: np.ndarray = np.zeros(len(grid))
        for split in fold.inner if len(grid) > 1 else ():
            merit[order] += list(map(trial(*split).score, (grid[k] for k in order)))
        outer = trial(fold.train, fold.test)
        # Rounding must not break ties, or the units of a column would change the choice.
        merit = np.round(merit / (np.abs(merit[np.isfinite(merit)]).max(initial=0) or 1), 10)
        for best in np.argsort(-merit, kind="stable"):
            if np.isfinite(score := outer.score(grid[best])):
                return Outcome(score, grid[best].point, counts)
    raise ValueError(
        f"methods holds {contestant.model}, and no point of its grid gave a model on one "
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
        self.mean, self.sd, y = 0.0, 1.0, data.y
        if setting.scale and not contestant.reads_raw_units:
            # Done here and not as a stage, so that a teacher too is free of the columns' units.
            scaler = Standardize()
            data, self.X_test = scaler.fit_data(data), scaler.X_map_(self.X_test)
            if setting.task == "regression":
                self.mean, self.sd = data.y.mean(), data.y.std() or 1.0
                y = (data.y - self.mean) / self.sd
        data = data.replace(X_columns=setting.data.X_columns, Z_columns=setting.data.Z_columns)
        X, arguments = named(data.X, data.X_columns), fit_arguments(data)
        self.rows = f"{len(y)} training rows, {data.has_Z.sum() * ('Z' in arguments)} with Z"
        self.learner: Any
        if isinstance(contestant.model, Formulation):
            kind = RefittedRegressor if setting.task == "regression" else RefittedClassifier
            self.learner = kind(contestant.model, keep_fits=True)
            self.learner.start(X, y, arguments)
        else:
            if setting.groups is not None:
                arguments["groups"] = setting.groups[train]
            self.X_test = named(self.X_test, data.X_columns)
            self.learner = Cloned(X, y, arguments, seed)

    def score(self, candidate: Candidate) -> float:
        """Fit ``candidate`` and return its score, or −∞ where its problem has no solution."""
        try:
            model, events = self.learner.refit(candidate)
        except FitError as error:
            self.counts.update(["fits", error.result.status])
            self.error = str(error)
            return -np.inf
        except ValueError as error:
            error.add_note(
                f"study was fitting {type(candidate.model).__name__} to {self.rows}. "
                "If those are too few, raise sizes."
            )
            raise
        self.counts.update(events)
        is_regression = self.setting.task == "regression"
        predictor = _InOriginalUnits(model, self.mean, self.sd) if is_regression else model
        score = float(self.setting.scorer(predictor, self.X_test, self.y_test))
        if not np.isfinite(score):
            raise ValueError(
                f"scoring gave {score} on a fold of {len(self.y_test)} rows. "
                "Use fewer folds, or another score."
            )
        return score


def accuracy(model: Any, X: Any, y: np.ndarray) -> float:
    """scikit-learn's scorer of this name takes as long to check the labels as a small fit takes."""
    return float(np.mean(model.predict(X) == y))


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


_fit_warnings_silenced = shared(
    lambda: warnings.catch_warnings(action="ignore", category=FitWarning)
)
