import gzip
import tracemalloc
from fractions import Fraction

import cvxpy as cp
import highspy
import numpy as np
import pytest
import scipy.sparse as sp

import lupi_cvx as lc
from lupi_cvx.solver_files import text
from lupi_cvx.solver_files.decimals import exact_rows
from tests.solver_files.samples import LP, MODELS, MPS, QLP, QPS, SDPA, write

COMMENTS = {"mps": "* é", "qps": "* é", "lp": "\\ é", "dat-s": "* é"}
VARIANTS = {
    "clean": lambda s, _: s,
    "windows": lambda s, _: s.replace("\n", "\r\n"),
    "old mac": lambda s, _: s.replace("\n", "\r"),
    "mark": lambda s, _: s.encode("utf-8-sig"),
    "utf-16": lambda s, _: s.encode("utf-16"),
    "comments": lambda s, c: (f"{c}\n" + s.replace("\n", f"\n{c}\n")).encode("cp1252"),
    "blank lines": lambda s, _: "\n" + s.replace("\n", " \n\n"),
    "tabs": lambda s, _: s.replace(" ", "\t"),
}


def optimum(name, content, **options):
    result = lc.solve(lc.read_problem(write(name, content), **options))
    assert result.status == "optimal"
    return pytest.approx(result.value, rel=1e-7)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", MODELS)
def test_a_file_as_people_save_it(name, variant):
    content, best = MODELS[name]
    assert optimum(name, VARIANTS[variant](content, COMMENTS[name.split(".")[1]])) == best


@pytest.mark.parametrize("name", MODELS)
def test_gzipped_and_in_upper_case(name):
    content, best = MODELS[name]
    assert optimum(f"{name}.gz".upper(), gzip.compress(content.encode())) == best


def test_the_problem_is_plain_cvxpy():
    problem = lc.read_problem(write("a.mps", MPS))
    assert type(problem) is cp.Problem and problem.solve("CLARABEL") == pytest.approx(18)
    assert lc.solve(lc.dual(problem)).value == pytest.approx(18)
    assert lc.solve(problem).terms == pytest.approx({"linear": 13, "constant": 5})
    np.testing.assert_allclose(problem.variables()[0].value, [3, 2.5, 1])


@pytest.mark.parametrize(
    ("name", "content", "best"),
    [
        ("a.mps", MPS.replace("OBJSENSE\n    MAX", "OBJSENSE MAXIMIZE"), 18),
        ("a.mps", MPS.replace("    Y    ", "    NAME "), 18),
        ("a.mps", MPS.replace("    Y    ", "    MY Y ").replace("CAP", "C P"), 18),
        ("a.mps", MPS.replace("    RHS", "       ").replace("RNG", "").replace("BND", ""), 18),
        ("a.mps", MPS.replace("5.5", "0.55D1").replace("-0.1", "-.1 $ note").lower(), 18),
        ("a.mps", MPS.replace(" -3.0", "  3.0").replace("-0.1", " 1.0"), 18),  # 4 ≤ x + y ≤ 7
        ("a.mps", MPS.replace("-0.1", " 1.0"), 15),  # 1 ≤ x + y ≤ 4
        ("a.mps", MPS.replace("FLOOR              1.0\nRHS", "FLOOR 1e-14\nRHS"), 19 - 1e14),
        ("a.mps", MPS.replace("FLOOR              1.0\nRHS", "FLOOR 1e16\nRHS"), 19),
        ("a.qps", QPS.replace("QUADOBJ", "QMATRIX\n Y X 1"), -3),
        ("a.qps", QPS.replace("QUADOBJ", "QSECTION obj"), -3),
        ("a.qps", QPS.replace(" 2\n", " 2e-13\n").replace(" 1\n", " 1e-13\n"), -3e13),
        ("a.lp", "max\n 3 X + [ -2 X^2 - 2 X * Y - 2 Y^2 ] / 2\nbounds\n Y free\nend", 3),
        ("a.lp", QLP.replace("X", "größe[1,-2]").replace("Y", "y%41"), -3),
        ("a.lp", LP.replace("FLOOR: Z", "FLOOR: 1e-10 Z"), 19 - 1e10),
        ("a.dat-s", SDPA.replace("0 1 1 2", "0 1 2 1").replace("{1.0, ", "1\n"), 5),
    ],
)
def test_other_spellings(name, content, best):
    assert optimum(name, content) == best


