"""The result of a study: its table, verdicts and learning curve."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from lupi_cvx.convex.reports.table import html_table, text_table
from lupi_cvx.convex.wording import printable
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
        "helps", "hurts", "no clear difference", "gain not traced to Z", "no clear gain over the
        best" or, for an estimator that takes none, "no Z".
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
        Those of an estimator that gives no certificate are "unchecked".
    without_Z : tuple of str
        The methods that take no Z.
    unlabelled_pairs : int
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
    without_Z: tuple[str, ...] = ()
    unlabelled_pairs: int | None = None

    def gain(self, method: str, size: int = -1) -> Gain:
        """Return ``(mean, error, low, high)`` of a method's gain at ``sizes[size]``."""
        return self._gain(self.scores[method][size], self.baseline_scores[method][size])

    def gain_over_best(self, method: str, size: int = -1) -> Gain:
        """Return the same as `gain`, over the model without Z that scores best at that size."""
        return self._gain(self.scores[method][size], self._best(size)[1])

    def _gain(self, scores: np.ndarray, others: np.ndarray) -> Gain:
        tests = max(1, len(self.scores) - len(self.without_Z))  # Bonferroni
        return paired_gain(scores, others, self.overlap, (1 - self.confidence) / tests)

    def _best(self, size: int = -1) -> tuple[str, np.ndarray]:
        """The name and the scores of the best model without Z."""
        models = [(method, self.scores[method][size]) for method in self.without_Z]
        models += [(f"{m}'s baseline", scores[size]) for m, scores in self.baseline_scores.items()]
        return max(models, key=lambda model: model[1].mean())

    def _verdict(self, method: str) -> str:
        if method in self.without_Z:
            return "no Z"
        gain = self.gain(method)
        if gain.low <= 0:
            return "hurts" if gain.high < 0 else "no clear difference"
        # "helps" must pass every test, so this one-sided one needs no further correction.
        scores, shuffled = self.scores[method][-1], self.shuffled_scores[method]
        if paired_gain(scores, shuffled, self.overlap, 2 * (1 - self.confidence)).low <= 0:
            return "gain not traced to Z"
        return "helps" if self.gain_over_best(method).low > 0 else "no clear gain over the best"

    @property
    def verdicts(self) -> dict[str, str]:
        return {method: self._verdict(method) for method in self.scores}

    @property
    def table(self) -> list[dict[str, Any]]:
        best, best_scores = self._best()
        keys = "gain", "error", "low", "high"
        return [
            {
                "method": method,
                "score": float(self.scores[method][-1].mean()),
                "baseline": self.baselines[method],
                "baseline_score": float(self.baseline_scores[method][-1].mean()),
                **dict(zip(keys, self.gain(method), strict=True)),
                "verdict": verdict,
                "best": best,
                "best_score": float(best_scores.mean()),
                **{f"best_{k}": x for k, x in zip(keys, self.gain_over_best(method), strict=True)},
            }
            for method, verdict in self.verdicts.items()
        ]

    def _title(self) -> str:
        folds = next(iter(self.scores.values())).shape[1]
        return f"{self.scoring} ({self.task}) with {self.sizes[-1]} training rows, {folds} folds"

    def _cells(self) -> list[list[str]]:
        interval = f"{100 * self.confidence:g}% interval"
        header = ["method", "score", "baseline", "score", "gain ± s.e.", interval]
        return [[*header, "over the best", "verdict"]] + [
            [
                printable(row["method"]),
                f"{row['score']:#.4g}",
                row["baseline"],
                f"{row['baseline_score']:#.4g}",
                f"{row['gain']:+.3g} ± {row['error']:.2g}",
                f"{row['low']:+.3g} to {row['high']:+.3g}",
                f"{row['best_gain']:+.3g} ({row['best_low']:+.2g} to {row['best_high']:+.2g})",
                row["verdict"],
            ]
            for row in self.table
        ]

    def _notes(self) -> list[str]:
        best, scores = self._best()
        notes = [
            f"The best model without Z is {best}, at {scores.mean():#.4g}.",
            *self._fit_notes(),
        ]
        if self.unlabelled_pairs == 0:
            notes.append(
                "There were no unlabelled pairs, which is where gains usually come from. If you "
                "have rows with X and Z but no label, pass unlabelled=(X_u, Z_u)."
            )
        return list(map(printable, notes))

    def _fit_notes(self) -> list[str]:
        notes, unchecked = [], []  # the share of each model's fits that has no certificate
        for suffix, tallies in ("", self.counts), ("'s baseline", self.baseline_counts):
            for method, counts in tallies.items():
                unchecked.append(counts.get("unchecked", 0) / counts["fits"])
                events = [
                    f"{n} {key}" for key, n in counts.items() if key not in ("fits", "unchecked")
                ]
                if events:
                    notes.append(f"{method}{suffix}: {', '.join(events)} of {counts['fits']} fits.")
        if notes or min(unchecked) == 1:
            return notes
        which = "fit that has a certificate was" if any(unchecked) else "fit was certified"
        return [f"Every {which} optimal, with no findings."]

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
            if method not in self.without_Z or not np.array_equal(alone, mean):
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
