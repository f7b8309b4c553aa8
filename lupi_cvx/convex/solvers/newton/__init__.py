"""Newton methods that are driven by the atoms of the block form.

``method`` is the interior-point method, which takes the most. ``quick`` says where ``smooth``,
``ridges`` or ``active_set`` goes first.
"""

from .method import steps
from .quick import quick_answers
from .scope import is_affordable, is_faster, unsupported
from .working_set import answers

__all__ = ["answers", "is_affordable", "is_faster", "quick_answers", "steps", "unsupported"]
