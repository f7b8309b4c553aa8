"""What a study compares: methods, their baselines and the grids of both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from inspect import Parameter, signature
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from lupi_cvx.contract import fixed_inputs, is_fixed_teacher, prepared, same_setting
from lupi_cvx.data import Data
from lupi_cvx.estimators import PrivilegedClassifier, PrivilegedRegressor
from lupi_cvx.features import Kernel
from lupi_cvx.features.stage import as_stages
from lupi_cvx.formulations import (
    SVM,
    AnchoredERM,
    CoRegularization,
    Formulation,
    RegularizedERM,
    SoftmaxRegression,
    SVMPlus,
)
from lupi_cvx.studies.routing import extras_taken, is_estimator
from lupi_cvx.validation import check_choice

TASKS = ("binary", "multiclass", "regression")
# Multiples of a parameter's given value. Ties go to the earliest, so the weakest teacher is first.
MULTIPLES = {
    "C": (1, 0.1, 0.01, 10),
    "gamma": (1, 10, 100),
    "radius": (1, 0.3, 3),
    "nu": (0.01, 0.3, 10),
    "agreement_radius": (10, 1, 0.3),
    "imitation": (0.2, 1, 2),
}
# A baseline has fewer parameters, and so searches each more widely.
BASELINE_MULTIPLES = {
    "C": (1, 0.1, 0.01, 10, 0.001),
    "gamma": (1, 10, 100, 0.1, 1000),
    "radius": (1, 0.3, 3, 0.1, 10),
}
FEATURES_UNUSED = (
    "features is for formulations, and an estimator would not use it. Leave it out, and set the "
    "estimator's own features or put it in a Pipeline."
)


@dataclass(frozen=True, eq=False)
class Method:
    """A formulation or estimator to study, with the choices that the defaults would make.

    Parameters
    ----------
    formulation : Formulation or scikit-learn estimator
        An estimator gets Z, ``unlabelled``, ``has_Z`` and ``groups`` where its ``fit``, or that
        of a step inside it, takes them.
    grid : dict, optional
        Values to try. A formulation's are keyed as "C", "teacher__gamma" or "features__gamma",
        and by default are multiples of its C, gamma, radius, nu, agreement_radius and imitation.
        An estimator's are keyed as in its ``set_params``, and by default there are none.
    features : Stage or list of Stage, optional
        Replaces the study's ``features``, for a formulation and a baseline that is one.
    baseline : Formulation or scikit-learn estimator, optional
        The model to beat, which is fitted without Z. The default is ``formulation.baseline()``,
        or the estimator itself.
    baseline_grid : dict, optional
        A formulation's default is a wide grid, plus every value in ``grid`` that it can take.
        An estimator's is ``grid`` if it is its own baseline, and otherwise empty.
    independent_teacher : bool
        States that a teacher which is already fitted saw none of the study's labelled rows.
    """

    formulation: Any
    grid: Mapping[str, Sequence[Any]] | None = None
    features: Any = field(default=None, kw_only=True)
    baseline: Any = field(default=None, kw_only=True)
    baseline_grid: Mapping[str, Sequence[Any]] | None = field(default=None, kw_only=True)
    independent_teacher: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        _check_model("Each of methods", self.formulation)
        if self.baseline is not None:
            _check_model("baseline", self.baseline)
        for name, grid in ("grid", self.grid), ("baseline_grid", self.baseline_grid):
            _check_grid(name, grid)
        if self.features is not None and not isinstance(self.formulation, Formulation):
            raise ValueError(FEATURES_UNUSED)
        inside = [
            *_inside(self.formulation, self.grid),
            *_inside(self.baseline, self.baseline_grid),
        ]
        teachers = [
            *(part for part in inside if isinstance(part, Formulation)),
            *(t for key, ts in (self.grid or {}).items() if key.endswith("teacher") for t in ts),
        ]
        is_frozen = any(isinstance(part, FrozenEstimator) for part in inside)
        if (is_frozen or any(map(is_fixed_teacher, teachers))) and not self.independent_teacher:
            raise ValueError(
                "methods holds a teacher or step that is already fitted, so it may have seen the "
                "held-out rows. Pass it unfitted, or, if it was fitted to other rows, pass "
                "lupi_cvx.studies.Method(formulation, independent_teacher=True)."
            )


@dataclass(frozen=True, eq=False)
class Contestant:
    """One formulation or estimator to tune. ``Z`` is "given", "withheld" or "shuffled"."""

    model: Any
    features: Any
    grid: dict[str, list[Any]]
    Z: str
    reads_raw_units: bool = False

    def same_as(self, other: "Contestant") -> bool:
        """Whether tuning both would repeat the same work."""
        is_same = same_setting(self.model, other.model)
        return is_same and vars(self) | {"model": None} == vars(other) | {"model": None}


def named_methods(methods: Any) -> dict[str, Method]:
    """Return what the user passed as ``methods`` as one `Method` for each name."""
    if isinstance(methods, Mapping):
        names, items = [str(name) for name in methods], list(methods.values())
    else:
        names, items = [], list(methods) if isinstance(methods, list | tuple) else [methods]
    if not items:
        raise ValueError(
            "methods is empty. Pass formulations or estimators, or None for the defaults."
        )
    chosen = [item if isinstance(item, Method) else Method(item) for item in items]
    kinds = [type(method.formulation).__name__ for method in chosen]
    names = names or [
        f"{kind} {kinds[: i + 1].count(kind)}" if kinds.count(kind) > 1 else kind
        for i, kind in enumerate(kinds)
    ]
    return dict(zip(names, chosen, strict=True))


def contestants(method: Method, features: Any) -> tuple[Contestant, Contestant]:
    """Return the method and its baseline, ready to tune."""
    model, raw = method.formulation, method.independent_teacher
    features = features if method.features is None else method.features
    baseline = _baseline(model) if method.baseline is None else method.baseline
    grid = _grid(model, method.grid, MULTIPLES)
    baseline_grid = _grid(baseline, method.baseline_grid, BASELINE_MULTIPLES)
    if method.baseline_grid is None:
        for key in _shared(grid, model, baseline):
            own = baseline_grid.get(key, [])
            baseline_grid[key] = own + [value for value in grid[key] if value not in own]
    takes_Z = isinstance(model, Formulation) or "Z" in _taken(model, grid)
    return (
        Contestant(model, features, grid, "given" if takes_Z else "withheld", raw),
        Contestant(baseline, features, baseline_grid, "withheld", raw),
    )


def task_of(model: Any) -> str:
    """Return "classification" or "regression"."""
    is_formulation = isinstance(model, Formulation)
    regresses = model.task == "regression" if is_formulation else is_regressor(model)
    return "regression" if regresses else "classification"


def check_fits(contestant: Contestant, data: Data, task: str) -> None:
    """Refuse a model that cannot be fitted to folds of ``data``, or would be fitted wrongly."""
    model, inside = contestant.model, _inside(contestant.model, contestant.grid)
    holds = f"methods holds {type(model).__name__}"
    for formulation in (part for part in inside if isinstance(part, Formulation)):
        if by_row := [name for name in fixed_inputs(formulation, len(data.y)) if name != "teacher"]:
            raise ValueError(
                f"{holds}, whose {by_row[0]} cannot be cut into folds. Pass them as Z, to a "
                "method that reads Z such as SVMPlus."
            )
    if isinstance(model, Formulation):
        if contestant.reads_raw_units and contestant.Z == "given":
            prepared(model, data)  # a fitted teacher checks column names, which folds may lack
        return
    if task_of(model) != task:
        raise ValueError(
            f"{holds}, which is for {task_of(model)}, but the task is {task}. Pass "
            f"task={task_of(model)!r}, or another estimator."
        )
    if contestant.Z == "withheld" and any(map(_requires_Z, inside)):
        raise ValueError(
            f"{holds}, whose fit cannot do without Z, so it is no baseline. Name one that can, as "
            "in lupi_cvx.studies.Method(estimator, baseline=SVC())."
        )
    lacks_some_Z = contestant.Z == "given" and data.lacks_some_Z
    if lacks_some_Z and "has_Z" not in _taken(model, contestant.grid):
        raise ValueError(
            f"has_Z marks rows with no Z, but {holds}, whose fit takes no has_Z. Drop those rows, "
            "or give its fit that argument."
        )
    pipelines = [part for part in inside if isinstance(part, Pipeline) and len(part) > 1]
    if data.unlabelled and any("unlabelled" in extras_taken(each) for each in pipelines):
        raise ValueError(
            "methods holds a Pipeline, which would transform X but not the rows in unlabelled. "
            "Pass its last step alone: the study standardizes both."
        )


def default_methods(task: str, features: Any) -> list[Method]:
    """Return the default formulations, and the estimator that tunes itself."""
    estimator = PrivilegedRegressor() if task == "regression" else PrivilegedClassifier()
    return [*default_formulations(task, features), Method(estimator)]


def default_formulations(task: str, features: Any) -> list[Method]:
    """Return a teacher's student, a second view and, for classes, SVM+."""
    stages = as_stages(features)
    # Kernel features have a norm near 1 where standardized rows have √d, so they need more room.
    room = 10 if any(isinstance(s, Kernel) and s.kernel != "linear" for s in stages) else 1
    loss, radius = ("squared", 1.0) if task == "regression" else ("logistic", 3.0)
    methods = [
        Method(AnchoredERM(RegularizedERM(0.03 / room**2, loss), radius=radius * room, loss=loss)),
        Method(CoRegularization(0.01 / room**2, loss=loss)),
    ]
    if task == "regression":
        return methods
    # The small delta keeps a candidate near the SVM where the large one collapses.
    plus = SVMPlus(C=room, gamma=0.1, delta=0.1)
    return [*methods, Method(plus, {"C": _around(plus, MULTIPLES)["C"], "delta": [0.1, 10]})]


