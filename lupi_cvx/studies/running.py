"""The `study` call: check the request, lay out the folds, and hand the work to joblib."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.metrics import get_scorer
from sklearn.utils import check_random_state
from tqdm import tqdm

from lupi_cvx.contract import Formulation
from lupi_cvx.convex.threads import filters_kept
from lupi_cvx.data import Data
from lupi_cvx.features.repeats import without_unlabelled_copies
from lupi_cvx.studies.folds import Fold, Splitter
from lupi_cvx.studies.methods import (
    FEATURES_UNUSED,
    Contestant,
    Method,
    check_fits,
    contestants,
    default_methods,
    named_methods,
    task_of,
)
from lupi_cvx.studies.report import Study
from lupi_cvx.studies.tuning import Outcome, Setting, accuracy, candidates, tune_and_score
from lupi_cvx.validation import as_labels, check_aligned, check_choice, check_count

MOST_CLASSES = 20  # more distinct whole numbers than this are not taken for labels unasked


@filters_kept()
def study(
    X: Any,
    y: Any,
    Z: Any,
    methods: Any = None,
    *,
    unlabelled: Any = None,
    has_Z: Any = None,
    features: Any = None,
    task: str | None = None,
    scoring: Any = None,
    scale: bool = True,
    cv: Any = 5,
    repeats: int = 2,
    inner_cv: int = 3,
    groups: Any = None,
    sizes: Sequence[float] = (0.25, 0.5, 1.0),
    confidence: float = 0.95,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Study:
    """``gain = score with Z − score without``, by nested cross-validation on shared folds.

    Each method and its baseline without Z are tuned inside every training fold, and scored on
    the held-out rows from X alone. Scaling, features and teachers are fitted inside the folds.
    Each method is also set against the best model without Z.

    Parameters
    ----------
    X, y, Z, unlabelled, has_Z
        As in `Data`. Every fold gets all unlabelled rows, less any labelled ones.
    methods : Formulation, estimator or Method, a list of them, or a dict by name, optional
        The default is `AnchoredERM`, `CoRegularization`, and either `SVMPlus` and
        `PrivilegedClassifier` or `PrivilegedRegressor`.
    features : Stage or list of Stage, optional
        Applied after scaling, for formulations only. The default gives linear models.
    task : {"classification", "regression"}, optional
        The default is read from y and the methods.
    scoring : str or callable, optional
        A scikit-learn scorer, where higher is better. The default is "accuracy" or "r2".
    scale : bool
        Whether to standardize X, Z and regression targets. Scores are in the units of y.
    cv : int, splitter or iterable of splits
        The outer folds. A number of folds is shuffled, stratified and drawn ``repeats`` times.
    repeats : int
    inner_cv : int
        The number of folds that choose the parameters.
    groups : array of shape (n,), optional
        Rows of one group stay on one side of every split. An estimator that takes it gets it.
    sizes : list
        Training sizes for the learning curve, as fractions of a training fold or as row counts.
        The table is for the largest.
    confidence : float
        The level at which the intervals of all methods hold together.
    random_state : int, RandomState or None
        The seed of the folds, and of any estimator that has none.
    n_jobs : int, optional
        As in joblib, whose ``parallel_config`` chooses the backend. It changes no result.
    progress : bool
        Whether to show a progress bar.
    """
    data = without_unlabelled_copies(Data(X, y, Z, unlabelled=unlabelled, has_Z=has_Z))
    as_labels("y", y)  # Data also takes none, or several columns
    if not data.pairs and has_Z is not None:
        raise ValueError("has_Z leaves no row with Z, and a study needs some. Mark them True.")
    if not data.pairs:
        raise ValueError("Z is missing, and a study asks whether it helps. Pass study(X, y, Z).")
    _check_options(task, scale, cv, repeats, inner_cv, confidence)
    given = {} if methods is None else named_methods(methods)
    task = task or _task(data.y, list(given.values()))
    if task == "regression" and data.y.dtype.kind not in "iuf":
        raise ValueError("y must be numbers for task='regression'. Use task='classification'.")
    if scoring is None:
        scoring = "r2" if task == "regression" else "accuracy"
    if not (isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be one scorer or its name, got {scoring!r}.")
    if groups is not None:
        labels = as_labels("groups", groups)
        check_aligned({"X": (X, data.X), "groups": (groups, labels)})
        groups = labels
    scorer = accuracy if scoring == "accuracy" else get_scorer(scoring)
    setting = Setting(data, task, scorer, scale, groups)

    named = given or named_methods(default_methods(task, features))
    pairs = {name: contestants(method, features) for name, method in named.items()}
    # Methods often share a baseline, or are their own, which is then tuned once.
    both = [pair[k] for k in (0, 1) for pair in pairs.values()]
    taught, alone = (
        {name: next(filter(pair[k].same_as, both)) for name, pair in pairs.items()} for k in (0, 1)
    )
    everyone = list(dict.fromkeys([*taught.values(), *alone.values()]))
    for contestant in everyone:
        candidates(contestant, setting)  # a bad grid fails here, before any fit
        check_fits(contestant, data, task)
    if features is not None and not any(isinstance(c.model, Formulation) for c in everyone):
        raise ValueError(FEATURES_UNUSED)

    rng = check_random_state(random_state)
    splitter = Splitter(data.y, task == "classification", groups, rng, data.has_Z)
    splits = splitter.outer(cv, repeats)
    folds = splitter.folds(splits, sizes, inner_cv)
    outcomes = _run(everyone, folds, setting, n_jobs, "study" if progress else None)

    result = Study(
        task=task,
        scoring=scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "score"),
        confidence=confidence,
        overlap=float(np.mean([len(test) / len(train) for train, test in splits])),
        sizes=np.array([round(np.mean([len(fold.train) for fold in row])) for row in folds]),
        baselines={name: type(c.model).__name__ for name, c in alone.items()},
        scores={name: _scores(outcomes[c]) for name, c in taught.items()},
        baseline_scores={name: _scores(outcomes[c]) for name, c in alone.items()},
        shuffled_scores={},
        chosen={name: [o.chosen for o in outcomes[c][-1]] for name, c in taught.items()},
        baseline_chosen={name: [o.chosen for o in outcomes[c][-1]] for name, c in alone.items()},
        counts={name: _counts(outcomes[c]) for name, c in taught.items()},
        baseline_counts={name: _counts(outcomes[c]) for name, c in alone.items()},
        without_Z=tuple(name for name, c in taught.items() if c.Z == "withheld"),
        unlabelled_pairs=0 if data.Z_unlabelled is None else data.Z_unlabelled.shape[0],
    )
    # A method can win through its penalty alone, so each winner must also beat itself on noise.
    winners = [name for name, c in taught.items() if c.Z == "given" and result.gain(name).low > 0]
    controls = {name: replace(taught[name], Z="shuffled") for name in winners}
    label = "shuffled Z" if progress else None
    outcomes |= _run(list(controls.values()), folds[-1:], setting, n_jobs, label)
    return replace(
        result,
        shuffled_scores={name: _scores(outcomes[c])[0] for name, c in controls.items()},
        counts=result.counts
        | {name: _counts(outcomes[taught[name]] + outcomes[c]) for name, c in controls.items()},
    )


def _run(
    everyone: list[Contestant],
    folds: list[list[Fold]],
    setting: Setting,
    n_jobs: int | None,
    label: str | None,
) -> dict[Contestant, list[list[Outcome]]]:
    """Return each contestant's outcomes, by size and then fold."""
    if not everyone:
        return {}
    # Contestants vary fastest, so that one that cannot be fitted fails at once.
    work = [(c, size, fold) for size, row in enumerate(folds) for fold in row for c in everyone]
    with tqdm(desc=label, total=len(work), unit="fold", disable=label is None) as bar:
        results = _Watched(n_jobs, bar)(
            delayed(tune_and_score)(contestant, fold, setting) for contestant, _, fold in work
        )
    outcomes: dict[Contestant, list[list[Outcome]]] = {c: [[] for _ in folds] for c in everyone}
    for outcome, (contestant, size, _) in zip(results, work, strict=True):
        outcomes[contestant][size].append(outcome)
    return outcomes


