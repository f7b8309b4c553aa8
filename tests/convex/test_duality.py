"""The derived dual has the primal's value, and the printed one is the same mathematics."""

import re

import cvxpy as cp
import numpy as np
import pytest
from matplotlib.mathtext import MathTextParser

import lupi_cvx as lc
from lupi_cvx.convex import dual, explain, solve
from lupi_cvx.convex.atoms import Quadratic
from lupi_cvx.convex.duality.model import Model
from lupi_cvx.convex.reading import read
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
every_problem = pytest.mark.parametrize("name", EVERY)


@every_problem
@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_plain_clarabel_finds_the_primal_value_from_the_dual(name):
    problem = EVERY[name]()
    assert dual(problem).solve("CLARABEL") == pytest.approx(solve(problem).value, rel=1e-5)


def svm_plus():
    w, b = cp.Variable(4, name="w"), cp.Variable(name="b")
    v, c = cp.Variable(3, name="v"), cp.Variable(name="c")
    slack = Z @ v + c
    margin = (cp.multiply(y, X @ w + b) >= 1 - slack).set_label("margin")
    cost = cp.sum_squares(w) / 2 + 5 / 2 * cp.sum_squares(v) + 3 * cp.sum(slack)
    return cp.Problem(cp.Minimize(cost), [margin, (slack >= 0).set_label("slack")])


def test_the_dual_of_svm_plus_is_the_textbooks():
    problem = dual(svm_plus())
    assert {name: u.shape for name, u in problem.var_dict.items()} == {
        "margin": (60,),
        "slack": (60,),
    }
    alpha, beta = np.random.default_rng(0).random((2, 60))
    problem.var_dict["margin"].value, problem.var_dict["slack"].value = alpha, beta
    mu = alpha + beta - 3
    textbook = alpha.sum() - np.sum((X.T @ (alpha * y)) ** 2) / 2 - mu @ Z @ Z.T @ mu / 10
    assert problem.objective.value == pytest.approx(textbook)
    equations = {c.label: c.violation() for c in problem.constraints if c.label}
    assert equations == pytest.approx({"b": abs(y @ alpha), "c": abs(mu.sum())})


@pytest.mark.parametrize("explicit", [False, True])
def test_the_dual_of_the_svm_has_one_boxed_variable(explicit):
    w, b, xi = cp.Variable(4), cp.Variable(), cp.Variable(60, nonneg=True)
    shortfall = 1 - cp.multiply(y, X @ w + b)
    loss = cp.sum(xi) if explicit else cp.sum(cp.pos(shortfall).set_label("margin"))
    margin = [(shortfall <= xi).set_label("margin")] * explicit
    primal = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 2 * loss), margin)
    problem = dual(primal)
    assert "α ≤ 2" in str(explain(primal))
    (alpha,) = problem.variables()
    assert solve(problem).status == "optimal"
    assert (alpha.name(), alpha.value.max()) == ("margin", pytest.approx(2))
    np.testing.assert_allclose(alpha.value, solve(primal).multipliers["margin"], atol=1e-6)


def test_infeasible_and_unbounded_trade_places():
    x = cp.Variable()
    assert solve(dual(cp.Problem(cp.Minimize(x), [x >= 1, x <= 0]))).status == "unbounded"
    assert solve(dual(cp.Problem(cp.Minimize(x), [x <= 1]))).status == "infeasible"


def test_svm_plus_reads_like_the_textbook_on_one_screen():
    text = str(explain(svm_plus()))
    for familiar in [
        "½‖w‖² + 2.5‖v‖² + 3·1ᵀ(Zv + c)",
        "y∘(Xw + b) + Zv + c ≥ 1",
        "1ᵀα − ½‖Xᵀ(y∘α)‖² − 0.1‖Zᵀ(α + β − 3)‖²",
        "w = Xᵀ(y∘α),  yᵀα = 0,  v = 0.2Zᵀ(α + β − 3),  1ᵀ(α + β − 3) = 0",
        "α ≥ 0,  β ≥ 0",
        "α∘(y∘(Xw + b) + Zv + c − 1) = 0,  β∘(Zv + c) = 0",
    ]:
        assert familiar in text
    assert len(text.splitlines()) <= 24
    assert max(map(len, text.splitlines())) <= 100


