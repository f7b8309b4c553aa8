"""The result of a study: its table, verdicts and learning curve."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from lupi_cvx.convex.reports.table import html_table, text_table
from lupi_cvx.studies.uncertainty import Gain, corrected_error, paired_gain

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """``gain = score with Z − score without``, for each method, on the same held-out rows.

    Every dict is keyed by the method's name.

    Attributes
    ----------
    table : list of dict
        One row a method, at the largest training size. ``pandas.DataFrame(table)`` reads it.
    verdicts : dict of str
        "helps", "hurts", "no clear difference" or "gain not traced to Z".
    sizes : ndarray
        The numbers of labelled training rows on the learning curve.
    scores, baseline_scores : dict of ndarray of shape (sizes, folds)
    shuffled_scores : dict of ndarray of shape (folds,)
        For methods that beat their baseline: the scores once the rows of Z are shuffled.
    baselines : dict of str
        The name of each method's baseline.
    chosen, baseline_chosen : dict of list of dict
        The parameters chosen in each fold, at the largest size.
    counts, baseline_counts : dict of dict
        The number of "fits", and of those "uncertified", "infeasible", "collapsed" and so on.
    task, scoring : str
    confidence : float
        The level at which the intervals of all methods hold together.
    overlap : float
        The ratio of test to training rows in the outer splits.
    """

    task: str
    scoring: str
    confidence: float
    overlap: float
    sizes: np.ndarray
    baselines: dict[str, str]
    scores: dict[str, np.ndarray]
    baseline_scores: dict[str, np.ndarray]
    shuffled_scores: dict[str, np.ndarray]
    chosen: dict[str, list[dict[str, Any]]]
    baseline_chosen: dict[str, list[dict[str, Any]]]
    counts: dict[str, dict[str, int]]
    baseline_counts: dict[str, dict[str, int]]

    def gain(self, method: str, size: int = -1) -> Gain:
        """Return ``(mean, error, low, high)`` of a method's gain at ``sizes[size]``."""
        alpha = (1 - self.confidence) / len(self.scores)  # Bonferroni
        scores, others = self.scores[method][size], self.baseline_scores[method][size]
        return paired_gain(scores, others, self.overlap, alpha)

    def _verdict(self, method: str) -> str:
        gain = self.gain(method)
        if gain.low <= 0:
            return "hurts" if gain.high < 0 else "no clear difference"
        # "helps" must pass both tests, so this one-sided one needs no further correction.
        scores, shuffled = self.scores[method][-1], self.shuffled_scores[method]
        control = paired_gain(scores, shuffled, self.overlap, 2 * (1 - self.confidence))
        return "helps" if control.low > 0 else "gain not traced to Z"

    @property
    def verdicts(self) -> dict[str, str]:
        return {method: self._verdict(method) for method in self.scores}

    @property
    def table(self) -> list[dict[str, Any]]:
        return [
            {
                "method": method,
                "score": float(self.scores[method][-1].mean()),
                "baseline": self.baselines[method],
                "baseline_score": float(self.baseline_scores[method][-1].mean()),
                **dict(zip(("gain", "error", "low", "high"), self.gain(method), strict=True)),
                "verdict": verdict,
            }
            for method, verdict in self.verdicts.items()
        ]

    def _title(self) -> str:
        folds = next(iter(self.scores.values())).shape[1]
        return f"{self.scoring} ({self.task}) with {self.sizes[-1]} training rows, {folds} folds"

    def _cells(self) -> list[list[str]]:
        interval = f"{100 * self.confidence:g}% interval"
        header = ["method", "score", "baseline", "score", "gain ± s.e.", interval, "verdict"]
        return [header] + [
            [
                row["method"],
                f"{row['score']:#.4g}",
                row["baseline"],
                f"{row['baseline_score']:#.4g}",
                f"{row['gain']:+.3g} ± {row['error']:.2g}",
                f"{row['low']:+.3g} to {row['high']:+.3g}",
                row["verdict"],
            ]
            for row in self.table
        ]

    def _notes(self) -> list[str]:
        notes = []
        for suffix, tallies in ("", self.counts), ("'s baseline", self.baseline_counts):
            for method, counts in tallies.items():
                events = [f"{count} {event}" for event, count in counts.items() if event != "fits"]
                if events:
                    notes.append(f"{method}{suffix}: {', '.join(events)} of {counts['fits']} fits.")
        return notes or ["Every fit was certified optimal, with no findings."]

    def __repr__(self) -> str:
        cells = self._cells()
        return "\n".join(
            [self._title(), text_table(cells, ["left"] * len(cells[0])), *self._notes()]
        )

    def _repr_html_(self) -> str:
        cells = self._cells()
        title, *notes = (f"<p>{escape(text)}</p>" for text in (self._title(), *self._notes()))
        table = html_table(cells, ["left"] * len(cells[0]))
        # These two classes keep a notebook from reading dollar signs in names as LaTeX.
        return f'<div class="tex2jax_ignore mathjax_ignore">{title}{table}{"".join(notes)}</div>'

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each method's learning curve, with its standard error, and its baseline dashed.

        It needs matplotlib, which the extra ``plot`` installs.
        """
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        lines = []
        for k, (method, scores) in enumerate(self.scores.items()):
            mean, error = scores.mean(axis=1), corrected_error(scores, self.overlap)
            alone, colour = self.baseline_scores[method].mean(axis=1), f"C{k}"
            label = f"{self.baselines[method]}, no Z"
            lines += ax.plot(self.sizes, mean, "o-", color=colour, label=method)
            lines += ax.plot(self.sizes, alone, "o--", color=colour, mfc="white", label=label)
            ax.fill_between(self.sizes, mean - error, mean + error, color=colour, alpha=0.1, lw=0)
        ax.set(xlabel="labelled training rows", xticks=self.sizes)
        ax.set_ylabel(self.scoring, parse_math=False)
        ax.spines[["top", "right"]].set_visible(False)
        labels = [str(line.get_label()) for line in lines]
        # Some versions leave out a label that starts with "_", so the texts are set afterwards.
        legend = ax.legend(lines, ["x"] * len(lines), frameon=False, fontsize="small")
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=label, parse_math=False)
        return ax
