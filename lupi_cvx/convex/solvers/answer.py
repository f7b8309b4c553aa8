"""What a solver hands to the checker."""

from typing import NamedTuple

from ..arrays import Array


class Answer(NamedTuple):
    """A point and multipliers, either of which may be missing, and the solver's own word."""

    theta: Array | None
    u: Array | None
    claim: str