def _baseline(formulation: Any) -> Any:
    """A formulation that defines no baseline meets the ordinary model of its task."""
    if not isinstance(formulation, Formulation):
        return formulation
    if type(formulation).baseline is not Formulation.baseline:
        return formulation.baseline()
    ordinary = {"binary": SVM(), "multiclass": SoftmaxRegression(), "regression": RegularizedERM()}
    return ordinary[formulation.task]


def _around(formulation: Formulation, multiples: Mapping[str, Any]) -> dict[str, list[Any]]:
    grid = {}
    for name, factors in multiples.items():
        value = getattr(formulation, name, None)
        if isinstance(value, str) and value == "auto" and name != "gamma":
            grid[name] = ["auto", *factors]  # the study standardizes, so these are multiples of 1
        elif isinstance(value, Real) and 0 < float(value) < np.inf:
            most = 1.0 if name == "imitation" else np.inf
            values = (min(most, float(f"{value * factor:.12g}")) for factor in factors)
            grid[name] = list(dict.fromkeys(values))
    return grid


def _grid(model: Any, grid: Any, multiples: Mapping[str, Any]) -> dict[str, list[Any]]:
    if not isinstance(model, Formulation):
        return {key: list(values) for key, values in (grid or {}).items()}
    if grid is None:
        return _around(model, multiples)
    return {key.removeprefix("formulation__"): list(values) for key, values in grid.items()}


