"""The main formulations, side by side on scikit-learn's breast-cancer data."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from lupi_cvx.data import Data
from lupi_cvx.features import Standardize
from lupi_cvx.fitting import fit
from lupi_cvx.formulations import (
    AnchoredERM,
    ConstrainedERM,
    CoRegularization,
    Formulation,
    RegularizedERM,
    SVMPlus,
)

LABELLED, UNLABELLED = 60, 225


def split(seed: int = 0) -> tuple[Data, np.ndarray, np.ndarray]:
    """Return training data, and the test rows with their labels."""
    table, y = load_breast_cancer(return_X_y=True)
    X, Z = table[:, :10], table[:, 20:]
    rows = np.arange(len(y))
    labelled, rest = train_test_split(rows, train_size=LABELLED, stratify=y, random_state=seed)
    unlabelled, test = rest[:UNLABELLED], rest[UNLABELLED:]
    data = Data(X[labelled], y[labelled], Z[labelled], unlabelled=(X[unlabelled], Z[unlabelled]))
    return data, X[test], y[test]


def formulations(data: Data) -> list[tuple[str, Formulation]]:
    """Return each formulation to compare, after a few words on how it uses Z."""
    baseline = RegularizedERM(gamma=0.01, loss="logistic")
    teacher = fit(baseline, data.privileged_view("the demo"), features=Standardize())
    return [
        ("not at all (baseline)", baseline),
        ("not at all", ConstrainedERM(radius=3.0, loss="logistic")),
        ("a teacher to imitate", AnchoredERM(teacher, nu=0.1, loss="logistic")),
        ("a second view to agree with", CoRegularization(gamma=0.01, nu=0.1, loss="logistic")),
        ("a model of the slacks", SVMPlus(C=1.0, gamma=1.0)),
    ]


def run() -> int:
    """Print the comparison. Return 0 if every fit is certified optimal, and otherwise 1."""
    data, X_test, y_test = split()
    print("Breast Cancer Wisconsin (Diagnostic): Wolberg, Street and Mangasarian.")
    print("X is the 10 'mean' columns. Z, seen only in training, is the 10 'worst' columns.")
    print(f"{LABELLED} labelled rows, {UNLABELLED} unlabelled pairs, {len(y_test)} test rows.\n")
    row = "{:<18}{:<29}{:>13}{:>15}  {}".format
    print(row("formulation", "uses Z as", "test accuracy", "certified gap", "status"))
    statuses = []
    for use, formulation in formulations(data):
        student = fit(formulation, data, features=Standardize())
        accuracy, result = np.mean(student.predict(X_test) == y_test), student.result
        name, gap = type(formulation).__name__, result.certificate.gap
        print(row(name, use, f"{accuracy:.1%}", f"{gap:.1e}", result.status))
        statuses.append(result.status)
    print("\nThe gap bounds how far each objective is from its optimum, relative to it.")
    print("This is one untuned split: accuracies within about 3 points are a tie.")
    return int(set(statuses) != {"optimal"})
