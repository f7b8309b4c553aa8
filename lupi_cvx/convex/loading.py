"""From a certificate file to a result that has been checked again."""

import os

import numpy as np

from .result import Result
from .storage import files
from .storage.decoding import Claim, decode
from .storage.migration import restated
from .storage.recheck import recheck


def load(path: str | os.PathLike[str]) -> Result:
    """Read a file that `Result.save` wrote, and check it again without a solver."""
    return rechecked(files.read(path, decode))


@np.errstate(all="ignore")
def rechecked(claim: Claim) -> Result:
    """The result that the checker finds in a file's claim."""
    outcome = recheck(claim)
    if claim.bounds.lower > -np.inf and outcome.bounds.lower == -np.inf:
        others = (recheck(other) for other in restated(claim))
        outcome = next((o for o in others if o.bounds.lower > -np.inf), outcome)
    value = claim.value if outcome.bounds.lower <= claim.value <= outcome.bounds.upper else None
    return Result.of(claim.form, outcome, claim.tol, value, claim.atol)
