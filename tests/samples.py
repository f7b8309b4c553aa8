"""Seeded two-view data, and one instance of each formulation, for the learning tests."""

import numpy as np

import lupi_cvx as lc

LOSSES = ["squared", "huber", "logistic", "hinge", "squared_hinge"]
TEACHER = np.array([1.0, 0.2, -0.1])
GROUPS = np.array(["north", "east", "south"])[np.arange(60) % 3]
HAS_Z = np.arange(60) % 4 > 0


def views(n=60, seed=0):
    """Return X, Z, ±1 labels and real targets. Z sees the noise that X does not."""
    rng = np.random.default_rng(seed)
    X, noise = rng.standard_normal((n, 4)), 0.8 * rng.standard_normal(n)
    target = X @ [1.0, -0.7, 0.4, 0.0] + noise + 0.2
    y = np.where(target > 0, 1.0, -1.0)
    hardness = np.maximum(0, 1 - y * (target - noise))
    Z = np.column_stack([target, hardness, X[:, 0]]) + 0.2 * rng.standard_normal((n, 3))
    return X, Z, y, target


def dataset(loss="hinge", weighted=False, **marks):
    X, Z, y, target = views()
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y)) if weighted else None
    labels = target if loss in ("squared", "huber") else y
    return lc.Data(X, labels, Z, unlabelled=views(30, seed=2)[:2], weights=weights, **marks)


def risk_formulations(loss, intercept=True):
    shared = {"loss": loss, "intercept": intercept}
    return [
        lc.ConstrainedERM(radius=0.7, **shared),
        lc.RegularizedERM(gamma=0.1, **shared),
        lc.AnchoredERM(TEACHER, nu=0.5, radius=0.9, **shared),
        lc.HardAnchoredERM(TEACHER, agreement_radius=1.1, radius=0.9, **shared),
        lc.CoRegularization(gamma=0.1, nu=0.5, **shared),
        lc.HardCoRegularization(radius=0.9, agreement_radius=0.4, **shared),
        lc.CanonicalShrinkage(**shared),
    ]


def svm_formulations():
    X, _, y, _ = views()
    slacks = np.maximum(0, 1 - y * (X @ [1.0, -0.7, 0.4, 0.0])) + 0.2
    return [lc.SVM(C=1), lc.OracleSVM(slacks), lc.SVMPlus(1, 1), lc.SVMPlus(1, 1, delta=0.5)]


def other_classifiers():
    return [
        lc.SquaredSVM(),
        lc.SquaredSVMPlus(),
        lc.MarginTransfer(),
        lc.RankTransfer(C=0.1),
        lc.SoftmaxRegression(),
        lc.GeneralizedDistillation(lc.RegularizedERM(0.1, "logistic"), temperature=2),
    ]


def svr_formulations():
    return [lc.SVR(), lc.SVRPlus()]


def three_classes(weighted=False, **marks):
    data = dataset("squared", weighted)
    labels = np.array(["low", "middle", "high"])[np.digitize(data.y, [-0.6, 0.8])]
    return lc.Data(
        data.X, labels, data.Z, unlabelled=data.unlabelled, weights=data.weights, **marks
    )


def every_formulation(**marks):
    """Return each built-in formulation, with weighted data that suit it."""
    binary, real = (dataset(loss, weighted=True, **marks) for loss in ("hinge", "squared"))
    classifiers = risk_formulations("logistic") + svm_formulations() + other_classifiers()
    softmax = lc.SoftmaxRegression()
    return [
        *((formulation, binary) for formulation in classifiers),
        *((formulation, real) for formulation in svr_formulations()),
        (softmax, three_classes(weighted=True, **marks)),
        (lc.GeneralizedDistillation(softmax, 2), three_classes(weighted=True, **marks)),
        (lc.SVMPlusMTL(), dataset(weighted=True, groups=GROUPS, **marks)),
    ]


def own(build, task="binary"):
    return type("Own", (lc.Formulation,), {"task": task, "build": lambda _, data: build(data)})()


def name(value):
    return type(value).__name__ if isinstance(value, lc.Formulation) else None
