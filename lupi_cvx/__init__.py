"""Convex learning with a teacher or privileged information, with checked certificates."""

from lupi_cvx.convex import Certificate, Comparison, Result, Verdict, compare, solve
from lupi_cvx.convex.proof import Proof, prove
from lupi_cvx.convex.storage import load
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
    GeneralizedDistillation,
    HardAnchoredERM,
    HardCoRegularization,
    OracleSVM,
    RegularizedERM,
    SoftmaxRegression,
    SVMPlus,
)
from lupi_cvx.model import Model
from lupi_cvx.verifying import verify

__all__ = [
    "CCA",
    "SVM",
    "AnchoredERM",
    "CanonicalShrinkage",
    "Certificate",
    "CoRegularization",
    "Comparison",
    "ConstrainedERM",
    "Data",
    "Finding",
    "Fit",
    "FitError",
    "FitWarning",
    "Formulation",
    "GeneralizedDistillation",
    "HardAnchoredERM",
    "HardCoRegularization",
    "Kernel",
    "Model",
    "OracleSVM",
    "Proof",
    "RegularizedERM",
    "Result",
    "SVMPlus",
    "SoftmaxRegression",
    "Standardize",
    "Verdict",
    "compare",
    "fit",
    "load",
    "prove",
    "solve",
    "verify",
]
