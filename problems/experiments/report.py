"""Our figures beside the reference ones: tables, plots and the command line."""

import argparse
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from threadpoolctl import threadpool_limits

COLOURS = ("#555555", "#0072b2", "#d55e00", "#009e73", "#cc79a7")


@dataclass(frozen=True)
class Entry:
    """One figure: its value in each of our runs, and the reference as it was printed."""

    values: np.ndarray
    reference: str  # "0.36", "13%", "0.023±0.017", or "-" where there is none
    reference_runs: int

    @property
    def mean(self):
        return self.values.mean()

    @property
    def error(self):
        runs = len(self.values)
        return self.values.std(ddof=1) / np.sqrt(runs) if runs > 1 else 0.0

    @property
    def _printed(self):
        return Decimal("nan" if self.reference == "-" else self.reference.rstrip("%").split("±")[0])

    @property
    def expected(self):
        return float(self._printed)

    @property
    def rounding(self):
        """The place of the reference's last digit."""
        return 10.0 ** self._printed.as_tuple().exponent

    @property
    def deviation(self):
        """Ours minus the reference, in standard errors of that difference.

        A reference that states no error is taken to have our spread between runs, and a uniform
        rounding error.
        """
        if "±" in self.reference:
            stated = float(self.reference.split("±")[1])
            return (self.mean - self.expected) / np.hypot(self.error, stated)
        runs = np.array([len(self.values), self.reference_runs])
        variance = self.error**2 * runs[0]
        if self.reference.endswith("%"):  # a share of runs, whose own spread is 0 at 0% or 100%
            share = np.average([self.mean, self.expected], weights=runs)
            variance = share * (100 - share)
        error = np.sqrt(variance * (1 / runs).sum() + self.rounding**2 / 12)
        return (self.mean - self.expected) / error

    def __str__(self):
        is_zero = abs(self.mean) < 1e-7  # solver accuracy
        is_exact = is_zero or self.error < 1e-9 * abs(self.mean)
        if is_exact:
            ours = "0" if is_zero else f"{self.mean:.3g}"
        elif abs(self.mean) < 1e-3:
            ours = f"{self.mean:.2e} ± {self.error:.0e}"
        else:
            digits = max(0, -int(np.floor(np.log10(self.error / 3))))
            ours = f"{self.mean:.{digits}f} ± {self.error:.{digits}f}"
        if self.reference == "-":
            return ours
        if is_exact and not self.reference.endswith("%"):
            return f"{ours} ({self.reference})"
        return f"{ours} ({self.reference}; {self.deviation:+z.1f})"


class Table(dict):
    """Entries by ``(row, column)``, printed as Markdown."""

    def __init__(self, title, row_name, columns, reference_runs=1):
        self.title, self.row_name, self.columns = title, row_name, columns
        self.reference_runs, self.rows = reference_runs, []

    def add(self, row, runs, reference):
        """Add a row from one list of figures a run, and the references with spaces between."""
        self.rows.append(row)
        values = np.array(runs, dtype=float).T
        for column, ours, theirs in zip(self.columns, values, reference.split(), strict=True):
            self[row, column] = Entry(ours, theirs, self.reference_runs)

    def __str__(self):
        lines = [[self.row_name, *self.columns], ["---"] * (len(self.columns) + 1)]
        lines += [[row, *(self[row, column] for column in self.columns)] for row in self.rows]
        return "\n".join([self.title, "", *(f"| {' | '.join(map(str, x))} |" for x in lines)])


def repeat(trial, runs, seed, *arguments):
    """Call ``trial(rng, *arguments)`` on a stream for each run, so more runs extend fewer."""
    return [trial(np.random.default_rng([*seed, run]), *arguments) for run in range(runs)]


def curves(axes, table, columns, title, ylabel, yscale="log"):
    """Plot columns against n: ours as lines with two standard errors, the reference as rings."""
    for column, colour in zip(columns, COLOURS, strict=False):
        entries = [table[n, column] for n in table.rows]
        means, errors, expected = np.array([(e.mean, e.error, e.expected) for e in entries]).T
        style = ".--" if "bound" in column else ".-"
        axes.errorbar(table.rows, means, 2 * errors, fmt=style, color=colour, label=column)
        axes.plot(table.rows, expected, "o", color=colour, fillstyle="none", markersize=8)
    axes.set(xscale="log", yscale=yscale, title=title, xlabel="labelled rows", ylabel=ylabel)
    axes.set_xticks(table.rows, [f"{n:,}" for n in table.rows])
    axes.minorticks_off()
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def bars(axes, table, columns, title, xlabel):
    """Plot each row as a group of bars with two standard errors, and the reference as rings."""
    height = 0.8 / len(columns)
    for i, (column, colour) in enumerate(zip(columns, COLOURS, strict=False)):
        entries = [table[row, column] for row in table.rows]
        means, errors, expected = np.array([(e.mean, e.error, e.expected) for e in entries]).T
        places = np.arange(len(entries)) + height * (i + 0.5) - 0.4
        axes.barh(places, means, height, xerr=2 * errors, color=colour, alpha=0.6, label=column)
        axes.plot(expected, places, "o", color="black", fillstyle="none", markersize=6)
    axes.set_yticks(range(len(table.rows)), table.rows)
    axes.set(title=title, xlabel=xlabel)
    axes.invert_yaxis()
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def save_figure(plot, tables, path):
    from matplotlib import figure, rc_context

    style = {"font.size": 9, "axes.titlesize": 10, "legend.frameon": False}
    style |= {"axes.spines.top": False, "axes.spines.right": False}
    with rc_context(style):
        canvas = figure.Figure(figsize=(8, 3.2), layout="constrained")
        plot(canvas, tables)
        note = "Lines and bars: ours, with two standard errors where simulated. Rings: reference."
        canvas.supxlabel(note, fontsize=8, color="#555555")
        canvas.savefig(path, dpi=100)


def main(description, run, plot, runs, quick_runs, argv=None):
    """Print the tables of ``run(runs, quick)`` as the command line asks, and return them."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="fewer runs and sizes")
    parser.add_argument("--runs", type=int, help=f"default {runs}, or {quick_runs} if quick")
    parser.add_argument("--figure", metavar="PATH", help="save a plot; needs matplotlib")
    options = parser.parse_args(argv)
    if options.runs is not None and options.runs < 2:
        parser.error("--runs must be at least 2, to give a standard error")
    runs = options.runs or (quick_runs if options.quick else runs)
    with threadpool_limits(1):
        tables = run(runs, options.quick)
    print(f"{runs} runs. Ours ± standard error (reference; difference in its standard errors).")
    print(*(f"\n{table}" for table in tables.values()), sep="\n")
    if options.figure:
        save_figure(plot, tables, options.figure)
    return tables
