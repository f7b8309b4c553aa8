"""Feature stages: maps of each view that are fitted first and applied again at prediction."""

from lupi_cvx.features.cca import CCA
from lupi_cvx.features.kernels import Kernel
from lupi_cvx.features.scaling import Standardize
from lupi_cvx.features.stage import Stage
from lupi_cvx.features.transfer import KnowledgeTransfer

__all__ = ["CCA", "Kernel", "KnowledgeTransfer", "Stage", "Standardize"]
