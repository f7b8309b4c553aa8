"""What ``explain`` prints is true, is the textbook's, and keeps the user's symbols."""

import re
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from matplotlib.mathtext import MathTextParser

import lupi_cvx as lc
from lupi_cvx.convex import explain, solve
from lupi_cvx.convex.duality.derivation import derived
from lupi_cvx.convex.duality.elimination import Dual
from lupi_cvx.convex.duality.lagrangian import Lagrangian
from lupi_cvx.convex.duality.problem import spelled
from lupi_cvx.convex.symbolic.spelling import spell
from problems.suites import courses, random_expressions
from tests import samples
from tests.convex import printed
from tests.convex.duality_cases import EVERY, X, Z, svm_plus, y

pytestmark = pytest.mark.filterwarnings(
    "ignore:Solution may be inaccurate", "ignore:Reading from a sparse", "ignore:The problem has an"
)
COURSE = {name: (problem, dual) for name, problem, dual in courses.examples()}
MATHTEXT = MathTextParser("path")


def assert_the_text_is_true(problem, rel=2e-5, abs_error=2e-5):
    """Solve both problems, and put the numbers into every printed formula."""
    dual = Dual(Lagrangian(problem))
    derivation, second = derived(dual), spelled(dual)
    optimum, text = solve(problem).value, str(derivation)
    near = pytest.approx(optimum, rel=2e-5, abs=2e-5)
    assert second.solve("CLARABEL") == pytest.approx(optimum, rel, abs_error)

    def values():
        found = dict(derivation.data)
        pieces, variables = dual.lagrangian.pieces, dual.lagrangian.lifter.variables
        for symbol in (*variables, *(u for piece in pieces for u in piece.multipliers)):
            found[symbol.name.text] = symbol.source.value
        for piece, (_, u) in dual.solved.items():
            shown = u.scaled(piece.u[0].terms[0].scale.power(-1))
            found[piece.multipliers[0].name.text] = spell(shown, []).value
        return {name: printed.matrix(x) for name, x in found.items() if x is not None}

    at, size = values(), 1 + abs(optimum)
    assert printed.value(text, "Dual", at) == near
    assert printed.violation(text, "Dual", at) <= 1e-5 * size
    if "τ" not in text:  # which no solver has given a value
        assert printed.value(text, "Primal", at) == near
        assert printed.violation(text, "Primal", at) <= 1e-5 * size
        assert printed.value(text, "Lagrangian", at) * dual.lagrangian.sign == near
        assert printed.violation(text, "KKT conditions", at) <= 2e-3 * size

    # Away from the optimum too, the text is the problem that `dual` returns.
    if all(not variable.name().startswith("var") for variable in second.variables()):
        for variable in second.variables():
            variable.value = 0.9 * variable.value
        with np.errstate(all="ignore"):
            expected = second.objective.value
        if np.isfinite(expected):
            assert printed.value(text, "Dual", values()) == pytest.approx(expected, 2e-5, 2e-5)
    return derivation


@pytest.mark.parametrize("name", COURSE)
def test_the_dual_is_the_books(name):
    problem, expected = COURSE[name]
    text = str(explain(problem))
    objective, conditions = printed.section(text, "Dual")
    assert [objective, *conditions] == expected
    assert "Cone" not in text and ("τ" not in text or name == "piecewise linear")
    assert_the_text_is_true(problem)


def test_water_filling_has_a_level():
    text = str(explain(COURSE["water filling"][0]))
    assert "1/(c + x) ≤ α" in text and "(α − 1/(c + x))∘x = 0" in text


@pytest.mark.parametrize("name", EVERY)
def test_the_text_is_true_and_short_and_typesets(name):
    derivation = assert_the_text_is_true(EVERY[name](), rel=1e-5, abs_error=1e-12)
    assert len(str(derivation).splitlines()) < 120
    assert not re.search(r"array|nan|\?", str(derivation))
    assert derivation.latex.isascii()
    for line in derivation.sections["Dual"][:2]:
        plain = line.body.latex.replace("tfrac", "frac").replace(r"\textstyle", "")
        if "array" not in plain:  # which Matplotlib cannot set
            assert MATHTEXT.parse(f"${plain}$").width > 0


@pytest.mark.parametrize("seed", range(40))
def test_the_text_is_true_of_random_expressions(seed):
    assert_the_text_is_true(random_expressions.problem(seed))