class _Watched(Parallel):
    """Moves a progress bar. Not every backend can yield its results as they come."""

    def __init__(self, n_jobs: int | None, bar: tqdm) -> None:
        super().__init__(n_jobs)
        self.bar = bar

    def print_progress(self) -> None:
        self.bar.update(self.n_completed_tasks - self.bar.n)


def _scores(outcomes: list[list[Outcome]]) -> np.ndarray:
    return np.array([[outcome.score for outcome in row] for row in outcomes])


def _counts(outcomes: list[list[Outcome]]) -> dict[str, int]:
    return dict(sum((outcome.counts for row in outcomes for outcome in row), Counter()))


def _task(y: np.ndarray, methods: list[Method]) -> str:
    counts = np.unique(y, return_counts=True)[1]
    if len(counts) == 1:
        raise ValueError(f"y has only one value, {y[0]}, so there is nothing to learn.")
    tasks = {task_of(method.formulation) for method in methods}
    if y.dtype.kind not in "iuf":
        return "classification"
    if (y % 1).any():
        return "regression"
    if len(counts) == 2 or "classification" in tasks:
        return "classification"
    if tasks or (len(counts) > MOST_CLASSES and counts.min() < 3):
        return "regression"
    if len(counts) <= MOST_CLASSES:
        return "classification"
    raise ValueError(
        f"y holds {len(counts)} distinct whole numbers, which could be labels or targets. "
        "Pass task='classification' or task='regression'."
    )


def _check_options(
    task: Any, scale: Any, cv: Any, repeats: Any, inner_cv: Any, confidence: Any
) -> None:
    check_choice("task", task, ("classification", "regression", None))
    check_choice("scale", scale, (True, False))
    check_count("repeats", repeats)
    counts = {"inner_cv": inner_cv} | ({"cv": cv} if isinstance(cv, Real | str | None) else {})
    for name, count in counts.items():
        if not isinstance(count, Integral) or int(count) < 2:
            raise ValueError(f"{name} must be a number of folds, 2 or more; got {count!r}.")
    if not (isinstance(confidence, Real) and 0.5 < float(confidence) < 1):
        raise ValueError(f"confidence must be between 0.5 and 1, got {confidence!r}.")
