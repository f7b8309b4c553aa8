"""One call to judge an answer from elsewhere: a point of a problem, or a fitted estimator."""

from collections.abc import Mapping
from typing import Any, overload

import cvxpy as cp
from sklearn.base import BaseEstimator

from lupi_cvx import convex
from lupi_cvx.convex import Verdict
from lupi_cvx.convex.threads import filters_kept
from lupi_cvx.scikit_learn import statement


@overload
def verify(
    problem: cp.Problem,
    values: Mapping[Any, Any] | None = None,
    multipliers: Mapping[Any, Any] | None = None,
    tol: float = 1e-6,
    feasibility_tol: float = 1e-6,
    atol: float | None = None,
    *,
    claim: str | None = None,
    exact: bool = False,
    time_limit: float | None = None,
) -> Verdict: ...


@overload
def verify(
    estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any = None, tol: float = 1e-6
) -> Verdict: ...


def verify(*args: Any, **kwargs: Any) -> Verdict:
    """verify(problem, values=None, multipliers=None, tol=1e-6, feasibility_tol=1e-6, atol=None, \
*, claim=None, exact=False, time_limit=None)
    verify(estimator, X, y, sample_weight=None, tol=1e-6)

    Bound ``objective(answer) − optimum`` for an answer from anywhere, or judge a claim.

    The problem's variables are left as they are.

    Parameters
    ----------
    problem : cvxpy.Problem
    values : mapping, optional
        The point, by variable or by name; by default the variables' ``.value``. Variables left
        out are optimized with the given ones fixed.
    multipliers : mapping, optional
        Any of the multipliers, keyed as in ``Result.multipliers``. Their KKT conditions are
        reported too; the status is that of the point.
    estimator : SVC, SVR, LinearSVC, LogisticRegression, Ridge, Lasso or ElasticNet
        A fitted scikit-learn model. Its coefficients are judged on its own objective.
    X, y, sample_weight
        What was passed to its ``fit``.
    tol : float, default 1e-6
        The relative excess that still passes as optimal.
    feasibility_tol : float, default 1e-6
        The share of its own constant by which a row may be broken.
    atol : float, optional
        The absolute excess that passes as well; by default the rounding level, as in ``solve``.
    claim : {"infeasible", "unbounded", "infeasible_or_unbounded"}, optional
        What a solver said of the problem, to be confirmed or refuted in place of a point.
    exact : bool, default False
        Whether the verdict must rest on the rational bounds of ``prove``.
    time_limit : float, optional
        Seconds for our own solve, as in ``solve``. The verdict uses the bounds so far.

    Returns
    -------
    Verdict

    Raises
    ------
    ValueError
        If the problem is not convex, or the estimator's objective cannot be stated exactly.
    """
    if "estimator" in kwargs or (args and hasattr(args[0], "get_params")):
        return _verify_estimator(*args, **kwargs)
    return convex.verify(*args, **kwargs)


@filters_kept()
def _verify_estimator(
    estimator: Any, X: Any = None, y: Any = None, sample_weight: Any = None, tol: float = 1e-6
) -> Verdict:
    problem, values = statement(estimator, X, y, sample_weight)
    return convex.verify(problem, values, tol=tol)
