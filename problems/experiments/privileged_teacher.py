"""A teacher on three privileged features, transferred through unlabelled pairs."""

import numpy as np

import lupi_cvx as lc
from lupi_cvx import datasets, theory
from problems.experiments import report
from problems.experiments.least_squares import fit_anchored, fit_ridge, tuned_anchored, tuned_ridge

PAIRS = 2000
COLUMNS = ("ridge, CV", "copy the anchor", "anchored, CV", "anchored, theory", "bound")
SIZES = 25, 100, 400


def excess_risk(w, coef):
    return np.sum((w - coef) ** 2) / 2


def trial(rng, n, unseen=0.0, shared=False):
    rows = datasets.make_privileged_signs(2 * n + PAIRS, unseen=unseen, random_state=rng)
    own, other, pairs = rows[:n], rows[n : 2 * n], rows[2 * n :]
    taught = own if shared else other
    anchor = fit_ridge(pairs.X, pairs.Z @ fit_ridge(taught.Z, taught.y))
    R, S = np.sqrt(len(anchor)), np.linalg.norm(rows.coef - anchor)
    prescribed = theory.anchored_erm(n, R=R, S=S, best_risk=rows.risk)
    students = [
        tuned_ridge(own.X, own.y),
        anchor,
        tuned_anchored(own.X, own.y, anchor),
        fit_anchored(own.X, own.y, anchor, prescribed.nu),
    ]
    return [*(excess_risk(w, rows.coef) for w in students), prescribed.bound]


def no_pairs_trial(rng, n):
    """Imitate the teacher on the labelled rows alone, with a tuned ridge and with none."""
    rows = datasets.make_privileged_signs(n, random_state=rng)
    teacher = fit_ridge(rows.Z, rows.y)
    bare = lc.fit(
        lc.AnchoredERM(teacher, intercept=False, gamma=0), lc.Data(rows.X, rows.y, rows.Z)
    )
    students = tuned_ridge(rows.X, rows.y), tuned_ridge(rows.X, rows.Z @ teacher), bare.coef
    return [excess_risk(w, rows.coef) for w in students]


def run(runs, quick):
    risks = report.Table("Excess risk", "n", COLUMNS)
    for n in SIZES[: 2 if quick else None]:
        risks.add(n, report.repeat(trial, runs, (3, n), n))

    controls = report.Table("Controls, n = 100", "teacher", COLUMNS[:4])
    for row, unseen, shared in ("shares the rows", 0.0, True), ("misses 0.8·x₄", 0.8, False):
        figures = report.repeat(trial, runs, (3, int(shared)), 100, unseen, shared)
        controls.add(row, np.array(figures)[:, :4])

    columns = ("ridge, CV", "imitation with a ridge, CV", "anchored, ν = 1")
    no_pairs = report.Table("No unlabelled pairs", "n", columns)
    no_pairs.add(100, report.repeat(no_pairs_trial, runs, (3, 2), 100))
    return {"risks": risks, "controls": controls, "no pairs": no_pairs}


def plot(figure, tables):
    left, right = figure.subplots(1, 2)
    report.curves(left, tables["risks"], COLUMNS, "A privileged teacher", "excess risk")
    report.bars(right, tables["controls"], COLUMNS[:4], "Controls, n = 100", "excess risk")
    right.get_legend().remove()
    figure.set_figwidth(9)


def main(argv=None):
    return report.main(__doc__, run, plot, runs=100, quick_runs=10, argv=argv)


if __name__ == "__main__":
    main()
