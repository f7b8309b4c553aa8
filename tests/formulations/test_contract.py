"""What a researcher relies on: builders that can be copied, and one small contract."""

import inspect
import textwrap
from dataclasses import FrozenInstanceError, dataclass

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import Ridge

import lupi_cvx as lc
from tests.samples import HAS_Z, TEACHER, dataset, name, three_classes, views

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


def own(build, task="binary"):
    return type("Own", (lc.Formulation,), {"task": task, "build": lambda _, data: build(data)})()


def scored_as(scores):
    def build(data):
        w = cp.Variable(data.X.shape[1], name="w")
        f = scores(data.X, w, lambda name, shape=(): cp.Variable(shape, name=name))
        loss = "squared" if data.task == "regression" else "hinge"
        return lc.problem({"loss": lc.risk(loss, f, data), "ridge": cp.sum_squares(w)})

    return build


@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.parametrize(
    ("scores", "fault"),
    [
        (lambda X, w, new: X @ w + new("bias"), "intercept named 'bias'"),
        (lambda X, w, new: X @ w + new("w0", 1), "intercept named 'w0'"),
        (lambda X, w, new: X @ w + new("c"), "intercept named 'c'"),
        (lambda X, w, new: X @ w + new("b") + new("shift"), "intercept named 'shift'"),
        (lambda X, w, new: X @ w - new("b"), "subtracts 'b'"),
        (lambda X, w, new: X @ w - new("rho"), "subtracts 'rho'"),
        (lambda X, w, new: X @ w + 10 * new("b"), "centres or scales"),
        (lambda X, w, new: (X - X.mean(axis=0)) @ w + new("b"), "centres or scales"),
        (lambda X, w, new: X / X.std(axis=0) @ w + new("b"), "centres or scales"),
        (lambda X, w, new: X @ (w + new("u", 4)) + new("b"), "further weights on X, named 'u'"),
        (lambda X, w, new: X @ (w + new("v", 4)) + new("b"), "further weights on X, named 'v'"),
        (lambda X, w, new: X @ w - X @ new("u", 4), "further weights on X, named 'u'"),
        (lambda X, w, new: X / X.std(axis=0) @ w, "centres or scales"),
        (lambda X, w, new: (X - X.mean(axis=0)) @ w, "centres or scales"),
        (lambda X, w, new: (X - X.mean(axis=0)) @ w + new("bias"), "intercept named 'bias'"),
    ],
)
def test_a_student_that_would_be_misread_is_refused(scores, fault, task):
    with pytest.raises(ValueError, match=f"Own.build .*{fault}.*override model"):
        lc.fit(own(scored_as(scores), task), lc.Data(X + 3, y))


def test_a_misnamed_intercept_is_found_in_constraints_sparse_rows_kernels_and_softmax():
    def by_class(data):
        w, bias = lc.variables(data.X, ("w", "bias"))
        xi, positive = cp.Variable(60, nonneg=True), data.y > 0
        high = data.X[positive] @ w + bias >= 1 - xi[positive]
        low = data.X[~positive] @ w + bias <= xi[~positive] - 1
        return cp.Problem(cp.Minimize(cp.sum_squares(w) + cp.sum(xi)), [high, low])

    def softmax(data):
        w, bias = cp.Variable((4, 3), name="w"), cp.Variable((1, 3), name="bias")
        f = data.X @ w + bias
        loss = cp.sum(cp.log_sum_exp(f, axis=1) - f[np.arange(60), data.y])
        return cp.Problem(cp.Minimize(loss + cp.sum_squares(w)))

    for arguments in [
        (own(by_class), lc.Data(sparse.csr_array(X), y)),
        (own(by_class), lc.Data(X, y), lc.Kernel()),
        (own(softmax, "multiclass"), three_classes()),
    ]:
        with pytest.raises(ValueError, match="intercept named 'bias'"):
            lc.fit(*arguments)


def two_views(f_intercept, g_weights, g_intercept, student_loss=True):
    def build(data):
        scalars = {name: cp.Variable(name=name) for name in f_intercept + g_intercept} | {"": 0}
        w, v = cp.Variable(4, name="w"), cp.Variable(data.Z.shape[1], name=g_weights)
        f, g = data.X @ w + scalars[f_intercept], data.Z @ v + scalars[g_intercept]
        loss = lc.risk("squared", f, data) if student_loss else None
        return lc.problem(
            {"f": loss, "g": lc.risk("squared", g, data), "gap": cp.sum_squares(f - g)}
        )

    return own(build, "regression")


@pytest.mark.parametrize("privileged", [Z, X], ids=["Z", "a copy of X"])
def test_each_intercept_is_traced_to_its_own_view(privileged):
    data = lc.Data(X, target, privileged)
    for names in ("c", "v", "c"), ("c", "v", "b"), ("", "v", "b"):
        with pytest.raises(ValueError, match="override model"):
            lc.fit(two_views(*names), data)
    for names in ("b", "u", "a", False), ("", "u", "a"), ("b", "v", "b"), ("b", "v", "c"):
        fit = lc.fit(two_views(*names), data)
        assert_allclose(fit.predict(X), X @ fit.result.values["w"] + fit.result.values.get("b", 0))


def test_a_slack_function_is_no_part_of_the_student():
    def tube(data):
        (w, b), (u, a) = lc.variables(data.X), lc.variables(data.X, "ua")
        error, width = data.X @ w + b - data.y, data.X @ u + a
        return cp.Problem(cp.Minimize(cp.sum(width)), [error <= width, -error <= width])

    def svm_plus(data):
        w, (v, b) = cp.Variable(4, name="w"), lc.variables(data.Z, "vb")
        xi = data.Z @ v + b
        cost = cp.sum_squares(w) + cp.sum_squares(v) + cp.sum(xi)
        return cp.Problem(cp.Minimize(cost), [cp.multiply(data.y, data.X @ w) >= 1 - xi, xi >= 0])

    assert lc.fit(own(tube, "regression"), dataset("squared")).score(X, target) > 0.5
    with pytest.raises(ValueError, match="'b' as the intercept of other weights"):
        lc.fit(own(svm_plus), dataset())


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


def test_other_scalars_are_not_taken_for_intercepts():
    def nu_svm(data):
        (w, b), rho = lc.variables(data.X), cp.Variable(name="rho")
        xi = cp.pos(rho - cp.multiply(data.y, data.X @ w + b))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 - 0.7 * rho + cp.mean(xi)))

    def minimax(data):
        w, t = lc.variables(data.X, "wt")
        return cp.Problem(cp.Minimize(t), [data.X @ w - data.y <= t, data.y - data.X @ w <= t])

    assert lc.fit(own(nu_svm), dataset()).score(X, y) > 0.7
    fit = lc.fit(own(minimax, "regression"), dataset("squared"))
    assert np.abs(fit.predict(X) - target).max() == pytest.approx(fit.result.value)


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
