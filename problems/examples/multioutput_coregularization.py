"""Co-regularization with several columns of targets.

Run as ``python -m problems.examples.multioutput_coregularization``.
"""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

import lupi_cvx as lc


@dataclass(frozen=True)
class MultioutputCoRegularization(lc.Formulation):
    """``min Loss(F) + Loss(G) + γ‖W‖²/2 + γ‖V‖²/2 + ν·mean ‖f − g‖²/2``, with the squared loss.

    Here ``F = XW + b`` and ``G = ZV + c`` have a column for each column of y.
    """

    task = "multioutput"
    gamma: float = 0.01
    nu: float = 1.0

    def build(self, data):
        k = data.y.shape[1]
        W, b = cp.Variable((data.X.shape[1], k), name="W"), cp.Variable((1, k), name="b")
        V, c = cp.Variable((data.Z.shape[1], k), name="V"), cp.Variable((1, k), name="c")
        gap = cp.vstack([X @ W + b - (Z @ V + c) for X, Z in data.require_pairs()])
        return lc.problem(
            {
                "loss": lc.risk("squared", data.X @ W + b, data),
                "privileged_loss": lc.risk("squared", data.Z @ V + c, data),
                "ridge": self.gamma / 2 * cp.sum_squares(W),
                "privileged_ridge": self.gamma / 2 * cp.sum_squares(V),
                "agreement": self.nu / 2 * cp.sum_squares(gap) / gap.shape[0],
            }
        )

    def model(self, data, result):
        W, b, V, c = (result.values[name] for name in "WbVc")
        return lc.Model(W, b), lc.Model(V, c)


def sample(n, seed):
    """Return X, two targets, and Z: a noisy copy of the two columns that matter."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 6))
    y = X[:, :2] @ [[1, 1], [1, -1]] + 0.5 * rng.standard_normal((n, 2))
    return X, y, X[:, :2] + 0.1 * rng.standard_normal((n, 2))


def main():
    (X_u, _, Z_u), (X, y, _) = sample(150, 1), sample(1000, 2)
    data = lc.Data(*sample(50, 0), unlabelled=(X_u, Z_u))
    for features in None, lc.CCA(), lc.Kernel():
        fit = lc.fit(MultioutputCoRegularization(), data, features)
        print(f"{features!s:<10}{fit.result.status}, R² {fit.score(X, y):.2f}")


if __name__ == "__main__":
    main()
