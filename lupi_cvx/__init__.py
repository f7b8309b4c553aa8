"""Convex learning with a teacher or privileged information, with checked certificates."""

from lupi_cvx.convex import Result, solve
from lupi_cvx.data import Data
from lupi_cvx.features import CCA, Kernel, Standardize
from lupi_cvx.findings import Finding
from lupi_cvx.fitting import Fit, FitError, FitWarning, fit
from lupi_cvx.formulations import (
    SVM,
    AnchoredERM,
    CanonicalShrinkage,
    ConstrainedERM,
    CoRegularization,
    Formulation,
    HardAnchoredERM,
    HardCoRegularization,
    OracleSVM,
    RegularizedERM,
    SVMPlus,
)
from lupi_cvx.model import Model

__all__ = [
    "CCA",
    "SVM",
    "AnchoredERM",
    "CanonicalShrinkage",
    "CoRegularization",
    "ConstrainedERM",
    "Data",
    "Finding",
    "Fit",
    "FitError",
    "FitWarning",
    "Formulation",
    "HardAnchoredERM",
    "HardCoRegularization",
    "Kernel",
    "Model",
    "OracleSVM",
    "RegularizedERM",
    "Result",
    "SVMPlus",
    "Standardize",
    "fit",
    "solve",
]
