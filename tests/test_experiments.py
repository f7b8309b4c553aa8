"""The quick mode of each synthetic experiment, held to the reference figures and their lessons."""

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


def assert_near_reference(table, columns, rows=None):
    deviations = {
        (row, column): table[row, column].deviation
        for row in rows or table.rows
        for column in columns
    }
    assert {key: z for key, z in deviations.items() if not abs(z) < 3} == {}


def test_optimistic_rate(quick):
    tables = quick(optimistic_rate)
    for n in 100, 1000:
        exact = [tables[noise][n, "ridge, theory"] for noise in (0, 0.5)]
        for entry in *exact, tables[0][n, "theory / best γ"]:
            assert entry.mean == pytest.approx(entry.expected, abs=entry.rounding / 2)
        assert 7.05 <= tables[0.5][n, "bound / risk"].mean < 7.55
        assert 1.55 <= tables[0.5][n, "theory / best γ"].mean < 2.55
    # The reference gives 7.7 at every n, but at n = 1000 the full sum over every d gives 7.63.
    K, d = np.arange(1001), np.arange(1, 2001)[:, None]
    worst = np.max(np.sum(stats.binom.pmf(K, 1000, 1 / d) * 128 / d / (K + 16) ** 2, axis=1))
    assert tables[0][100, "bound / risk"].mean == pytest.approx(7.7, abs=0.05)
    assert tables[0][1000, "bound / risk"].mean == pytest.approx(0.016 / worst, abs=0.005)
    assert tables["slopes"][0, "ridge, theory"].mean == pytest.approx(-1, abs=0.005)
    assert_near_reference(tables["slopes"], ["constrained"])


def test_the_exact_ridge_risk_is_the_mean_over_library_fits():
    samples = (datasets.make_basis_vectors(30, 12, random_state=seed) for seed in range(100))
    risks = [np.mean((least_squares.fit_ridge(s.X, s.y, 0.05) - s.coef) ** 2) / 2 for s in samples]
    exact = optimistic_rate.ridge_risk(30, 12, 0.05, 0.5)
    assert np.mean(risks) == pytest.approx(exact, abs=3 * np.std(risks) / 10)


def test_same_view_teacher(quick):
    risks, control = quick(same_view_teacher).values()
    assert_near_reference(risks, ["ridge, CV", "copy the anchor", "anchored, theory", "bound"])
    assert_near_reference(control, control.columns)
    for n in risks.rows:
        assert risks[n, "anchored, CV"].mean < risks[n, "ridge, CV"].mean / 4
        assert risks[n, "anchored, theory"].mean < risks[n, "bound"].mean


def test_privileged_teacher(quick):
    risks, controls, no_pairs = quick(privileged_teacher).values()
    assert_near_reference(risks, ["ridge, CV", "copy the anchor", "anchored, theory", "bound"])
    assert_near_reference(no_pairs, no_pairs.columns[:2])
    for n in risks.rows:
        assert risks[n, "anchored, CV"].mean < risks[n, "ridge, CV"].mean / 4
    ridge, copied, tuned, prescribed = (controls["misses 0.8·x₄", c].mean for c in controls.columns)
    assert tuned < ridge < prescribed < copied


def test_coregularization(quick):
    risks = quick(coregularization)["risks"]
    assert_near_reference(risks, ["two ridges, CV", "joint, theory", "bound"])
    for n in risks.rows:
        apart, joint, prescribed, bound = (risks[n, column].mean for column in risks.columns)
        assert 2 * joint < apart < prescribed < bound


def test_oracle_svm(quick):
    oracle, plus = quick(oracle_svm).values()
    assert_near_reference(oracle, oracle.columns[:4])
    assert oracle[160, "% exact"].mean == oracle[160, "% infeasible with noise"].mean == 100
    assert plus[160, "z = ξ"].mean < 5e-4 < plus[160, "SVM"].mean
    assert plus[160, "% collapsed, z = noise"].mean == 100


def test_the_exact_error_rate_matches_a_count():
    rows, w = datasets.make_oracle_slacks(400_000, 2, random_state=0), np.array([1.5, -0.7])
    counted = np.mean(np.sign(rows.X @ w + 0.6) != rows.y) - np.mean(rows.Z > 1)
    assert oracle_svm.excess_error(w, 0.6) == pytest.approx(counted, abs=0.002)


def test_distillation(quick):
    accuracy, gain = quick(distillation).values()
    first, second, third, *fourth = accuracy.rows
    for row in first, second, third:
        for entry in (accuracy[row, column] for column in accuracy.columns):
            assert entry.mean == pytest.approx(entry.expected, abs=2)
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


def test_a_deviation_counts_both_errors_and_the_rounding():
    entry = report.Entry(np.array([1.0, 3.0]), "0.5", reference_runs=8)
    assert entry.deviation == pytest.approx(1.5 / np.sqrt(2 / 2 + 2 / 8 + 0.1**2 / 12))
    assert str(entry) == "2.0 ± 1.0 (0.5; +1.3)"
    assert report.Entry(entry.values, "0.5±0.75", 8).deviation == pytest.approx(1.5 / 1.25)


def test_one_run_is_refused(capsys):
    with pytest.raises(SystemExit):
        coregularization.main(["--runs", "1"])
    assert "--runs must be at least 2" in capsys.readouterr().err
