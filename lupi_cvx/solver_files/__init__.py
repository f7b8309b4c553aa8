"""The files that other solvers read and write: models, and their solutions."""

from .models import read_problem, read_program
from .solutions import read_solution

__all__ = ["read_problem", "read_program", "read_solution"]
