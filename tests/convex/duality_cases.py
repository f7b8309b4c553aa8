"""Problems whose duals are checked, by name."""

import cvxpy as cp

import lupi_cvx as lc
from problems.suites.prototypes import PROBLEMS
from tests import samples
from tests.convex.test_reading import ATTRIBUTES, CONSTRAINTS, TERMS, nearest

X, Z, y, _ = samples.views()


def attribute_problem(attributes):
    S = cp.Variable((3, 3), name="S", **attributes)
    return cp.Problem(cp.Maximize(-cp.sum_squares(X[:9, :3] @ S - Z[:9])))


EVERY = {
    "single columns": lambda: lc.SVMPlus(C=3.0).build(lc.Data(X[:, 0], y, Z=Z[:, 1])),
    **{name: lambda build=build: build(60, 0) for name, build in PROBLEMS.items()},
    **{name: lambda term=term: nearest(term=term) for name, term in TERMS.items()},
    **{f"{name} constraint": lambda c=c: nearest(constraints=c) for name, c in CONSTRAINTS.items()},
    **{f"attribute {k}": lambda a=a: attribute_problem(a) for k, a in enumerate(ATTRIBUTES)},
    **{
        f"{k} {type(f).__name__}": lambda f=f, data=data: f.build(data)
        for k, (f, data) in enumerate(samples.every_formulation())
    },
    **{
        str(f): lambda f=f, loss=loss: f.build(samples.dataset(loss, weighted=True))
        for loss in samples.LOSSES
        for f in samples.risk_formulations(loss)
    },
}


def svm_plus():
    w, b = cp.Variable(4, name="w"), cp.Variable(name="b")
    v, c = cp.Variable(3, name="v"), cp.Variable(name="c")
    slack = Z @ v + c
    margin = (cp.multiply(y, X @ w + b) >= 1 - slack).set_label("margin")
    cost = cp.sum_squares(w) / 2 + 5 / 2 * cp.sum_squares(v) + 3 * cp.sum(slack)
    return cp.Problem(cp.Minimize(cost), [margin, (slack >= 0).set_label("slack")])
