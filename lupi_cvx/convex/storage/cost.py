"""Refuse a small file whose check would form huge matrices."""

import numpy as np

from ..form import BlockForm
from .catalogue import ATOMS, NAMES
from .errors import within


def check_cost(form: BlockForm, numbers: int) -> None:
    """Bound the matrices that the checker forms, by the count of ``numbers`` in the file."""
    panels = form.A.panels
    products = sum(panel.left.nnz * len(panel.columns) for panel in panels)
    within(products, 50_000_000 + 1024 * numbers, "entries in its panels' products")
    # A panel is factored on its shorter side, even if its matrix is a single row.
    systems = sum(min(panel.left.nnz, len(panel.columns)) ** 2 for panel in panels)
    within(systems, 4_000_000 + 64 * numbers, "entries in its panels' linear systems")
    within(_couplings(form), 50_000_000 + 64 * numbers, "entries that couple its rows")


def _couplings(form: BlockForm) -> float:
    """The entries made by the atoms that mix each row of a unit with all the others."""
    panels, entries = form.A.panels, 0.0
    stored = sum((p.left.indptr for p in panels), form.A.sparse.indptr.astype(float))
    columns = form.A.shape[1] + sum(len(panel.matrix) for panel in panels)
    for block, rows in form:
        atom, mixed = block.atom, ATOMS[NAMES[type(block.atom)]].mixed
        if atom.dim > 1 and mixed is not None:
            in_unit = mixed(np.diff(stored[rows.start : rows.stop + 1 : atom.dim]), columns)
            entries += atom.dim * np.maximum(in_unit, atom.dim).sum()
    return entries
