"""SVM+ for ordered classes: one score, cut at several thresholds.

Run as ``python -m problems.examples.ordinal_svm_plus``.
"""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

import lupi_cvx as lc


@dataclass(frozen=True)
class OrdinalSVMPlus(lc.Formulation):
    """``min ‖w‖²/2 + γ‖v‖²/2 + Σ Cᵢξᵢ``, with ``ξ = Zv + c ≥ 0`` and increasing thresholds θ.

    A row of class j must score between ``θ[j − 1] + 1 − ξ`` and ``θ[j] − 1 + ξ``. The classes are
    in the order of their sorted labels.
    """

    task = "multiclass"
    C: float = 1.0
    gamma: float = 1.0

    def build(self, data):
        y, k = data.y, len(data.classes)
        w, theta = cp.Variable(data.X.shape[1], name="w"), cp.Variable(k - 1, name="theta")
        v, c = lc.variables(data.Z, "vc")
        f, xi = data.X @ w, data.Z @ v + c
        return lc.problem(
            {
                "ridge": cp.sum_squares(w) / 2,
                "privileged_ridge": self.gamma / 2 * cp.sum_squares(v),
                "slack_cost": self.C * data.weights @ xi,
            },
            {
                "above": (f + xi)[y > 0] >= theta[y[y > 0] - 1] + 1,
                "below": (f - xi)[y < k - 1] <= theta[y[y < k - 1]] - 1,
                "slack": xi >= 0,
                "order": cp.diff(theta) >= 0 if k > 2 else None,
            },
        )

    def model(self, data, result):
        w, theta, v, c = (result.values[name] for name in ("w", "theta", "v", "c"))
        # Class j scores Σ_{l<j} (f − θ_l), which is largest where f lies between its thresholds.
        steps = np.arange(len(data.classes))
        return lc.Model(np.outer(w, steps), -np.cumsum([0, *theta]), data.classes), lc.Model(v, c)


def sample(n, seed):
    """Return X, a grade from 1 to 4, and Z, which tells how noisy each row is."""
    rng = np.random.default_rng(seed)
    X, noise = rng.standard_normal((n, 4)), 0.3 * rng.standard_normal(n)
    grade = 1 + np.digitize(X[:, 0] + X[:, 1] + noise, [-1, 0, 1])
    return X, grade, np.column_stack([np.abs(noise), X[:, 0] + X[:, 1]])


def main():
    data, (X, grade, _) = lc.Data(*sample(120, 0)), sample(1000, 1)
    for features in None, lc.CCA(), lc.Kernel():
        fit = lc.fit(OrdinalSVMPlus(), data, features)
        print(f"{features!s:<10}{fit.result.status}, accuracy {fit.score(X, grade):.0%}")


if __name__ == "__main__":
    main()
