"""Every lesson runs, at the ends of its sliders too, and marks its exercise fairly."""

import itertools
import os
import runpy
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest

import lupi_cvx as lc
from lupi_cvx import solve

mo = pytest.importorskip("marimo")
pytestmark = pytest.mark.filterwarnings("error")

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "problems" / "lessons"
LESSONS = {int(path.name[0]): path for path in sorted(FOLDER.glob("[0-9]*.py"))}


def from_multipliers(alpha, X, y, C):
    w, free = X.T @ (alpha * y), np.abs(alpha - C / 2) < 0.499 * C
    return w, np.mean(y[free] - X[free] @ w)


def least_slacks(X, y):
    w, b, xi = cp.Variable(2), cp.Variable(), cp.Variable(len(y), nonneg=True)
    cp.Problem(cp.Minimize(cp.sum(xi)), [cp.multiply(y, X @ w + b) >= 1 - xi]).solve("CLARABEL")
    return xi.value


def collapse_conditions(p, X, y, Z):
    balanced = [y @ p == 0, X.T @ cp.multiply(y, p) == 0]
    return [p >= 0, cp.sum(p) == 1, *balanced, Z.T @ p == Z.mean(axis=0)]


def without(k):
    return lambda *given: [c for j, c in enumerate(collapse_conditions(*given)) if j != k]


def rescaled(X, y, solve=lambda problem: problem.solve(solver="CLARABEL")):
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    margin = cp.multiply(y, X / X.std() @ w + b) >= 1
    solve(cp.Problem(cp.Minimize(cp.sum_squares(w)), [margin]))
    return w.value / X.std(), b.value


def basis_pursuit(A, b, c, gain=lambda t: t, limits=lambda u: [cp.abs(u) <= 1]):
    x, nu = cp.Variable(6), cp.Variable(3)
    primal = cp.Problem(cp.Minimize(cp.norm1(x)), [A @ x == b])
    return primal, cp.Problem(cp.Maximize(gain(b @ nu)), limits(A.T @ nu))


def water_filling(A, b, c):
    x, nu, mu = cp.Variable(6), cp.Variable(6), cp.Variable()
    primal = cp.Problem(cp.Maximize(cp.sum(cp.log(c + x))), [x >= 0, cp.sum(x) == 1])
    return primal, cp.Problem(cp.Minimize(mu + c @ nu - cp.sum(cp.log(nu)) - 6), [nu <= mu])


def with_a_star(X, y):
    return cp.pos(1 - y * (X @ cp.Variable(2)))


def dividing_by_zero(X, y):
    return 1 / 0


