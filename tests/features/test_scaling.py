import numpy as np
from numpy.testing import assert_allclose
from sklearn.preprocessing import StandardScaler

import lupi_cvx as lc
from tests.samples import views

X, Z, y, _ = views()


def test_each_view_is_scaled_by_its_own_statistics():
    raw_X, raw_Z = np.c_[X * 1e-9, np.full(60, 0.1)], Z * 1e6 + 1e7
    stage = lc.Standardize().fit(raw_X, raw_Z)
    assert_allclose(stage.transform(raw_X), StandardScaler().fit_transform(raw_X), atol=1e-12)
    assert_allclose(stage.transform_privileged(raw_Z), StandardScaler().fit_transform(raw_Z))


def test_coefficients_come_back_in_raw_units():
    units = np.array([1e-3, 1, 10, 1e4])
    plain = lc.fit(lc.SVMPlus(), lc.Data(X, y, Z), features=lc.Standardize())
    moved = lc.fit(lc.SVMPlus(), lc.Data(X * units + 7, y, Z / 50), features=lc.Standardize())
    assert_allclose(moved.coef * units, plain.coef, atol=1e-6)
    assert_allclose(moved.privileged.coef / 50, plain.privileged.coef, atol=1e-6)
    assert_allclose(moved.decision_function(X * units + 7), plain.decision_function(X), atol=1e-6)
