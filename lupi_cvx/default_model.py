"""Reading ``Xw + b`` and ``Zv + c`` from the variables of those names."""

import copy
import warnings
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from lupi_cvx.convex import Result
from lupi_cvx.convex.threads import shared
from lupi_cvx.misreading.experiment import CHANGED, misreading, reversed_sign
from lupi_cvx.misreading.plain import is_plain
from lupi_cvx.model import Model
from lupi_cvx.training import TrainingData

_unwarned = shared(partial(warnings.catch_warnings, action="ignore"))


def default_model(
    name: str, data: TrainingData, result: Result, link: str | None
) -> tuple[Model, Model | None]:
    """Return the student from "w" and "b", and any model on Z from "v" and "c"."""
    values = result.values
    check_shapes(name, data, {variable: value.shape for variable, value in values.items()})
    student = Model(values["w"], values.get("b", 0.0), data.classes, link)
    v, c = values.get("v", np.empty(0)), values.get("c", 0.0)
    is_on_Z = data.Z_blocks and v.ndim <= 2 and v.shape[:1] == data.Z_blocks[0].shape[1:]
    return student, Model(v, c, view="Z") if is_on_Z and np.size(c) in (1, v[0].size) else None


def check_scores(formulation: Any, data: TrainingData, problem: cp.Problem, result: Result) -> bool:
    """Check that the problem's scores are ``Xw + b``, and return whether that is so for every w."""
    name, named = type(formulation).__name__, {x.name(): x for x in problem.variables()}
    if is_plain(data, problem, named["w"], named.get("b")):
        return True
    experiment = partial(misreading, partial(_built_again, formulation), data, problem)
    first, w = experiment(), result.values["w"]
    if fault := (experiment(w) if first == CHANGED else first) or reversed_sign(data, w):
        raise ValueError(
            f"{name}.build {fault}, so X @ w + b may not be its prediction. Write the "
            "scores as data.X @ w + b, with the variables named 'w' and 'b', or override "
            "model(data, result) to return the lc.Model that you mean."
        )
    return first is None


def _built_again(formulation: Any, data: TrainingData) -> cp.Problem | None:
    """A build that leaves no trace in the formulation or in NumPy's generator; None if it fails."""
    state = np.random.get_state()  # noqa: NPY002
    try:
        with _unwarned():
            return copy.deepcopy(formulation).build(data)
    except Exception:  # the builder never promised to take these data
        return None
    finally:
        np.random.set_state(state)  # noqa: NPY002


def check_shapes(name: str, data: TrainingData, shapes: dict[str, tuple[int, ...]]) -> None:
    """Check that the variables, given by name and shape, include a student."""
    d, outputs = (
        data.X.shape[1],
        np.asarray(data.classes).shape if data.task == "multiclass" else (),
    )
    if data.task == "multioutput":
        outputs = data.y.shape[1:]
    if data.task == "multiclass" and outputs == (2,) and shapes.get("w") == (d,):
        outputs = ()  # the log-odds
    other = "For another kind of student, override model(data, result)."
    if shapes.get("w") != (d, *outputs):
        raise ValueError(
            f"{name}.build must name the student's weights: cp.Variable({(d, *outputs)}, "
            f"name='w'). Its variables are {shapes}. {other}"
        )
    if np.prod(shapes.get("b", ())) not in (1, np.prod(outputs)):
        raise ValueError(
            f"{name}.build's intercept b has shape {shapes['b']}, not {outputs}. {other}"
        )
