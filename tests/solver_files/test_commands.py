import gzip
import io
import json
import sys
import time
from argparse import Namespace
from fractions import Fraction
from pathlib import Path

import pytest

from lupi_cvx.cli import main
from lupi_cvx.commands.reports import Report
from lupi_cvx.commands.running import last_report
from tests.solver_files.samples import (
    INFEASIBLE,
    LP,
    MODELS,
    MPS,
    QLP,
    SDPA,
    UNBOUNDED,
    solved_by_highs,
    write,
)

GUROBI = "# Solution for model PLAN\n# Objective value = 18\nX 3\nY 2.5e+00\nZ 1\n"
SCIP = "solution status: optimal\nobjective value:   18\nX  3 \t(obj:3)\nY  2.5 \t(obj:2)\nZ 1\n"
# 1/3 and 2/3 are rounded, so only x = 0 meets all three, and no solver's point can be checked.
DELICATE = f"min\n x\nst\n {1 / 3} x - y = 0\n {2 / 3} x - z = 0\n x - y - z = 0\n x >= 1\nend"


@pytest.fixture
def run(capsys):
    def run(*words):
        code = main([*words, "--json"])
        out, err = capsys.readouterr()
        record = json.loads(out)
        assert record["holds"] == (code == 0) and err.count("\n") == (code == 2)
        return code, record

    return run


@pytest.fixture
def verify(run):
    return lambda solution, model=LP, *more: run(
        "verify", write("a.lp", model), write("a.sol", solution), *more
    )


@pytest.mark.parametrize("name", MODELS)
def test_solve_saves_a_certificate_that_proves_the_optimum(name, run):
    content, best = MODELS[name]
    code, record = run("solve", write(name, content), "--save", "a.npz", "--exact")
    assert code == 0 and record["lower"] <= best <= record["upper"]
    code, record = run("check", "a.npz", "--exact")
    lower, upper = (Fraction(record["proof"][side]) for side in ("lower", "upper"))
    assert code == 0 and lower - Fraction(1, 10**12) <= best <= upper + Fraction(1, 10**12)


def test_solve_certifies_that_there_is_no_optimum(run):
    code, record = run("solve", write("a.lp", INFEASIBLE), "--exact")
    assert (code, record["status"], set(record["conflicts"])) == (0, "infeasible", {"CAP", "NEED"})
    # The ray must run exactly along both sides of the band.
    band = "-1.1 a + 2.2 b - 0.3 c - 1.1 d - 2.3 e"
    rows = f"-0.8 d + 0.5 e <= -1.96\n {band} >= -1.75\n {band} <= 2.7"
    bounds = "0.1 <= b <= 3\n -inf <= c <= 7\n 0.6 <= d <= 3.63\n e free"
    along = f"min\n -1.9 a - 1.7 b - 2.5 c + 1.9 d - 0.4 e\nst\n {rows}\nbounds\n {bounds}\nend"
    for model in (UNBOUNDED, along):
        assert run("solve", write("a.lp", model))[1]["status"] == "unbounded"


@pytest.mark.parametrize("style", [0, 1, 4])
@pytest.mark.parametrize("name", ["a.mps", "a.lp", "q.lp"])
def test_the_solutions_of_highs_pass(name, style, run):
    solved_by_highs(write(name, MODELS[name][0]), style)
    code, record = run("verify", name, "highs.sol", "--exact")
    assert code == 0 and record["value"] == pytest.approx(MODELS[name][1])
    assert record["duals_hold"] is (None if style == 4 else True) and not record["notes"]


def test_a_name_with_a_space_is_found_under_the_underscore_of_highs(run):
    write("a.mps", MPS.replace("    Y    ", "    MY Y "))
    assert run("verify", "a.mps", write("a.sol", GUROBI.replace("Y 2", "MY_Y 2")))[0] == 0


