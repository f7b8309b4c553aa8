"""A teacher that saw 500 other rows of the same features anchors a small student."""

import numpy as np

from lupi_cvx import datasets, theory
from problems.experiments import report
from problems.experiments.least_squares import fit_anchored, fit_ridge, tuned_anchored

RADIUS = 0.95
COLUMNS = ("ridge, CV", "copy the anchor", "anchored, CV", "anchored, theory", "bound")
SIZES = 25, 100, 400, 3200


def excess_risk(w, coef):
    """Risk above the best in the ball, which is ``RADIUS * coef``."""
    return (np.sum((w - coef) ** 2) - (1 - RADIUS) ** 2) / 2


def trial(rng, n):
    rows = datasets.make_signs(n + 500, random_state=rng)
    X, y, d = rows.X[:n], rows.y[:n], len(rows.coef)
    teacher = fit_ridge(rows.X[n:], rows.y[n:])
    S, best_risk = np.linalg.norm(RADIUS * rows.coef - teacher), rows.risk + (1 - RADIUS) ** 2 / 2
    prescribed = theory.anchored_erm(n, R=np.sqrt(d), S=S, best_risk=best_risk)
    students = [
        tuned_anchored(X, y, np.zeros(d), RADIUS),
        teacher * min(1, RADIUS / np.linalg.norm(teacher)),
        tuned_anchored(X, y, teacher, RADIUS),
        fit_anchored(X, y, teacher, prescribed.nu, RADIUS),
    ]
    return [*(excess_risk(w, rows.coef) for w in students), prescribed.bound]


def own_rows_trial(rng, n):
    rows = datasets.make_signs(n, random_state=rng)
    anchors = np.zeros_like(rows.coef), fit_ridge(rows.X, rows.y)
    return [excess_risk(tuned_anchored(rows.X, rows.y, w, RADIUS), rows.coef) for w in anchors]


def run(runs, quick):
    risks = report.Table("Excess risk", "n", COLUMNS)
    for n in SIZES[: 2 if quick else None]:
        risks.add(n, report.repeat(trial, runs, (2, n), n))
    control = report.Table("Control, n = 100", "teacher", ("ridge, CV", "anchored, CV"))
    own_rows = report.repeat(own_rows_trial, runs, (2, 0), 100)
    control.add("fitted to the student's own rows", own_rows)
    return {"risks": risks, "control": control}


def plot(figure, tables):
    title = "A teacher on the same view"
    report.curves(figure.subplots(), tables["risks"], COLUMNS, title, "excess risk")


def main(argv=None):
    return report.main(__doc__, run, plot, runs=100, quick_runs=10, argv=argv)


if __name__ == "__main__":
    main()
