"""What one solve keeps while it runs, and a path hands from each solve to the next."""

from dataclasses import dataclass, field

from ..arrays import Array
from ..form import BlockForm
from ..linalg.kernels import Kernels
from .answer import Answer


@dataclass(eq=False)
class Workspace:
    """``last`` is the latest certified answer, from which the next solve may start."""

    last: Answer | None = None
    kernels: Kernels = field(default_factory=Kernels)

    def start(self, form: BlockForm) -> tuple[Array, Array] | None:
        """The last point and multipliers, if they have the shape of this form's."""
        theta, u, _ = self.last or (None, None, "")
        if theta is None or u is None or (len(u), len(theta)) != form.A.shape:
            return None
        return theta, u
