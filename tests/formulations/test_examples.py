"""The students that the hook `model` makes possible, against independent references."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import OneClassSVM

import lupi_cvx as lc
from problems.examples import multioutput_coregularization as multioutput
from problems.examples import one_class_svm_plus as one_class
from problems.examples import ordinal_svm_plus as ordinal

each_stage = pytest.mark.parametrize("stage", [None, lc.CCA(), lc.Kernel()], ids=repr)


@pytest.mark.parametrize("example", [ordinal, one_class, multioutput])
def test_an_example_runs_and_certifies(example, capsys):
    example.main()
    assert all("optimal" in line for line in capsys.readouterr().out.splitlines())


@each_stage
def test_the_ordinal_student_counts_thresholds_and_is_svm_plus_on_two_classes(stage):
    (X, grade, Z), (new, truth, _) = ordinal.sample(100, 0), ordinal.sample(300, 1)
    fit = lc.fit(ordinal.OrdinalSVMPlus(), lc.Data(X, grade, Z), stage)
    f = (fit.features[0].transform(new) if stage else new) @ fit.result.values["w"]
    assert_array_equal(fit.predict(new), 1 + np.digitize(f, fit.result.values["theta"]))
    assert fit.score(new, truth) > 0.65
    estimator = lc.FormulationClassifier(ordinal.OrdinalSVMPlus(), stage).fit(X, grade, Z=Z)
    assert_array_equal(estimator.predict(new), fit.predict(new))
    hardness = np.maximum(0, 1 - np.where(grade > 2, 3, -3) * Z[:, 1])
    two = lc.Data(X, grade > 2, hardness)
    fits = [lc.fit(each, two, stage) for each in (ordinal.OrdinalSVMPlus(), lc.SVMPlus())]
    assert fits[0].result.value == pytest.approx(fits[1].result.value, rel=1e-8)
    assert_array_equal(fits[0].predict(new), fits[1].predict(new))


@pytest.mark.parametrize("stages", [[], [lc.CCA()]], ids=repr)
def test_the_one_class_student_is_libsvms_when_its_slacks_are_nearly_free(stages):
    X, new = one_class.sample(40, 0)[0], 1.5 * one_class.sample(200, 1)[0]
    kernel = lc.Kernel(gamma=0.2, privileged_kernel="linear")
    formulation = one_class.OneClassSVMPlus(nu=0.3, gamma=1e-8)
    fit = lc.fit(formulation, lc.Data(X, None, np.eye(40)), [*stages, kernel])
    X, features = (fit.features[0].transform(rows) if stages else rows for rows in (X, new))
    peer = OneClassSVM(nu=0.3, gamma=0.2, tol=1e-10).fit(X)
    assert_allclose(12 * fit.decision_function(new), peer.decision_function(features), atol=1e-3)
    assert np.mean(fit.predict(new) == peer.predict(features)) > 0.99


def test_the_one_class_student_says_that_centred_rows_give_no_model():
    X, Z = one_class.sample(60, 0)
    with pytest.warns(lc.FitWarning, match="surround the origin"):
        fit = lc.fit(one_class.OneClassSVMPlus(), lc.Data(X + 5, None, Z), lc.CCA())
    # At an optimum of zero, libsvm takes half a minute over a finer tol.
    peer = OneClassSVM(kernel="linear", nu=0.1, tol=1e-6).fit(fit.features[0].transform(X + 5))
    assert_allclose(np.r_[fit.coef, peer.coef_[0]], 0, atol=1e-4)


@each_stage
def test_two_columns_of_targets_are_two_co_regularizations(stage):
    (X, y, Z), (X_u, _, Z_u) = multioutput.sample(40, 0), multioutput.sample(30, 1)
    data = lc.Data(X, y.tolist(), Z, unlabelled=(X_u, Z_u))
    fit = lc.fit(multioutput.MultioutputCoRegularization(), data, stage)
    for k in 0, 1:
        one = lc.fit(lc.CoRegularization(), lc.Data(X, y[:, k], Z, unlabelled=(X_u, Z_u)), stage)
        assert_allclose(fit.predict(X_u)[:, k], one.predict(X_u), atol=1e-7)
        assert_allclose(fit.privileged.predict(Z_u)[:, k], one.privileged.predict(Z_u), atol=1e-7)
