"""A dense primal-dual interior-point method, driven by the atoms of the block form."""

from .method import steps
from .scope import is_affordable, is_faster, unsupported
from .working_set import answers

__all__ = ["answers", "is_affordable", "is_faster", "steps", "unsupported"]
