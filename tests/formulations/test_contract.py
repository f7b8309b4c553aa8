"""What a researcher relies on: builders that can be copied, and one small contract."""

import inspect
import textwrap
from dataclasses import FrozenInstanceError, dataclass

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

import lupi_cvx as lc
from tests.samples import HAS_Z, TEACHER, dataset, name, own, views

X, Z, y, target = views()
FOUR = [
    lc.ConstrainedERM(loss="logistic"),
    lc.AnchoredERM(lc.SVM(), loss="logistic"),
    lc.CoRegularization(loss="logistic"),
    lc.SVMPlus(delta=0.5),
]


@pytest.mark.parametrize("formulation", FOUR, ids=name)
def test_a_builder_is_short_and_runs_when_copied_beside_the_public_names(formulation):
    kind = type(formulation)
    source = textwrap.dedent(inspect.getsource(vars(kind)["build"]))
    assert len(source.splitlines()) <= 20 and "._" not in source
    namespace = {"cp": cp, "np": np} | {name: getattr(lc, name) for name in lc.__all__}
    exec(source, namespace)
    copy = type("Copy", (kind,), {"build": namespace["build"]})(**vars(formulation))
    assert_array_equal(lc.fit(copy, dataset()).coef, lc.fit(formulation, dataset()).coef)


def test_the_contract_is_small():
    assert len([name for name in dir(lc.Formulation) if not name.startswith("_")]) <= 7
    kinds = [getattr(lc, name) for name in lc.formulations.__all__ if name != "Formulation"]
    bases = {base for kind in kinds for base in kind.__mro__[1:]} - {*lc.Formulation.__mro__}
    assert len(bases) <= 2 and all("build" in vars(kind) for kind in kinds)


def test_data_is_frozen_and_has_no_scratch_fields():
    data = dataset()
    with pytest.raises(FrozenInstanceError):
        data.y = -data.y
    with pytest.raises(TypeError, match="wieghts"):
        data.replace(wieghts=1)
    before = dict(vars(data))
    lc.fit(FOUR[1], data, lc.CCA())
    assert all(vars(data)[name] is value for name, value in before.items())
    assert not {"task", "classes", "teacher", "teacher_scores", "correlations"} & {*dir(data)}


class Reversed(lc.Formulation):
    task, link, accepts_missing_Z = "binary", "logistic", True

    def build(self, data):
        (w, rho), (v, _) = lc.variables(data.X, ("w", "rho")), lc.variables(data.Z, "vc")
        loss = lc.risk("logistic", data.X @ w - rho, data)
        return lc.problem({"loss": loss, "ridge": (cp.sum_squares(w) + cp.sum_squares(v)) / 200})

    def model(self, data, result):
        return lc.Model(-result.values["w"], result.values["rho"], data.classes[::-1])

    def baseline(self):
        return lc.RegularizedERM(0.01, "logistic")


@pytest.mark.parametrize("has_Z", [None, np.zeros(60, bool)], ids=["all", "none"])
def test_a_hooks_classes_and_the_link_reach_fits_and_estimators(has_Z):
    expected = lc.fit(Reversed().baseline(), lc.Data(X, y)).predict_proba(X)
    estimator = lc.FormulationClassifier(Reversed()).fit(X, y, Z=Z, has_Z=has_Z)
    for model in lc.fit(Reversed(), lc.Data(X, y, Z, has_Z=has_Z)), estimator:
        assert_allclose(model.predict_proba(X), expected, atol=1e-6)


@pytest.mark.parametrize("rows", ["Z", "X_unlabelled", "Z_unlabelled", "Z_only", "groups"])
def test_the_rows_that_a_builder_lacks_are_named(rows):
    data = lc.Data(X, y, None if rows == "Z" else Z)
    with pytest.raises(ValueError, match=f"^{rows} is missing, and Own needs it"):
        lc.fit(own(lambda data: getattr(data, rows).shape), data)


def test_a_builders_other_errors_are_its_own():
    def build(data):
        raise KeyError(cp.Variable().name() if data.Z is None else "another")

    with pytest.raises(KeyError):
        lc.fit(own(build), lc.Data(X, y))


@pytest.mark.parametrize("has_Z", [None, np.zeros(60, bool)], ids=["no Z", "no row with Z"])
def test_a_fault_in_a_branch_for_no_Z_does_not_give_the_baseline(has_Z):
    class Branching(lc.SVM):
        def build(self, data):
            (w, b), v = lc.variables(data.X), None
            if data.Z is not None:
                v = cp.Variable(data.Z.shape[1], name="v")
            loss = lc.risk("hinge", data.X @ w + b, data)
            return lc.problem({"loss": loss, "ridge": cp.sum_squares(w) + (v**2).sum()})

        def baseline(self):
            return lc.SVM()

    given = {} if has_Z is None else {"Z": Z, "has_Z": has_Z}
    assert lc.fit(Branching(), lc.Data(X, y, Z)).result.status == "optimal"
    with pytest.raises(TypeError, match="NoneType"):
        lc.FormulationClassifier(Branching()).fit(X, y, **given)
    with pytest.raises(TypeError, match="NoneType"):
        lc.fit(Branching(), lc.Data(X, y, **given))