@pytest.mark.parametrize(
    "term",
    [
        *(cp.square, cp.exp, cp.logistic, cp.huber, cp.abs, cp.inv_pos),
        *(lambda x, p=p: cp.power(x, p) for p in (1.5, 3, 4)),
        *(lambda x, f=f: -f(x) for f in (cp.log, cp.entr, cp.sqrt)),
        lambda x: cp.kl_div(x, np.arange(1.0, 5)),
        lambda x: cp.rel_entr(np.arange(1.0, 5), x),
        lambda x: cp.rel_entr(x, x[::-1] + 1),
    ],
)
@pytest.mark.parametrize("weight", ["a multiplier", "multipliers", "some zeros", "a zero"])
def test_a_weight_may_be_a_multiplier_or_zero(term, weight):
    x = cp.Variable(4, name="x")
    x.value, f = np.array([0.5, 1, 1.5, 2]), term(x)
    s = cp.Parameter(4, nonneg=True, name="s", value=np.arange(4) % 2 * (weight == "some zeros"))
    limits = {
        "a multiplier": [cp.sum(f) <= f.value.sum().round(1)],
        "multipliers": [f <= f.value.round(2)],
    }
    cost = cp.sum_squares(x - np.array([3, 0.2, 3, 0.2])) + (0 if weight in limits else s @ f)
    assert_the_text_is_true(cp.Problem(cp.Minimize(cost), limits.get(weight, [])))


def test_a_wrong_text_is_noticed():
    values = {"α": np.array([[1.0], [2.0]]), "A": np.array([[1.0, 2], [3, 4]]), "γ": np.eye(1) * 2}
    assert printed.evaluate("1ᵀα − (1/(2γ))‖Aᵀ(α − 3)‖²", values) == pytest.approx(3 - 89 / 4)
    assert printed.evaluate("Σ α∘log(α/γ) + ⟨A, diag(α)⟩", values) == pytest.approx(9 - np.log(2))
    assert printed.evaluate("0 ≤ α ≤ 1,  A1 = 3", values, printed.Reader.violations) == [1, 4]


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


@dataclass(frozen=True)
class Quantile(lc.Formulation):
    task = "regression"
    tau: float = 0.3

    def build(self, data):
        (w, b), tau = lc.variables(data.X), lc.symbols(tau=self.tau)
        error = data.y - (data.X @ w + b)
        return lc.problem({"loss": cp.mean(cp.pos(-error)) + tau * cp.mean(error)})


@pytest.mark.parametrize(
    ("formulation", "expected"),
    [
        (lc.SVMPlus(), "1ᵀα − ½‖Xᵀ(y∘α)‖² − (1/(2γ))‖Zᵀ(α + β − C)‖²"),
        (lc.SVMPlus(delta=1.0), "α + β + λ = ΔC + C"),
        (lc.SVM(), "0 ≤ α ≤ C"),
        (lc.SVR(), "ε·1ᵀ(α + β)"),
        (lc.ConstrainedERM(1.0), "−yᵀα − (n/2)‖α‖² − B‖Xᵀα‖"),
        (lc.AnchoredERM(np.ones(3), radius=1.0), "−yᵀα − tᵀβ − (n/2)‖α‖² − (n/(2ν))‖β‖²"),
        (lc.CoRegularization(), "(ν/(2n))‖Xw + b − Zv − c‖²"),
        (Quantile(), "0 ≤ α ≤ 1/n"),
        (Quantile(), "− (τ/n)·1ᵀ(Xw + b − y)"),
    ],
    ids=str,
)
def test_a_formulation_shows_its_letters(formulation, expected):
    labels = y if formulation.task == "binary" else samples.views()[3]
    assert expected in str(explain(formulation.build(lc.Data(X, labels, Z))))


def test_a_small_problem_keeps_its_constraints_apart():
    z = cp.Variable(name="z")
    text = str(explain(cp.Problem(cp.Minimize(cp.square(z) + 1), [z >= 2, z <= 4])))
    assert "L = z² + 1 − α·(z − 2) + β·(z − 4)" in text
    assert "2α − 4β + 1 − 0.25(α − β)²" in text


def test_single_columns_keep_their_letters():
    text = str(explain(lc.SVMPlus(C=3.0).build(lc.Data(X[:, 0], y, Z=Z[:, 1]))))
    assert "1ᵀα − ½(Xᵀ(y∘α))² − (1/(2γ))(Zᵀ(α + β) − C·1ᵀZ)²" in text


def test_named_constants_keep_their_names():
    x, prices = cp.Variable(3, name="x"), cp.Parameter(3, name="p", value=[1.0, 2.0, 4.0])
    stock = cp.Constant(Z[:2], name="M") @ x == cp.Constant(Z[2, :2], name="d")
    derivation = explain(cp.Problem(cp.Minimize(prices @ x), [stock, x >= 0]))
    assert all(part in str(derivation) for part in ("pᵀx", "Mx = d", "Mᵀα + p ≥ 0"))
    np.testing.assert_array_equal(derivation.data["M"], Z[:2])


def test_sparse_data_stays_sparse():
    H = sp.csr_array((np.ones(30_000), (np.arange(30_000), np.arange(30_000) % 9_000)))
    w, b, t = cp.Variable(9_000, name="w"), cp.Variable(name="b"), np.sin(np.arange(30_000))
    derivation = explain(cp.Problem(cp.Minimize(cp.sum_squares(H @ w + b - t))))
    assert "Xᵀα = 0" in str(derivation) and sp.issparse(derivation.data["X"])


