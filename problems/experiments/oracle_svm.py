"""An SVM that is told the best classifier's slacks, and SVM+ given them as Z."""

import warnings
from itertools import product

import numpy as np
from scipy.special import owens_t

import lupi_cvx as lc
from lupi_cvx import datasets
from problems.experiments import report

NOISE, VALIDATION = 0.5, 1000
COSTS = np.logspace(-2, 2, 9)
PLUS_GRID = list(product(COSTS[::2], np.logspace(-2, 2, 3)))  # (C, γ)

COLUMNS = ("SVM", "oracle SVM", "% exact", "% infeasible with noise", "% uncertified")
PLUS_COLUMNS = ("SVM", "z = ξ", "z = ξ + noise", "z = noise", "% collapsed, z = noise")


def excess_error(w, b):
    """The error rate above the Bayes rate, exactly: both scores are jointly normal."""
    bayes, norm = np.arctan(NOISE) / np.pi, np.linalg.norm(w)
    if norm == 0:
        return 0.5 - bayes
    rho = w[0] / norm / np.hypot(1, NOISE)
    return 0.5 - 2 * owens_t(b / norm, rho / np.sqrt(1 - rho**2)) - bayes


def quiet_fit(formulation, data):
    """Collapses and uncertified fits are counted in the tables, so they need no warning."""
    with warnings.catch_warnings(action="ignore", category=lc.FitWarning):
        return lc.fit(formulation, data)


def tuned(formulations, data, held):
    fits = (quiet_fit(formulation, data) for formulation in formulations)
    return max(fits, key=lambda fit: np.mean(fit.predict(held.X) == held.y))


def draw(rng, n):
    rows = datasets.make_oracle_slacks(n + VALIDATION, noise=NOISE, random_state=rng)
    return rows[:n], rows[n:]


def oracle_trial(rng, n):
    rows, held = draw(rng, n)
    data, slacks = lc.Data(rows.X, rows.y), rows.Z[:, 0]
    svm, oracle = tuned(map(lc.SVM, COSTS), data, held), quiet_fit(lc.OracleSVM(slacks), data)
    exact = np.linalg.norm(np.r_[oracle.coef - rows.coef, oracle.intercept]) < 1e-4
    try:
        noisy = np.maximum(0, slacks + 0.05 * rng.standard_normal(n))
        status = quiet_fit(lc.OracleSVM(noisy), data).result.status
    except lc.FitError as error:
        status = error.result.status
    uncertified = "uncertified" in (status, oracle.result.status, svm.result.status)
    errors = [excess_error(fit.coef, fit.intercept) for fit in (svm, oracle)]
    return [*errors, 100 * exact, 100 * (status == "infeasible"), 100 * uncertified]


def plus_trial(rng, n):
    rows, held = draw(rng, n)
    fits = [tuned(map(lc.SVM, COSTS), lc.Data(rows.X, rows.y), held)]
    for Z in rows.Z, rows.Z + 0.3 * rng.standard_normal((n, 1)), rng.standard_normal((n, 1)):
        formulations = [lc.SVMPlus(C, gamma) for C, gamma in PLUS_GRID]
        fits.append(tuned(formulations, lc.Data(rows.X, rows.y, Z), held))
    collapsed = any(finding.code == "collapsed" for finding in fits[-1].findings)
    return [*(excess_error(fit.coef, fit.intercept) for fit in fits), 100 * collapsed]


def run(runs, quick):
    oracle = report.Table("Oracle SVM: excess error rate", "n", COLUMNS)
    for n in (20, 160) if quick else (20, 40, 80, 160, 320):
        oracle.add(n, report.repeat(oracle_trial, runs, (5, n), n))
    plus = report.Table("Linear SVM+: excess error rate", "n", PLUS_COLUMNS)
    for n in (160,) if quick else (40, 160):
        plus.add(n, report.repeat(plus_trial, runs, (6, n), n))
    return {"oracle": oracle, "plus": plus}


def plot(figure, tables):
    left, right = figure.subplots(1, 2)
    report.curves(left, tables["oracle"], COLUMNS[:2], "Oracle SVM", "excess error rate", "linear")
    left.legend()
    report.bars(right, tables["plus"], PLUS_COLUMNS[:4], "Linear SVM+", "excess error rate")
    right.set_ylabel("labelled rows")


def main(argv=None):
    return report.main(__doc__, run, plot, runs=60, quick_runs=4, argv=argv)


if __name__ == "__main__":
    main()