RIGHT = {
    1: lambda multiplier, B: multiplier / B,
    2: from_multipliers,
    3: least_slacks,
    4: collapse_conditions,
    5: lambda q, correlations: correlations * q,
    6: rescaled,
    7: basis_pursuit,
}
STARTER_FEEDBACK = {
    1: "too small",
    2: "your w is right",
    3: "Farkas",
    4: "term in X",
    5: "above the least",
    6: "but the optimum is",
    7: "ratio is 0.5",
}
WRONG = [
    (1, lambda multiplier, B: 2 * multiplier / B, "too large"),
    (1, lambda multiplier, B: -1, "concave"),
    (2, lambda alpha, X, y, C: (X.T @ alpha, 0), "stationarity"),
    (2, lambda alpha, X, y, C: X.T @ (alpha * y), "`return w, b`, where `w` is 2 finite numbers"),
    (2, lambda *given: from_multipliers(*given)[::-1], "`w` must be 2 finite numbers"),
    (2, lambda alpha, X, y, C: (X[0], np.nan), "`b` must be one finite number, but is `nan`"),
    (3, lambda X, y: np.ones(len(y)), "Feasible, but"),
    (3, lambda X, y: 0.9 * least_slacks(X, y), "Farkas"),
    (3, lambda X, y: 1 - y * X[:, 0], "cannot be negative"),
    (3, lambda X, y: cp.Variable(len(y)), "`.value`"),
    (3, with_a_star, "cp.multiply"),
    (4, lambda p, X, y, Z: [X.T @ (y * p) == 0], "cp.multiply"),
    (4, lambda p, X, y, Z: p >= 0, "a list of linear constraints"),
    (4, lambda p, X, y, Z: [p >= 1, p <= 0], "infeasible"),
    (4, without(0), "α ≥ 0 fails"),
    (4, without(1), "constraint from c"),
    (4, without(2), "constraint from b"),
    (4, without(3), "term in X"),
    (4, without(4), "term in Z"),
    (5, lambda q, correlations: correlations**2 * q, "above the least"),
    (5, lambda q, correlations: q[:2], "3 finite numbers"),
    (6, lambda X, y: (rescaled(X, y)[0] / 2, 0), "rows of $X$"),
    (6, dividing_by_zero, "`return 1 / 0` raised"),
    (6, lambda X, y: rescaled(X, y, lc.solve), "without `lc`"),
    (6, lambda X, y: rescaled(X, y, solve), "without `lc`"),
    (6, lambda X, y: rescaled(X, y, lambda p: p.solve("SCS")), "no other solver"),
    (6, lambda X, y: rescaled(X, y, lambda p: p.solve("CLARABEL", tol_feas=1e-9)), "or setting"),
    (6, lambda X, y: (np.linalg.lstsq(X, y)[0], 0), "CLARABEL"),
    (7, lambda *given: basis_pursuit(*given, limits=lambda u: []), "constraint missing"),
    (7, lambda *given: basis_pursuit(*given, limits=lambda u: [u >= 1, u <= 0]), "wrong sign"),
    (7, lambda *given: basis_pursuit(*given, limits=lambda u: [cp.norm(u) <= 1]), "not tight"),
    (7, lambda *given: basis_pursuit(*given, limits=lambda u: [cp.norm(u) <= 9]), "weak duality"),
    (7, lambda *given: basis_pursuit(*given, gain=lambda t: t + 1), "drop a constant"),
    (7, lambda *given: basis_pursuit(*given, gain=cp.square), "DCP"),
    (7, lambda *given: basis_pursuit(*given)[:1] * 2, "the other maximize"),
    (7, lambda *given: (p := basis_pursuit(*given)[0], lc.dual(p)), "without `lc`"),
    (7, lambda A, b, c: basis_pursuit(A, 0 * b, c), "same optimum on each draw"),
    (7, lambda A, b, c: basis_pursuit(0 * A, b, c), "primal is infeasible"),
]


@pytest.fixture(autouse=True)
def beside_the_lessons(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)


def run(number, **positions):
    """What a lesson defines, with its controls at these positions."""
    app = runpy.run_path(str(LESSONS[number]))["app"]
    return app.run(defs={k: SimpleNamespace(value=v) for k, v in positions.items()} or None)[1]


as_shipped = cache(run)


def marked(number, attempt):
    lesson = as_shipped(number)
    return lesson["mark"](lesson["check"], attempt)


def test_the_course_lists_every_lesson():
    page = (ROOT / "docs" / "course.md").read_text(encoding="utf-8")
    assert set(LESSONS) == set(RIGHT)
    assert all(path.name in page for path in LESSONS.values())