@pytest.mark.parametrize("extension", ["mps", "lp"])
@pytest.mark.parametrize("seed", range(6))
def test_random_programs_have_the_optimum_of_highs(seed, extension):
    rng, highs = np.random.default_rng(seed), highspy.Highs()
    A = sp.csr_array(np.round(rng.normal(size=(7, 9)), seed) * (rng.random((7, 9)) < 0.6))
    t, rooms = A @ (x := np.round(rng.normal(size=9), 1)), [0, 1.5, np.inf]
    highs.silent()
    highs.addCols(9, rng.normal(size=9), x - rng.integers(0, 3, 9), x + 1, 0, [], [], [])
    limits = t - rng.choice(rooms, 7), t + rng.choice(rooms[1:], 7)
    highs.addRows(7, *limits, A.nnz, A.indptr[:-1], A.indices, A.data)
    highs.changeObjectiveSense([highspy.ObjSense.kMinimize, highspy.ObjSense.kMaximize][seed % 2])
    highs.writeModel(f"a.{extension}")
    highs.run()
    assert lc.solve(lc.read_problem(f"a.{extension}")).value == pytest.approx(
        highs.getObjectiveValue()
    )


def test_integers_are_refused_by_name_unless_relaxed():
    marked = MPS.replace("    Y         PROFIT", " M 'MARKER' 'INTORG'\n Y PROFIT")
    marked = marked.replace("    Z         PROFIT", " M 'MARKER' 'INTEND'\n Z PROFIT")
    semi = LP.replace("X <= 3", "X <= 3\n 4 <= Y <= 9").replace("End", "Semi\n Y\nEnd")
    for name, content, column, best in [
        ("a.mps", marked, "Y", 15),  # with no bounds it is binary
        ("a.lp", LP.replace("End", "General\n Y\nEnd"), "Y", 18),
        ("a.lp", LP.replace("End", " Y <= 9\nBinary\n Y\nEnd"), "Y", 15),
        ("a.lp", semi, "Y", 18),
        ("a.dat-s", SDPA + "*INTEGER\n*2\n", "x2", 5),
    ]:
        with pytest.raises(ValueError, match=rf"integer .*\('{column}'\).*relax=True"):
            lc.read_problem(write(name, content))
        assert optimum(name, content, relax=True) == best


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("a.mps", "Y         MIX", "Y         MAX", "line 14: the row 'MAX' is unknown"),
        ("a.mps", "BND       X", "BND       W", "line 22: the column 'W' is unknown"),
        ("a.mps", "N  SPARE", "G  CAP", "line 9: the row 'CAP' is given twice"),
        ("a.mps", "Z         PROFIT", "X         PROFIT", "line 15: the column 'X' is given twice"),
        ("a.mps", "Y         MIX", "Y         CAP", "line 14: 'CAP' is given twice in the column"),
        ("a.mps", "RHS       MIX", "RHS       CAP", "line 18: RHS of 'CAP' is given twice"),
        ("a.mps", "FR BND       Z", "FR BND       X", "line 23: the upper bound of 'X' is given"),
        ("a.mps", "RHS       MIX", "TWO       MIX", "line 18: 'TWO' is a second set"),
        ("a.mps", "5.5", "5,5", "line 17: '5,5' is not a number"),
        ("a.mps", "-0.1", " nan", "line 14: 'nan' is not a number"),
        ("a.mps", " -0.1", "1e999", "line 14: '1e999' is not a finite"),
        ("a.mps", "X                  3.0", "X -3", "'X' has a negative upper bound"),
        ("a.mps", "RANGES", "SOS", "line 19: 'SOS' is not one of the sections"),
        ("a.mps", "ENDATA", "ENDATA\nQUADOBJ", "line 25: there is more after ENDATA"),
        ("a.mps", "ENDATA", "QCMATRIX CAP\nENDATA", "line 24: the row 'CAP' is quadratic"),
        ("a.mps", "OBJSENSE\n    MAX", "*SENSE:Maximize", "only in the comment"),
        ("a.mps", "N  SPARE", "G  $", "line 9: a row cannot be called"),
        (
            "a.mps",
            "FR BND       Z",
            "LO BND Z 1e30",
            "line 23: .*'Z' is infinite on the wrong side",
        ),
        ("a.mps", "MIX                4.0", "MIX 1e30", "'MIX' has a range but no finite"),
        ("a.lp", "End", "General Y Binary X\nEnd", "'Binary' opens a section"),
        ("a.lp", "End\n", " end", "no End"),  # it may be the start of "endowment <= 3"
        ("a.qps", " Y Y 2", " Y X 1\n Y Y 2", "line 11: the product of 'Y' and 'X' is given"),
        ("a.qps", "QUADOBJ", "QMATRIX", "not symmetric in 'X' and 'Y'"),
        ("a.qps", "X Y 1", "X Y 3", "not convex"),
        ("a.qps", "ROWS", "OBJSENSE MAX\nROWS", "not negative semidefinite"),
        ("a.lp", "5.5", "five", "line 4: .*expected a number, found `five`"),
        ("a.lp", "FLOOR:", "CAP:", "line 5: the row 'CAP' is given twice"),
        ("a.lp", "Z >= 1", "Z + 1 >= 2", "line 5: .*constant"),
        ("a.lp", "0.1 Y", "1e-13 Y", "line 6: .*1e-13.*MPS"),
        ("a.lp", "3 X", "−X", "line 2: '−' is not a minus sign"),
        ("a.lp", "3 X", "1e999 X", "not finite"),
        ("a.dat-s", "4.0\n", "four\n", "line 7: 'four' is not a number"),
        ("a.dat-s", "1 2 1 1", "1 3 1 1", "line 9: matrix 1, block 3 is unknown"),
        ("a.dat-s", "1 2 1 1", "1 1 3 1", "line 9: .* is outside block 1"),
        ("a.dat-s", "0 2 1 1", "0 1 2 1", "line 7: .* is given twice"),
        ("a.dat-s", "(2, -1)", "(2000000, -1)", "line 4: .*limit"),
        ("a.dat-s", "4.0}", "4,0}", "line 5: the header has 3 numbers"),
    ],
)
def test_a_fault_is_placed_in_one_line(name, old, new, message):
    content = MODELS[name][0]
    with pytest.raises(ValueError, match=f"^cannot read '{name}'.*{message}.*$"):
        lc.read_problem(write(name, content.replace(old, new, 1)))


