"""A finding: what is wrong with an answer that is optimal and yet useless."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Finding:
    """Something about a fit that its status does not tell.

    Attributes
    ----------
    code : str
        A fixed word to test for: "collapsed", "no_minimiser", "negligible" or your own.
    message : str
        What happened and what to do about it.
    point : dict, optional
        Exact optimal values of some variables. ``fit`` moves there and certifies again.
    """

    code: str
    message: str
    point: dict[str, Any] | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"
