"""The estimators inside scikit-learn's own checks, pipelines and searches."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import lupi_cvx as lc
from lupi_cvx.estimators import FormulationClassifier, FormulationRegressor, SVMPlusClassifier
from lupi_cvx.formulations import SVMPlusMTL

table, kind = load_wine(return_X_y=True)
X, Z, y = table[::3, :4], table[::3, 6:], 1 * (kind[::3] == 1)
FOLDS = KFold(2, shuffle=True, random_state=0)
ESTIMATORS = [
    SVMPlusClassifier(),
    FormulationClassifier(lc.CoRegularization(loss="logistic")),
    FormulationRegressor(lc.CoRegularization()),
]
each = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)


@pytest.fixture(params=[False, True], ids=["unrouted", "routed"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield request.param


@pytest.mark.parametrize(
    "estimator", [*ESTIMATORS, lc.PrivilegedClassifier(), lc.PrivilegedRegressor()], ids=repr
)
@pytest.mark.filterwarnings("ignore::lupi_cvx.FitWarning")
def test_check_estimator(estimator):
    estimator_checks.check_estimator(estimator, on_skip=None)
    estimator_checks.check_dataframe_column_names_consistency("estimator", estimator)


@pytest.mark.parametrize(
    ("estimator", "name"),
    list(zip(ESTIMATORS, ["gamma", "formulation__nu", "formulation__nu"], strict=True)),
)
def test_a_search_over_a_pipeline_cuts_Z_with_X(estimator, name, routing):
    pipeline = Pipeline([("scale", StandardScaler()), ("model", estimator)])
    search = GridSearchCV(pipeline, {f"model__{name}": [0.3]}, cv=FOLDS, error_score="raise")
    search.set_params(scoring=lambda pipeline, X, y: pipeline[-1].result_.value)
    search.fit(X, y, **{"Z" if routing else "model__Z": Z})
    for k, (rows, _) in enumerate(FOLDS.split(X)):
        direct = clone(estimator).set_params(**{name: 0.3})
        direct.fit(StandardScaler().fit_transform(X[rows]), y[rows], Z=Z[rows])
        assert_allclose(search.cv_results_[f"split{k}_test_score"], direct.result_.value)


def test_unlabelled_rows_are_not_cut_even_if_they_number_as_many_as_X(routing):
    weights, extra = 1.0 + y, (table[1::3, :4], table[1::3, 6:])
    rows = slice(len(extra[0]))
    given = dict(Z=Z[rows], sample_weight=weights[rows], unlabelled=extra)
    model = ESTIMATORS[1]
    folds = cross_validate(model, X[rows], y[rows], params=given, cv=FOLDS, return_estimator=True)
    train = next(FOLDS.split(X[rows]))[0]
    data = lc.Data(X[train], y[train], Z[train], weights=weights[train], unlabelled=extra)
    assert_allclose(folds["estimator"][0].coef_[0], lc.fit(model.formulation, data).coef)
    with pytest.raises(ValueError, match="unlabelled must be a tuple"):
        clone(model).fit(X, y, Z=Z, unlabelled=X)


@each
def test_a_short_Z_is_refused_in_cross_validation(estimator, routing):
    with pytest.raises(ValueError, match="Z has 59 rows but X has 30"):
        cross_val_score(estimator, X, y, params={"Z": Z[1:]}, cv=FOLDS, error_score="raise")


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_groups_are_routed_to_fitting_and_scoring():
    model, groups = FormulationClassifier(SVMPlusMTL()), np.arange(len(X)) % 2
    with config_context(enable_metadata_routing=True):
        scores = cross_val_score(model, X, y, params={"groups": groups}, cv=FOLDS)
    train, test = next(FOLDS.split(X))
    direct = lc.fit(SVMPlusMTL(), lc.Data(X[train], y[train], groups=groups[train]))
    assert scores[0] == np.mean(direct.predict(X[test], groups[test]) == y[test])


@each
@pytest.mark.parametrize("name", ["y", "Z", "sample_weight", "has_Z"])
def test_misaligned_frames_are_refused_by_name(estimator, name):
    ones = pd.Series(np.ones(len(y)))
    given = dict(y=pd.Series(y), Z=pd.DataFrame(Z), sample_weight=ones, has_Z=ones > 0)
    given[name] = given[name].iloc[::-1]
    with pytest.raises(ValueError, match=f"index of {name} differs"):
        clone(estimator).fit(pd.DataFrame(X), **given)


@each
def test_reordered_columns_and_masked_values_are_refused(estimator):
    frame = pd.DataFrame(X)
    with pytest.raises(ValueError, match="another order"):
        clone(estimator).fit(frame, y, Z=Z).predict(frame[[1, 0, 2, 3]])
    with pytest.raises(ValueError, match="NaN"):
        clone(estimator).fit(np.ma.masked_greater(X, 20), y)