@pytest.mark.parametrize("name", MODELS)
def test_no_cut_gives_a_smaller_problem(name):
    content = MODELS[name][0].encode()
    packed = gzip.compress(content)
    cuts = [content[:k] for k in range(len(content) - 1)] + [packed[:k] for k in (9, 40, -4)]
    for cut in cuts:
        with pytest.raises(ValueError, match=f"cannot read '{name}'"):
            lc.read_problem(write(name, cut))


@pytest.mark.parametrize("pack", [gzip.compress, bytes])
def test_a_long_file_is_refused_before_it_is_held(pack, monkeypatch):
    monkeypatch.setattr(text, "MOST_BYTES", 8 << 20)
    write("a.lp", pack(LP.encode() + b" " * (8 << 20)))
    tracemalloc.start()
    with pytest.raises(ValueError, match="limit of 8 MiB"):
        lc.read_problem("a.lp")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 << 20


def test_what_is_no_model_file():
    for name, content, message in [("a.txt", LP, "must end in"), ("a.lp", "\0\1", "not text")]:
        with pytest.raises(ValueError, match=message):
            lc.read_problem(write(name, content))
    with pytest.raises(FileNotFoundError, match="nowhere"):
        lc.read_problem("nowhere.mps")


def test_rows_that_agree_as_decimals_still_do():
    rows = "0.1 x - y = 0\n 0.2 x - z = 0\n 0.3 x - y - z = 0\n x >= 0.7"
    result = lc.solve(lc.read_problem(write("a.lp", f"min\n x\nst\n {rows}\nend")))
    proof = lc.prove(result)
    assert result.status == "optimal" and proof.lower <= Fraction(7, 10) <= proof.upper
    assert proof.gap < 1e-9


@pytest.mark.parametrize(("kind", "b", "width"), [("L", 555.2, 555), ("E", 555.2, -555)])
def test_a_range_is_added_as_decimals(kind, b, width):
    rows = f"ROWS\n N o\n {kind} r\nCOLUMNS\n x o 1 r 1\nRHS\n r {b}\nRANGES\n r {width}\n"
    assert optimum("a.mps", f"{rows}BOUNDS\n UP b x 0.2\nENDATA") == 0.2


def test_a_scaled_row_is_an_exact_multiple_of_its_decimals():
    rng = np.random.default_rng(0)
    whole, places = rng.integers(-99_999, 99_999, (300, 5)), rng.integers(0, 5, (300, 5))
    places = places + rng.integers(0, 12, (300, 1))
    table = np.vectorize(lambda n, k: Fraction(int(n), 10 ** int(k)))(whole, places)
    A, b = exact_rows(sp.csr_array(table[:, 1:].astype(float)), table[:, 0].astype(float))
    for written, held in zip(table, np.c_[b, A.toarray()], strict=True):
        (factor,) = {Fraction(x) / y for x, y in zip(held, written, strict=True)}
        assert abs(factor - 1) < 1e-6


def test_rows_that_are_exact_or_too_long_stay_as_they_are():
    rows = np.array([[1, 0.25, -3], [np.pi, 0.1, 1], [1e-9, 1e9, 0.1]])
    A, b = exact_rows(sp.csr_array(rows), np.array([np.e, 0.3, 1]))
    assert (A.toarray() == rows).all() and b.tolist() == [np.e, 0.3, 1]
