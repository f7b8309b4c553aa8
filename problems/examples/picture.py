"""Draw the README's picture: ``python -m problems.examples.picture docs/figures/svm-plus.png``."""

import sys

import matplotlib.pyplot as plt
import numpy as np

import lupi_cvx as lc


def draw():
    rng = np.random.default_rng(4)
    X = rng.standard_normal((60, 2))
    score = X @ [1.0, -0.6]
    y = np.where(score + 0.5 * rng.standard_normal(60) > 0, 1, -1)
    Z = np.maximum(0, 1 - 2 * y * score) + 0.2 * rng.standard_normal(60)  # how hard each row is
    data = lc.Data(X, y, Z=Z)
    svm, svm_plus = lc.fit(lc.SVM(), data), lc.fit(lc.SVMPlus(), data)

    figure, axes = plt.subplots(1, 3, figsize=(12, 3.7), layout="constrained")
    lc.plots.boundary(svm, X, y, axes[0]).set_title("SVM: area shows the multiplier")
    lc.plots.boundary(svm_plus, X, y, axes[1]).set_title("SVM+: a teacher explains the hard rows")
    lc.plots.bounds(svm_plus, axes[2]).set_title("Its checked bounds, step by step")
    for ax in axes[:2]:
        ax.get_legend().remove()
    return figure


if __name__ == "__main__":
    draw().savefig(sys.argv[1], dpi=100)
