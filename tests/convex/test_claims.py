import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog

import lupi_cvx as lc

x = cp.Variable(2, name="x")
PROBLEMS = {
    "optimal": cp.Problem(cp.Maximize(cp.sum(cp.log(x))), [cp.sum(x) <= 1]),
    "infeasible": cp.Problem(cp.Minimize(x[0]), [cp.norm(x) <= 1, x[1] >= 2]),
    "unbounded": cp.Problem(cp.Maximize(x[0]), [x[1] >= 1, x[0] >= x[1]]),
    "infeasible, as is its dual": cp.Problem(cp.Minimize(x[0]), [x[1] >= 1, x[1] <= 0]),
}


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("claim", ["infeasible", "unbounded", "infeasible_or_unbounded"])
@pytest.mark.parametrize("truth", PROBLEMS)
def test_a_claim_is_confirmed_or_refuted(truth, claim, exact):
    verdict = lc.verify(PROBLEMS[truth], claim=claim, exact=exact)
    assert verdict.status == ("confirmed" if truth.split(",")[0] in claim else "refuted")
    assert bool(verdict.conflicts) == truth.startswith("infeasible") != bool(verdict.values)
    assert (verdict.proof is not None) == exact and x.value is None and "nan" not in str(verdict)


def test_a_claim_with_no_ray_and_no_point_is_undecided():
    # It is infeasible, but points come as near as you like.
    problem = cp.Problem(cp.Minimize(0), [cp.bmat([[x[0], 1], [1, x[1]]]) >> 0, x[0] == 0])
    assert lc.verify(problem, claim="infeasible").status == "undecided"


def test_bad_claims():
    with pytest.raises(ValueError, match="claim='optimal' is not one of"):
        lc.verify(PROBLEMS["optimal"], claim="optimal")
    with pytest.raises(ValueError, match="not both"):
        lc.verify(PROBLEMS["optimal"], {"x": [0, 0]}, claim="infeasible")


@pytest.mark.parametrize("seed", range(8))
def test_every_row_of_a_conflict_is_needed(seed):
    rng, z = np.random.default_rng(seed), cp.Variable(12, name="z")
    A, b = rng.normal(size=(150, 12)), rng.normal(size=150) - 1
    # The row that holds the last unknown back has a tiny multiplier, and is needed all the same.
    A[:, -1] = 1e-8 * rng.random(150)
    A[-1] = -np.eye(12)[-1]
    verdict = lc.verify(cp.Problem(cp.Minimize(cp.sum(z)), [A @ z <= b]), claim="infeasible")
    (rows,) = verdict.conflicts.values()

    def is_feasible(kept):
        return linprog(np.zeros(12), A[kept], b[kept], bounds=(None, None)).status == 0

    assert verdict.status == "confirmed" and len(rows) <= 13 and not is_feasible(rows)
    assert all(is_feasible(np.delete(rows, k)) for k in range(len(rows) - 1))
