"""The quick mode of each synthetic experiment, held to closed forms and to its lesson."""

import numpy as np
import pytest
from scipy import stats

from lupi_cvx import datasets
from problems.experiments import (
    coregularization,
    distillation,
    least_squares,
    optimistic_rate,
    oracle_svm,
    privileged_teacher,
    report,
    same_view_teacher,
)


@pytest.fixture
def quick(tmp_path, capsys):
    def run(experiment):
        figure = tmp_path / "figure.png"
        tables = experiment.main(["--quick", "--figure", str(figure)])
        assert figure.read_bytes().startswith(b"\x89PNG")
        assert "±" in capsys.readouterr().out
        return tables

    return run


def assert_near(entry, expected):
    assert entry.mean == pytest.approx(expected, abs=3 * entry.error)


def test_optimistic_rate(quick):
    tables = quick(optimistic_rate)
    for n in 100, 1000:
        # The script tries some d and likely counts. This is the full sum, for every d.
        K, d = np.arange(n + 1), np.arange(1, 2 * n + 1)[:, None]
        worst = np.max(np.sum(stats.binom.pmf(K, n, 1 / d) * 128 / d / (K + 16) ** 2, axis=1))
        assert tables[0][n, "bound / risk"].mean == pytest.approx(16 / n / worst, abs=0.005)
        for noise in 0, 0.5:
            ridge, bound, _, ratio, _ = (tables[noise][n, c].mean for c in tables[noise].columns)
            assert ridge / ratio < ridge < bound / 7
    assert tables["slopes"][0, "ridge, theory"].mean == pytest.approx(-1, abs=0.005)
    assert_near(tables["slopes"][0, "constrained"], -1)
    assert_near(tables["slopes"][0.5, "constrained"], -0.5)


def test_the_exact_ridge_risk_is_the_mean_over_library_fits():
    samples = (datasets.make_basis_vectors(30, 12, random_state=seed) for seed in range(100))
    risks = [np.mean((least_squares.fit_ridge(s.X, s.y, 0.05) - s.coef) ** 2) / 2 for s in samples]
    exact = optimistic_rate.ridge_risk(30, 12, 0.05, 0.5)
    assert np.mean(risks) == pytest.approx(exact, abs=3 * np.std(risks) / 10)


def test_same_view_teacher(quick):
    risks, control = quick(same_view_teacher).values()
    ridge, anchored = (control[control.rows[0], column].mean for column in control.columns)
    assert anchored > 0.9 * ridge
    for n in risks.rows:
        assert risks[n, "anchored, CV"].mean < risks[n, "ridge, CV"].mean / 4
        assert risks[n, "anchored, theory"].mean < risks[n, "bound"].mean


def test_privileged_teacher(quick):
    risks, controls, no_pairs = quick(privileged_teacher).values()
    assert_near(no_pairs[100, "imitation with a ridge, CV"], no_pairs[100, "ridge, CV"].mean)
    for n in risks.rows:
        assert risks[n, "anchored, CV"].mean < risks[n, "ridge, CV"].mean / 4
    ridge, copied, tuned, prescribed = (controls["misses 0.8·x₄", c].mean for c in controls.columns)
    assert tuned < ridge < prescribed < copied


def test_coregularization(quick):
    risks = quick(coregularization)["risks"]
    for n in risks.rows:
        apart, joint, prescribed, bound = (risks[n, column].mean for column in risks.columns)
        assert 2 * joint < apart < prescribed < bound


def test_oracle_svm(quick):
    oracle, plus = quick(oracle_svm).values()
    assert oracle[20, "oracle SVM"].mean < oracle[20, "SVM"].mean
    assert oracle[160, "% exact"].mean == oracle[160, "% infeasible with noise"].mean == 100
    assert plus[160, "z = ξ"].mean < 5e-4 < plus[160, "SVM"].mean
    assert plus[160, "% collapsed, z = noise"].mean == 100


def test_the_exact_error_rate_matches_a_count():
    rows, w = datasets.make_oracle_slacks(400_000, 2, random_state=0), np.array([1.5, -0.7])
    counted = np.mean(np.sign(rows.X @ w + 0.6) != rows.y) - np.mean(rows.Z > 1)
    assert oracle_svm.excess_error(w, 0.6) == pytest.approx(counted, abs=0.002)


def test_distillation(quick):
    accuracy, gain, published = quick(distillation).values()
    first, second, third, *fourth = accuracy.rows
    for number, row in enumerate([first, second, third], 1):
        for column in accuracy.columns:
            expected = published[number, column].mean
            assert accuracy[row, column].mean == pytest.approx(expected, abs=2)
    assert min(gain[row, "gain"].mean for row in (first, third)) > 5
    assert max(gain[row, "gain"].mean for row in (second, *fourth)) < 2


@pytest.mark.parametrize("n", [8, 40])
def test_the_closed_form_path_is_the_library_s_at_every_penalty(n):
    rows, anchor = datasets.make_signs(n, 12, random_state=0), np.linspace(-0.2, 0.3, 12)
    path = least_squares.anchored_path(rows.X, rows.y, anchor, 0.7)
    fits = [
        least_squares.fit_anchored(rows.X, rows.y, anchor, nu, 0.7) for nu in least_squares.GRID
    ]
    np.testing.assert_allclose(fits, path, atol=1e-5)


def test_an_entry_shows_its_mean_and_standard_error():
    assert str(report.Entry(np.array([1.0, 3.0]))) == "2.0 ± 1.0"


def test_one_run_is_refused(capsys):
    with pytest.raises(SystemExit):
        coregularization.main(["--runs", "1"])
    assert "--runs must be at least 2" in capsys.readouterr().err
