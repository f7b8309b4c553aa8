"""What holds for every built-in formulation."""

import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import lupi_cvx as lc
from tests.samples import every_formulation, name

CASES = every_formulation()
every = pytest.mark.parametrize(("formulation", "data"), CASES, ids=name)
# The others meet these in tests/test_fitting.py.
not_plain_binary = pytest.mark.parametrize(("formulation", "data"), CASES[-5:], ids=name)


def scores(fit, data):
    known = () if not hasattr(fit, "corrections") else (data.groups, data.Z)
    return fit.decision_function(data.X, *known)


def test_the_samples_hold_every_exported_formulation():
    assert {name(f) for f, _ in CASES} == set(lc.formulations.__all__) - {"Formulation"}


@every
def test_newton_and_clarabel_certify_overlapping_intervals_that_can_be_proved(formulation, data):
    if teacher := lc.fit(formulation, data).teacher:  # it would get each solver too
        formulation = dataclasses.replace(formulation, teacher=teacher)
    results = [lc.fit(formulation, data, solver=s, tol=1e-8).result for s in ("newton", "CLARABEL")]
    bounds = [result.certificate for result in results]
    assert all(bound.gap < 1e-8 for bound in bounds)
    assert max(bound.lower for bound in bounds) <= min(bound.upper for bound in bounds)
    for result in results:
        proof = lc.prove(result)
        assert 0 <= proof.upper - proof.lower < 1e-8 * abs(result.value)


@every
def test_the_baseline_has_the_same_task_and_link_and_needs_no_Z(formulation, data):
    baseline = dataclasses.replace(formulation).baseline()
    assert (baseline.task, baseline.link) == (formulation.task, formulation.link)
    assert baseline.baseline() == baseline and not hasattr(baseline, "teacher")
    alone = lc.fit(baseline, lc.Data(data.X, data.y, weights=data.weights))
    assert alone.result.value == pytest.approx(lc.fit(baseline, data).result.value)


def test_baselines_keep_the_parameters_that_they_share():
    loss = {"loss": "huber", "intercept": False, "huber_delta": 2}
    assert lc.SVMPlus(3, 2).baseline() == lc.SVM(3)
    assert lc.SVRPlus(3, 2, 0.5).baseline() == lc.SVR(3, 0.5)
    assert lc.AnchoredERM([1], radius=2, **loss).baseline() == lc.ConstrainedERM(2, **loss)
    assert lc.CoRegularization(0.3, **loss).baseline() == lc.RegularizedERM(0.3, **loss)
    links = [f.link for f in (lc.SVM(), lc.RegularizedERM(loss="logistic"), lc.SoftmaxRegression())]
    assert links == [None, "logistic", "softmax"]


@pytest.mark.parametrize("stage", [lc.Standardize(), lc.CCA(), lc.Kernel("rbf")], ids=repr)
@not_plain_binary
def test_predictions_from_raw_rows_are_the_same_from_both_solvers(formulation, data, stage):
    fits = [lc.fit(formulation, data, stage, solver) for solver in ("newton", "CLARABEL")]
    restored = pickle.loads(pickle.dumps(fits[0]))
    assert_allclose(scores(restored, data), scores(fits[1], data), atol=1e-3)
    proof = lc.prove(fits[0].result)
    assert proof.upper - proof.lower < 1e-8 * fits[0].result.value


@not_plain_binary
def test_sparse_rows_give_the_dense_result(formulation, data):
    as_sparse = data.replace(X=sparse.csr_array(data.X), Z=sparse.csr_array(data.Z))
    assert_allclose(lc.fit(formulation, as_sparse).coef, lc.fit(formulation, data).coef, atol=1e-4)


@pytest.mark.parametrize(("formulation", "data"), CASES[11:], ids=name)
def test_whole_weights_act_as_repeated_rows(formulation, data):
    counts = np.arange(60) // 3 % 3
    rows, groups = np.repeat(np.arange(60), counts), np.arange(60) % 2
    weighted = lc.Data(data.X, data.y, data.Z, weights=counts, groups=groups)
    repeated = lc.Data(data.X[rows], data.y[rows], data.Z[rows], groups=groups[rows])
    values = [lc.fit(formulation, each).result.value for each in (weighted, repeated)]
    assert values[0] == pytest.approx(values[1], rel=1e-5)


@pytest.mark.parametrize(
    ("make", "argument"),
    [
        (lambda: lc.GeneralizedDistillation([1], temperature=0), "temperature"),
        (lambda: lc.GeneralizedDistillation([1], imitation=1.5), "imitation"),
        (lambda: lc.GeneralizedDistillation([1], gamma=0), "gamma"),
        (lambda: lc.SquaredSVMPlus(C=-1), "C"),
        (lambda: lc.SVRPlus(epsilon=-1), "epsilon"),
        (lambda: lc.MarginTransfer(epsilon=0), "epsilon"),
        (lambda: lc.RankTransfer(max_pairs=0), "max_pairs"),
        (lambda: lc.RankTransfer(threshold=0), "threshold"),
        (lambda: lc.RankTransfer(random_state=None), "random_state"),
        (lambda: lc.SVMPlusMTL(view="Y"), "view"),
    ],
)
def test_a_bad_parameter_is_named(make, argument):
    with pytest.raises(ValueError, match=f"^{argument} must"):
        make()