def evaluated(terms, values, size):
    """The flat value of a sum of symbolic terms."""
    total = np.zeros(size)
    for term in terms:
        x = np.array(1.0) if term.leaf is None else values.get(term.leaf, term.leaf.value)
        for operator in reversed(term.operators):
            M = np.ones(operator.size) if operator.symbol is None else operator.symbol.value
            if operator.kind == "spread":
                x = np.multiply.outer(M, x)
                continue
            x = x.reshape(operator.width, -1) if x.ndim else np.full((operator.width, 1), x)
            x = (
                M[:, None] * x
                if operator.kind == "diagonal"
                else (M.T if operator.kind == "transposed" else M) @ x
            )
            x = np.squeeze(x)
        total += term.scale * np.ravel(x)
    return total


@every_problem
def test_the_symbols_stand_for_the_problem(name):
    reading, rng = read(EVERY[name]()), np.random.default_rng(0)
    form, model = reading.form, Model(reading)
    theta = rng.standard_normal(form.A.shape[1])
    values = {variable: np.squeeze(theta[at]) for variable, at in model.columns.items()}
    t, lagrangian = form.arguments(theta), evaluated(model.cost, values, 1).item()
    constant, quadratic = 0.0, 0.0
    for piece in model.pieces:
        for rows, argument, u in zip(piece.rows, piece.arguments, piece.multipliers, strict=True):
            shown, values[u] = evaluated(argument, values, len(rows)), rng.standard_normal(u.shape)
            offset = [term for term in argument if term.leaf not in model.columns]
            lagrangian += np.ravel(values[u]) @ shown
            constant += np.ravel(values[u]) @ evaluated(offset, values, len(rows))
            if isinstance(piece.atom, Quadratic):  # these may be shown in other units
                quadratic += piece.atom.value(shown).sum()
            else:
                np.testing.assert_allclose(shown, t[rows], atol=1e-9)
    costs = {type(atom).__name__: atom.value(t[rows]).sum() for atom, rows in form.costs}
    assert quadratic == pytest.approx(costs.get("Quadratic", 0))
    assert evaluated(model.cost, values, 1) + model.offset == pytest.approx(costs.get("Linear", 0))
    slope = sum(
        evaluated(model.gradient(v), values, len(at)) @ theta[at] for v, at in model.columns.items()
    )
    assert slope + constant == pytest.approx(lagrangian)


@every_problem
def test_every_derivation_is_short_and_typesets(name):
    derivation = explain(EVERY[name]())
    assert len(str(derivation).splitlines()) < 120
    assert not re.search(r"\[\[|array|nan", str(derivation))
    assert derivation.latex.isascii()
    for line in derivation.sections["Dual"][:2]:
        plain = line.body.latex.replace("tfrac", "frac").replace(r"\textstyle", "")
        assert MathTextParser("path").parse(f"${plain}$").width > 0


def test_a_small_problem_keeps_its_constraints_apart():
    z = cp.Variable(name="z")
    text = str(explain(cp.Problem(cp.Minimize(cp.square(z) + 1), [z >= 2, z <= 4])))
    assert "L = z² + 1 − α·(z − 2) + β·(z − 4)" in text
    assert "2α − 4β − 0.25(β − α)² + 1" in text or "2α − 4β − 0.25(α − β)² + 1" in text


def test_single_columns_are_still_matrices():
    text = str(explain(lc.SVMPlus(C=3.0).build(lc.Data(X[:, 0], y, Z=Z[:, 1]))))
    assert "1ᵀα − ½‖Xᵀ(y∘α)‖² − ½‖Zᵀ(α + β − 3)‖²" in text


def test_named_constants_keep_their_names():
    x, prices = cp.Variable(3, name="x"), cp.Parameter(3, name="p", value=[1.0, 2.0, 4.0])
    stock = cp.Constant(Z[:2], name="M") @ x == cp.Constant(Z[2, :2], name="d")
    text = str(explain(cp.Problem(cp.Minimize(prices @ x), [stock, x >= 0])))
    assert "pᵀx" in text and "Mx = d" in text and "Mᵀα + p ≥ 0" in text


def test_names_stay_text():
    name = r"a_b^$%}\input{x}<script>"
    x = cp.Variable(2, name=name)
    derivation = explain(cp.Problem(cp.Minimize(cp.sum_squares(x)), [(x >= 1).set_label(name)]))
    latex = derivation._repr_latex_().strip("$")
    assert name in str(derivation)
    assert not re.search(r"\\input|<script|(?<!\\)[$%]|a_b", latex)
    assert len(re.findall(r"(?<!\\)\{", latex)) == len(re.findall(r"(?<!\\)\}", latex))
