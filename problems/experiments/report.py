"""The tables, plots and command line of the experiments on made-up data."""

import argparse
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

COLOURS = ("#555555", "#0072b2", "#d55e00", "#009e73", "#cc79a7")


@dataclass(frozen=True)
class Entry:
    """One figure, by its value in each run."""

    values: np.ndarray

    @property
    def mean(self):
        return self.values.mean()

    @property
    def error(self):
        runs = len(self.values)
        return self.values.std(ddof=1) / np.sqrt(runs) if runs > 1 else 0.0

    def __str__(self):
        if abs(self.mean) < 1e-7:  # solver accuracy
            return "0"
        if self.error < 1e-9 * abs(self.mean):
            return f"{self.mean:.3g}"
        if abs(self.mean) < 1e-3:
            return f"{self.mean:.2e} ± {self.error:.0e}"
        digits = max(0, -int(np.floor(np.log10(self.error / 3))))
        return f"{self.mean:.{digits}f} ± {self.error:.{digits}f}"


class Table(dict):
    """Entries by ``(row, column)``, printed as Markdown."""

    def __init__(self, title, row_name, columns):
        self.title, self.row_name, self.columns, self.rows = title, row_name, columns, []

    def add(self, row, runs):
        """Add a row from one list of figures a run."""
        self.rows.append(row)
        for column, values in zip(self.columns, np.array(runs, dtype=float).T, strict=True):
            self[row, column] = Entry(values)

    def __str__(self):
        lines = [[self.row_name, *self.columns], ["---"] * (len(self.columns) + 1)]
        lines += [[row, *(self[row, column] for column in self.columns)] for row in self.rows]
        return "\n".join([self.title, "", *(f"| {' | '.join(map(str, x))} |" for x in lines)])


def repeat(trial, runs, seed, *arguments):
    """Call ``trial(rng, *arguments)`` on a stream for each run, so more runs extend fewer."""
    return [trial(np.random.default_rng([*seed, run]), *arguments) for run in range(runs)]


def curves(axes, table, columns, title, ylabel, yscale="log"):
    """Plot columns against n, with two standard errors."""
    for column, colour in zip(columns, COLOURS, strict=False):
        entries = [table[n, column] for n in table.rows]
        means, errors = np.array([(e.mean, e.error) for e in entries]).T
        style = ".--" if "bound" in column else ".-"
        axes.errorbar(table.rows, means, 2 * errors, fmt=style, color=colour, label=column)
    axes.set(xscale="log", yscale=yscale, title=title, xlabel="labelled rows", ylabel=ylabel)
    axes.set_xticks(table.rows, [f"{n:,}" for n in table.rows])
    axes.minorticks_off()
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def bars(axes, table, columns, title, xlabel):
    """Plot each row as a group of bars, with two standard errors."""
    height = 0.8 / len(columns)
    for i, (column, colour) in enumerate(zip(columns, COLOURS, strict=False)):
        entries = [table[row, column] for row in table.rows]
        means, errors = np.array([(e.mean, e.error) for e in entries]).T
        places = np.arange(len(entries)) + height * (i + 0.5) - 0.4
        axes.barh(places, means, height, xerr=2 * errors, color=colour, alpha=0.6, label=column)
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
        canvas.supxlabel("Error bars are two standard errors.", fontsize=8, color="#555555")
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
    print(f"{runs} runs. Entries are means ± a standard error.")
    print(*(f"\n{table}" for table in tables.values()), sep="\n")
    if options.figure:
        save_figure(plot, tables, options.figure)
    return tables
