"""The least point of a convex function along a line."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

State = TypeVar("State")
LONGEST = 4.0  # times the first guess


def minimize(
    at: Callable[[float], tuple[float, State]],
    curvature: Callable[[State], float],
    step: float,
    level: float,
) -> tuple[float, State]:
    """A step, starting from this guess, at which the slope is within ``level`` of zero.

    ``at(step)`` gives the slope and a state, which is returned with the step. This is Newton's
    method on the slope, with bisection wherever that leaves the bracket.
    """
    low, high, longest = 0.0, np.inf, LONGEST * step
    for _ in range(30):
        slope, state = at(step)
        low, high = (step, high) if slope < 0 else (low, step)
        if abs(slope) <= level or high - low < 1e-3 * low or low >= longest:
            return step, state
        guess = step - slope / bend if (bend := curvature(state)) > 0 else np.inf
        step = guess if low < guess < min(high, longest) else min((low + high) / 2, longest)
    return low, at(low)[1]
