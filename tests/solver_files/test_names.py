import pickle
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

import lupi_cvx as lc
from tests.convex.storage.cases import VERSION_1, pack, unpack
from tests.solver_files.samples import INFEASIBLE, LP, MPS, UNBOUNDED, write

SAVED = VERSION_1.with_name("version4")
BEST = {"X": 3, "Y": 2.5, "Z": 1}
PRICES = {"CAP": 2, "FLOOR": 1, "MIX.lower": 0, "MIX.upper": 0}
PRICES |= {"X.lower": 0, "X.upper": 1, "Y.lower": 0}


@pytest.fixture
def problem():
    return lc.read_problem(write("a.mps", MPS))


def test_a_result_goes_by_the_names_of_the_file_wherever_it_is_kept(problem):
    (result := lc.solve(problem)).save("a.npz")
    old = lc.load(SAVED / "named.npz"), pickle.loads((SAVED / "named.pkl").read_bytes())
    for each in (result, lc.load("a.npz"), pickle.loads(pickle.dumps(result)), *old):
        assert each.status == "optimal" and each.values == pytest.approx(BEST)
        assert each.multipliers == pytest.approx(PRICES, abs=1e-9)
        assert {name for name, at in each.active.items() if len(at)} == {"CAP", "FLOOR", "X.upper"}
        assert each.kkt("upper rows")["row"].tolist() == ["CAP", "MIX.upper"]
        assert each.kkt("MIX.upper")["slack"] == pytest.approx([1.25])
        assert float(each.shadow_price("CAP", 0.1)) == pytest.approx(0.2)
        assert each.at({"Y": 2}).value == pytest.approx(17)


def test_messages_name_rows_and_columns():
    infeasible = lc.solve(lc.read_problem(write("a.lp", INFEASIBLE)))
    assert set(infeasible.conflicts) == {"CAP", "NEED"} and "'NEED'; 'CAP'" in infeasible.reason
    reason = lc.solve(lc.read_problem(write("a.lp", UNBOUNDED))).reason
    assert "a ray in 'Z', and constraint 'FLOOR' does not stop it" in reason


def test_verify_takes_and_gives_names(problem):
    verdict = lc.verify(problem, {"X": 4, "Y": 5, "Z": 1})
    assert list(map(str, verdict.violations)) == [
        "constraint 'CAP' fails by 3.5",
        "constraint 'X.upper' fails by 1",
    ]
    assert lc.verify(problem, {"X": 3}).values == pytest.approx(BEST)
    assert not lc.verify(problem, BEST, PRICES).violations
    assert not lc.verify(problem, BEST, {"CAP": 2}).violations
    wrong = lc.verify(problem, BEST, {"CAP": 1}).violations
    assert ("stationarity", "Y") in [(fault.kind, fault.name) for fault in wrong]
    with pytest.raises(ValueError, match="'W', but the problem's variables are 'X', 'Y', 'Z'"):
        lc.verify(problem, {"W": 1})
    with pytest.raises(ValueError, match=r"values\['X'\] has NaN"):
        lc.verify(problem, {"X": np.nan})


def test_names_pass_into_a_larger_problem_and_stay_text():
    problem = lc.read_problem(write("a.mps", MPS.replace(" X ", " x ").replace("CAP", "<b>")))
    (x,) = problem.variables()
    larger = cp.Problem(problem.objective, [*problem.constraints, x[0] <= 2])
    assert lc.solve(larger).values == pytest.approx({"x": 2, "Y": 3.5, "Z": 1})
    shown = lc.verify(larger, {"x": 2, "Y": 9, "Z": 1})._repr_html_()
    assert "&lt;b&gt;" in shown and "<b>" not in shown


def test_no_name_hides_another():
    clash = LP.replace("CAP", "X.upper").replace("FLOOR", "quadratic")
    problem = lc.read_problem(write("a.lp", clash.replace("+ 5", "+ [ -2 Z^2 ] / 2")))
    prices = lc.solve(problem).multipliers
    assert [prices[name] for name in ("X.upper", "X.upper_", "quadratic")] == pytest.approx(
        [2, 1, 3]
    )
    (x,) = problem.variables()
    for more in (cp.Variable(name="Y") >= 0, (x[0] <= 2).set_label("MIX")):
        with pytest.raises(ValueError, match="duplicate name"):
            lc.solve(cp.Problem(problem.objective, [*problem.constraints, more]))


def test_escaped_names_of_an_lp_file_come_back():
    problem = lc.read_problem(write("a.lp", LP.replace("X ", "ß[1,-2] ").replace("Y", "y%41")))
    assert list(lc.solve(problem).values) == ["ß[1,-2]", "y%41", "Z"]


@pytest.mark.parametrize(
    "entries",
    [
        {"variables": {"x": ["X"]}, "blocks": {}},
        {"variables": {"x": [1, 2, 3]}, "blocks": {}},
        {"variables": {}, "blocks": {"linear": ["a"]}},
        {"variables": {}},
    ],
)
def test_a_file_with_names_that_do_not_fit_is_refused(entries):
    members = unpack(SAVED / "named.npz")
    members["header"]["entries"] = entries
    Path("a.npz").write_bytes(pack(members))
    with pytest.raises(ValueError, match="entries"):
        lc.load("a.npz")
