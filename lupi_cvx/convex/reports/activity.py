"""Which rows bind. Interior-point multipliers are never zero, so ``u > 0`` won't do."""

import numpy as np

from ..arrays import EPS, Array, quotient
from ..form import BlockForm


@np.errstate(all="ignore")
def binding(form: BlockForm, theta: Array, u: Array, slack: Array, multiplier: Array) -> Array:
    """Mark the rows whose ``multiplier`` matters more than their ``slack`` does.

    By complementarity one of the two is negligible. Each is measured against the sums it enters
    at the solution (θ, u).
    """
    balance = form.A.abs_rmatvec(u)
    magnitude = form.magnitude(form.arguments(theta))
    weight = np.abs(multiplier) * form.A.abs_matvec(quotient(1.0, balance))
    # Where nothing but negligible multipliers meet, they must not look large beside each other.
    reach = np.abs(theta) + np.minimum(quotient(magnitude, balance), np.abs(theta).max(initial=0.0))
    size = form.pooled(form.A.abs_matvec(reach) + np.abs(form.a))
    return quotient(slack, size) <= np.maximum(1e-3 * np.minimum(form.pooled(weight), 1), 64 * EPS)
