"""Estimators that choose their own teacher and student."""

from lupi_cvx.estimators.privileged.estimators import PrivilegedClassifier, PrivilegedRegressor

__all__ = ["PrivilegedClassifier", "PrivilegedRegressor"]
