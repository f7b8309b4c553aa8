import os
import stat
from dataclasses import replace

import clarabel
import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_wine

import lupi_cvx as lc
from lupi_cvx.convex.certificates.bounds import Bounds, Outcome
from lupi_cvx.convex.certificates.check import Checker
from lupi_cvx.convex.reading import read
from lupi_cvx.convex.solvers import external
from lupi_cvx.convex.storage import archive, catalogue
from problems.suites.hard_cases import hard_cases, problem
from tests import samples
from tests.convex.storage.cases import LATER_PROBLEMS, PROBLEMS, VERSION_1, VERSION_3, unpack


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.npz"


def round_trip(saved, path):
    saved.save(path)
    loaded = lc.load(path)
    for name in "status", "reason", "solver", "tol", "value":
        np.testing.assert_equal(getattr(loaded, name), getattr(saved, name), err_msg=name)
    for name in "values", "multipliers", "active", "conflicts", "ray":
        assert list(getattr(loaded, name)) == list(getattr(saved, name))
        for key, array in getattr(saved, name).items():
            np.testing.assert_array_equal(getattr(loaded, name)[key], array, strict=True)
    assert loaded.terms == pytest.approx(saved.terms, rel=1e-12, abs=1e-20)
    before, after = saved.certificate, loaded.certificate
    assert after.lower <= before.lower and after.upper >= before.upper
    theta, u = map(np.nan_to_num, (saved.outcome.bounds.theta, saved.outcome.bounds.u))
    rounding = max(before.floor, np.abs(u) @ saved.form.rounding(theta))
    assert (after.lower, after.upper) == pytest.approx(
        (before.lower, before.upper), rel=1e-10, abs=rounding
    )
    return loaded


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_atom_and_status(name, path):
    loaded = round_trip(lc.solve(PROBLEMS[name]()), path)
    assert loaded.status == (name if name in ("infeasible", "unbounded") else "optimal")


@pytest.mark.parametrize(
    "formulation",
    samples.risk_formulations("logistic") + samples.svm_formulations(),
    ids=samples.name,
)
def test_every_formulation(formulation, path):
    round_trip(lc.fit(formulation, samples.dataset()).result, path)


def test_a_collapsed_fit(path):
    X, kind = load_wine(return_X_y=True)
    with pytest.warns(lc.FitWarning, match="collapsed"):
        fit = lc.fit(lc.SVMPlus(), lc.Data(X[:, :6], kind == 1, X[:, 6:]))
    assert not round_trip(fit.result, path).values["w"].any()


def test_multipliers_that_must_be_zero(path):
    case = hard_cases()["svm_plus/duplicate_constant_columns/C=10/gamma=1e-06"]
    assert round_trip(lc.solve(problem(case, False)), path).status == "optimal"


x, D = cp.Variable(2, name="x"), cp.Variable((2, 2), name="D", diag=True)
CORNERS = {
    "zero squares": lambda: (cp.sum_squares(x - [0.1, 0.7]), []),
    "zero epigraph": lambda: (cp.norm_inf(x - [0.1, 0.7]), []),
    "zero by constraint": lambda: (x[0], [x[0] >= 3 * x[1] - 0.3, x[1] >= 0.1]),
    "tiny optimum": lambda: (cp.sum_squares(x - 1) + 3e-9, []),
    "feasibility": lambda: (0, [x >= 1]),
    "empty blocks": lambda: (cp.sum_squares(x - 1) + 0 * cp.norm1(x) + 1, [x <= np.inf]),
    "structural zeros": lambda: (cp.sum_squares(D - 1), []),
    "no ray": lambda: (-cp.log(x[0]), []),
    "unconstrained ray": lambda: (cp.sum(x), []),
    "conic conflict": lambda: (0, [cp.norm(x) <= 1, cp.exp(-x[0]) <= 0.1]),
    "huber of width zero": lambda: (cp.sum(cp.huber(x, 0)) + cp.sum_squares(x - 1) + 1, []),
}


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("name", CORNERS)
def test_corner_cases(name, sign, path):
    cost, constraints = CORNERS[name]()
    objective = cp.Minimize(cost) if sign == 1 else cp.Maximize(-cost)
    round_trip(lc.solve(cp.Problem(objective, constraints)), path)


def test_no_variables(path):
    form = read(cp.Problem(cp.Minimize(3), [cp.Constant(1) <= 2])).form
    bounds = Bounds.at(Checker(form), np.zeros(0), np.zeros(len(form.a)), 1e-8)
    loaded = round_trip(lc.Result.of(form, Outcome(bounds, "CLARABEL"), 1e-6), path)
    assert (loaded.status, loaded.value) == ("optimal", 3)


def test_uncertified_results(path):
    solved = lc.solve(PROBLEMS["losses"]())
    no_point = Outcome(Bounds.unknown(solved.form), "SCS", "solver_error")
    for result in (
        lc.Result.of(solved.form, no_point, 1e-6),
        solved.at({"b": 5.0}),
        solved.at({"w": np.ones(12)}),
    ):
        assert round_trip(result, path).status == "uncertified"


@pytest.mark.parametrize(
    "change",
    [
        {"lower": -np.inf, "upper": np.inf, "reason": "the block form does not agree"},
        {"upper": np.inf, "reason": "the answer breaks 'ball' as written"},
        {"lower": 1.0},
        {"lower": 1e3},
    ],
)
def test_what_the_audit_took_away_stays_away(change, path):
    solved = lc.solve(PROBLEMS["losses"]())
    outcome = replace(solved.outcome, bounds=replace(solved.outcome.bounds, **change))
    assert round_trip(lc.Result.of(solved.form, outcome, 1e-6), path).status == "uncertified"


