"""Excess risk falls as 1/n without noise and as 1/√n with it, at the worst d.

The rows are basis vectors (`datasets.make_basis_vectors`), so each weight depends only on the
count and the sum of its own targets. That gives the ridge's risk exactly, and the constrained
fit cheaply for d up to 100,000. `check_closed_forms` holds both to `lc.fit`.
"""

import numpy as np
from scipy import optimize, stats

import lupi_cvx as lc
from lupi_cvx import datasets, theory
from problems.experiments import report
from problems.experiments.least_squares import confirmed, fit_ridge, into_ball

COLUMNS = ("ridge, theory", "bound", "bound / risk", "theory / best γ", "constrained")
NOISES = 0.0, 0.5
SIZES = 100, 1000, 10_000, 100_000


def ridge_risk(n, d, gamma, noise):
    """``E ((nγ)²/d + Kσ²)/2(K + nγ)²``, where ``K ~ Binomial(n, 1/d)`` rows touch a weight."""
    mean, reach = n / d, 10 * np.sqrt(n / d) + 10
    K = np.arange(max(0, int(mean - reach)), min(n, int(mean + reach)) + 1)
    error = ((n * gamma) ** 2 / d + K * noise**2) / (K + n * gamma) ** 2
    return stats.binom.pmf(K, n, 1 / d) @ error / 2


def dimensions(n, count):
    return np.unique(np.geomspace(1, 2 * n, count).round().astype(int))


def worst_ridge_risk(n, gamma, noise):
    return max(ridge_risk(n, d, gamma, noise) for d in dimensions(n, 100))


def best_ridge_risk(n, noise):
    """The least worst-case risk over γ."""
    return optimize.minimize_scalar(
        lambda log_gamma: worst_ridge_risk(n, np.exp(log_gamma), noise),
        bounds=(np.log(1e-4 / n), 0),
        options={"xatol": 1e-2},
    ).fun


def constrained(counts, sums):
    """Least squares in the unit ball. A weight that no row touches stays at zero."""
    return into_ball(sums, np.maximum(counts, 1), 1.0)


def constrained_risk(rng, n, d, noise):
    counts = np.bincount(rng.integers(d, size=n), minlength=d)
    sums = counts / np.sqrt(d) + noise * np.sqrt(counts) * rng.standard_normal(d)
    return np.mean((constrained(counts, sums) - d**-0.5) ** 2) / 2


def worst_constrained_risks(n, noise, runs):
    """Choose the worst d on some runs and measure it on others, so the maximum adds no bias."""

    def risks(d, stage):
        return report.repeat(constrained_risk, runs, (1, stage, n), n, d, noise)

    return risks(max(dimensions(n, 20), key=lambda d: np.mean(risks(d, 0))), 1)


def check_closed_forms(n=100, d=40, gamma=0.1):
    rows = datasets.make_basis_vectors(n, d, random_state=0)
    counts, sums = rows.X.sum(axis=0), rows.X.T @ rows.y
    confirmed(fit_ridge(rows.X, rows.y, gamma), sums / (counts + n * gamma))
    ball = lc.fit(lc.ConstrainedERM(1.0, intercept=False), lc.Data(rows.X, rows.y))
    confirmed(ball.coef, constrained(counts, sums))


def run(runs, quick):
    check_closed_forms()
    tables, slopes = {}, report.Table("Log-log slopes", "noise", (COLUMNS[0], COLUMNS[-1]))
    for noise in NOISES:
        table = tables[noise] = report.Table(f"Worst excess risk, noise {noise:g}", "n", COLUMNS)
        for n in SIZES[: 2 if quick else None]:
            prescribed = theory.regularized_erm(n, R=1, B=1, best_risk=noise**2 / 2)
            risk, bound = worst_ridge_risk(n, prescribed.gamma, noise), prescribed.bound
            exact = [risk, bound, bound / risk, risk / best_ridge_risk(n, noise)]
            simulated = worst_constrained_risks(n, noise, runs)
            table.add(n, [[*exact, x] for x in simulated])
        slopes.add(noise, np.transpose([slope(table, c) for c in slopes.columns]))
    return tables | {"slopes": slopes}


def slope(table, column):
    """The log-log slope of the means, linearized in each run so that it has a standard error."""
    entries = [table[n, column] for n in table.rows]
    logs = [np.log(entry.mean) + entry.values / entry.mean - 1 for entry in entries]
    return np.polyfit(np.log(table.rows), logs, 1)[0]


def plot(figure, tables):
    panels = figure.subplots(1, 2, sharey=True)
    for axes, noise in zip(panels, NOISES, strict=True):
        columns = ("ridge, theory", "constrained", "bound")
        report.curves(axes, tables[noise], columns, f"noise {noise:g}", "worst excess risk")
    panels[0].get_legend().remove()
    panels[1].set_ylabel("")


def main(argv=None):
    return report.main(__doc__, run, plot, runs=100, quick_runs=20, argv=argv)


if __name__ == "__main__":
    main()
