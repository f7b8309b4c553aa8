"""What the lessons share: a row of axes, and the mark for an exercise."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import marimo as mo
import numpy as np
from matplotlib.figure import Figure


def panels(count: int = 1) -> tuple[Figure, Any]:
    """A figure and its axes. Pyplot would keep every figure that a slider redraws."""
    figure = Figure(figsize=(6.4 if count == 1 else 9.6, 3.8), layout="constrained")
    axes = figure.subplots(1, count, gridspec_kw={"wspace": 0.08})
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def shaped(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Return part of a student's answer as an array, or say what is wrong with it."""
    array = np.asarray(value, dtype=float)
    if array.shape != shape or not np.isfinite(array).all():
        wanted = f"{shape[0]} finite numbers" if shape else "one finite number"
        raise ValueError(f"{name} must be {wanted}, but is {np.array2string(array, threshold=6)}.")
    return array


@dataclass(frozen=True)
class Mark:
    """Whether an attempt is right, and why."""

    is_right: bool
    feedback: str

    def show(self) -> mo.Html:
        """A box for the notebook. A script prints the same words."""
        heading = "Right." if self.is_right else "Not yet."
        if not mo.running_in_notebook():
            print(heading, self.feedback)
        text = mo.md(f"**{heading}** {self.feedback}")
        return text.callout("success" if self.is_right else "warn")


def mark(check: Callable[[Any], Mark], attempt: Callable[..., Any]) -> Mark:
    """Run a lesson's check. An attempt that raises is wrong, and its error is the feedback."""
    try:
        return check(attempt)
    except Exception as error:
        return Mark(False, f"Your attempt raised `{type(error).__name__}: {error}`")
