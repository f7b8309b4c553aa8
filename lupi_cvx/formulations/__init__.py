"""Learning problems, each a frozen dataclass that builds a plain CVXPY problem."""

from lupi_cvx.contract import Formulation
from lupi_cvx.formulations.anchored import AnchoredERM, HardAnchoredERM
from lupi_cvx.formulations.coregularization import CoRegularization, HardCoRegularization
from lupi_cvx.formulations.erm import ConstrainedERM, RegularizedERM
from lupi_cvx.formulations.multitask import SVMPlusMTL
from lupi_cvx.formulations.shrinkage import CanonicalShrinkage
from lupi_cvx.formulations.softmax import GeneralizedDistillation, SoftmaxRegression
from lupi_cvx.formulations.svm import SVM, OracleSVM, SquaredSVM
from lupi_cvx.formulations.svm_plus import SquaredSVMPlus, SVMPlus
from lupi_cvx.formulations.svr import SVR, SVRPlus
from lupi_cvx.formulations.transfer import MarginTransfer, RankTransfer

__all__ = [
    "SVM",
    "SVR",
    "AnchoredERM",
    "CanonicalShrinkage",
    "CoRegularization",
    "ConstrainedERM",
    "Formulation",
    "GeneralizedDistillation",
    "HardAnchoredERM",
    "HardCoRegularization",
    "MarginTransfer",
    "OracleSVM",
    "RankTransfer",
    "RegularizedERM",
    "SVMPlus",
    "SVMPlusMTL",
    "SVRPlus",
    "SoftmaxRegression",
    "SquaredSVM",
    "SquaredSVMPlus",
]
