"""From a ``cp.Problem`` to a block form, and the check that the two agree."""

from .audit import Reading
from .reader import read

__all__ = ["Reading", "read"]
