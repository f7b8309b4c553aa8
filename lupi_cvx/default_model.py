"""Reading ``Xw + b`` from a result, and checking that the problem scored its rows that way."""

import numpy as np

from lupi_cvx.convex import Result
from lupi_cvx.model import Model
from lupi_cvx.training import TrainingData
from lupi_cvx.validation import dense

SAME = 1e-9  # scores that differ by less than this share of the largest are the same


def default_model(
    name: str, data: TrainingData, result: Result, link: str | None
) -> tuple[Model, Model | None]:
    """Return the student from "w" and "b", and any model on Z from "v" and "c"."""
    values = result.values
    check_shapes(name, data, {variable: value.shape for variable, value in values.items()})
    if fault := _misreading(data, result):
        raise ValueError(
            f"{name}.build {fault}, so X @ w + b would not be its predictions. Write the scores as "
            "data.X @ w + b, with the variables named 'w' and 'b', or override "
            "model(data, result) to return the right lc.Model."
        )
    student = Model(values["w"], values.get("b", 0.0), data.classes, link)
    v, c = values.get("v", np.empty(0)), values.get("c", 0.0)
    is_on_Z = data.Z_blocks and v.ndim <= 2 and v.shape[:1] == data.Z_blocks[0].shape[1:]
    return student, Model(v, c, view="Z") if is_on_Z and np.size(c) in (1, v[0].size) else None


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


def _misreading(data: TrainingData, result: Result) -> str | None:
    """Say how the problem's scores differ from ``Xw + b``, where its rows show that they do.

    A row of the problem that holds s times a score moves by ``s·x'r`` as w moves along r, and by s
    as the intercept moves by 1. Their ratio is an entry of ``Xr``, whatever s is.
    """
    form, X, rng = result.form, data.X, np.random.default_rng(0)
    shape, n = form.variables["w"].shape, X.shape[0]
    r, outputs = rng.uniform(1, 2, shape[0]), rng.uniform(1, 2, shape[1:])

    def moves(name: str, direction: np.ndarray) -> np.ndarray:
        theta, positions = np.zeros(form.A.shape[1] + 1), form.variables[name]
        theta[positions] = direction.reshape(positions.shape)
        return form.A.matvec(theta[:-1])  # the last entry takes the positions of fixed zeros

    others = {name: at for name, at in form.variables.items() if name != "w"}
    if "v" in others:  # the model on Z
        others = {name: at for name, at in others.items() if name not in ("v", "c")}
    by_w, scores = moves("w", np.multiply.outer(r, outputs)), X @ r
    shifts = {name: moves(name, outputs) for name, at in others.items() if at.size == outputs.size}
    by_b = shifts.get("b")
    for name, shift in shifts.items():
        rows = np.flatnonzero((shift != 0) & (by_w != 0))
        if name != "b" and by_b is not None and not shift[(by_b != 0) & (by_w != 0)].all():
            continue  # it shifts only some of the scores, as a slack or a threshold does
        ratios = by_w[rows] / shift[rows]
        if name == "b" and len(rows) >= n and _are_close(ratios[:n], scores).all():
            continue
        is_plus, is_minus = _among(ratios, scores), _among(-ratios, scores)
        plus, minus = np.sum(is_plus & ~is_minus), np.sum(is_minus & ~is_plus)
        if minus >= n / 2 and not plus:
            return f"subtracts {name!r} from its scores"
        if plus >= n / 2 and not minus and name != "b":
            return f"has an intercept named {name!r}"
        if not shape[1:] and len(rows) >= n > 2 * (plus + minus):
            j = int(np.argmax(np.ravel(dense(X.max(axis=0) - X.min(axis=0)))))
            column = moves("w", 1.0 * (np.arange(shape[0]) == j))[rows[:n]] / shift[rows[:n]]
            if _is_rescaled(column, np.ravel(dense(X[:, [j]]))):
                return f"centres or scales X or {name!r} in its scores"
    for name in (name for name, at in others.items() if at.shape == shape):
        by_other = moves(name, np.multiply.outer(r, outputs))
        rows = np.flatnonzero((by_w != 0) & (_among(by_w, scores) if by_b is None else by_b != 0))
        if len(rows) >= n / 2 and _are_close(np.abs(by_other[rows]), np.abs(by_w[rows])).all():
            return f"has further weights on X, named {name!r}"
    return None


def _are_close(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.abs(a - b) <= SAME * np.abs(b).max(initial=0.0)


def _among(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Which ``values`` are entries of ``scores``."""
    known, error = np.sort(scores), SAME * np.abs(scores).max() / len(scores)
    return np.searchsorted(known, values - error) < np.searchsorted(known, values + error, "right")


def _is_rescaled(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether ``a = κb + μ`` for some κ ≠ 0."""
    return bool(np.ptp(a) and np.ptp(b) and abs(np.corrcoef(a, b)[0, 1]) > 1 - SAME)
