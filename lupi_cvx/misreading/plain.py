"""The usual spellings of a loss on ``data.X @ w + b``, which need no experiment."""

from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from lupi_cvx.convex.reading import internals as cv
from lupi_cvx.misreading.rows import blocks, value
from lupi_cvx.training import TrainingData
from lupi_cvx.validation import Matrix


def is_plain(data: TrainingData, problem: cp.Problem, w: cp.Variable, b: Any) -> bool:
    """Whether it holds ``−y∘f``, ``f − y``, or a normalizer of f, where f is just ``Xw + b``."""
    edge = None
    for owner, terms in blocks(problem):
        if data.task == "binary":
            rest = [(s, x) for s, x in _signed(terms) if not _is_slack(x, data)]
            if len(rest) == 1 and type(rest[0][1]) is cv.multiply:
                signs, f = sorted(rest[0][1].args, key=lambda x: not x.is_constant())
                X, t = _as_scores([f], w, b)
                falls = all(s < 0 for s, _ in _signed([f], rest[0][0]))
                y = _labels(data, X) if falls and X is not None and not np.any(t) else None
                if y is not None and np.array_equal(cv.constant_value(signs), y):
                    return True
        if len(terms) == 1 and type(terms[0]) in (cv.multiply, cv.DivExpression):
            terms = [x for x in terms[0].args if not x.is_constant()]  # less its weights
            owner = None
        X, t = _as_scores(terms, w, b)
        if data.classes is not None and type(owner) in (cp.logistic, cp.log_sum_exp):
            is_loss = X is not None and not np.any(t)
        elif is_loss := X is not None and np.shape(t) == data.y.shape:  # y, or a tube around it
            is_loss, edge = _is_same(t if edge is None else (t + edge) / 2, data.y), t
        if is_loss and _labels(data, X) is not None:
            return True
    return False


def _as_scores(terms: list[cp.Expression], w: cp.Variable, b: Any) -> tuple[Any, Any]:
    """The X and t for which the terms are ``±(Xw + b − t)``, or else None."""
    X, sign, shift, t = None, 0, 0, 0.0
    for s, x in _signed(terms):
        if x.is_constant():
            t = t - s * cv.dense(cv.constant_value(x))  # type: ignore[assignment]
        elif type(x) is cv.MulExpression and x.args[1] is w and X is None:
            X, sign = cv.constant_value(x.args[0]), s
        elif _repeats(x, b):
            shift += s
        else:
            return None, None
    return (X, sign * t) if shift == sign * (b is not None) else (None, None)


def _signed(terms: list[cp.Expression], sign: int = 1) -> Iterator[tuple[int, cp.Expression]]:
    for x in terms:
        if type(x) in (cv.AddExpression, cv.NegExpression):
            yield from _signed(x.args, sign if type(x) is cv.AddExpression else -sign)
        else:
            yield sign, x


def _repeats(x: cp.Expression, b: Any) -> bool:
    if type(x) in cv.REPEATING:
        return x.args[0] is b
    if b is None or [id(variable) for variable in x.variables()] != [id(b)]:
        return False
    step = np.arange(1.0, b.size + 1)
    return bool((value(x, {id(b): step.reshape(b.shape)}) == step).all())


def _is_slack(x: cp.Expression, data: TrainingData) -> bool:
    """Whether it is a constant, a variable or ``Zv``, which may stand for a margin or a slack."""
    if type(x) is cv.MulExpression and data.Z is not None and x.args[0].shape == data.Z.shape:
        return x.args[0].is_constant() and _begins(cv.constant_value(x.args[0]), data.Z)
    return x.is_constant() or not (x.args[0] if isinstance(x, cv.REPEATING) else x).args


def _labels(data: TrainingData, rows: Matrix) -> np.ndarray | None:
    """The labels of ``rows``, if it begins with X, or is the rows of X that have Z."""
    at = np.flatnonzero(data.has_Z) if rows.shape[0] < len(data.y) else None
    if rows.ndim != 2 or (at is not None and len(at) != rows.shape[0]):
        return None
    return (data.y if at is None else data.y[at]) if _begins(rows, data.X, at) else None


def _begins(rows: Matrix, X: Matrix, at: np.ndarray | None = None) -> bool:
    n, d = X.shape
    if sparse.issparse(X) or sparse.issparse(rows):  # whose entries may be stored in any order
        r = np.cos(np.arange(d))
        return _is_same((rows @ r)[:n], X @ r if at is None else (X @ r)[at])
    return _is_same(rows[:n], X if at is None else X[at])


def _is_same(x: np.ndarray, y: np.ndarray) -> bool:
    return bool((x == y).all() or (abs(x - y) <= 1e-9 * abs(y).max(axis=0)).all())