@pytest.mark.parametrize(("new", "kind"), [("CAP -2", "sign"), ("CAP 2.1", "stationarity")])
def test_wrong_duals_fail_beside_a_right_point(new, kind, verify):
    solved_by_highs(write("a.lp", LP))
    code, record = verify(Path("highs.sol").read_text().replace("CAP 2\n", f"{new}\n", 1))
    assert (code, record["status"], record["duals_hold"]) == (1, "optimal", False)
    assert record["violations"][0]["kind"] == kind


@pytest.mark.parametrize(
    ("model", "right", "wrong"),
    [
        ("min\n 2 x + 3 y\nst\n c: x + y <= 9\nend", "x 2\n", "x 7\n"),  # at the origin
        ("min\n x + 1e7 z\nst\n c: 2 x + z >= 1\nend", "c 0.5\n", "c 0\n"),  # beside a large cost
        ("min\n x + 1e7 z\nst\n c: x >= 1\nbounds\n x free\nend", "x 0\n", "x 9\n"),  # on no bound
    ],
)
def test_wrong_duals_are_seen_at_any_scale(model, right, wrong, verify):
    solved_by_highs(write("a.lp", model))
    solution = Path("highs.sol").read_text()
    assert [verify(solution.replace(right, new, 1), model)[0] for new in (right, wrong)] == [0, 1]


@pytest.mark.parametrize("solution", [GUROBI, SCIP, "=obj= 18\nZ 1 # least\n\nY\t2.5\nX 3"])
def test_lists_of_names_and_values(solution, verify):
    windows = solution.replace("\n", "\r\n").encode("utf-8-sig")
    assert [verify(each)[0] for each in (solution, windows, gzip.compress(windows))] == [0, 0, 0]


def test_a_column_that_is_left_out_is_zero(verify, run):
    code, record = verify("# Objective value = 18\nX 3\nZ 1\n")
    assert (code, record["status"], record["value"]) == (1, "suboptimal", 13)
    assert record["excess"] == pytest.approx([5, 5]) and "as 18" in record["notes"][0]
    assert verify("objective value: 0\n", "min\n x\nst\nend")[0] == 0
    assert (
        verify(GUROBI, LP.replace("+ 5", "+ 5 Constant").replace("End", " Constant = 1\nEnd"))[0]
        == 0
    )
    assert verify("x 0", "min\n x + [ 2 x^2 ] / 2\nst\n x <= 3\nend")[0] == 0
    assert verify("X 2\nY -1\nquadobjvar 3\n", QLP)[0] == 0
    assert run("verify", write("a.dat-s", SDPA), write("a.sol", "x1 4\nx2 0.25"))[0] == 0
    assert run("verify", "a.dat-s", write("a.sol", "x1 4"))[1]["violations"][0]["name"] == "block 1"


def test_a_point_that_is_off_by_a_hundredth_fails_with_its_worst_row_first(verify):
    code, record = verify("X 3.03\nY 2.525\nZ 1.01\n")
    assert (code, record["status"]) == (1, "infeasible")
    found = [(fault["name"], fault["amount"]) for fault in record["violations"]]
    assert found == [("CAP", pytest.approx(0.055)), ("X.upper", pytest.approx(0.03))]
    loose = "--tol", "0.02", "--feasibility-tol", "0.02"
    assert verify("X 3.03\nY 2.525\nZ 1.01\n", LP, *loose)[0] == 0


@pytest.mark.parametrize("style", [0, 1])
@pytest.mark.parametrize(("model", "claim"), [(INFEASIBLE, "infeasible"), (UNBOUNDED, "unbounded")])
def test_a_file_may_make_a_claim(model, claim, style, verify):
    solved_by_highs(write("b.lp", model), style)
    for solution in (Path("highs.sol").read_text(), f"solution status: {claim}\nZ +inf\n", claim):
        code, record = verify(solution, model, "--exact")
        assert (code, record["status"], record["claim"]) == (0, "confirmed", claim)
        code, record = verify(solution, LP)
        assert (code, record["status"]) == (1, "refuted")


