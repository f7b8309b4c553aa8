"""What a study compares: methods, their baselines and the grids of both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from lupi_cvx.contract import same_setting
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


@dataclass(frozen=True, eq=False)
class Method:
    """A formulation to study, with the choices that the defaults would otherwise make.

    Parameters
    ----------
    formulation : Formulation
    grid : dict, optional
        Values to try, keyed as "C", "teacher__gamma" or "features__gamma". The default tries
        multiples of the given C, gamma, radius, nu, agreement_radius and imitation.
    features : Stage or list of Stage, optional
        Replaces the study's ``features``, for the method and its baseline.
    baseline : Formulation, optional
        The model to beat, which is fitted without Z. The default is ``formulation.baseline()``.
    baseline_grid : dict, optional
        The default is a wide grid, plus every value in ``grid`` that the baseline can take.
    independent_teacher : bool
        States that a teacher which is already fitted saw none of the study's labelled rows.
    """

    formulation: Formulation
    grid: Mapping[str, Sequence[Any]] | None = None
    features: Any = field(default=None, kw_only=True)
    baseline: Formulation | None = field(default=None, kw_only=True)
    baseline_grid: Mapping[str, Sequence[Any]] | None = field(default=None, kw_only=True)
    independent_teacher: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.formulation, Formulation):
            raise ValueError(
                f"methods must hold instances such as SVMPlus(), got {self.formulation!r}."
            )
        if not isinstance(self.baseline, Formulation | None):
            raise ValueError(f"baseline must be an instance such as SVM(), got {self.baseline!r}.")
        check_choice("The task of a method", self.formulation.task, TASKS)
        for name, grid in ("grid", self.grid), ("baseline_grid", self.baseline_grid):
            _check_grid(name, grid)
        teachers = [
            getattr(self.formulation, "teacher", None),
            *(self.grid or {}).get("teacher", ()),
        ]
        if any(map(_is_fixed, teachers)) and not self.independent_teacher:
            raise ValueError(
                "methods holds a teacher that is already fitted, so it may have seen the held-out "
                "rows. Pass a formulation as the teacher, or, if it was fitted to other rows, "
                "lupi_cvx.studies.Method(formulation, independent_teacher=True)."
            )


@dataclass(frozen=True, eq=False)
class Contestant:
    """One model to tune. ``Z`` is "given", "withheld" or "shuffled"."""

    formulation: Formulation
    features: Any
    grid: dict[str, list[Any]]
    Z: str
    reads_raw_units: bool = False

    def same_as(self, other: "Contestant") -> bool:
        """Whether tuning both would repeat the same work."""
        is_same = same_setting(self.formulation, other.formulation)
        return is_same and vars(self) | {"formulation": None} == vars(other) | {"formulation": None}


def named_methods(methods: Any) -> dict[str, Method]:
    """Return what the user passed as ``methods`` as one `Method` for each name."""
    if isinstance(methods, Mapping):
        names, items = [str(name) for name in methods], list(methods.values())
    else:
        names, items = [], list(methods) if isinstance(methods, list | tuple) else [methods]
    if not items:
        raise ValueError("methods is empty. Pass formulations, or None for the defaults.")
    chosen = [item if isinstance(item, Method) else Method(item) for item in items]
    kinds = [type(method.formulation).__name__ for method in chosen]
    names = names or [
        f"{kind} {kinds[: i + 1].count(kind)}" if kinds.count(kind) > 1 else kind
        for i, kind in enumerate(kinds)
    ]
    return dict(zip(names, chosen, strict=True))


def contestants(method: Method, features: Any) -> tuple[Contestant, Contestant]:
    """Return the method and its baseline, ready to tune."""
    features = features if method.features is None else method.features
    grid = _around(method.formulation, MULTIPLES) if method.grid is None else _lists(method.grid)
    baseline = method.baseline or _baseline(method.formulation)
    baseline_grid = _around(baseline, BASELINE_MULTIPLES)
    for key, values in grid.items():
        if hasattr(baseline, key) or (key.startswith("features") and "privileged_" not in key):
            own = baseline_grid.get(key, [])
            baseline_grid[key] = own + [value for value in values if value not in own]
    if method.baseline_grid is not None:
        baseline_grid = _lists(method.baseline_grid)
    raw = method.independent_teacher
    return (
        Contestant(method.formulation, features, grid, "given", raw),
        Contestant(baseline, features, baseline_grid, "withheld", raw),
    )


def default_methods(task: str, features: Any) -> list[Method]:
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


def _baseline(formulation: Formulation) -> Formulation:
    """A formulation that defines no baseline meets the ordinary model of its task."""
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


def _lists(grid: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
    return {key.removeprefix("formulation__"): list(values) for key, values in grid.items()}


def _is_fixed(teacher: Any) -> bool:
    if isinstance(teacher, Formulation):
        return _is_fixed(getattr(teacher, "teacher", None))
    return teacher is not None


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
