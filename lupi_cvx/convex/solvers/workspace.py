"""What one solve keeps while it runs, and a path hands from each solve to the next."""

from dataclasses import dataclass

from .answer import Answer


@dataclass(eq=False)
class Workspace:
    """``last`` is the latest certified answer, from which the next solve may start."""

    last: Answer | None = None
