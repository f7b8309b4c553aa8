"""A slope with no limit must not raise the default ``atol``."""

import cvxpy as cp
import numpy as np
import pytest

import lupi_cvx as lc

OFFSET = np.array([1.0, 2, 4])


@pytest.mark.parametrize(
    "build",
    [
        lambda x, S: (cp.log(x[0] - 1), [x[0] <= 1]),
        lambda x, S: (cp.sum(cp.log(x)), [cp.sum(x) == 1, x[0] >= 1]),
        lambda x, S: (cp.sum(cp.log(x - OFFSET)), [cp.sum(x) <= 7]),
        lambda x, S: (-cp.inv_pos(x[0] - 1), [x[0] <= 1]),
        lambda x, S: (cp.log_det(S - np.eye(2)), [cp.trace(S) <= 2]),
    ],
)
def test_a_domain_that_only_rounding_opens_is_not_optimal(build):
    gain, limits = build(cp.Variable(3), cp.Variable((2, 2), symmetric=True))
    assert lc.solve(cp.Problem(cp.Maximize(gain), limits), time_limit=1).status == "uncertified"


@pytest.mark.parametrize("p", [0.1, 0.25])
def test_a_steep_slope_excuses_no_gap(p):
    x = cp.Variable(3, name="x")
    problem = cp.Problem(cp.Maximize(cp.sum((x - OFFSET) ** p)), [x[0] <= 1, cp.sum(x) <= 9])
    result = lc.solve(problem)
    assert result.certificate.floor < 1e-8
    assert result.status == "uncertified" or result.value == pytest.approx(2, rel=1e-6)
    assert lc.verify(problem, {"x": [1, 2.2, 5.8]}).status != "optimal"


def test_the_rounding_of_a_steep_terms_own_row_excuses_no_gap():
    z = cp.Variable()
    result = lc.solve(
        cp.Problem(cp.Maximize(cp.power(z - 1, 0.1)), [z <= 1 + 2.0**-44]), time_limit=1
    )
    assert result.certificate.floor < 1e-8
