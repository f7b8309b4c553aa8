"""Convex learning with a teacher or privileged information, with checked certificates."""

from lupi_cvx import datasets, plots, theory
from lupi_cvx.convex import (
    Certificate,
    Comparison,
    Result,
    Verdict,
    compare,
    dual,
    explain,
    solve,
)
from lupi_cvx.convex.proof import Proof, prove
from lupi_cvx.data import Data
from lupi_cvx.estimators import (
    FormulationClassifier,
    FormulationRegressor,
    PrivilegedClassifier,
    PrivilegedRegressor,
    SVMPlusClassifier,
)
from lupi_cvx.features import CCA, Kernel, KnowledgeTransfer, Standardize
from lupi_cvx.findings import Finding
from lupi_cvx.fitting import Fit, FitError, FitWarning, fit
from lupi_cvx.formulations import (
    SVM,
    SVR,
    AnchoredERM,
    CanonicalShrinkage,
    ConstrainedERM,
    CoRegularization,
    Formulation,
    GeneralizedDistillation,
    HardAnchoredERM,
    HardCoRegularization,
    MarginTransfer,
    OracleSVM,
    RankTransfer,
    RegularizedERM,
    SoftmaxRegression,
    SquaredSVM,
    SquaredSVMPlus,
    SVMPlus,
    SVMPlusMTL,
    SVRPlus,
)
from lupi_cvx.formulations.defaults import radius, ridge
from lupi_cvx.formulations.teachers import Taught
from lupi_cvx.formulations.terms import linear, problem, risk, symbols, variables
from lupi_cvx.loading import load
from lupi_cvx.model import Model
from lupi_cvx.paths import Path, path
from lupi_cvx.solver_files import read_problem
from lupi_cvx.studies import Study, study
from lupi_cvx.training import TrainingData
from lupi_cvx.verifying import verify

__all__ = [
    "CCA",
    "SVM",
    "SVR",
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
    "FormulationClassifier",
    "FormulationRegressor",
    "GeneralizedDistillation",
    "HardAnchoredERM",
    "HardCoRegularization",
    "Kernel",
    "KnowledgeTransfer",
    "MarginTransfer",
    "Model",
    "OracleSVM",
    "Path",
    "PrivilegedClassifier",
    "PrivilegedRegressor",
    "Proof",
    "RankTransfer",
    "RegularizedERM",
    "Result",
    "SVMPlus",
    "SVMPlusClassifier",
    "SVMPlusMTL",
    "SVRPlus",
    "SoftmaxRegression",
    "SquaredSVM",
    "SquaredSVMPlus",
    "Standardize",
    "Study",
    "Taught",
    "TrainingData",
    "Verdict",
    "compare",
    "datasets",
    "dual",
    "explain",
    "fit",
    "linear",
    "load",
    "path",
    "plots",
    "problem",
    "prove",
    "radius",
    "read_problem",
    "ridge",
    "risk",
    "solve",
    "study",
    "symbols",
    "theory",
    "variables",
    "verify",
]
