"""Fit every built-in formulation at its defaults, with each feature stage, beside its baseline.

Run as ``python -m problems.benchmarks.sweep``. The columns are standardized and the targets raw.
Each figure is a test accuracy or R², less that of the baseline on the same features. Where it is
far below, the figure in brackets is the same with a perfect Z: a loss that stays is the default's.
"""

import warnings
from functools import cache

import numpy as np
from joblib import Parallel, delayed
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import lupi_cvx as lc

STAGES = {"none": None, "Standardize": lc.Standardize(), "CCA": lc.CCA(), "Kernel": lc.Kernel()}
# For each task, the data set, the columns of X (the rest are Z) and the targets.
SETS = {
    "diabetes": ("diabetes", slice(0, 4), lambda y: y),
    "iris": ("iris", slice(0, 2), lambda y: y == 2),
    "wine": ("wine", slice(0, 6), lambda y: y == 1),
    "breast_cancer": ("breast_cancer", slice(0, 10), lambda y: y),
    "digits": ("digits", slice(0, 32), lambda y: y >= 5),
    # Imbalanced: the positive class is 10%, 90% and 15% of the rows.
    "digit 8": ("digits", slice(0, 32), lambda y: y == 8),
    "not digit 3": ("digits", slice(0, 32), lambda y: y != 3),
    "severe diabetes": ("diabetes", slice(0, 4), lambda y: y > 250),
}
FAR = 0.05
MOST_ROWS = 300
SEEDS = range(200, 205)


@cache
def bundled(name, seed):
    """Return training data, and the test rows of X and Z with their targets."""
    source, columns, targets = SETS[name]
    table, y = getattr(datasets, f"load_{source}")(return_X_y=True)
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


def with_perfect_Z(data, alone):
    """Z becomes the target, for a teacher or a view, and the baseline's slacks, for SVM+."""
    f = alone.decision_function(data.X)
    if alone.classes is None:
        slacks = np.maximum(0, np.outer(data.y - f, [1, -1]))
    else:
        slacks = np.maximum(0, 1 - np.where(data.y == alone.classes[1], f, -f))
    Z = StandardScaler().fit_transform(np.column_stack([data.y, slacks]))
    return lc.Data(data.X, data.y, Z, groups=data.groups)


@cache
def fitted(baseline, stage, name, seed):
    """Many formulations share a baseline."""
    return lc.fit(baseline, bundled(name, seed)[0], STAGES[stage])


def gain(formulation, stage, name, seed, perfect=False):
    """Return the score less the baseline's, and what the fit itself reported."""
    data, X, Z, y = bundled(name, seed)
    baseline = formulation.baseline()
    if baseline is formulation:  # a model with no Z meets the ridge
        baseline = lc.RegularizedERM(loss="squared" if name == "diabetes" else "logistic")
    with warnings.catch_warnings(action="ignore", category=lc.FitWarning):
        alone = fitted(baseline, stage, name, seed)
        fit = lc.fit(formulation, with_perfect_Z(data, alone) if perfect else data, STAGES[stage])
    notes = {finding.code for finding in fit.findings} | {fit.result.status} - {"optimal"}
    # Only the corrections of SVMPlusMTL read the groups and Z, and no test row has a perfect Z.
    model = fit.student if perfect else fit
    return model.score(X, y, groups=np.arange(len(y)) % 2, Z=Z) - alone.score(X, y), notes


def control(formulation, stage, name):
    """Return the mean gain with a perfect Z. On one split it varies by about 0.03."""
    return np.mean([gain(formulation, stage, name, seed, perfect=True)[0] for seed in SEEDS])


def cell(formulation, stage, name):
    """Return the mean gain over the splits as text, and all that the fits reported."""
    gains, notes = zip(*(gain(formulation, stage, name, seed) for seed in SEEDS), strict=True)
    text = f"{np.mean(gains):+.3f}"
    if np.mean(gains) < -FAR:
        text += f"* ({control(formulation, stage, name):+.3f})"
    return text, set().union(*notes)


def main(names=SETS):
    for name in names:
        print(f"\n{name:<26}" + "".join(f"{stage:<18}" for stage in STAGES))
        for formulation in formulations(name == "diabetes"):
            work = (delayed(cell)(formulation, stage, name) for stage in STAGES)
            texts, notes = zip(*Parallel(-1)(work), strict=True)
            cells = "".join(f"{text:<18}" for text in texts)
            print(f"{type(formulation).__name__:<26}{cells}{' '.join(set().union(*notes))}")
    print(f"\n* more than {FAR} below the baseline, in the mean of {len(SEEDS)} splits")


if __name__ == "__main__":
    main()