def test_any_name(path):
    names = ["0", "../a/b", "header", "a\x00\n\x1b[2J", "θ \udcff", '"']
    xs = [cp.Variable(name=name) for name in names]
    limits = [xs[0] >= 1, *((v >= 1).set_label(n) for v, n in zip(xs, names, strict=True))]
    loaded = round_trip(lc.solve(cp.Problem(cp.Minimize(sum(xs)), limits)), path)
    assert list(loaded.multipliers) == [0, *names]


def test_a_shared_dense_matrix_is_stored_once_and_whole(path):
    X = np.asfortranarray(np.random.default_rng(0).standard_normal((200, 30)))
    W = cp.Variable((30, 3), name="W")
    loaded = round_trip(lc.solve(cp.Problem(cp.Minimize(cp.sum_squares(X @ W - 1)))), path)
    members = unpack(path)
    assert members["header"]["panels"] == [0, 0, 0] and len(loaded.form.A.panels) == 3
    np.testing.assert_array_equal(members["matrix0"], X)


def test_rows_that_are_used_many_times_are_within_the_limits(path):
    X, w = np.random.default_rng(0).standard_normal((300, 500)), cp.Variable(500)
    scores, (i, j) = X @ w, np.triu_indices(300, 1)
    form = read(cp.Problem(cp.Minimize(cp.sum(cp.pos(1 - scores[i] + scores[j]))))).form
    lc.Result.of(form, Outcome(Bounds.unknown(form), "SCS"), 1e-6).save(path)
    np.testing.assert_array_equal(lc.load(path).form.A.panels[0].matrix, X)


@pytest.mark.parametrize("name", PROBLEMS)
def test_version_1_files_open_whole_and_with_no_solver(name, monkeypatch):
    # These files are a promise to users. Never write them again.
    fresh = PROBLEMS[name]()
    optimum = fresh.solve("CLARABEL")
    for module, function in (cp.Problem, "solve"), (external, "run"), (clarabel, "DefaultSolver"):
        monkeypatch.delattr(module, function)
    loaded = lc.load(VERSION_1 / f"{name}.npz")
    assert loaded.status == fresh.status and loaded.solver == "CLARABEL"
    assert loaded.value == pytest.approx(optimum, rel=1e-7)
    if loaded.status == "optimal":
        for variable in fresh.variables():
            np.testing.assert_allclose(loaded.values[variable.name()], variable.value, atol=1e-4)
        label = {"losses": "ball", "cones": "trace"}[name]
        (constraint,) = (c for c in fresh.constraints if c.label == label)
        assert loaded.multipliers[label] == pytest.approx(np.sum(constraint.dual_value), rel=1e-3)
    if name == "cones":
        exact = 2**0.5 + np.log(2) + 4**0.75 + 3
        assert loaded.certificate.lower <= exact <= loaded.certificate.upper


@pytest.mark.parametrize("name", LATER_PROBLEMS)
def test_version_3_files_open(name, path):
    # These files are a promise to users. Never write them again.
    fresh, loaded = LATER_PROBLEMS[name](), lc.load(VERSION_3 / f"{name}.npz")
    assert loaded.value == pytest.approx(fresh.solve("CLARABEL"), rel=1e-6)
    assert loaded.status == fresh.status
    lc.solve(fresh, atol=1e-9).save(path)
    assert unpack(path)["version"] == 3 and lc.load(path).atol == 1e-9


def test_every_atom_has_a_file_of_its_version():
    files = [unpack(path) for folder in (VERSION_1, VERSION_3) for path in folder.glob("*.npz")]
    headers = [file["header"] for file in files]
    found = {(b["atom"], int(file["version"])) for file in files for b in file["header"]["blocks"]}
    assert found >= {(name, entry.version) for name, entry in catalogue.ATOMS.items()}
    assert any(header["panels"] for header in headers)


@pytest.fixture
def result():
    return lc.load(VERSION_1 / "losses.npz")


@pytest.mark.parametrize("name", ["run", "run.cert", "r" * 250])
def test_the_path_is_used_as_given(name, result, tmp_path):
    result.save(str(tmp_path / name))
    assert os.listdir(tmp_path) == [name]


def test_permissions_and_links_are_kept(result, path):
    ordinary, link = path.with_name("ordinary"), path.with_name("link")
    ordinary.touch()
    result.save(path)
    assert path.stat().st_mode == ordinary.stat().st_mode
    path.chmod(0o640)
    link.symlink_to(path)
    lc.load(VERSION_1 / "cones.npz").save(link)
    assert link.is_symlink() and stat.S_IMODE(path.stat().st_mode) == 0o640
    assert "S" in lc.load(path).values


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file(fault, result, path, monkeypatch):
    def half(stream, *args, **kwargs):
        stream.write(b"half")
        raise fault

    result.save(path)
    before = path.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", half)
    with pytest.raises(type(fault)):
        result.save(path)
    assert path.read_bytes() == before and os.listdir(path.parent) == [path.name]


def test_save_refuses_what_load_would(result, path, monkeypatch):
    monkeypatch.setattr(archive, "MOST_BYTES", 1000)
    with pytest.raises(ValueError, match=r"cannot save to .*run\.npz.*too large"):
        result.save(path)
    assert not os.listdir(path.parent)


def test_errors_name_the_path(result, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere/run\.npz"):
        result.save(tmp_path / "nowhere" / "run.npz")
    with pytest.raises(ValueError, match="not a regular file"):
        result.save(tmp_path)
