"""SVM+ with no labels, which learns where the training rows lie (Burnaev and Smolyakov, 2016).

Run as ``python -m problems.examples.one_class_svm_plus``.
"""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

import lupi_cvx as lc


@dataclass(frozen=True)
class OneClassSVMPlus(lc.Formulation):
    """``min ‖w‖²/2 − ρ + γ‖v‖²/2 + Σ sᵢ(ξᵢ + ζᵢ)/ν`` subject to ``Xw ≥ ρ − ξ`` and ``ξ + ζ ≥ 0``.

    Here ``ξ = Zv + c``, ``ζ ≥ 0``, and the weights s sum to one. It predicts 1 where ``x'w > ρ``,
    and −1 for an outlier.

    It parts the rows from the origin by a plane, so its last feature stage should be an RBF kernel.
    `CCA` alone gives no model, here or in any one-class SVM. It centres the rows, so their scores
    average zero for every w, and no w does better than 0. Moving the origin would not help: a plane
    bounds the rows on one side only, and the choice of origin would pick the side.
    """

    task = "unsupervised"
    nu: float = 0.1
    gamma: float = 1.0

    def build(self, data):
        w, rho = lc.variables(data.X, ("w", "rho"))
        v, c = lc.variables(data.Z, "vc")
        xi, zeta = data.Z @ v + c, cp.Variable(len(data.weights), name="zeta")
        return lc.problem(
            {
                "ridge": cp.sum_squares(w) / 2,
                "offset": -rho,
                "privileged_ridge": self.gamma / 2 * cp.sum_squares(v),
                "slack_cost": data.weights / data.weights.sum() / self.nu @ (xi + zeta),
            },
            {"inside": data.X @ w >= rho - xi, "slack": xi + zeta >= 0, "residual": zeta >= 0},
        )

    def model(self, data, result):
        w, rho, v, c = (result.values[name] for name in ("w", "rho", "v", "c"))
        return lc.Model(w, -rho, classes=[-1, 1]), lc.Model(v, c)

    def diagnose(self, data, result):
        # The ridge gives ‖w − w*‖²/2 ≤ upper − lower, so a larger w rules out w* = 0.
        if result.terms["ridge"] > result.certificate.upper - result.certificate.lower:
            return []
        message = "The rows surround the origin, so w = 0. End the features with lc.Kernel()."
        return [lc.Finding("collapsed", message)]


def sample(n, seed):
    """Return ordinary rows X, and Z: how far out each lies, and a noisy copy of one column."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 3))
    return X, np.column_stack([np.linalg.norm(X, axis=1), X[:, 0] + rng.standard_normal(n)])


def main():
    (X, Z), new = sample(200, 0), sample(1000, 1)[0]
    for features in [lc.Kernel()], [lc.CCA(), lc.Kernel()]:
        fit = lc.fit(OneClassSVMPlus(), lc.Data(X, None, Z), features)
        kept, caught = np.mean(fit.predict(new) == 1), np.mean(fit.predict(new + 4) == -1)
        print(f"{features!s:<20}{fit.result.status}, keeps {kept:.0%}, catches {caught:.0%}")


if __name__ == "__main__":
    main()
