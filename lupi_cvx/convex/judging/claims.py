"""Judge the claim that a problem has no optimum."""

from __future__ import annotations

from math import inf, nan

from ..result import Result
from .verdict import Verdict

CLAIMS = ("infeasible", "unbounded", "infeasible_or_unbounded")


def checked_claim(claim: str) -> str:
    """One of ``CLAIMS``. CVXPY's statuses that end in ``_inaccurate`` say the same."""
    if (plain := str(claim).lower().removesuffix("_inaccurate")) not in CLAIMS:
        raise ValueError(
            f"claim={claim!r} is not one of {', '.join(map(repr, CLAIMS))}. "
            "To judge a point that is said to be optimal, pass its values and no claim."
        )
    return plain


def judge_claim(claim: str, result: Result) -> Verdict:
    """A ray confirms a claim. A feasible point, or a finite bound, refutes one."""
    bounds, status, reason = result.outcome.bounds.certificate, "undecided", result.reason
    objections = {
        "infeasible": "we hold a feasible point" * bool(bounds.upper < inf),
        "unbounded": "the objective has a finite bound" * bool(bounds.lower > -inf),
    }
    against = [objection for word, objection in objections.items() if word in claim]
    if result.outcome.ray is not None:
        status = "confirmed" if result.status in claim else "refuted"
        reason = f"the problem is {result.status}: {reason}"
    elif all(against):
        status, reason = "refuted", ", and ".join(against)
    values = result.values if bounds.upper < inf else {}
    return Verdict(status, reason, nan, (nan, nan), [], values, result)  # type: ignore[arg-type]
