"""Convex problems, their solvers and their certificates. Nothing here knows about learning."""

from .certificates.bounds import Certificate
from .judging import Comparison, Verdict, Violation, compare, verify
from .result import Result
from .solve import solve

__all__ = [
    "Certificate",
    "Comparison",
    "Result",
    "Verdict",
    "Violation",
    "compare",
    "solve",
    "verify",
]
