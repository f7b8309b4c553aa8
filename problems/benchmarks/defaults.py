"""`SVMPlusClassifier()` on raw columns, beside a default ``SVC`` on standardised ones.

Run as ``python -m problems.benchmarks.defaults [data set ...]``. Each seed draws its own half of
the columns for X and its own 70/30 split of the rows. Entries are differences in test accuracy,
in points: the mean over the seeds, and in brackets the worst seed.
"""

import sys
import warnings

import numpy as np
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from lupi_cvx import FitWarning
from lupi_cvx.estimators import SVMPlusClassifier

SEEDS = {"iris": 10, "wine": 10, "breast_cancer": 10, "diabetes": 10, "digits": 2}
KINDS = "real", "noise", "one noise column", "constant", "copy of X", "imbalanced"


def bundled(name, kind, seed):
    """Return ``X, X_test, y, y_test, Z``. "imbalanced" has noise Z and a quarter of class 0."""
    table, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    y = (y > np.median(y)).astype(int) if name == "diabetes" else y
    rng = np.random.default_rng(seed)
    X, rest = np.array_split(rng.permutation(table, axis=1), 2, axis=1)
    noise = rng.normal(size=(len(y), 5))
    views = rest, noise, noise[:, :1], np.ones((len(y), 2)), np.hstack([X, X]), noise
    Z = views[KINDS.index(kind)]
    rows = (y > 0) | (rng.random(len(y)) < 0.25) | (kind != "imbalanced")
    X, y, Z = X[rows], y[rows], Z[rows]
    return train_test_split(X, y, Z, test_size=0.3, stratify=y, random_state=seed)[:5]


def planted(kind, seed, n=60):
    """``y = sign(x₁ + noise/2)`` in 10 dimensions, with Z the true slack, x₁ itself, or noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n + 2000, 10))
    y = np.sign(X[:, 0] + 0.5 * rng.normal(size=len(X)))
    slack = np.maximum(0, 1 - 2 * y * X[:, 0])
    Z = {"slack": slack, "signal": X[:, 0], "noise": rng.normal(size=len(X))}[kind]
    return X[:n], X[n:], y[:n], y[n:], Z[:n]


def gain(split, **parameters):
    """The test accuracy of SVM+ minus that of ``SVC``, in points."""
    X, X_test, y, y_test, Z = split
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if parameters else "error", FitWarning)
        ours = SVMPlusClassifier(**parameters).fit(X, y, Z=Z)
    svc = make_pipeline(StandardScaler(), SVC()).fit(X, y)
    return 100 * (ours.score(X_test, y_test) - svc.score(X_test, y_test))


def entry(splits, **parameters):
    gains = [gain(split, **parameters) for split in splits]
    return f"{np.mean(gains):+.1f} ({min(gains):+.1f})"


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main(names):
    row("data", *KINDS)
    for name in (name for name in names if name in SEEDS):
        seeds = range(SEEDS[name])
        row(name, *(entry(bundled(name, kind, seed) for seed in seeds) for kind in KINDS))
    if "planted" not in names:
        return
    cases = {k: [planted(k, seed) for seed in range(30)] for k in ("slack", "signal", "noise")}
    for kind in "real", "noise":
        cases[f"diabetes, {kind}"] = [bundled("diabetes", kind, seed) for seed in range(10)]
    row("Z", "default", "delta=1", "delta=None")
    for kind, splits in cases.items():
        row(kind, entry(splits), entry(splits, delta=1), entry(splits, delta=None))


if __name__ == "__main__":
    main(sys.argv[1:] or [*SEEDS, "planted"])
