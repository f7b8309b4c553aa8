"""The checker on given points and multipliers, at the edge of what a status promises."""

import ast
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import lupi_cvx as lc
from lupi_cvx.convex import atoms, certificates
from lupi_cvx.convex.certificates import check, rays
from lupi_cvx.convex.certificates.bounds import Audit, Bounds, Certificate
from lupi_cvx.convex.certificates.check import Checker
from lupi_cvx.convex.certificates.level import rounding_level
from lupi_cvx.convex.form import Block, BlockForm
from lupi_cvx.convex.intervals import Interval
from lupi_cvx.convex.linalg.maps import LinearMap
from lupi_cvx.convex.storage.decoding import Claim
from lupi_cvx.convex.storage.recheck import recheck
from problems.benchmarks.mutations import MUTATIONS

EPS, INF = np.finfo(float).eps, np.inf
ROW = {
    "cost": atoms.Linear(np.ones(1)),
    "square": atoms.Quadratic(np.full(1, 2.0)),
    "hinge": atoms.Hinge(np.full(1, 1e9)),
    "=": atoms.Zero(1),
    "≤": atoms.Nonpositive(1),
}


def form_of(*blocks):
    """Each block is an atom and its rows, with the constant last in each row."""
    table = np.array([row for _, *rows in blocks for row in rows], float)
    listed = tuple(Block(ROW.get(atom, atom), k) for k, (atom, *_) in enumerate(blocks))
    return BlockForm(LinearMap(sp.csr_array(table[:, :-1])), table[:, -1], listed)


def at(form, theta, u):
    return Bounds.at(Checker(form), np.array(theta, float), np.array(u, float), aim=0)


def quick(form, theta, u):
    checker = Checker(form)
    point = checker.point(np.array(theta, float), exact=False)
    return checker.lower(point, np.array(u, float)).bound, checker.upper(point).bound


@pytest.mark.parametrize(("ulps", "holds"), [(0, True), (7, True), (9, False)])
@pytest.mark.parametrize("kind", ["=", "≤"])
def test_two_right_hand_sides_may_differ_by_four_units_each(kind, ulps, holds):
    form = form_of(("cost", [1, 0, 0]), (kind, [1, 1, -1]), (kind, [-1, -1, 1 + ulps * EPS]))
    assert (at(form, [0.5, 0.5], [1, 0, 0]).upper < INF) == holds
    ray = rays.farkas_ray(Checker(rays.feasibility_form(form)), np.ones(2))
    assert ray is None or not holds


@pytest.mark.parametrize(("ulps", "holds"), [(0, True), (7, True), (9, False)])
def test_two_costs_may_differ_by_four_units_each(ulps, holds):
    form = form_of(("cost", [1.5, -1.5 - ulps * EPS, 0]), ("=", [1, -1, 0]))
    assert (at(form, [1, 1], [1, -1.5]).lower > -INF) == holds
    assert rays.is_descent_ray(Checker(rays.recession_form(form)), np.ones(2)) == (not holds)


def test_a_cost_that_cancels_has_the_allowance_of_what_is_left():
    rows = [("cost", [1, 0]), ("cost", [0.51 * EPS, 0]), ("cost", [-1, 0])]
    assert Checker(form_of(*rows)).allowed_costs <= 4 * np.spacing(0.51 * EPS)


def test_only_linear_rows_have_an_allowance():
    cone = (atoms.SecondOrderCone(1, 2), [-1, 1], [-1, 1 + 2 * EPS])
    assert not Checker(form_of(cone)).allowed_rows.any()


def test_a_ray_must_clear_what_the_constants_may_move():
    tiny = [("≤", [1, -1, 0]), ("≤", [0, 1, -1]), ("≤", [-1, 0, 1 + 2.0**-44])]
    assert rays.farkas_ray(Checker(form_of(*tiny)), np.ones(3)) is not None
    checker = Checker(form_of(*tiny))
    checker.allowed_rows *= 64
    assert rays.farkas_ray(checker, np.ones(3)) is None


def test_both_bounds_hold_for_one_problem():
    """The point is feasible once x ≥ 1 moves by three units, which moves the optimum by 3e4."""
    form = form_of(
        ("cost", [0, 1, 0]), ("≤", [-1, 0, 1]), ("≤", [1e4, -1, -1e4]), ("≤", [0, -1, -1])
    )
    bounds = at(form, [1 - 3 * EPS, -3e4 * EPS], [1, 1e4, 1, 0])
    assert bounds.lower < -3e4 * EPS and 0 <= bounds.upper < 1e-10


def test_a_cost_that_has_moved_is_paid_for_at_the_point():
    form = form_of(("cost", [1, -1 - 3 * EPS, 0]), ("=", [1, -1, 0]))
    checker = Checker(form)
    far = checker.point(np.full(2, -(2.0**40)))
    assert checker.lower(far, np.array([1.0, -1.0])).bound <= 0  # the optimum once it is level
    here = checker.point(np.full(2, 2.0**40))
    origin = checker.lower(checker.point(np.zeros(2)), np.array([1.0, -1.0]))
    assert Bounds.between(form, here, origin, checker.upper(here)).upper >= 0


