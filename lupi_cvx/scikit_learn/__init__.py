"""The problems that scikit-learn's estimators solve, each in its own conventions."""

from typing import Any

from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression, Ridge
from sklearn.svm import SVC, SVR, LinearSVC
from sklearn.utils.validation import check_is_fitted

from lupi_cvx.scikit_learn import linear, svm
from lupi_cvx.scikit_learn.training import Statement, Training

# Looked up by exact type, since a subclass may minimize something else.
STATEMENTS = {
    SVC: svm.svc,
    SVR: svm.svr,
    LinearSVC: linear.linear_svc,
    LogisticRegression: linear.logistic_regression,
    Ridge: linear.ridge,
    Lasso: linear.elastic_net,
    ElasticNet: linear.elastic_net,
}


def statement(estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> Statement:
    """Return the problem that ``estimator.fit(X, y, sample_weight)`` poses, and its answer."""
    if type(estimator) not in STATEMENTS:
        raise ValueError(
            f"estimator must be one of {', '.join(known.__name__ for known in STATEMENTS)}, but "
            f"its type is {type(estimator).__name__}, whose objective is not known exactly. For a "
            "pipeline, pass its last step and the transformed X. After cross-validation, refit the "
            "plain estimator with the chosen parameters. Otherwise write the problem in CVXPY."
        )
    estimator._validate_params()  # set_params takes what fit would refuse
    check_is_fitted(estimator, msg="estimator is a %(name)s that is not fitted. Call fit first.")
    return STATEMENTS[type(estimator)](estimator, Training(estimator, X, y, sample_weight))
