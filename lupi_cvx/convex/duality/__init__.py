"""The Lagrange dual of a problem, to solve and to read."""

from .derivation import Derivation, explain
from .problem import dual

__all__ = ["Derivation", "dual", "explain"]
