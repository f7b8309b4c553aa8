"""scikit-learn estimators that take privileged features in ``fit``."""

from lupi_cvx.estimators.privileged import PrivilegedClassifier, PrivilegedRegressor
from lupi_cvx.estimators.svm_plus import SVMPlusClassifier
from lupi_cvx.estimators.wrappers import FormulationClassifier, FormulationRegressor

__all__ = [
    "FormulationClassifier",
    "FormulationRegressor",
    "PrivilegedClassifier",
    "PrivilegedRegressor",
    "SVMPlusClassifier",
]