def test_a_point_must_itself_be_feasible_to_rounding():
    form = form_of(("cost", [1, 1, 0]), ("=", [1, 1, -1]))
    assert at(form, [0.5, 0.5 + 200 * EPS], [1, -1]).upper < INF
    assert at(form, [0.5, 0.5 + 600 * EPS], [1, -1]).upper == INF


def test_the_bounds_hold_the_value_of_the_point_as_it_stands():
    form = form_of(("cost", [1, 1, 0]), ("=", [1, 1, -1]))
    for miss in (200 * EPS, -200 * EPS):
        bounds = at(form, [0.5, 0.5 + miss], [1, -1])
        assert bounds.lower <= min(1, 1 + miss) and max(1, 1 + miss) <= bounds.upper


def test_the_step_onto_the_equations_is_felt_by_the_other_rows():
    ball = (atoms.Ball(1, 1.0), [1, 0])
    assert at(form_of(ball, ("=", [1, -1 - 100 * EPS])), [1 - 20 * EPS], [0, 0]).upper == INF
    form = form_of(("cost", [1, -1]), ("=", [1, -1 - 100 * EPS]))
    checker = Checker(form)
    side = checker.upper(checker.point(np.ones(1)))
    assert side.bound >= 96 * EPS and side.near.mid > 1


def test_the_step_onto_the_dual_equations_must_stay_in_the_domain():
    form = form_of(("cost", [1, 0]), ("≤", [1, 0]))
    assert at(form, [0], [1, 1e-3]).lower == -INF
    assert at(form_of(("cost", [1, 0]), ("≤", [-1, 0])), [0], [1, 0.9]).lower > -1e-9


def test_a_softmax_multiplier_must_add_up_to_its_weight():
    form = form_of((atoms.LogSumExp(np.ones(1), 2), [1, -9], [-1, -9]))
    checker = Checker(form)
    assert (
        -9 < checker.lower(checker.point(np.zeros(1)), np.array([0.4, 0.4])).bound <= np.log(2) - 9
    )


def test_quick_sums_are_charged_for():
    form = form_of(("cost", [1, 1, -1, 0]), ("=", [1, 0, -1, 0]), ("=", [0, 1, 0, 1]))
    assert quick(form, [1e17, -1, 1e17], [1, -1, -1])[0] <= -1
    cancelling = form_of(("≤", [1, 1, -1, 0]))
    assert quick(cancelling, [1e17, 1, 1e17], [0])[1] < INF  # x₀ gives way, by less than rounding
    held = form_of(("≤", [1, 1, -1, 0]), ("=", [1, 0, -1, 0]), ("=", [0, 1, 0, -1]))
    assert quick(held, [1e17, 1, 1e17], [0, 0, 0])[1] == INF


def test_a_sum_of_terms_rounds_outward_and_overflows_to_no_bound():
    assert check._sum_above([np.array([1.0, 1e-30])]) > 1
    with np.errstate(all="ignore"):
        assert check._sum_above([np.array([-1e308, -1e308, 1e308])]) == INF


@pytest.mark.parametrize("bad", [np.nan, INF, 1e308])
def test_numbers_that_are_not_numbers_give_no_bound(bad):
    form = form_of(("square", [1, 1, -1]), ("=", [3, -1, 0]), ("≤", [1, 2, -3]))
    assert not at(form, [bad, 1], [0, 0, 0]).upper < INF
    assert not at(form, [0, 0], [bad, bad, bad]).lower > 0


def level(form, theta, u):
    return rounding_level(form, Checker(form).point(np.array(theta, float)), np.array(u, float))


def test_the_default_atol_is_sixty_four_roundings_of_the_terms_and_binding_rows():
    form = form_of(("cost", [1, 0]), ("≤", [-1, 1]), ("≤", [1, -1e30]))
    assert level(form, [1], [1, 1, 0]) == pytest.approx(64 * EPS * (1 + 2))


def test_a_huge_point_does_not_raise_it():
    form = form_of(("cost", [1, -1, 0]), ("≤", [-1, 1, 1]), ("≤", [1, 0, -1e30]))
    assert level(form, [1e30, 1e30], [1, 1, 0]) <= 64 * EPS * 1024 * 2.01


def test_huge_multipliers_do_not_raise_it():
    form = form_of(("cost", [1, 0]), ("≤", [1, -1]), ("≤", [-1, 1]))
    assert level(form, [1], [1, 1e30, 1e30]) <= 64 * EPS * 1024 * 4.01


def test_a_heavy_loss_does_not_excuse_a_small_term():
    form = form_of(("square", [1e-5, 0]), ("hinge", [-1, 1]))
    assert level(form, [1], [2e-5, 2e-10]) < 1e-20


def test_a_loss_excuses_no_more_than_its_rounding():
    assert level(form_of(("square", [1, -1])), [1 + 1e-9], [0]) < 1e-4 * 1e-18


