import pytest

from lupi_cvx.convex import solve
from problems.suites.hard_cases import OPTIMA, hard_cases, problem

CASES = hard_cases()
# The first-order solvers take long on the larger data sets.
SMALL = [name for name, case in CASES.items() if len(case["y"]) <= 200]


def check(name, solver, explicit=False):
    result, optimum = solve(problem(CASES[name], explicit), solver), OPTIMA[name]["objective"]
    assert result.certificate.lower <= optimum * (1 + 1e-13)
    assert result.certificate.upper >= optimum * (1 - 1e-13)
    assert result.status in ("optimal", "uncertified")
    if result.status == "optimal":
        assert result.value == pytest.approx(optimum, rel=1e-6, abs=0)
    return result


@pytest.mark.parametrize("explicit", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_clarabel_bounds_hold(name, explicit):
    assert check(name, "CLARABEL", explicit).certificate.gap < 1


@pytest.mark.parametrize("explicit", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_the_default_certifies_every_case(name, explicit):
    assert check(name, "auto", explicit).certificate.gap <= 1e-8


@pytest.mark.parametrize("name", SMALL)
def test_scs_bounds_hold(name):
    check(name, "SCS")


@pytest.mark.parametrize("name", [name for name in SMALL if "logistic" not in name])
def test_osqp_bounds_hold(name):
    check(name, "OSQP")
