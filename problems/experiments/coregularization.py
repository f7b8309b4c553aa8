"""Two views that share two directions, fitted apart and fitted to agree."""

from itertools import product

import numpy as np

import lupi_cvx as lc
from lupi_cvx import datasets, theory
from problems.experiments import report
from problems.experiments.least_squares import (
    GRID,
    confirmed,
    cross_validate,
    squared_errors,
    tuned_ridge,
)

D, CORRELATION = 30, 0.95
CROSS = np.diag(np.r_[CORRELATION, CORRELATION, np.zeros(D - 2)])
MOMENT = np.block([[np.eye(D), CROSS], [CROSS, np.eye(D)]])
# 2D rows with the second moments of (x, z), so agreement on them is agreement on the population.
PAIRS = tuple(np.hsplit(np.sqrt(2 * D) * np.linalg.cholesky(MOMENT).T, 2))
DISAGREEMENT = np.block([[np.eye(D), -CROSS], [-CROSS, np.eye(D)]])
PENALTIES = list(product(GRID[::2], GRID))  # (γ, ν)

COLUMNS = ("two ridges, CV", "joint, CV", "joint, theory", "bound")
SIZES = 20, 80, 320


def joint_path(rows):
    """The closed form of (w, v), a row for each pair in PENALTIES."""
    n, zero = len(rows), np.zeros((D, D))
    H = np.block([[rows.X.T @ rows.X, zero], [zero, rows.Z.T @ rows.Z]]) / n
    systems = [H + gamma * np.eye(2 * D) + nu * DISAGREEMENT for gamma, nu in PENALTIES]
    return np.linalg.solve(systems, rows.y @ np.c_[rows.X, rows.Z] / n)


def fit_joint(rows, gamma, nu):
    # As Z_only, the labelled rows stay out of the agreement term.
    data = lc.Data(rows.X, rows.y, Z_only=(rows.Z, rows.y), unlabelled=PAIRS)
    fit = lc.fit(lc.CoRegularization(gamma, nu, intercept=False), data)
    return np.r_[fit.coef, fit.privileged.coef]


def tuned_joint(rows):
    def errors(train, test):
        (w, v), held = np.hsplit(joint_path(rows[train]), 2), rows[test]
        return squared_errors(w, held.X, held.y) + squared_errors(v, held.Z, held.y)

    best = cross_validate(errors, len(rows))
    return confirmed(fit_joint(rows, *PENALTIES[best]), joint_path(rows)[best])


def trial(rng, n):
    rows = datasets.make_two_views(n, D, correlation=CORRELATION, random_state=rng)
    best = np.r_[rows.coef, rows.coef]
    B, S = np.linalg.norm(best), np.sqrt(best @ DISAGREEMENT @ best)
    prescribed = theory.coregularization(
        n, R=np.sqrt(D), B=B, S=S, correlation=CORRELATION, best_risk=2 * rows.risk
    )
    students = [
        np.r_[tuned_ridge(rows.X, rows.y), tuned_ridge(rows.Z, rows.y)],
        tuned_joint(rows),
        fit_joint(rows, prescribed.gamma, prescribed.nu),
    ]
    return [*(np.sum((theta - best) ** 2) / 2 for theta in students), prescribed.bound]


def run(runs, quick):
    risks = report.Table("Excess risk, summed over the views", "n", COLUMNS)
    for n in SIZES[: 2 if quick else None]:
        risks.add(n, report.repeat(trial, runs, (4, n), n))
    return {"risks": risks}


def plot(figure, tables):
    title = "Co-regularization"
    report.curves(figure.subplots(), tables["risks"], COLUMNS, title, "summed excess risk")


def main(argv=None):
    return report.main(__doc__, run, plot, runs=100, quick_runs=10, argv=argv)


if __name__ == "__main__":
    main()
