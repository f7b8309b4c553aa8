"""Which problems the Newton method takes, and on which it beats a sparse solver."""

import numpy as np

from ...atoms import Atom, Linear, NegativeLogDet, Norm, SecondOrderCone, SemidefiniteCone, Steep
from ...form import BlockForm, Rows
from ...linalg.elimination import local_columns
from ...linalg.factor import Factor
from ...linalg.fill import LEAST_ORDER, sparse_work, suits_sparse
from ...linalg.plans import plan
from ...linalg.systems import Weighted
from .lifting import with_matrix_cones
from .table import PARTS

LONGEST = 500  # rows of a second-order cone, whose scaling is a dense matrix
AFFORDABLE = 1500  # the order of a dense system
MOST_SCALED = 1e8  # entries of the semidefinite rows, which are dense once scaled
DENSE = 20_000  # entries of dense data, from which its products outweigh the steps on the cones


def unsupported(form: BlockForm) -> str:
    """Name a block that the method cannot take, or return an empty string."""
    for block in with_matrix_cones(form).form.blocks:
        is_long = isinstance(block.atom, SecondOrderCone) and block.atom.dim > LONGEST
        is_skewed = isinstance(block.atom, Norm) and not block.atom.is_euclidean
        if is_long or is_skewed or type(block.atom) not in PARTS:
            return f"the {type(block.atom).__name__} in {block.owner!r}"
    return ""


def is_faster(form: BlockForm) -> bool:
    """Whether the data are dense, or so tall that the dense system is small beside them."""
    form = with_matrix_cones(form).form
    (m, n), dense = form.A.shape, sum(panel.matrix.size for panel in form.A.panels)
    if form.mask(SecondOrderCone).any() and dense < DENSE:
        return False
    # These are dense once scaled, and other solvers take log det as a cone of twice its order.
    cones = int(form.mask(SemidefiniteCone).sum() + 4 * form.mask(NegativeLogDet).sum())
    if n <= 32 or (cones and dense):
        return True
    if cones:
        order = _order(form)
        return order <= AFFORDABLE and m * order <= 2e7 and 2 * cones >= m
    is_coupled = form.mask(Norm | SecondOrderCone).any()
    if dense and not is_coupled and min(m, n) < LEAST_ORDER:
        return True
    B = _pattern(form)
    shared = int(np.count_nonzero(~local_columns(B, np.ones(n, dtype=bool))))
    if is_coupled and shared > 32 and shared**2 > 10 * form.A.widths.sum():
        return False  # a norm couples its rows, so wide data has no small system in the dual space
    if dense:
        return shared < LEAST_ORDER or not suits_sparse(B, plan(B).order)
    order, entries = plan(B).order, form.A.sparse.nnz
    if form.mask(Steep).any() and order <= AFFORDABLE:  # a conic solver often stalls on these
        return True
    coupled = int(np.count_nonzero(form.A.widths > 1))
    return entries >= coupled * order / 4 or (order <= 1000 and coupled >= max(20 * order, 2000))


def is_affordable(form: BlockForm) -> bool:
    """Whether it is worth trying on a sparse problem that another solver could not finish."""
    form = with_matrix_cones(form).form
    order = _order(form)
    return order <= AFFORDABLE and order * form.mask(SemidefiniteCone).sum() <= MOST_SCALED


def factor_time(form: BlockForm) -> float:
    """About how many nanoseconds the best factorization of a sparse form's system takes."""
    B = _pattern(form)
    return min(float(plan(B).order) ** 3, sparse_work(B)) / 100


def _order(form: BlockForm) -> int:
    return plan(_pattern(form)).order


def _pattern(form: BlockForm) -> Weighted:
    """Weights that couple the rows that a step's will."""

    def weight(atom: Atom, rows: Rows) -> Factor:
        if isinstance(cone := atom.domain or atom, SemidefiniteCone):
            return Factor.congruence(np.tile(np.eye(cone.order), (cone.count, 1, 1)))
        diagonal, at = np.full(atom.size, float(not isinstance(atom, Linear))), np.arange(atom.size)
        if isinstance(atom, Norm | SecondOrderCone):
            return Factor(diagonal, at, at // atom.dim, diagonal, atom.units)
        return Factor(diagonal)

    return Weighted(form.A, form.factor(weight))