def test_what_cannot_be_decided_exits_with_3(run, verify):
    assert run("solve", write("a.lp", DELICATE))[0] == 3
    assert verify(f"x 1\ny {1 / 3}\nz {2 / 3}\n", DELICATE)[1]["status"] == "undecided"
    # The constants agree within what a status allows, but not exactly.
    near = f"min\n x\nst\n x = {1 / 3}\n y = {2 / 3}\n x + y = 1\nend"
    assert [verify(f"x {1 / 3}\ny {2 / 3}", near, *more)[0] for more in ([], ["--exact"])] == [0, 3]
    assert [run("solve", "a.lp", *more)[0] for more in ([], ["--exact"])] == [0, 3]


@pytest.mark.parametrize(
    ("solution", "message"),
    [
        ("X 3\nW 1\n", "line 2: the column 'W' is unknown"),
        ("X 3\n\nX 3\n", "line 3: the column 'X' is given twice"),
        ("X 3\nY 2,5\n", "line 2: '2,5' is not a number"),
        ("X nan\n", "line 1: 'nan' is not a number"),
        ("X 3\nY", "line 2: 'Y' is not a name and a value"),
        ("", "it is empty"),
        ("status: dual infeasible\n", "line 1: the status 'dual infeasible' is not a claim"),
        ("objective value: 1e20\nno solution available\n", "no values"),
    ],
)
def test_a_bad_solution_is_placed(solution, message, verify):
    code, record = verify(solution)
    assert code == 2 and "'a.sol'" in record["error"] and message in record["error"]


@pytest.mark.parametrize(
    ("style", "last"),
    [
        (0, "Y 2.5\n"),
        (0, "Z 1\n"),
        (4, "Z 1 2"),
        (0, "MIX 2.75\n"),
        (0, "CAP 5.5\n"),
        (0, "Z 0\n"),
        (0, "CAP 2\n"),
        (1, "MIX\n"),
        (4, "X 3 0\n"),
    ],
)
def test_a_solution_of_highs_that_is_cut_short(style, last, verify):
    solved_by_highs(write("a.lp", LP), style)
    code, record = verify("".join(Path("highs.sol").read_text().partition(last)[:2]))
    assert code == 2 and "cut short" in record["error"]


def test_compare_judges_each_solver(run, capsys):
    code, record = run("compare", write("a.mps", MPS), "--time-limit", "100")
    verified = {each["solver"]: each["verified"] for each in record["runs"]}
    assert code == 0 and verified["HIGHS"] == verified["CLARABEL"] == "optimal"
    assert run("compare", "a.mps", "--solver", "scs", "--tol", "1e-13")[0] == 1
    assert run("compare", "a.mps", "--solver", "nobody")[0] == 2
    assert main(["compare", write("a.lp", INFEASIBLE), "--solver", "highs"]) == 0
    assert "confirmed" in capsys.readouterr().out


def slow(arguments):
    yield Report(3, "so far", {})
    time.sleep(600)
    yield Report(0, "too late", {})


def test_the_last_report_in_time_is_kept(verify):
    assert last_report(slow, Namespace(time_limit=1.0, save=None), grace=0).text == "so far"
    assert verify(GUROBI, LP, "--time-limit", "100", "--save", "a.npz")[0] == 0
    assert main(["check", "a.npz"]) == 0


def test_saving_never_replaces_an_input(verify):
    for target in ("a.lp", "./a.sol", "nowhere/a.npz", ".", ""):
        code, record = verify(GUROBI, LP, "--save", target)
        assert code == 2 and "--save" in record["error"]
        assert (Path("a.lp").read_text(), Path("a.sol").read_text()) == (LP, GUROBI)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_no_command_fails_over_the_encoding_of_its_output(encoding, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", console)
    monkeypatch.setattr(sys, "stderr", console)
    write("a.lp", INFEASIBLE.replace("NEED", "θ"))
    assert main(["solve", "a.lp", "--save", "a.npz"]) == main(["check", "a.npz", "--exact"]) == 0
    assert main(["verify", "a.lp", write("a.sol", "ξ 1")]) == 2
    console.seek(0)
    assert "'\\u03b8'" in console.read()
