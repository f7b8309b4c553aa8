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


def rescaled(X, y):
    problem = lc.OracleSVM(np.zeros(len(y))).build(lc.Data(X / X.std(), y))
    problem.solve(solver="CLARABEL")
    return problem.var_dict["w"].value / X.std(), problem.var_dict["b"].value


RIGHT = {
    1: lambda multiplier, B: multiplier / B,
    2: from_multipliers,
    3: least_slacks,
    4: collapse_conditions,
    5: lambda q, correlations: correlations * q,
    6: rescaled,
}
STARTER_FEEDBACK = {
    1: "too small",
    2: "your w is right",
    3: "Farkas",
    4: "feasible, but worth",
    5: "above the least",
    6: "but the optimum is",
}
WRONG = [
    (1, lambda multiplier, B: 2 * multiplier / B, "too large"),
    (1, lambda multiplier, B: -1, "concave"),
    (1, lambda multiplier, B: None, "one finite number"),
    (2, lambda alpha, X, y, C: (X.T @ alpha, 0), "stationarity"),
    (3, lambda X, y: np.ones(len(y)), "Feasible, but"),
    (3, lambda X, y: 0.9 * least_slacks(X, y), "Farkas"),
    (4, lambda p, X, y, Z: [p >= 0], "not feasible"),
    (4, lambda p, X, y, Z: [p >= 1, p <= 0], "infeasible"),
    (4, lambda *given: collapse_conditions(*given)[:-1], "0.00 to its term in X"),
    (5, lambda q, correlations: correlations**2 * q, "above the least"),
    (5, lambda q, correlations: q[:2], "3 finite numbers"),
    (6, lambda X, y: (rescaled(X, y)[0] / 2, 0), "units"),
    (6, lambda X, y: 1 / 0, "ZeroDivisionError"),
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


def ends(lesson):
    found = {k: (x.start, x.stop) for k, x in lesson.items() if isinstance(x, mo.ui.slider)}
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
}


@pytest.mark.parametrize("number", LESSONS)
def test_the_ends_of_the_sliders_show_what_the_text_says(number):
    controls = ends(as_shipped(number))
    assert controls
    for corner in itertools.product(*controls.values()):
        at = dict(zip(controls, corner, strict=True))
        assert PROMISES[number](run(number, **at), at), at
