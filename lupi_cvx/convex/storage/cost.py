"""Refuse a small file whose check would form huge matrices."""

import numpy as np

from ..atoms import LogSumExp, SemidefiniteCone
from ..form import BlockForm
from .errors import within

FREE_ENTRIES = 50_000_000
ENTRIES_PER_NUMBER = 64


def check_cost(form: BlockForm, numbers: int) -> None:
    """Bound the entries that the checker forms, by the count of ``numbers`` in the file."""
    panels = form.A.panels
    entries = float(sum(panel.left.nnz * len(panel.columns) for panel in panels))
    stored = sum((p.left.indptr for p in panels), form.A.sparse.indptr.astype(float))
    columns = form.A.shape[1] + sum(len(panel.matrix) for panel in panels)
    # These atoms mix each row of a unit with all the others.
    for block, rows in form:
        if isinstance(atom := block.atom, LogSumExp | SemidefiniteCone):
            in_unit = np.diff(stored[rows.start : rows.stop + 1 : atom.dim])
            if isinstance(atom, SemidefiniteCone):
                in_unit = np.minimum(in_unit, columns)
            entries += atom.dim * np.maximum(in_unit, atom.dim).sum()
    limit = FREE_ENTRIES + ENTRIES_PER_NUMBER * numbers
    within(entries, limit, "matrix entries to form in its check")
