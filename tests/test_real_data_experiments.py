import numpy as np
import pytest

from problems.experiments import mnist_plus, multiple_features, one_call


def test_mnist_plus_quick_mode_gains_from_the_true_slacks(tmp_path, capsys):
    mnist_plus.main(["--quick", "--figure", str(tmp_path / "curve.png")])
    lines = capsys.readouterr().out.splitlines()
    rows = [[float(word) for word in line.replace("±", "").split()] for line in lines[2:4]]
    bayes = 1866 * np.arctan(0.5) / np.pi
    for _, svm, _, plus, _, saved, error in rows:
        assert 0.9 * bayes < plus < 1.25 * bayes
        assert saved == pytest.approx(svm - plus, abs=0.2)
        assert saved > 2 * error
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_mnist_plus_never_selects_on_the_test_rows():
    digits = mnist_plus.made_up()
    rows = mnist_plus.draw(digits["y_train"], 40, seed=0)
    errors, _ = mnist_plus.one_draw(digits, rows, mnist_plus.QUICK_GRID)
    flipped = digits | {"y_test": 13 - digits["y_test"]}
    others, _ = mnist_plus.one_draw(flipped, rows, mnist_plus.QUICK_GRID)
    assert np.add(errors, others).tolist() == [1866, 1866]


def test_mnist_plus_prints_the_published_errors_beside_ours(capsys):
    mnist_plus.report([40], np.full((1, 2, 2), 300), mnist_plus.PUBLISHED)
    assert capsys.readouterr().out.endswith("300.0 ± 0.0      0.0 ± 0.0   published 285 and 261\n")


def test_one_call_tests_on_other_groups_and_measures_a_gain():
    rng, groups = np.random.default_rng(0), np.arange(600) // 10
    X, Z = rng.standard_normal((600, 15)), rng.standard_normal((600, 1))
    task = one_call.Task(X, Z, X.sum(axis=1) + 5 * Z[:, 0], groups)
    labelled, pairs, test = one_call.split(rng, task)
    assert sorted([*labelled, *pairs, *test]) == list(range(600))
    assert not set(groups[test]) & set(groups[np.r_[labelled, pairs]])
    means = np.mean([one_call.trial(rng, task) for _ in range(3)], axis=0)
    figures = dict(zip(one_call.COLUMNS, means, strict=True))
    assert figures["Z used"] and figures["with Z"] > figures["no Z"]


def test_multiple_features_quick_mode_tells_a_teacher_from_noise(tmp_path):
    studies = multiple_features.run(multiple_features.made_up(), quick=True)
    clean, noise = studies.values()
    assert list(clean.verdicts) == ["ConstrainedERM", "AnchoredERM", "CoRegularization", "SVMPlus"]
    for method in "ConstrainedERM", "AnchoredERM", "CoRegularization":
        assert clean.gain(method).mean > 0.1
        assert clean.verdicts[method] == "helps"
    assert "helps" not in noise.verdicts.values()
    multiple_features.plot(tmp_path / "curves.png", studies)
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
