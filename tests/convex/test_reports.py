import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

from lupi_cvx.convex import compare, solve, verify
from tests.samples import views

X, _, y, target = views()


def regression(radius=0.6, cap=0.2, total=0.1, spare=9.0, energy=0.05, sign=1):
    w = cp.Variable(4, name="w")
    constraints = {
        "radius": cp.norm(w) <= radius,
        "cap": w[1:] >= -cap,
        "total": w[2] + w[3] - total == 0,
        "spare": w <= spare,
        "energy": 9 * cp.sum_squares(w[2:]) <= energy,
    }
    loss = (sign * cp.sum_squares(X @ w - target)).set_label("loss")
    sense = cp.Minimize if sign == 1 else cp.Maximize
    return cp.Problem(sense(loss), [c.set_label(name) for name, c in constraints.items()])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("name", "level"),
    {"radius": 0.6, "cap": 0.2, "total": 0.1, "spare": 9.0, "energy": 0.05}.items(),
)
def test_shadow_prices_match_finite_differences(name, level, sign):
    result, h = solve(regression(sign=sign)), 1e-5
    up, down = (solve(regression(**{name: level + d}, sign=sign)).value for d in (h, -h))
    assert float(result.shadow_price(name, h)) == pytest.approx((up - down) / 2, rel=1e-3, abs=1e-9)
    far = solve(regression(**{name: level + 0.004}, sign=sign)).value - result.value
    assert sign * far >= sign * result.shadow_price(name, 0.004).change - 1e-9


def test_shadow_prices_are_said_in_words():
    result = solve(regression())
    assert str(result.shadow_price("radius", 0.1)).startswith("Loosening 'radius' by 0.1 lowers")
    assert "as it is" in str(result.shadow_price("spare"))
    assert result.shadow_price("cap", [0, 1, 1]).change == pytest.approx(0, abs=1e-6)
    with pytest.raises(ValueError, match="'loss' has no bound"):
        result.shadow_price("loss")


def test_the_gap_splits_by_term():
    result = solve(regression())
    worse = result.at({"w": [0.3, -0.1, 0.05, 0.05]})
    assert min(worse.gaps.values()) > -1e-9
    assert sum(worse.gaps.values()) == pytest.approx(worse.value - worse.certificate.lower)
    assert worse.gaps["cap"] == pytest.approx(worse.kkt("cap")["gap"].sum())


def test_the_rows_of_an_l1_penalty_show_which_weights_vanish():
    w, centre = cp.Variable(3), np.array([2.0, 0.3, -4.0])
    cost = cp.sum_squares(w - centre) / 2 + cp.norm1(w).set_label("l1")
    table = solve(cp.Problem(cp.Minimize(cost))).kkt("l1")
    assert table["role"].tolist() == ["sloped", "kink", "sloped"]
    np.testing.assert_allclose(pd.DataFrame(dict(table))["multiplier"], [1, 0.3, -1], atol=1e-8)


def test_the_bounds_close_step_by_step():
    result = solve(regression())
    steps = result.history()
    assert (steps["lower"] <= result.value).all() and (steps["upper"] >= result.value - 1e-8).all()
    assert steps["gap"][0] > 1e-3 > 1e-9 > steps["gap"][-1]


def test_a_section_evaluates_terms_and_constraints():
    w = np.array([1.0, -1.0, 0.0, 0.5])
    found = solve(regression()).section("w", [w])
    assert found["loss"] == pytest.approx(np.sum((X @ w - target) ** 2))
    assert (found["radius"], found["cap"]) == pytest.approx((0.9, 0.8))


def test_names_stay_text_in_a_notebook():
    name = "<script>$x$"
    x = cp.Variable(40, name=name)
    problem = cp.Problem(
        cp.Minimize(cp.sum_squares(x).set_label(name + "!")), [(x >= 1).set_label(name)]
    )
    result = solve(problem)
    for shown in (result, verify(problem, {name: np.zeros(40)})):
        assert "&lt;script&gt;" in shown._repr_html_()
        assert "<script" not in shown._repr_html_() and "$x$" not in shown._repr_html_()
    assert "CLARABEL" in compare(problem, ["CLARABEL"])._repr_html_()
    assert (
        result.kkt(name)._repr_html_().count("<tr>")
        == len(str(result.kkt(name)).splitlines())
        == 26
    )


def test_an_infeasible_result_has_no_table():
    with pytest.raises(ValueError, match="it is infeasible"):
        solve(regression(total=5.0)).kkt("cap")