def test_rows_of_one_variable_and_rows_of_none():
    x, M = cp.Variable(3, name="x"), sp.csr_array([[0.0, 0, 0], [1, 0, 2]])
    bounds = [x[np.array([0, 2])] >= np.array([1.0, 2]), x <= np.array([9, np.inf, 8])]
    cost = cp.quad_form(x, sp.diags_array([1.0, 2, 3])) + cp.sum(np.ones((2, 0)) @ cp.Variable(0))
    assert_the_text_is_true(cp.Problem(cp.Minimize(cost), [*bounds, M @ x <= 7]))


def test_symmetry_is_not_guessed_from_the_users_own_seed():
    A, S = np.random.default_rng(0).standard_normal((8, 4)), cp.Variable((4, 4), symmetric=True)
    assert_the_text_is_true(cp.Problem(cp.Minimize(cp.sum_squares(A @ S - 1))))


def test_names_stay_text():
    name = r"a_b^$%}\input{x}<script>"
    x = cp.Variable(2, name=name)
    derivation = explain(cp.Problem(cp.Minimize(cp.sum_squares(x)), [(x >= 1).set_label(name)]))
    latex = derivation._repr_latex_().strip("$")
    assert name in str(derivation)
    assert not re.search(r"\\input|<script|(?<!\\)[$%]|a_b", latex)
    assert len(re.findall(r"(?<!\\)\{", latex)) == len(re.findall(r"(?<!\\)\}", latex))


def named(name, value, **properties):
    return cp.Parameter(np.shape(value), name=name, value=value, **properties)


def test_each_part_of_a_cone_has_a_multiplier_of_its_own():
    x, t = cp.Variable(3), cp.Variable()
    limits = [cp.SOC(t, x), t <= 1, (x <= 5).set_label("constraint 1")]
    problem = cp.Problem(cp.Minimize(np.array([1.0, 2, 2]) @ x), limits)
    assert solve(lc.dual(problem)).value == pytest.approx(-3)


@pytest.mark.parametrize("cost", [lambda t: -cp.log(1 + t), lambda t: cp.pos(t - Z[0]), cp.norm1])
def test_nothing_is_divided_by_a_parameter_that_may_be_zero(cost):
    x, g = cp.Variable(3, name="x"), named("g", 0.0, nonneg=True)
    objective = cp.sum_squares(x - Z[1]) + cp.sum(cost(g * x))
    problem = cp.Problem(cp.Minimize(objective), [g * cp.sum(x) <= 1])
    assert "/g" not in str(explain(problem))
    assert_the_text_is_true(problem)


def test_a_formula_holds_for_any_value_of_its_parameters():
    x, A, s = cp.Variable(3, name="x"), named("A", -np.eye(3)), named("s", -3.0)
    text = str(explain(cp.Problem(cp.Minimize(Z[0] @ x), [A @ x <= 1, cp.norm(s * x) <= 2])))
    assert "Aᵀα" in text and "‖sx‖ ≤ 2" in text


def test_stacks_of_stacks_are_flat():
    M = cp.Variable((2, 2), name="M")
    wide = cp.hstack([cp.hstack([M, M.T]), cp.hstack([M.T, M])])
    assert "[M, Mᵀ, Mᵀ, M] ≥ 1" in str(explain(cp.Problem(cp.Minimize(cp.sum(M)), [wide >= 1])))


def test_a_sign_that_a_domain_implies_gets_no_multiplier():
    S, F = cp.Variable((3, 3), PSD=True, name="S"), named("F", Z[:9])
    ellipsoid = cp.Problem(cp.Maximize(cp.log_det(S)), [cp.diag(F @ S @ F.T) <= 1])
    P, K = cp.Variable((3, 4), nonneg=True, name="P"), named("K", X[:3] ** 2)
    cost = cp.sum(cp.multiply(K, P) - named("lambda", 0.5, nonneg=True) * cp.entr(P))
    transport = cp.Problem(cp.Minimize(cost), [P.sum(axis=1) == 4, P.sum(axis=0) == 3])
    assert "log det(Fᵀdiag(α)F)" in str(explain(ellipsoid)) and "S ⪰ 0" in str(explain(ellipsoid))
    assert "λΣ exp(−(1/λ)(α·1₄ᵀ + 1₃βᵀ + K) − 1)" in str(explain(transport))
    assert_the_text_is_true(ellipsoid)
    assert_the_text_is_true(transport)


def test_a_large_sparse_form_stays_sparse():
    x = cp.Variable(200_000, name="x")
    cost = cp.quad_form(x, cp.psd_wrap(2 * sp.eye_array(x.size))) + cp.sum(x)
    assert lc.dual(cp.Problem(cp.Minimize(cost))).is_dcp()
