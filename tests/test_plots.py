"""Each plot draws the numbers that it claims to, and the margin table agrees with libsvm."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.svm import SVC

import lupi_cvx as lc
from lupi_cvx import plots
from lupi_cvx.margins import margin_table
from tests.samples import TEACHER, views

X, Z, y, target = views()
X = X[:, :2]
DATA = lc.Data(X, y, Z=Z)


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize("solver", ["auto", "CLARABEL"])
@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_support_vectors_are_those_of_libsvm(solver, scale):
    fit = lc.fit(lc.SVM(C=1 / scale**2), lc.Data(scale * X, y), solver=solver)
    table, reference = margin_table(fit.result), SVC(kernel="linear", tol=1e-10).fit(X, y)
    assert np.flatnonzero(table["alpha"]).tolist() == sorted(reference.support_)
    np.testing.assert_allclose(table["margin"], y * reference.decision_function(X), atol=1e-4)
    np.testing.assert_allclose(table["slack"], np.maximum(0, 1 - table["margin"]), atol=1e-7)
    assert np.sum(table["role"] == "support: on the margin") == 3
    assert np.sum(table["role"] == "support: misclassified") == np.sum(reference.predict(X) != y)


def test_the_table_of_svm_plus_meets_the_kkt_conditions():
    fit = lc.fit(lc.SVMPlus(C=2.0, gamma=0.5), DATA)
    table = margin_table(fit.result)
    np.testing.assert_allclose(table["slack"], fit.privileged.decision_function(Z), atol=1e-6)
    np.testing.assert_allclose(X.T @ (table["alpha"] * y), fit.coef, atol=1e-6)
    assert (table["alpha"] + table["beta"]).sum() == pytest.approx(2.0 * 60)
    assert np.count_nonzero(table["alpha"]) + np.count_nonzero(table["beta"]) <= 7


def test_rows_with_no_z_are_not_silently_left_out_of_the_table():
    fit = lc.fit(lc.SVMPlus(), lc.Data(X, y, Z=Z, has_Z=np.arange(60) >= 20))
    with pytest.raises(ValueError, match="margin_without_Z"):
        fit.kkt()
    assert len(fit.result.kkt("margin_without_Z")["row"]) == 20


def test_boundary(ax):
    fit = lc.fit(lc.SVM(), DATA)
    assert plots.boundary(fit, X, y, ax) is ax
    ringed = sum(np.count_nonzero(points.get_linewidths()) for points in ax.collections[:2])
    assert ringed == len(SVC(kernel="linear").fit(X, y).support_)
    for level, path in zip([-1, 0, 1], ax.collections[-1].get_paths(), strict=True):
        np.testing.assert_allclose(fit.decision_function(path.vertices), level, atol=1e-9)
    with pytest.raises(ValueError, match="60 rows that were fitted"):
        plots.boundary(fit, X[:9], y[:9], ax)


def test_conflict(ax):
    with pytest.raises(lc.FitError) as caught:
        lc.fit(lc.OracleSVM(np.zeros(60)), DATA)
    result = caught.value.result
    plots.conflict(result, X, y, ax)
    assert [text.get_text() for text in ax.texts] == [
        f"row {k}" for k in result.conflicts["margin"]
    ]
    assert len(ax.texts) <= 4  # no more than it takes in the plane
    p = result.ray["margin"] * (y > 0)
    np.testing.assert_allclose(ax.lines[-1].get_xydata()[0], p @ X / p.sum())


@pytest.mark.parametrize("angle", [0, 1.6, 3.1, 4.7])
def test_the_labels_of_a_conflict_stay_inside_the_axes(angle):
    ax = Figure(figsize=(6.4, 3.8), layout="constrained").subplots()
    turns = np.exp(1j * angle) * np.array([1, 1j, -1, -1j])
    points, labels = np.column_stack([turns.real, turns.imag]), np.array([1, -1, 1, -1])
    plots.conflict(
        lc.solve(lc.OracleSVM(np.zeros(4)).build(lc.Data(points, labels))), points, labels, ax
    )
    ax.figure.draw_without_rendering()
    corners = np.vstack([text.get_window_extent().corners() for text in ax.texts])
    assert len(corners) == 16 and all(ax.bbox.contains(*corner) for corner in corners)


def test_slacks(ax):
    plus, plain = lc.fit(lc.SVMPlus(), DATA), lc.fit(lc.SVM(), DATA)
    drawn = np.vstack([c.get_offsets() for c in plots.slacks(plus, plain, ax).collections])
    hinge = np.maximum(0, 1 - y * plain.decision_function(X))
    np.testing.assert_allclose(drawn.sum(axis=0), [hinge.sum(), plus.result.terms["slack_cost"]])


def test_bounds(ax):
    upper, lower = (line.get_ydata() for line in plots.bounds(lc.fit(lc.SVM(), DATA), ax).lines)
    assert (np.diff(upper) <= 0).all() and (lower <= 0).all()
    assert upper[-1] - lower[-1] < 1e-9 < upper[0]


def test_correlations(ax):
    fit = lc.fit(lc.SVM(), DATA, lc.CCA())
    heights = [bar.get_height() for bar in plots.correlations(fit, ax).patches]
    np.testing.assert_allclose(heights, lc.CCA().fit(X, Z).correlations_)


def test_search_space(ax):
    formulation = lc.HardAnchoredERM(TEACHER, 1.15, radius=0.9, loss="squared", intercept=False)
    plots.search_space(lc.fit(formulation, lc.Data(X, target, Z=Z)), ax)
    marks = {line.get_label(): line.get_xydata() for line in ax.lines}
    np.testing.assert_allclose(marks["anchor"][0], np.linalg.lstsq(X, Z @ TEACHER)[0], atol=1e-3)
    radii = [np.hypot(*c.get_paths()[0].vertices.T) for c in ax.collections[1:3]]
    assert any(np.allclose(r, 0.9, atol=1e-3) for r in radii)


@pytest.mark.parametrize("radius", [0.01, 0.1, 1.0])
def test_a_small_search_space_gets_a_close_up(ax, radius):
    fit = lc.fit(lc.ConstrainedERM(radius=radius), lc.Data(X, target))
    plots.search_space(fit, ax, reach=2.0)
    (closest,) = ax.child_axes or [ax]
    assert (closest is ax) == (radius == 1)
    (left, right), (bottom, top) = closest.get_xlim(), closest.get_ylim()
    assert max(left, bottom) < -radius and radius < min(right, top)
    assert right - left < 7 * radius


def test_search_space_keeps_a_given_reach(ax):
    fit = lc.fit(lc.ConstrainedERM(radius=0.3), lc.Data(X, target))
    plots.search_space(fit, ax, reach=2.5)
    assert ax.get_xlim() == ax.get_ylim() == (-2.5, 2.5)
    with pytest.raises(ValueError, match="reach"):
        plots.search_space(fit, ax, reach=0)
