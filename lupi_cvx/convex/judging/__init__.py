"""Judge answers that come from elsewhere."""

from .compare import Comparison, compare
from .verdict import Verdict, Violation
from .verify import verify

__all__ = ["Comparison", "Verdict", "Violation", "compare", "verify"]