@np.errstate(all="ignore")
def test_a_level_that_overflows_is_no_allowance():
    assert level(form_of(("square", [1, -1e200])), [1e200], [0]) < INF
    assert level(form_of(("hinge", [1, 1e308])), [0], [0]) < INF


def test_the_status_rule():
    assert Certificate(1, 1 + 0.9e-6).closes(1e-6) and not Certificate(1, 1 + 1.1e-6).closes(1e-6)
    assert not Certificate(1, 2.5).closes(0.9) and not Certificate(-1e-9, 1e-9).closes(0.9)
    assert Certificate(0, 1e-9, floor=1e-9).closes(1e-6)
    assert not Certificate(0, 1e-9, floor=1e-9).closes(1e-6, atol=0)
    assert not Certificate(1, INF).closes(1e-6, atol=INF)
    assert not Bounds(np.zeros(1), np.zeros(1), 2, 1).certificate.closes(1e-6)


def test_the_audit_widens_both_bounds_and_cannot_excuse_itself():
    form = form_of(("square", [1, -1]))
    point, bounds = Checker(form).point(np.ones(1)), at(form, [1], [0])
    widened = bounds.audited(form, point, Audit("", 1e-3, lambda u: 1e-4))
    assert widened.lower <= -1e-4 and widened.upper >= 1.1e-3
    assert not widened.certificate.closes(1e-6)
    assert bounds.audited(form, point, Audit("", -1e-3)).lower <= -1e-3


@pytest.mark.parametrize(
    ("size", "error", "closes"), [(1, 1e-15, True), (1, 1e-12, False), (1e160, 1e299, False)]
)
def test_a_square_that_is_multiplied_out_is_zero_to_its_own_rounding(size, error, closes):
    form = form_of(("square", [1, -size]))
    point, zero = Checker(form).point(np.full(1, size)), Bounds(np.full(1, size), np.zeros(1), 0, 0)
    assert zero.audited(form, point, Audit("", 0, lambda u: error)).certificate.closes(0) == closes
    small = replace(zero, lower=1e-20, upper=1e-20)
    assert not small.audited(form, point, Audit("", 0, lambda u: error)).certificate.closes(1e-6)


def test_a_file_is_checked_with_probes_that_nobody_can_foresee(tmp_path, monkeypatch):
    x = cp.Variable(3)
    lc.solve(cp.Problem(cp.Minimize(cp.sum_squares(x)), [cp.sum(x) == 1])).save(tmp_path / "a")
    draws, seeded = [], Checker._rng
    monkeypatch.setattr(Checker, "_rng", lambda c: draws.append(seeded(c).random()) or seeded(c))
    assert lc.load(tmp_path / "a").status == lc.load(tmp_path / "a").status == "optimal"
    assert len(set(draws)) == len(draws) > 1


def test_what_a_file_claims_is_not_believed():
    form, theta = form_of(("square", [1, -1]), ("cost", [0, 1])), np.ones(1)

    def closes(lower, upper, floor):
        said = Bounds(theta, np.array([0.0, 1.0]), lower, upper, floor)
        claim = Claim(form, "optimal", said, None, 1.0, 1e-6, None, "", "")
        return recheck(claim).bounds.certificate

    assert closes(0.5, 1.5, 1e9).upper < 1.1  # its floor is not taken, and ours closes the gap
    assert not closes(7, 7, 0).closes(1e-6)
    theta = np.full(1, 2.0)
    assert not closes(1, 2, 1e9).closes(1e-6)


def test_a_ray_in_a_file_needs_a_feasible_point():
    form = form_of(("cost", [1, 0, 0]), ("≤", [0, 1, 0]))
    for y, holds in ((0.0, True), (1.0, False)):
        said = Bounds(np.array([0, y]), np.zeros(2))
        claim = Claim(form, "unbounded", said, np.array([-1.0, 0]), -INF, 1e-6, None, "", "")
        assert (recheck(claim).ray is not None) == holds


def test_the_checker_imports_no_solver_and_no_repair():
    folder = Path(certificates.__file__).parent
    allowed = {
        "arrays",
        "atoms",
        "form",
        "intervals",
        "linalg",
        "threads",
        "certificates",
        "decoding",
    }
    for path in [*folder.glob("*.py"), folder.parent / "storage" / "recheck.py"]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level > (path.parent == folder):
                assert (node.module or node.names[0].name).split(".")[0] in allowed, path


def test_the_box_holds_the_exact_point():
    form = form_of(("cost", [1, 0]), ("=", [3, 0]), ("=", [0, 0]))
    form = replace(form, a=np.array([0.0, -1e-5, 0.0]))
    checker = Checker(form)
    near = checker.upper(checker.point(np.array([1e-5 / 3 * (1 + 40 * EPS)]))).near
    low, high = Interval(*near).ends
    assert Fraction(low.item()) <= Fraction(1e-5) / 3 <= Fraction(high.item())


@pytest.mark.parametrize("name", MUTATIONS)
def test_each_listed_weakening_still_applies(name):
    source = (Path(certificates.__file__).parent / name).read_text()
    assert not [strong for strong, _ in MUTATIONS[name] if strong not in source]
