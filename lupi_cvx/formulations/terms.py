"""The few helpers that builders use besides CVXPY. All are exported."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import cvxpy as cp
import numpy as np

from lupi_cvx.data import Data
from lupi_cvx.validation import Matrix, check_choice

# Each takes the scores f, the labels y and the Huber threshold, and gives one loss a row.
LOSSES: dict[str, Callable[[cp.Expression, np.ndarray, float], cp.Expression]] = {
    "squared": lambda f, y, _: cp.square(f - y) / 2,
    "huber": lambda f, y, delta: cp.huber(f - y, symbols(delta=delta)) / 2,
    "logistic": lambda f, y, _: cp.logistic(-cp.multiply(y, f)),
    "hinge": lambda f, y, _: cp.pos(1 - cp.multiply(y, f)),
    "squared_hinge": lambda f, y, _: cp.square(cp.pos(1 - cp.multiply(y, f))) / 2,
}
REGRESSION_LOSSES = ("squared", "huber")


def variables(rows: Matrix | None, names: str = "wb", intercept: bool = True) -> tuple[Any, Any]:
    """``w`` and ``b`` for the scores ``rows @ w + b``.

    Parameters
    ----------
    rows : matrix
        ``data.X`` or ``data.Z``.
    names : str or pair of str
        The two variables' names: "wb" for the student, and "vc" for a model on Z.
    intercept : bool
        If False, b is the number 0.
    """
    weights = cp.Variable(rows.shape[1], name=names[0])  # type: ignore[union-attr]
    return weights, cp.Variable(name=names[1]) if intercept else 0


def linear(w: cp.Expression, b: Any = 0) -> Callable[[Matrix], cp.Expression]:
    """The function ``f(X) = X @ w + b``.

    CVXPY copies X for each product that is written out. Here terms on the same X share one.

    Parameters
    ----------
    w, b
        From `variables`.
    """
    known: dict[int, tuple[Matrix, cp.Expression]] = {}

    def f(X: Matrix) -> cp.Expression:
        if id(X) not in known:
            known[id(X)] = X, X @ w + b  # holding X keeps its id unique
        return known[id(X)][1]

    return f


def symbols(**values: Any) -> Any:
    """``C, gamma = symbols(C=3.0, gamma=0.5)``: constants that `explain` shows by name.

    Parameters
    ----------
    **values : number, array or None
        None stays None. The name of a Greek letter is printed as that letter.

    Returns
    -------
    cvxpy.Constant, or a list of them for several values
    """
    named = [None if x is None else cp.Constant(x, name=name) for name, x in values.items()]
    return named[0] if len(named) == 1 else named


def risk(loss: str, scores: cp.Expression, data: Data, huber_delta: float = 1.0) -> cp.Expression:
    """``Σ sᵢ ℓ(fᵢ, yᵢ)``, the mean loss under the row weights s, which are scaled to sum to one.

    Parameters
    ----------
    loss : {"squared", "huber", "logistic", "hinge", "squared_hinge"}
    scores : expression of the shape of ``data.y``
        The losses of several columns are added.
    data : TrainingData
    huber_delta : float
    """
    check_choice("loss", loss, LOSSES)
    if scores.shape != data.y.shape:  # CVXPY would broadcast
        raise ValueError(f"scores has shape {scores.shape}, but data.y has {data.y.shape}.")
    means = data.weights / data.weights.sum() @ LOSSES[loss](scores, data.y, huber_delta)
    return cp.sum(means) if means.shape else means


def problem(terms: Mapping[str, Any], constraints: Mapping[str, Any] | None = None) -> cp.Problem:
    """``min Σ terms`` subject to ``constraints``, each labelled with its key.

    An entry that says nothing is left out: None, a term times zero, or a bound of infinity.

    Parameters
    ----------
    terms : dict of scalar expressions
    constraints : dict of constraints, optional
    """
    costs = [t.set_label(key) for key, t in terms.items() if t is not None and not _is_zero(t)]
    limits = [c.set_label(key) for key, c in (constraints or {}).items() if not _is_vacuous(c)]
    return cp.Problem(cp.Minimize(sum(costs[1:], costs[0]) if costs else 0), limits)


def _is_zero(term: cp.Expression) -> bool:
    """Whether it has a factor of zero. CVXPY's test alone is slow, and takes x/0 for zero."""
    if isinstance(term, cp.Constant):
        return term.ndim < 2 and not (term.value != 0).sum()
    factors = term.args if isinstance(term, cp.MulExpression) else term.args[:1]
    return any(map(_is_zero, factors)) and term.is_zero()


def _is_vacuous(constraint: Any) -> bool:
    if not isinstance(constraint, cp.constraints.Inequality):
        return constraint is None
    bound = constraint.args[1]
    return isinstance(bound, cp.Constant) and not bound.shape and bound.value == math.inf
