"""The public call: propose exact points, and report what the checker makes of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from math import inf, nextafter
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..atoms import Constraint
from ..certificates.rays import feasibility_form, from_feasibility, recession_form, to_feasibility
from ..form import BlockForm
from ..reports.table import text_fields
from ..result import Result
from ..wording import listed
from .atoms import described
from .base import OutsideError
from .checker import ExactForm
from .dual import dual_points, idle_multipliers
from .primal import primal_points
from .rationals import ZERO, above

Bound = Fraction | float  # a float only if it is infinite

MOST_ROWS, MOST_ENTRIES = 100_000, 5_000_000  # of A; each limit is about a minute's work
LARGEST = float(np.finfo(float).max)

NO_POINT = (
    "no exactly feasible point was found ({}). Constraints that agree only up to rounding can "
    "cause this; drop redundant equalities, or leave the inequalities some room."
)
NO_MULTIPLIERS = (
    "no exactly dual feasible multipliers were found ({}). A direction that is flat only up to "
    "rounding can cause this; drop a dependent column, fix one intercept, or add a ridge term."
)


@dataclass(frozen=True, repr=False)
class Proof:
    """``lower ≤ optimum ≤ upper``, with no rounding error left unaccounted for.

    Attributes
    ----------
    lower, upper : Fraction or float
        The bounds, in the sign of the problem as written. A side that is not proved is infinite.
        Both are the same infinity if the problem is proved infeasible or unbounded.
    statement : str
        The problem that the bounds are for.
    reason : str
        Why a side or a ray is not proved; empty if all are.
    theta, u : tuple of Fraction, or None
        The feasible point and the dual feasible multipliers (or Farkas ray) behind the bounds,
        for the columns and the rows of the form.
    """

    lower: Bound
    upper: Bound
    statement: str
    reason: str = ""
    theta: tuple[Fraction, ...] | None = None
    u: tuple[Fraction, ...] | None = None

    @property
    def gap(self) -> float:
        """``(upper − lower) / |optimum|`` at its worst, so infinite if the optimum may be zero.

        It is 0 if the bounds are equal.
        """
        if self.lower == self.upper:
            return 0.0
        lower, upper = self.lower, self.upper
        if isinstance(lower, float) or isinstance(upper, float) or lower <= 0 <= upper:
            return inf
        gap = (upper - lower) / min(abs(lower), abs(upper))
        return float(gap) if gap < 1e308 else inf

    def __repr__(self) -> str:
        return f"<Proof: optimum in {self.interval}, gap {self.gap:.1e}>"

    def __str__(self) -> str:
        lines = {"optimum": f"in {self.interval}", "gap": f"{self.gap:.1e} relative"}
        lines |= {"reason": self.reason, "problem": self.statement}
        return text_fields(lines)

    def summary(self) -> dict[str, str]:
        """The lines that it adds to a result or a verdict."""
        return {
            "proved": f"optimum in {self.interval}, gap {self.gap:.1e}",
            "unproved": self.reason,
        }

    @property
    def interval(self) -> str:
        """The bounds as text, rounded outward."""
        return f"[{_printed(self.lower, ROUND_FLOOR)}, {_printed(self.upper, ROUND_CEILING)}]"


def _printed(x: Bound, rounding: str) -> str:
    """Rounded outward, so that the printed interval is true as well."""
    if isinstance(x, float):
        return str(x)
    context = Context(prec=15, rounding=rounding)
    return f"{context.divide(Decimal(x.numerator), Decimal(x.denominator)):g}"


def prove(result: Any) -> Proof:
    """Prove ``a'u − Σ f_k*(u_k) ≤ optimum ≤ Σ f_k(A_k θ + a_k)`` in rational arithmetic.

    The problem proved is ``result.form``, with each float in it taken as an exact rational. The
    result's point and multipliers serve only as hints: poor ones give wide bounds, never false
    ones. The problem is not solved again.

    Parameters
    ----------
    result : Result or Fit

    Returns
    -------
    Proof

    Raises
    ------
    ValueError
        If the form has more than 100,000 rows or unknowns, or 5,000,000 entries; or a semidefinite
        matrix, or a matrix in a norm, of order above 300.
    """
    result = getattr(result, "result", result)
    if not isinstance(result, Result):
        raise TypeError(
            f"result is a {type(result).__name__}, but prove needs a Result or a Fit. "
            "Pass what solve or fit returned."
        )
    form = result.form
    _require_small(form)
    with np.errstate(all="ignore"):
        lower, upper = _sides(ExactForm(form), result)
    low, high = lower.bound, upper.bound
    if form.sign == -1:
        low, high = -high, -low
    reason = " Also, ".join(side.reason for side in (lower, upper) if side.reason)
    return Proof(low, high, _statement(form), reason, upper.point, lower.point)


def proved(result: Result, proof: Proof | None) -> Result:
    """``result`` on the bounds of its ``proof``, if any. It may lose its status, but gains none."""
    if proof is None:
        return result
    bounds, sign = result.outcome.bounds, result.form.sign
    low, high = sorted((sign * proof.lower, sign * proof.upper))
    lower, upper, ray = -_float_above(-low), _float_above(high), result.outcome.ray
    if ray is not None and lower == upper == sign * result.value:
        return result
    if result.status != "optimal":  # what withheld the certificate may lie outside the form
        lower = -inf if ray is not None else min(lower, bounds.lower)
        upper = max(upper, bounds.upper)
    bounds = replace(bounds, lower=lower, upper=upper, reason=bounds.reason or proof.reason)
    outcome = replace(result.outcome, bounds=bounds, ray=None)
    return Result.of(result.form, outcome, result.tol, sign * result.value, result.atol)


def _float_above(x: Any) -> float:
    near = x if isinstance(x, float) else float(min(max(x, -LARGEST), LARGEST))
    return near if near >= x else nextafter(near, inf)


def _require_small(form: BlockForm) -> None:
    (m, n), entries = form.A.shape, int(form.A.widths.sum())
    if max(m, n) > MOST_ROWS or entries > MOST_ENTRIES:
        raise ValueError(
            f"result has a form of {m:,} rows, {n:,} unknowns and {entries:,} entries, and prove "
            f"takes at most {MOST_ROWS:,} rows or unknowns and {MOST_ENTRIES:,} entries. "
            "Use result.certificate, or prove a smaller instance."
        )


class _Side(NamedTuple):
    bound: Any
    point: tuple[Fraction, ...] | None = None
    reason: str = ""


def _sides(problem: ExactForm, result: Result) -> tuple[_Side, _Side]:
    """The lower and the upper side, for the form as a minimisation."""
    (m, n), outcome = problem.A.shape, result.outcome
    theta, u = _hint(outcome.bounds.theta, n), _hint(outcome.bounds.u, m)
    upper = _first(problem.upper_bound, primal_points(problem, theta, u))
    if outcome.ray is not None and upper.point is None:
        if (farkas := _infeasible(problem, u)).point is not None:
            return farkas._replace(bound=inf), _Side(inf)
        upper = upper._replace(reason=f"{upper.reason}; for the Farkas ray, {farkas.reason}")

    lower = _first(problem.lower_bound, dual_points(problem, theta, u))
    if lower.point is None or lower.bound < 0:
        idle = _first(problem.lower_bound, [idle_multipliers(problem)])
        if idle.point is not None and (lower.point is None or idle.bound > lower.bound):
            lower = idle
    if outcome.ray is not None and upper.point is not None and lower.point is None:
        if (descent := _unbounded(problem, outcome.ray)).point is not None:
            return _Side(-inf), upper._replace(bound=-inf)
        lower = lower._replace(reason=f"{lower.reason}; for the ray, {descent.reason}")

    return _shortened(lower, -1, NO_MULTIPLIERS), _shortened(upper, 1, NO_POINT)


def _shortened(side: _Side, outward: int, complaint: str) -> _Side:
    if side.point is None:
        return _Side(outward * inf, None, complaint.format(side.reason))
    return side._replace(bound=outward * above(outward * side.bound))


def _infeasible(problem: ExactForm, u: Array) -> _Side:
    form = problem.form
    constraints = ExactForm(feasibility_form(form))
    rays = dual_points(constraints, np.zeros(form.A.shape[1]), to_feasibility(form, u))
    return _first(problem.check_farkas_ray, (from_feasibility(form, ray) + ZERO for ray in rays))


def _unbounded(problem: ExactForm, ray: Array) -> _Side:
    recession = ExactForm(recession_form(problem.form))
    m, n = recession.A.shape
    rays = primal_points(recession, _hint(ray, n), np.zeros(m))
    return _first(problem.check_descent_ray, (d[: problem.A.shape[1]] for d in rays))


def _first(check: Callable[[Array], Any], candidates: Iterable[Array]) -> _Side:
    """The first candidate that passes the check, or else why the last one failed."""
    reason = "the floating-point steps broke down"
    try:
        for candidate in candidates:
            try:
                return _Side(check(candidate), tuple(candidate))
            except OutsideError as error:
                reason = str(error)
    except OutsideError as error:
        reason = str(error)
    except (ArithmeticError, ValueError, RuntimeError):
        pass  # wild hints overflow, or leave a factorisation singular
    return _Side(None, None, reason)


def _hint(x: Any, size: int) -> Array:
    """A finite vector, with zero for whatever is missing."""
    if np.shape(x) != (size,):
        return np.zeros(size)
    return np.nan_to_num(np.asarray(x, dtype=float), posinf=0.0, neginf=0.0)


def _statement(form: BlockForm) -> str:
    def blocks(constraints: bool) -> list[str]:
        return [
            f"{type(block.atom).__name__}[{block.atom.size}] from {described(block)}"
            for block in form.blocks
            if isinstance(block.atom, Constraint) == constraints
        ]

    objective, constraints = listed(blocks(False), " + ") or "0", listed(blocks(True), ", ")
    goal = f"minimise {objective}" if form.sign == 1 else f"maximise −({objective})"
    m, n = form.A.shape
    return (
        f"The stored block form, with every float taken as an exact rational: {goal}"
        f"{f' subject to {constraints}' if constraints else ''}, "
        f"on the rows of t = Aθ + a, where A is {m}×{n}."
    )
