"""The Lagrange dual of a problem, to solve and to read."""

from .constants import name_data
from .derivation import Derivation, explain
from .problem import dual

__all__ = ["Derivation", "dual", "explain", "name_data"]