@pytest.mark.parametrize(
    "use",
    [
        lambda data: data.Z.shape[1],
        lambda data: data.Z[:, 0],
        lambda data: data.Z[:, 5],
        lambda data: np.asarray(data.Z, float)[:, 0],
        lambda data: lc.fit(lc.SVM(), lc.Data(data.Z, data.y)),
        lambda data: data.Z @ cp.Variable(4),
        lambda data: cp.Variable(60) @ data.Z,
        lambda data: np.hstack([data.X, data.Z]),
        lambda data: np.linalg.norm(data.Z, axis=1),
        lambda data: Ridge().fit(data.Z, data.y),
        lambda data: lc.variables(data.Z, "vc"),
        lambda data: data.require_Z("Needy"),
    ],
)
def test_a_use_of_the_missing_Z_gives_the_baseline(use):
    class Needy(lc.SVM):
        def build(self, data):
            use(data)
            return super().build(data)

        def baseline(self):
            return lc.SVM(2)

    assert lc.FormulationClassifier(Needy()).fit(X, y).formulation_ == lc.SVM(2)


@dataclass(frozen=True)
class Imitation(lc.Taught):
    task = "regression"

    def build(self, data):
        w, b = lc.variables(data.X)
        f = cp.hstack([X @ w + b for X in data.scored_blocks])
        return lc.problem({"gap": cp.sum_squares(f - data.teacher_scores)})


def test_a_formulation_of_ones_own_gets_a_teacher():
    data = dataset("squared", has_Z=HAS_Z)
    rows, scores = np.r_[X[HAS_Z], data.X_unlabelled], np.r_[data.Z, data.Z_unlabelled] @ TEACHER
    fit = lc.fit(Imitation(list(TEACHER)), data, lc.Standardize())
    assert_allclose(fit.coef, Ridge(0).fit(rows, scores).coef_, atol=1e-8)
    assert Imitation(TEACHER).build(data).solve("CLARABEL") == pytest.approx(fit.result.value)


def test_a_formulation_of_ones_own_is_treated_as_ours_by_estimators_and_studies():
    @dataclass(frozen=True, eq=False)
    class Oracle(lc.Formulation):
        task, build, baseline = "binary", lc.OracleSVM.build, lc.OracleSVM.baseline
        slacks: np.ndarray

    slacks = np.maximum(0, 1 - y * X[:, 0]) + 0.1
    for formulation in Oracle(slacks), lc.OracleSVM(slacks):
        model = lc.FormulationClassifier(formulation)
        assert model.fit(X, y).formulation_ is formulation
        with pytest.raises(ValueError, match="slacks of each row"):
            model.fit(X, np.arange(60) % 3)
        with pytest.raises(ValueError, match="slacks cannot be cut into folds"):
            lc.study(X, y, Z, formulation)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: None, "must return an lc.Model"),
        (lambda: lc.Model(np.ones(5)), "weights for 5 columns of X, but build saw 4"),
        (lambda: (lc.Model(np.ones(4)), lc.Model(np.ones(4))), "4 columns of Z, but build saw 3"),
        (lambda: lc.Model(np.ones(4), [1, 2]), "intercept one entry or k"),
        (lambda: lc.Model(np.ones(4), 0, [1, 2, 3]), "classes must hold two labels"),
    ],
)
def test_a_bad_model_is_named(model, message):
    with pytest.raises(ValueError, match=message):
        lc.fit(type("Own", (lc.SVM,), {"model": lambda *_: model()})(), dataset())


def test_problem_labels_its_entries_and_drops_the_empty_ones():
    w, b = lc.variables(X, intercept=False)
    terms = {"fit": cp.sum_squares(w - 1), "none": None, "zero": 0 * cp.norm1(w)}
    result = lc.solve(lc.problem(terms, {"far": cp.norm(w) <= np.inf, "box": w <= b, "no": None}))
    assert result.terms == {"fit": pytest.approx(4)} and list(result.active) == ["box"]


def test_a_term_over_zero_is_not_left_out():
    w = cp.Variable(2)
    terms = {"times": lc.symbols(C=0.0) * cp.sum(w), "over": cp.sum(w) / lc.symbols(C=0.0)}
    assert lc.problem(terms).objective.expr.label == "over"
