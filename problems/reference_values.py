"""Check two published results on data files that you supply.

    python problems/reference_values.py --mnist-plus mnist_plus.npz --nutrimouse nutrimouse.npz

MNIST+ is from Vapnik and Vashist (2009), with images from MNIST (LeCun, Cortes and Burges).
Its file holds X_train, Xstar_train, y_train, X_test and y_test, with labels 5 and 8.

Nutrimouse is from Martin et al. (2007). Its file holds gene (40×120) and lipid (40×21). The
reference correlations are those in the vignette of the R package `whitening`.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

import lupi_cvx as lc


def report(name: str, value: float, reference: float, digits: int) -> bool:
    """Print one comparison, to as many decimals as the reference has."""
    matches = abs(value - reference) <= 0.5 * 10**-digits
    verdict = "ok" if matches else "DIFFERS"
    print(f"  {name:<16}{value:>12.{digits}f}   reference {reference:.{digits}f}   {verdict}")
    return matches


def proportions(rows: np.ndarray) -> np.ndarray:
    return rows / rows.sum(axis=1, keepdims=True)


def check_mnist_plus(path: Path) -> bool:
    file = np.load(path)
    X, Z, X_test = (proportions(file[key]) for key in ("X_train", "Xstar_train", "X_test"))
    kernel = lc.Kernel("rbf", gamma=13.127398066540952, privileged_gamma=20.815447435719086)
    fit = lc.fit(lc.SVMPlus(C=1, gamma=1), lc.Data(X, file["y_train"] == 5, Z), features=kernel)
    accuracy = 100 * np.mean(fit.predict(X_test) == (file["y_test"] == 5))
    print(f"MNIST+, SVM+: {fit.result.status}, gap {fit.result.certificate.gap:.1e}")
    checks = [
        report("optimal value", fit.result.value, 44.400663, 6),
        report("intercept", fit.intercept, 1.1729, 4),
        report("test accuracy", accuracy, 93.14, 2),
    ]
    return all(checks) and fit.result.status == "optimal"


def check_nutrimouse(path: Path) -> bool:
    file = np.load(path)
    shrinkage = 0.1599767
    cca = lc.CCA(ridge=shrinkage / (1 - shrinkage)).fit(file["gene"], file["lipid"])
    references = 0.9605276, 0.9476499, 0.9264859, 0.8660390, 0.8591511
    print("Nutrimouse, CCA:")
    checks = [
        report(f"correlation {i + 1}", cca.correlations_[i], reference, 7)
        for i, reference in enumerate(references)
    ]
    return all(checks)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--mnist-plus", type=Path, metavar="FILE")
    parser.add_argument("--nutrimouse", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    wanted = [(check_mnist_plus, arguments.mnist_plus), (check_nutrimouse, arguments.nutrimouse)]
    outcomes = [check(path) for check, path in wanted if path is not None]
    if not outcomes:
        parser.error("give --mnist-plus, --nutrimouse or both")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
