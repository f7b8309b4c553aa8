"""Does privileged information help? Nested cross-validation against no-teacher baselines."""

from lupi_cvx.studies.methods import Method
from lupi_cvx.studies.report import Study
from lupi_cvx.studies.running import study

__all__ = ["Method", "Study", "study"]
