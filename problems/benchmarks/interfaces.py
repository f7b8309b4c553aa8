"""Time every built-in formulation, feature stage and estimator, from arrays to predictions.

Run as ``python -m problems.benchmarks.interfaces [WORD]``. Each case is fitted to 200 rows and to
many, on one thread, and then predicts 10,000 rows. Times are in milliseconds.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import lupi_cvx as lc
from problems.benchmarks.speed import timed
from problems.benchmarks.sweep import formulations

SMALL, KERNEL, LARGE, NEW = 200, 1000, 20_000, 10_000


class Case(NamedTuple):
    work: str
    fit: Callable  # from X, y and Z to a model
    classes: int  # zero for regression
    large: int
    is_sparse: bool = False


def sample(rows, classes, is_sparse, seed=0):
    """X has 30 columns, or 5,000 sparse ones. Z is a noisy copy of the five scores that make y."""
    rng, mixing = np.random.default_rng(seed), np.random.default_rng(0).standard_normal((5000, 5))
    if is_sparse:
        X = sparse.random_array((rows, 5000), density=0.006, rng=rng, format="csr")
    else:
        X = rng.standard_normal((rows, 30))
    scores = X @ mixing[: X.shape[1]] / np.sqrt(30) + 0.3 * rng.standard_normal((rows, 5))
    y = scores[:, :classes].argmax(axis=1) if classes else scores[:, 0]
    return X, y, scores + 0.3 * rng.standard_normal((rows, 5))


def fitted(formulation, features, X, y, Z):
    if formulation is lc.OracleSVM:
        formulation = lc.OracleSVM(np.maximum(0, 1.1 - (2 * y - 1) * X[:, 0]))  # w = e₁ has room
    return lc.fit(formulation, lc.Data(X, y, Z, groups=np.arange(len(y)) % 2), features)


def estimated(estimator, X, y, Z):
    return clone(estimator).fit(X, y, Z=Z)


def cases():
    for classes in 2, 0:
        ridge = lc.RegularizedERM(loss="logistic" if classes else "squared")
        for formulation in ridge, *formulations(not classes), *[lc.OracleSVM] * bool(classes):
            name = getattr(formulation, "__name__", type(formulation).__name__)
            name += f" {formulation.loss}" if hasattr(formulation, "loss") else ""
            yield Case(name, partial(fitted, formulation, None), classes, LARGE)
            yield Case(
                f"{name}, Kernel", partial(fitted, formulation, lc.Kernel()), classes, KERNEL
            )

    # A ridge is the quickest solve, so these times are mostly the stage's.
    stages = {
        "Standardize": (lc.Standardize(), LARGE),
        "CCA": (lc.CCA(), LARGE),
        "polynomial Kernel": (lc.Kernel("polynomial"), KERNEL),
        "Nyström Kernel": (lc.Kernel(landmarks=300), LARGE),
        "Kernel then CCA": ([lc.Kernel(), lc.CCA()], KERNEL),
    }
    for name, (stage, large) in stages.items():
        yield Case(f"stage: {name}", partial(fitted, lc.RegularizedERM(), stage), 0, large)
    for name, stage, large in ("none", None, 2 * KERNEL), ("Kernel", lc.Kernel(), KERNEL):
        ridge = partial(fitted, lc.RegularizedERM(), stage)
        yield Case(f"stage: {name}, sparse", ridge, 0, large, is_sparse=True)

    svm_plus, wrap = lc.SVMPlus(delta=0.1), lc.FormulationClassifier
    estimators = {
        "SVMPlusClassifier": (lc.SVMPlusClassifier(), 2, KERNEL),
        "SVMPlusClassifier, sparse": (lc.SVMPlusClassifier(), 2, KERNEL, True),
        "SVMPlusClassifier, linear": (lc.SVMPlusClassifier(kernel="linear"), 2, LARGE),
        "SVMPlusClassifier, 5 ovo": (lc.SVMPlusClassifier(), 5, KERNEL),
        "SVMPlus, 5 ovr": (wrap(svm_plus, lc.Standardize()), 5, LARGE),
        "SVM, Kernel, 5 ovr": (wrap(lc.SVM(), lc.Kernel()), 5, KERNEL),
        "SoftmaxRegression, 5": (wrap(lc.SoftmaxRegression()), 5, LARGE),
        "RegularizedERM": (lc.FormulationRegressor(lc.RegularizedERM()), 0, LARGE),
    }
    for name, (estimator, *data) in estimators.items():
        yield Case(f"estimator: {name}", partial(estimated, estimator), *data)


def measure(case, rows):
    """The times to fit and to predict, and any status or finding that is not a plain optimum."""
    fit, model = timed(partial(case.fit, *sample(rows, case.classes, case.is_sparse)), 0.1)
    X, _, Z = sample(NEW, case.classes, case.is_sparse, seed=1)
    if isinstance(model, lc.Fit):
        results, findings, given = [model.result], model.findings, (np.arange(NEW) % 2, Z)
    else:
        results, findings, given = np.ravel(model.result_), model.findings_, ()
    predict, _ = timed(partial(model.predict, X, *given), 0.02)
    notes = {result.status for result in results} | {finding.code for finding in findings}
    return f"{rows:>8}{1e3 * fit:>8.0f}{1e3 * predict:>9.1f}", notes - {"optimal"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="", help="run only the work that mentions it")
    word = parser.parse_args().word
    print(f"{'work':<44}" + f"{'rows':>8}{'fit':>8}{'predict':>9}" * 2)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=lc.FitWarning):
        for case in cases():
            if word in case.work:
                cells, notes = zip(*(measure(case, n) for n in (SMALL, case.large)), strict=True)
                print(f"{case.work:<44}{''.join(cells)}", *set().union(*notes), flush=True)


if __name__ == "__main__":
    main()