def test_a_lesson_runs_as_a_script_from_anywhere(tmp_path):
    done = subprocess.run(
        [sys.executable, LESSONS[4]],
        cwd=tmp_path,
        env={**os.environ, "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("Not yet.")


@pytest.mark.parametrize("number", LESSONS)
def test_the_starter_is_marked_wrong(number):
    mark = as_shipped(number)["marked"]
    assert not mark.is_right and STARTER_FEEDBACK[number] in mark.feedback


@pytest.mark.parametrize("number", LESSONS)
def test_a_right_answer_is_marked_right(number):
    mark = marked(number, RIGHT[number])
    assert mark.is_right, mark.feedback


@pytest.mark.parametrize(("number", "attempt", "words"), WRONG)
def test_feedback_names_the_mistake(number, attempt, words):
    mark = marked(number, attempt)
    assert not mark.is_right and words in mark.feedback


@pytest.mark.parametrize("number", LESSONS)
def test_an_attempt_that_returns_nothing_is_told_what_to_return(number):
    solved_first = {6: rescaled}.get(number, lambda *given: None)

    def attempt(*given):
        solved_first(*given)

    mark = marked(number, attempt)
    assert not mark.is_right and mark.feedback.startswith("End `attempt` with")


def test_clarabel_may_be_named_in_any_way_that_cvxpy_takes():
    mark = marked(6, lambda X, y: rescaled(X, y, lambda p: p.solve("clarabel", verbose=False)))
    assert mark.is_right, mark.feedback


def test_a_student_may_choose_a_problem_that_maximises():
    mark = marked(7, water_filling)
    assert mark.is_right, mark.feedback


def test_a_lecture_shows_no_mark(monkeypatch):
    mark = as_shipped(1)["marked"]
    assert "Not yet" in mark.show().text
    monkeypatch.setattr(mo, "app_meta", lambda: SimpleNamespace(mode="run"))
    assert mark.show() is None


@pytest.mark.parametrize("number", LESSONS)
def test_a_lesson_loads_the_style_that_keeps_its_outputs_whole(number):
    assert 'css_file="classroom.css"' in LESSONS[number].read_text(encoding="utf-8")
    assert (FOLDER / "classroom.css").is_file()


def test_the_entries_of_w_are_not_called_rows():
    lesson = as_shipped(6)
    of_w, of_X = map(lesson["described"], lesson["verdict"].violations)
    assert "Stationarity" in of_w and "entries of $w$" in of_w and "row" not in of_w
    assert "Complementarity" in of_X and "rows of $X$" in of_X


def test_what_the_tour_says_to_notice_is_true():
    lesson = as_shipped(7)
    A, b, c, P, y, lam = (lesson[name].value for name in ("A", "b", "c", "P", "y", "lam"))

    def solved(title):
        problem = lesson["classics"][title][0]()
        assert lc.solve(problem).status == "optimal"
        return problem.variables()[0].value, problem.constraints

    x, _ = solved("Lasso")
    is_reached = np.abs(A.T @ (A @ x - b)) > lam - 1e-6
    assert 0 < is_reached.sum() < 6 and np.allclose(x[~is_reached], 0, atol=1e-6)
    x, (_, budget) = solved("Water filling")
    np.testing.assert_allclose(c + x, np.maximum(c, 1 / budget.dual_value), atol=1e-4)
    w, _ = solved("Poisson regression")
    np.testing.assert_allclose(A @ np.exp(A.T @ w), A @ y, rtol=1e-4)
    X, _ = solved("Sparse precision")
    assert np.abs(np.linalg.inv(X) - P).max() == pytest.approx(lam, abs=1e-3)
    X, _ = solved("Nuclear norm")
    U, s, V = np.linalg.svd(A, full_matrices=False)
    np.testing.assert_allclose(X, U * np.maximum(s - lam, 0) @ V, atol=1e-4)


def ends(lesson):
    found = {k: (x.start, x.stop) for k, x in lesson.items() if isinstance(x, mo.ui.slider)}
    found |= {k: x.options for k, x in lesson.items() if isinstance(x, mo.ui.dropdown)}
    return found | {k: (False, True) for k, x in lesson.items() if isinstance(x, mo.ui.switch)}


# What each lesson's text promises of its controls.
PROMISES = {
    1: lambda lesson, at: (lesson["price"] < 1e-6) == (at["radius"] == 2),
    2: lambda lesson, at: (len(lesson["fit"].support) > 20) == (at["cost"] < 1),
    3: lambda lesson, at: lesson["words"].startswith("**Infeasible") == (at["scale"] == 0),
    4: lambda lesson, at: lesson["fit"].coef.any() == (at["noise"] == 0 or at["remedy"]),
    5: lambda lesson, at: (
        (lesson["errors"]["distillation"] < lesson["errors"]["alone (ridge)"])
        == (at["noise"] < 1 < at["nu"])
    ),
    6: lambda lesson, at: (
        (lesson["comparison"]["CLARABEL"].verified == "optimal") == (at["power"] == 0)
    ),
    7: lambda lesson, at: (
        lesson["primal"].status == lesson["dual"].status == "optimal"
        and lesson["primal"].value == pytest.approx(lesson["dual"].value, rel=1e-5)
    ),
}


@pytest.mark.parametrize("number", LESSONS)
def test_the_ends_of_the_sliders_show_what_the_text_says(number):
    controls = ends(as_shipped(number))
    assert controls
    for corner in itertools.product(*controls.values()):
        at = dict(zip(controls, corner, strict=True))
        assert PROMISES[number](run(number, **at), at), at