def _shared(grid: Mapping[str, Any], model: Any, baseline: Any) -> list[str]:
    """The keys that mean the same to a baseline. Our gamma is a ridge, and an SVC's a width."""
    if not (isinstance(model, Formulation) and isinstance(baseline, Formulation)):
        return list(grid) if baseline is model else []
    return [
        key
        for key in grid
        if hasattr(baseline, key) or (key.startswith("features") and "privileged_" not in key)
    ]


def _wholes(model: Any, grid: Any) -> list[Any]:
    return [model, *(value for values in (grid or {}).values() for value in values)]


def _inside(model: Any, grid: Any) -> list[Any]:
    """The parts of a model, and those that its grid may put in their place."""
    wholes = _wholes(model, grid)
    return wholes + [
        x for whole in filter(is_estimator, wholes) for x in whole.get_params().values()
    ]


def _taken(model: Any, grid: Any) -> set[str]:
    return set().union(*map(extras_taken, _wholes(model, grid)))


def _requires_Z(part: Any) -> bool:
    Z = signature(part.fit).parameters.get("Z") if is_estimator(part) else None
    return Z is not None and Z.default is Parameter.empty


def _check_model(name: str, model: Any) -> None:
    if isinstance(model, Formulation):
        check_choice("The task of a method", model.task, TASKS)
    elif not (is_estimator(model) and (is_classifier(model) or is_regressor(model))):
        raise ValueError(
            f"{name} must be a formulation, or a scikit-learn classifier or regressor, and not "
            f"{model!r}. Pass instances such as SVMPlus() or SVC(); a class of your own needs "
            "BaseEstimator, with ClassifierMixin or RegressorMixin."
        )


def _check_grid(name: str, grid: Any) -> None:
    if grid is None:
        return
    if not isinstance(grid, Mapping) or not all(
        isinstance(key, str)
        and isinstance(values, list | tuple | range | np.ndarray)
        and len(values)
        for key, values in grid.items()
    ):
        raise ValueError(f"{name} must be a dict of lists, as in {{'C': [1, 10]}}; got {grid!r}.")
