"""What the lessons share: a row of axes, and the marking of an exercise."""

import sys
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any

import cvxpy as cp
import marimo as mo
import numpy as np
from matplotlib.figure import Figure

STAR_WARNING = "\nThis use of ``"  # how CVXPY's warning about * between two arrays begins


def panels(count: int = 1) -> tuple[Figure, Any]:
    """A figure and its axes. Pyplot would keep every figure that a slider redraws."""
    figure = Figure(figsize=(6.4 if count == 1 else 9.6, 3.8), layout="constrained")
    axes = figure.subplots(1, count, gridspec_kw={"wspace": 0.08})
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


class Mistake(Exception):
    """Ends the marking. Its message is the feedback."""


def answer(returned: Any, **shapes: tuple[int, ...]) -> dict[str, np.ndarray]:
    """What an attempt returned, as arrays with these names and shapes."""
    wanted = {k: f"{s[0]} finite numbers" if s else "one finite number" for k, s in shapes.items()}
    parts = (returned,) if len(shapes) == 1 else returned
    if returned is None or not isinstance(parts, tuple | list) or len(parts) != len(shapes):
        details = " and ".join(f"`{name}` is {what}" for name, what in wanted.items())
        raise Mistake(f"End `attempt` with `return {', '.join(shapes)}`, where {details}.")
    arrays = {}
    for (name, shape), part in zip(shapes.items(), parts, strict=True):
        if isinstance(part, cp.Expression):
            raise Mistake(f"`{name}` is a CVXPY expression. Solve, and return its `.value`.")
        arrays[name] = array = np.asarray(part, dtype=float)
        if array.shape != shape or not np.isfinite(array).all():
            found = f"is `{part}`" if array.shape == shape else f"has the shape {array.shape}"
            raise Mistake(f"`{name}` must be {wanted[name]}, but {found}.")
    return arrays


def unaided(attempt: Callable[..., Any], *given: Any) -> tuple[Any, list[dict[str, Any]]]:
    """Run an attempt that may not use ``lc``. Also return the options of each CVXPY solve."""
    solves = []

    def watch(frame: FrameType, event: str, _: Any) -> None:
        if event == "call" and frame.f_globals.get("__name__", "").startswith("lupi_cvx"):
            raise Mistake("This exercise is to be done without `lc`. Use only CVXPY and NumPy.")
        if event == "call" and frame.f_code is cp.Problem.solve.__code__:
            options = dict(zip(["solver"], frame.f_locals["args"], strict=False))
            options |= {k: v for k, v in frame.f_locals["kwargs"].items() if k != "verbose"}
            solves.append(options | {"solver": str(options.get("solver")).upper()})

    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        return attempt(*given), solves
    finally:
        sys.setprofile(before)


@dataclass(frozen=True)
class Mark:
    """Whether an attempt is right, and why."""

    is_right: bool
    feedback: str

    def show(self) -> mo.Html | None:
        """A box for the editor, and words for a script. A lecture shows no attempt, and no mark."""
        if mo.app_meta().mode == "run":
            return None
        heading = "Right." if self.is_right else "Not yet."
        if not mo.running_in_notebook():
            print(heading, self.feedback)
        text = mo.md(f"**{heading}** {self.feedback}")
        return text.callout("success" if self.is_right else "warn")


def mark(check: Callable[[Any], Mark], attempt: Callable[..., Any]) -> Mark:
    """Run a lesson's check. An attempt that raises is wrong, and the feedback quotes its line."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", STAR_WARNING)
            return check(attempt)
    except Mistake as mistake:
        return Mark(False, str(mistake))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame.line for frame in frames if frame.name == attempt.__name__]
        where = f"Your line `{own[-1]}`" if own else "Checking your answer"
        if str(error).startswith(STAR_WARNING):
            return Mark(
                False,
                f"{where} has `*` between two arrays, which CVXPY reads as a matrix product. Write "
                "`cp.multiply(u, v)` to multiply entry by entry, and `u @ v` for a matrix product.",
            )
        return Mark(False, f"{where} raised:\n\n```text\n{type(error).__name__}: {error}\n```")
