"""Convex problems, their solvers and their certificates."""

from .certificates.bounds import Certificate
from .duality import Derivation, dual, explain
from .judging import Comparison, Verdict, Violation, compare, verify
from .loading import load
from .reports.table import Table
from .result import Result
from .solve import solve

__all__ = [
    "Certificate",
    "Comparison",
    "Derivation",
    "Result",
    "Table",
    "Verdict",
    "Violation",
    "compare",
    "dual",
    "explain",
    "load",
    "solve",
    "verify",
]
