import numpy as np
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import lupi_cvx as lc
from tests.samples import views

X, Z, _, target = views()
TEXTBOOK = lc.CCA(ridge=0)


def test_the_closed_form_multiplies_each_coordinate_by_its_correlation():
    data = lc.Data(X[:20], target[:20], unlabelled=(X, Z))
    fit = lc.fit(lc.CanonicalShrinkage(closed_form=True), data, features=TEXTBOOK)
    cca, mean = lc.CCA(ridge=0).fit(X, Z), target[:20].mean()
    p = np.r_[cca.correlations_, 0] * (cca.transform(X[:20]).T @ (target[:20] - mean)) / 20
    assert_allclose(fit.predict(X), cca.transform(X) @ p + mean, atol=1e-7)


def test_both_estimators_coincide_when_the_labelled_rows_are_white():
    ridge, closed = (
        lc.fit(lc.CanonicalShrinkage(closed_form=flag), lc.Data(X, target, Z), features=TEXTBOOK)
        for flag in (False, True)
    )
    assert_allclose(ridge.predict(X), closed.predict(X), atol=1e-7)


def test_shared_columns_are_free_and_all_else_is_dropped():
    fit = lc.fit(lc.CanonicalShrinkage(), lc.Data(X, target, X[:, :2]), features=TEXTBOOK)
    assert_allclose(fit.coef, [*LinearRegression().fit(X[:, :2], target).coef_, 0, 0], atol=1e-7)


def test_a_direct_build_has_the_value_of_the_fit():
    formulation, data = lc.CanonicalShrinkage(), lc.Data(X, target, Z)
    value = formulation.build(data).solve(solver="CLARABEL")
    assert_allclose(value, lc.fit(formulation, data).result.value)
