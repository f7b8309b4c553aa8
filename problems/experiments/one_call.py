"""The estimators that tune themselves, against a tuned SVC and RidgeCV.

    python -m problems.experiments.one_call [FOLDER] [--only WORD] [--runs 10]

Without a folder it uses scikit-learn's digits. The folder holds mfeat.npz, with the digits y and
their six views; and ames.npz, parkinsons.npz and pm25_shanghai.npz, with X, Z, y and any groups.
"""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, GroupShuffleSplit, train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import lupi_cvx as lc
from problems.experiments.report import Table, repeat

PAIRS = 500
COLUMNS = [
    "baseline",
    "with Z",
    "no Z",
    "noise",
    "no pairs",
    "Z used",
    "noise used",
    "seconds",
]
# The estimators were designed on the first of each kind, and the rest were kept for this report.
VIEWS = {
    "design": ["zer fac", "fou kar"],
    "rich": ["fou fac", "fou pix", "zer kar", "zer pix", "mor fac", "mor kar"],
    "weak": ["fac mor", "pix zer", "fou mor"],
}


class Task(NamedTuple):
    X: np.ndarray
    Z: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None = None
    is_raw: bool = False  # whether the baseline reads X unscaled


def tasks(folder):
    images, digit = load_digits(return_X_y=True)
    left = np.arange(64) % 8 < 4
    noisy = images + 6 * np.random.default_rng(0).standard_normal(images.shape)
    views = [("design: digits noisy clean", noisy, images, digit)]
    views += [("rich: digits left right", images[:, left], images[:, ~left], digit)]
    if folder:
        mfeat = np.load(folder / "mfeat.npz")
        for kind, pairs in VIEWS.items():
            views += [(f"{kind}: {p}", *(mfeat[v] for v in p.split()), mfeat["y"]) for p in pairs]
    for name, X, Z, y in views:
        yield f"{name}, ten classes", Task(X, Z, y)
        yield f"{name}, under 5", Task(X, Z, y < 5)
    for name in ("ames", "parkinsons", "pm25_shanghai") if folder else ():
        arrays = np.load(folder / f"{name}.npz")
        yield name, (task := Task(*map(arrays.get, ("X", "Z", "y", "groups"))))
        if task.y.dtype.kind == "f":  # a ridge may do better in the raw units
            yield f"{name}, raw baseline", task._replace(is_raw=True)


def split(rng, task):
    """The labelled, unlabelled and test rows. A third of any groups are kept for the test."""
    rows, seed, is_number = np.arange(len(task.y)), rng.integers(2**31), task.y.dtype.kind == "f"
    if task.groups is not None:
        splitter = GroupShuffleSplit(1, test_size=1 / 3, random_state=seed)
        rows, test = next(splitter.split(rows, groups=task.groups))
    labels = 100 if not is_number and len(set(task.y)) > 2 else 50
    strata = None if is_number else task.y[rows]
    labelled, rest = train_test_split(rows, train_size=labels, stratify=strata, random_state=seed)
    return labelled, rest[:PAIRS], rest[PAIRS:] if task.groups is None else test


def trial(rng, task):
    """The baseline's score, and gains over it, in hundredths of accuracy or of R²."""
    X, Z, y, groups, _ = task
    labelled, pairs, test = split(rng, task)
    if y.dtype.kind == "f":
        kind, baseline = lc.PrivilegedRegressor, RidgeCV(np.logspace(-3, 4, 15))
    else:
        grid = {"C": [0.3, 1, 10, 100], "gamma": np.array([0.1, 0.3, 1, 3]) / X.shape[1]}
        kind, baseline = lc.PrivilegedClassifier, GridSearchCV(SVC(), grid)
    scaled = X if task.is_raw else StandardScaler().fit(X[labelled]).transform(X)
    score = baseline.fit(scaled[labelled], y[labelled]).score(scaled[test], y[test])

    def fitted(Z, pairs):
        Z, Z_u = (None, None) if Z is None else (Z[labelled], Z[pairs])
        given = {"groups": None if groups is None else groups[labelled]}
        return kind().fit(X[labelled], y[labelled], Z, unlabelled=(X[pairs], Z_u), **given)

    start = time.process_time()
    taught = fitted(Z, pairs)
    seconds = time.process_time() - start
    noise = fitted(rng.standard_normal(Z.shape), pairs)
    models = taught, fitted(None, pairs), noise, fitted(Z, pairs[:0])
    gains = [100 * (model.score(X[test], y[test]) - score) for model in models]
    return [100 * score, *gains, taught.choice_["uses_Z"], noise.choice_["uses_Z"], seconds]


def main(argv=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--only", default="", metavar="WORD", help="the tasks that mention it")
    parser.add_argument("--runs", type=int, default=10, help="the number of splits")
    options = parser.parse_args(argv)
    table = Table("Scores and gains in hundredths, ± a standard error", "task", COLUMNS)
    with threadpool_limits(1):
        for name, task in tasks(options.folder):
            if options.only in name:
                table.add(name, repeat(trial, options.runs, [2], task))
    print(table, "\nMedian gains, which one wild baseline cannot move:", sep="\n")
    for name in table.rows:
        print(name, *(f"{np.median(table[name, key].values):.1f}" for key in COLUMNS[1:5]))
    return table


if __name__ == "__main__":
    main()
