"""What users saved in each format. These files are a promise: never write them again."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import lupi_cvx as lc
from lupi_cvx.cli import main
from tests.samples import views

SAVED = Path(__file__).parent / "saved" / "8cbb019"
STATES = sorted(SAVED.parent.glob("state*"))  # each has a pickled state and a model file format


def unpickled(name, folder=SAVED):
    return pickle.loads((folder / f"{name}.pkl").read_bytes())


@pytest.mark.parametrize("name", unpickled("results"))
def test_a_result_opens_whole(name, tmp_path):
    result, then = unpickled("results")[name]
    bounds = result.certificate
    now = result.status, result.value, bounds.lower, bounds.upper, result.values, result.multipliers
    np.testing.assert_equal(now, tuple(then.values()))
    assert result.status in str(result)
    result.save(tmp_path / "run.npz")
    assert lc.load(tmp_path / "run.npz").status == result.status
    if name in ("losses", "zero", "equality"):
        assert result.at(result.values).status == "optimal"


def test_reports_open():
    reports = unpickled("reports")
    assert "infeasible" in repr(reports["verdict"]) and "CLARABEL" in repr(reports["comparison"])
    assert reports["proof"].lower <= 0.5 <= reports["proof"].upper


@pytest.mark.parametrize("name", unpickled("models"))
def test_a_model_predicts_as_before(name):
    model, X, options, predicted = unpickled("models")[name]
    now = model.predict(X, **options)
    assert (now == predicted).all() if now.dtype.kind == "U" else np.allclose(now, predicted, 1e-12)
    assert repr(model)
    again = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(again.predict(X, **options), now)
    for fit in getattr(again, "fits_", [again]):
        assert fit.result.at(fit.result.values).status == "optimal"


@pytest.mark.parametrize("path", sorted(SAVED.glob("false_*.npz")), ids=lambda path: path.stem)
def test_a_false_certificate_opens_and_fails(path):
    assert lc.load(path).status == "uncertified"
    assert main(["check", str(path)]) == 1
    assert main(["check", str(path), "--exact"]) == 1


def test_multipliers_on_the_edge_of_a_cone_still_pass():
    assert lc.load(SAVED / "semidefinite.npz").status == "optimal"


def test_an_old_estimator_that_is_fitted_again_lets_go_of_Z():
    model = unpickled("models")["SVMPlusClassifier"][0]
    X, Z, y, _ = views(30)
    assert model.fits_ and not hasattr(model.fit(X, y, Z=Z), "fits_")


@pytest.mark.parametrize(
    ("state", "name"), [(at.name, name) for at in STATES for name in unpickled("models", at)]
)
def test_versioned_states_and_model_files_score_as_before(state, name):
    model, X, options, scores = unpickled("models", folder := SAVED.parent / state)[name]
    for each in model, *map(lc.load, folder.glob(f"{name}.npz")):
        now = getattr(each, "decision_function", each.predict)(X, **options)
        np.testing.assert_allclose(now, scores, 1e-9)
    for fit in [model] if isinstance(model, lc.Fit) else getattr(model, "fits_", []):
        assert fit.result.at(fit.result.values).status == "optimal"


@pytest.mark.parametrize("name", unpickled("multiclass"))
def test_a_kernel_estimator_of_three_classes_scores_as_before(name):
    estimator, X, scores = unpickled("multiclass")[name]
    for model in estimator, pickle.loads(pickle.dumps(estimator)):
        np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-10)
