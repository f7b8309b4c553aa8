"""Convex problems, their solvers and their certificates. Nothing here knows about learning."""

from .certificates.bounds import Certificate
from .result import Result
from .solve import solve

__all__ = ["Certificate", "Result", "solve"]
