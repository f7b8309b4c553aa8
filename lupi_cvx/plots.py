"""Pictures of duality. Each takes an optional Axes and returns it; they need the extra ``plot``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import minimize

from lupi_cvx.convex import Result
from lupi_cvx.features import CCA
from lupi_cvx.fitting import Fit
from lupi_cvx.margins import margin_table
from lupi_cvx.paths import Path
from lupi_cvx.validation import as_matrix, check_choice, check_positive, dense

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#555555"
COLOURS = (BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00", "#56B4E9")
PANELS = ("weights", "objective", "multipliers")
BESIDE: dict[str, Any] = {
    "fontsize": 9,
    "loc": "center left",
    "bbox_to_anchor": (1, 0.5),
    "frameon": False,
}


def boundary(fit: Fit, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Draw ``f(x) = 0`` and the margins ``f(x) = ±1``, with the rows sized by their multipliers.

    Parameters
    ----------
    fit : Fit
        A two-class model on two columns.
    X, y : array-like
        The rows that it was fitted to.
    """
    ax, points = _axes(ax), _plane(X)
    if fit.classes is None or len(fit.classes) != 2:
        raise ValueError("fit must be a classifier of two classes.")
    if "margin" in fit.result.multipliers:
        sizes = margin_table(fit.result)["alpha"]
    else:
        sizes = np.abs(fit.result.multipliers.get("loss", np.zeros(len(points))))
    _classes(ax, points, y, sizes)
    x1, x2 = np.meshgrid(np.linspace(*ax.get_xlim(), 150), np.linspace(*ax.get_ylim(), 150))
    score = fit.decision_function(np.column_stack([x1.ravel(), x2.ravel()])).reshape(x1.shape)
    ax.contourf(x1, x2, score, [-np.inf, 0, np.inf], colors=[BLUE, ORANGE], alpha=0.07, zorder=0)
    if np.ptp(score) > 0:  # a collapsed model has no boundary
        styles: dict[str, Any] = {"linestyles": ["--", "-", "--"], "linewidths": [0.8, 1.6, 0.8]}
        ax.contour(x1, x2, score, [-1, 0, 1], colors=GREY, **styles)
    ax.set_title("Boundary, margins and multipliers (area)")
    return ax


