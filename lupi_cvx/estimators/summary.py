"""What an estimator keeps of a result: its numbers, and none of its data."""

from dataclasses import dataclass
from typing import Any, Self

from lupi_cvx.convex import Certificate, Result

KEEP = "Construct the estimator with keep_fits=True, and fit again; it then holds the rows of Z."


@dataclass(frozen=True)
class Summary:
    """The numbers of a `Result`, under the same names."""

    status: str
    value: float
    certificate: Certificate
    tol: float
    solver: str
    reason: str

    @classmethod
    def of(cls, result: Result) -> Self:
        """Return the summary of ``result``."""
        return cls(
            result.status,
            result.value,
            result.certificate,
            result.tol,
            result.solver,
            result.reason,
        )

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{name} is not among the numbers kept of the result. {KEEP}")
