"""Fit every built-in formulation at its defaults, with each feature stage, beside its baseline.

Run as ``python -m problems.benchmarks.sweep``. The columns are standardized and the targets raw.
Each figure is a test accuracy or R², less that of the baseline on the same features.
"""

import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import lupi_cvx as lc

STAGES = {"none": None, "Standardize": lc.Standardize(), "CCA": lc.CCA(), "Kernel": lc.Kernel()}
# For each data set, the columns of X (the rest are Z) and the targets.
SETS = {
    "diabetes": (slice(0, 4), lambda y: y),
    "iris": (slice(0, 2), lambda y: y == 2),
    "wine": (slice(0, 6), lambda y: y == 1),
    "breast_cancer": (slice(0, 10), lambda y: y),
    "digits": (slice(0, 32), lambda y: y >= 5),
}
FAR = 0.05
MOST_ROWS = 300


def bundled(name, seed):
    """Return training data, and the test rows of X and Z with their targets."""
    table, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    columns, targets = SETS[name]
    size = min(MOST_ROWS, int(0.7 * len(y)))
    train, test, y, y_test = train_test_split(table, targets(y), train_size=size, random_state=seed)
    scale = StandardScaler().fit(train).transform
    train, test = scale(train), scale(test)
    groups = np.arange(size) % 2
    data = lc.Data(train[:, columns], y, np.delete(train, columns, axis=1), groups=groups)
    return data, test[:, columns], np.delete(test, columns, axis=1), y_test


def formulations(is_regression):
    """Every built-in but `OracleSVM`, which has no default for its slacks."""
    loss = "squared" if is_regression else "logistic"
    ridge = lc.RegularizedERM(loss=loss)
    shared = [
        lc.ConstrainedERM(loss=loss),
        lc.AnchoredERM(ridge, loss=loss),
        lc.HardAnchoredERM(ridge, loss=loss),
        lc.CoRegularization(loss=loss),
        lc.HardCoRegularization(loss=loss),
        lc.CanonicalShrinkage(loss=loss),
    ]
    if is_regression:
        return [*shared, lc.SVR(), lc.SVRPlus()]
    return [
        *shared,
        lc.SoftmaxRegression(),
        lc.GeneralizedDistillation(lc.SoftmaxRegression()),
        lc.SVM(),
        lc.SquaredSVM(),
        lc.SVMPlus(),
        lc.SquaredSVMPlus(),
        lc.MarginTransfer(),
        lc.RankTransfer(),
        lc.SVMPlusMTL(),
    ]


def gain(formulation, stage, name, seed):
    """Return the score less the baseline's, and what the fit itself reported."""
    data, X, Z, y = bundled(name, seed)
    baseline = formulation.baseline()
    if baseline is formulation:  # a model with no Z meets the ridge
        baseline = lc.RegularizedERM(loss="squared" if name == "diabetes" else "logistic")
    with warnings.catch_warnings(action="ignore", category=lc.FitWarning):
        fit, alone = (lc.fit(each, data, STAGES[stage]) for each in (formulation, baseline))
    notes = {finding.code for finding in fit.findings} | {fit.result.status} - {"optimal"}
    # Only the corrections of SVMPlusMTL read the groups and Z.
    return fit.score(X, y, groups=np.arange(len(y)) % 2, Z=Z) - alone.score(X, y), notes


def main(seeds=3):
    for name in SETS:
        print(f"\n{name:<26}" + "".join(f"{stage:>13}" for stage in STAGES))
        for formulation in formulations(name == "diabetes"):
            work = [(formulation, stage, name, seed) for stage in STAGES for seed in range(seeds)]
            gains, notes = zip(*Parallel(-1)(delayed(gain)(*each) for each in work), strict=True)
            means = np.reshape(gains, (len(STAGES), seeds)).mean(axis=1)
            cells = "".join(f"{mean:>+12.3f}{'*' if mean < -FAR else ' '}" for mean in means)
            print(f"{type(formulation).__name__:<26}{cells}  {' '.join(set().union(*notes))}")
    print(f"\n* more than {FAR} below the baseline, in the mean of {seeds} splits")


if __name__ == "__main__":
    main()
