import numpy as np
import pytest

from lupi_cvx.convex import solve
from problems.suites.planted import is_well_posed, planted
from problems.suites.prototypes import PROBLEMS


@pytest.mark.parametrize("start", range(1, 201, 25))
def test_no_interval_misses_a_planted_optimum_and_the_well_posed_certify(start):
    for seed in range(start, start + 25):
        problem, optimum, rounding = planted(seed)
        result = solve(problem)
        bounds = result.certificate
        assert bounds.lower - rounding <= optimum <= bounds.upper + rounding, seed
        assert result.status == "optimal" or not is_well_posed(seed), seed


@pytest.mark.parametrize("family", sorted({name.split("/")[0] for name in PROBLEMS}))
@pytest.mark.parametrize(("n", "seed"), [(40, 0), (200, 1)])
def test_prototypes_are_certified_and_their_spellings_agree(family, n, seed):
    results = [solve(build(n, seed)) for name, build in PROBLEMS.items() if family in name]
    assert {result.status for result in results} == {"optimal"}
    bounds = np.sort(np.abs([(r.certificate.lower, r.certificate.upper) for r in results]))
    assert bounds[:, 0].max() <= bounds[:, 1].min() * (1 + 1e-13)


@pytest.mark.parametrize("seed", [10253, 13133, 13153, 13553])
def test_a_quad_form_far_from_the_origin_keeps_the_optimum_as_written(seed):
    problem, optimum, _ = planted(seed)
    result = solve(problem)
    assert result.status == "optimal"
    assert result.certificate.lower <= optimum <= result.certificate.upper


@pytest.mark.parametrize("seed", [24697, 24867, 24927])
def test_a_domain_beside_a_flat_cone_is_not_called_infeasible(seed):
    assert solve(planted(seed).problem, time_limit=2).status in ("optimal", "uncertified")
