"""Which problems the Newton method takes, and on which it beats a sparse solver."""

import numpy as np

from ...atoms import Linear, NegativeLogDet, Norm, SecondOrderCone, SemidefiniteCone, Steep
from ...form import BlockForm
from ...linalg.factor import Factor
from ...linalg.plans import plan
from ...linalg.systems import Weighted
from .lifting import lifted
from .table import PARTS

LONGEST = 500  # rows of a second-order cone, whose scaling is a dense matrix
AFFORDABLE = 1500  # the order of a dense system


def unsupported(form: BlockForm) -> str:
    """Name a block that the method cannot take, or return an empty string."""
    for block in lifted(form).form.blocks:
        is_long = isinstance(block.atom, SecondOrderCone) and block.atom.dim > LONGEST
        is_skewed = isinstance(block.atom, Norm) and not block.atom.is_euclidean
        if is_long or is_skewed or type(block.atom) not in PARTS:
            return f"the {type(block.atom).__name__} in {block.owner!r}"
    return ""


def is_faster(form: BlockForm) -> bool:
    """Whether the data are dense, or so tall that the dense system is small beside them."""
    form = lifted(form).form
    if form.mask(SecondOrderCone).any():
        return False
    m, n = form.A.shape
    # These are dense once scaled, and other solvers take log det as a cone of twice its order.
    cones = int(form.mask(SemidefiniteCone).sum() + 4 * form.mask(NegativeLogDet).sum())
    if form.mask(Norm).any() and not cones and n > 32 and n**2 > 10 * form.A.widths.sum():
        return False  # a norm couples its rows, so wide data has no small system in the dual space
    if form.A.panels or n <= 32:
        return True
    if cones:
        return n <= 1500 and m * n <= 2e7 and 2 * cones >= m
    order, entries = _order(form), form.A.sparse.nnz
    if form.mask(Steep).any() and order <= AFFORDABLE:  # a conic solver often stalls on these
        return True
    coupled = int(np.count_nonzero(form.A.widths > 1))
    return entries >= coupled * order / 4 or (order <= 1000 and coupled >= max(20 * order, 2000))


def is_affordable(form: BlockForm) -> bool:
    """Whether it is worth trying on a sparse problem that another solver could not finish."""
    return _order(lifted(form).form) <= AFFORDABLE


def _order(form: BlockForm) -> int:
    return plan(Weighted(form.A, Factor(1.0 * ~form.mask(Linear)))).order