def conflict(result: Result, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Draw the rows of a Farkas certificate ``p``, and the point where their two hulls meet.

    Parameters
    ----------
    result : Result
        An infeasible one whose conflict is among the rows of X, such as ``FitError.result``.
    X, y : array-like
        Two columns, and the labels.
    """
    ax, points = _axes(ax), _plane(X)
    rays = [
        result.ray[name] for name in result.conflicts if result.ray[name].shape == (len(points),)
    ]
    if not rays:
        raise ValueError(
            f"result must be infeasible through the rows of X, but is {result.status}."
        )
    p, labels = rays[0] / rays[0].sum(), np.ravel(y)
    _classes(ax, points, labels, p)
    for label, colour in zip(np.unique(labels), (BLUE, ORANGE), strict=False):
        hull = points[(p > 0) & (labels == label)]
        hull = hull[np.argsort(np.arctan2(*(hull - hull.sum(axis=0) / max(len(hull), 1)).T))]
        ax.fill(*hull.T, facecolor=(colour, 0.15), edgecolor=colour, linewidth=1.2)
    for row in np.flatnonzero(p):
        away = points[row] - points[p > 0].mean(axis=0)  # labels go outside the hulls
        angle = np.arctan2(away[1], away[0])
        ax.annotate(
            f"row {row}",
            points[row],
            xytext=(26 * np.cos(angle), 15 * np.sin(angle)),
            textcoords="offset points",
            fontsize=9,
            ha="center",
            va="center",
            bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1},
        )
    ax.margins(0.2, 0.15)  # room for the labels of the outermost rows
    ax.plot(*p @ points, "x", color="black", markersize=9, label="in both hulls", zorder=5)
    ax.legend(**BESIDE)
    ax.set_title("Rows that cannot hold together")
    return ax


def slacks(svm_plus: Fit, svm: Fit, ax: Axes | None = None) -> Axes:
    """Set SVM+'s slack function ``Zv + c`` against the SVM's slacks on the same rows."""
    ax, fitted, free = _axes(ax), margin_table(svm_plus.result), margin_table(svm.result)
    if len(fitted["row"]) != len(free["row"]):
        raise ValueError("svm_plus and svm must be fitted to the same rows.")
    top = max(fitted["slack"].max(), free["slack"].max(), 1.0)
    ax.plot([0, top], [0, top], color=GREY, linewidth=0.8, linestyle="--", label="equal")
    x, y, support = free["slack"], fitted["slack"], fitted["alpha"] > 0
    ax.scatter(x[~support], y[~support], 18, BLUE, alpha=0.5, linewidths=0, label="other rows")
    ax.scatter(x[support], y[support], 45, ORANGE, linewidths=0, label="support vectors of SVM+")
    ax.set(xlabel="slack of the SVM", ylabel="slack function of SVM+", title="Slacks, row by row")
    ax.legend(fontsize=9)
    return ax


def bounds(result: Result | Fit, ax: Axes | None = None) -> Axes:
    """Draw the checked upper and lower bounds as they close on the optimum, step by step."""
    result = result.result if isinstance(result, Fit) else result
    ax, steps = _axes(ax), result.history()
    optimum = (steps["lower"][-1] + steps["upper"][-1]) / 2
    if not np.isfinite(optimum):
        raise ValueError(f"result has no finite bounds to draw: it is {result.status}.")
    for side, colour in (("upper", ORANGE), ("lower", BLUE)):
        distance = (steps[side] - optimum) / (abs(optimum) or 1.0)
        ax.plot(steps["step"], distance, "o-", color=colour, markersize=4, label=f"{side} bound")
    ax.axhspan(-result.tol, result.tol, color=GREEN, alpha=0.12, linewidth=0, label="within tol")
    ax.set_yscale("symlog", linthresh=1e-10)
    ax.set_yticks([sign * 10.0**-k for sign in (-1, 1) for k in (0, 3, 6, 9)] + [0])
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.set(xlabel="step", ylabel="bound − optimum, relative", title=f"Closing on {optimum:.8g}")
    ax.legend(fontsize=9)
    return ax


def path(points: Path, ax: Any = None, *, show: str | Sequence[str] = PANELS) -> Any:
    """Draw the weights, the objective and the multipliers against a path's parameter.

    A point that is not certified optimal is crossed on the axis.

    Parameters
    ----------
    points : Path
    ax : Axes, or a list with one for each entry of ``show``, optional
    show : "weights", "objective", "multipliers" or a list of them
        The weights are ``coef``, or else the variable "w", or else every variable. The objective
        comes with its terms. The multipliers are ``Σ|uᵢ|`` for each constraint, or else each term.

    Returns
    -------
    Axes, or a list of them if ``show`` is a list
    """
    from matplotlib import pyplot

    if not isinstance(points, Path) or points.values.ndim != 1:
        raise ValueError("points must be what lc.path returns, for a parameter that is one number.")
    panels = [show] if isinstance(show, str) else list(show)
    for panel in panels:
        check_choice("show", panel, PANELS)
    if ax is None:
        size = 6.4, 1.8 + 2 * len(panels)
        ax = pyplot.subplots(len(panels), sharex=True, figsize=size, layout="constrained")[1]
    if len(axes := list(map(_axes, np.ravel(ax)))) != len(panels):
        raise ValueError(f"ax must be one Axes for each of {panels}. Pass those, or choose show=.")

    order = np.argsort(points.values)
    x, results = points.values[order], points.results
    crossed = x[[results[k].status != "optimal" for k in order]]
    for each, panel in zip(axes, panels, strict=True):
        _curves(each, x, [_quantities(points[k], results[k], panel) for k in order])
        on_axis: dict[str, Any] = {"transform": each.get_xaxis_transform(), "clip_on": False}
        each.plot(crossed, np.zeros(len(crossed)), "kx", in_layout=False, **on_axis)
        each.set_ylabel(panel)
        if x[0] > 0 and np.median(x) < x[-1] / 4:  # the values are spread by ratio
            each.set_xscale("log")
        elif x[0] == 0 and np.median(x) < x[-1] / 4:
            each.set_xscale("symlog", linthresh=x[x > 0][0])
    axes[-1].set_xlabel(points.name, parse_math=False)
    return axes[0] if isinstance(show, str) else axes


def _quantities(point: Any, result: Result, panel: str) -> dict[str, float]:
    """The numbers that one panel shows for one point, by name."""
    if not result.terms:  # it has no solution
        return {}
    if panel == "objective":
        terms = result.terms if len(result.terms) > 1 else {}
        return {"objective": result.value} | {str(name): value for name, value in terms.items()}
    if panel == "multipliers":
        u = result.multipliers
        return {
            name if isinstance(name, str) else f"constraint {name}": np.abs(u[name]).sum()
            for name in result.active or u
        }
    arrays = {"w": result.values["w"]} if "w" in result.values else result.values
    if isinstance(point, Fit) and not point.maps:
        if point.columns and point.coef.ndim == 1:
            return dict(zip(map(str, point.columns), point.coef, strict=True))
        arrays = {"coef": point.coef}
    return {
        f"{name}{list(index) or ''}": value
        for name, array in arrays.items()
        for index, value in np.ndenumerate(array)
    }


def _curves(ax: Axes, x: np.ndarray, rows: list[dict[str, float]]) -> None:
    """Draw a line for each name, and give the largest few a colour and a label."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    y = np.array([[row.get(name, np.nan) for name in names] for row in rows])
    largest = np.sort(np.argsort(-np.nanmax(np.abs(y), axis=0), kind="stable")[: len(COLOURS)])
    ax.plot(x, np.delete(y, largest, axis=1), color="#bbbbbb", linewidth=0.7)
    lines = [
        ax.plot(x, y[:, k], "o-", color=colour, markersize=3)[0]
        for k, colour in zip(largest, COLOURS, strict=False)
    ]
    # Some versions leave out a label that starts with "_", so the texts are set afterwards.
    legend = ax.legend(lines, ["x"] * len(lines), **BESIDE)
    for text, k in zip(legend.get_texts(), largest, strict=True):
        text.set(text=names[k], parse_math=False)


def correlations(cca: CCA | Fit, ax: Axes | None = None) -> Axes:
    """Draw the canonical correlations of a fitted ``CCA``, or of a fit that used one."""
    stages = cca.features if isinstance(cca, Fit) else [cca]
    found = [stage.correlations_ for stage in stages if hasattr(stage, "correlations_")]
    if not found:
        raise ValueError("cca must be a fitted CCA, or a Fit whose features include one.")
    ax = _axes(ax)
    ax.bar(np.arange(1, len(found[-1]) + 1), found[-1], color=BLUE)
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.set(ylim=(0, 1), xlabel="component", ylabel="correlation", title="Canonical correlations")
    return ax


def search_space(fit: Fit, ax: Axes | None = None, *, reach: float | None = None) -> Axes:
    """Draw the loss, the ball, the anchor and the reduced search space in the plane of ``w``.

    A search space that is too small to see gets a close-up in a corner.

    Parameters
    ----------
    fit : Fit
        A constrained or anchored model with two weights. Its intercept is held where it is.
    reach : float, optional
        Both axes span ``±reach``. By default it is just enough to show every set.
    """
    result, w = fit.result, fit.result.values["w"]
    if w.shape != (2,):
        raise ValueError(f"fit must have two weights to be drawn in the plane, not {w.size}.")
    anchor, enough = _anchor_and_reach(result)
    reach = enough if reach is None else reach
    check_positive("reach", reach)
    ax = _axes(ax)
    _sets(ax, result, anchor, np.zeros(2), reach)
    ax.set(xlabel="$w_1$", ylabel="$w_2$", title="Where the student may look")
    ax.legend(**BESIDE)
    if 0 < (extent := _extent(result, reach)) < reach / 8:
        left, bottom = np.where(w > 0, 0.02, 0.56)  # the corner furthest from the student
        inset = ax.inset_axes((left, bottom, 0.42, 0.42), xticks=[], yticks=[])
        _sets(inset, result, anchor, w, 1.5 * extent)
        ax.indicate_inset_zoom(inset, edgecolor=GREY)
    return ax


def _sets(
    ax: Axes, result: Result, anchor: np.ndarray | None, centre: np.ndarray, reach: float
) -> None:
    """Draw the square that spans ``centre ± reach``."""
    w1, w2 = np.meshgrid(*(np.linspace(x - reach, x + reach, 121) for x in centre))
    surfaces = result.section("w", np.column_stack([w1.ravel(), w2.ravel()]))
    surfaces = {name: values.reshape(w1.shape) for name, values in surfaces.items()}
    if "loss" in surfaces:
        levels = np.unique(np.quantile(surfaces["loss"], np.linspace(0.05, 0.95, 9) ** 2))
        ax.contour(w1, w2, surfaces["loss"], levels, colors="#bbbbbb", linewidths=0.7)
        ax.plot([], [], color="#bbbbbb", linewidth=0.7, label="loss")
    limits = {name: surfaces[name] for name in result.active if name in surfaces}
    for (name, excess), colour in zip(limits.items(), [BLUE, ORANGE] * len(limits), strict=False):
        ax.contour(w1, w2, excess, [0], colors=colour, linewidths=1.5)
        ax.plot([], [], color=colour, label=f"constraint {name!r}".replace("$", r"\$"))
    if limits:
        ax.contourf(
            w1, w2, np.max(list(limits.values()), axis=0), [-np.inf, 0], colors=GREEN, alpha=0.18
        )
        ax.fill([], [], color=GREEN, alpha=0.18, label="search space")
    if anchor is not None:
        ax.plot(*anchor, "D", color=GREY, markersize=4, label="anchor")
    ax.plot(*result.values["w"], "*", color="black", markersize=8, label="student")
    ax.set(aspect="equal", xlim=(w1.min(), w1.max()), ylim=(w2.min(), w2.max()))


def _extent(result: Result, reach: float) -> float:
    """How far the search space stretches from the student, if that is less than ``reach``."""
    turns = np.exp(1j * np.linspace(0, 2 * np.pi, 64))
    steps = np.outer(reach * np.geomspace(1e-3, 1, 60), turns).ravel()
    surfaces = result.section("w", result.values["w"] + np.column_stack([steps.real, steps.imag]))
    is_inside = np.ones(len(steps), dtype=bool)
    for name in result.active.keys() & surfaces.keys():
        is_inside &= surfaces[name] <= 0
    return float(np.abs(steps[is_inside]).max(initial=0.0))


def _anchor_and_reach(result: Result) -> tuple[np.ndarray | None, float]:
    """The weights that best imitate the teacher, and a half-width that shows every set."""
    w, anchor = result.values["w"], None
    for name in {"anchor", "agreement"} & set(result.multipliers):
        found = minimize(
            lambda x, n=name: result.section("w", x[None])[n][0], w, method="Nelder-Mead"
        )
        anchor = found.x
    reach = 1.5 * max(np.abs(w).max(), 0 if anchor is None else np.abs(anchor).max()) or 1.0
    angles = np.linspace(0, 2 * np.pi, 64)
    square = np.clip(2 * np.column_stack([np.cos(angles), np.sin(angles)]), -1, 1)
    for _ in range(6):
        edge = result.section("w", reach * square)
        if all(edge[name].min() > 0 for name in result.active if name in edge):
            break
        reach *= 1.3
    return anchor, 1.05 * reach


def _axes(ax: Axes | None) -> Axes:
    from matplotlib import pyplot

    ax = pyplot.subplots(figsize=(6.4, 4.2), layout="constrained")[1] if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _plane(X: Any) -> np.ndarray:
    points = dense(as_matrix("X", X))
    if points.shape[1] != 2:
        raise ValueError(f"X must have two columns to be drawn, not {points.shape[1]}.")
    return points


def _classes(ax: Axes, points: np.ndarray, y: Any, multipliers: np.ndarray) -> None:
    """Scatter the two classes; a row with a multiplier is ringed, and its area grows with it."""
    labels = np.ravel(y)
    if not len(points) == len(labels) == len(multipliers):
        raise ValueError(
            f"X and y must be the {len(multipliers)} rows that were fitted, "
            f"but have {len(points)} and {len(labels)}."
        )
    areas = 16 + 150 * multipliers / (multipliers.max() or 1.0)
    for label, colour, marker in zip(np.unique(labels), (BLUE, ORANGE), "os", strict=False):
        rows = labels == label
        style: dict[str, Any] = {"marker": marker, "color": colour, "alpha": 0.75}
        rings = 0.9 * (multipliers[rows] > 0)
        x1, x2 = points[rows].T
        ax.scatter(x1, x2, areas[rows], edgecolors="black", linewidths=rings, **style)
        name = str(label).removesuffix(".0") if isinstance(label, float) else label
        ax.plot([], [], linestyle="", label=f"y = {name}".replace("$", r"\$"), **style)
    ax.set(xlabel="$x_1$", ylabel="$x_2$")
    ax.legend(**BESIDE)
