"""Which forms have a quicker way than the interior-point method."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...atoms import Entropic, Linear, Piecewise, SmoothLoss, Zero
from ...form import BlockForm
from ...linalg.elimination import LOCAL_ROWS
from ..answer import Answer
from ..workspace import Workspace
from . import active_set, ridges, smooth
from .scope import factor_time, is_faster
from .settings import CHOICE, SMOOTH


def quick_answers(form: BlockForm, workspace: Workspace) -> Iterator[Answer]:
    """Answers from the method that suits the form, if any does. It may give up with none."""
    atoms, A = [atom for atom, _ in form.atoms], form.A
    is_smooth = all(isinstance(f, Entropic | SmoothLoss | Linear | Zero) for f in atoms)
    is_in_balls = ridges.suits(form)
    if not (is_smooth or is_in_balls or all(isinstance(f, Piecewise) for f in atoms)):
        return
    widths = A.widths[(A.widths > 1) & ~form.mask(Linear)]
    is_data = len(widths) > 0 and widths.mean() >= CHOICE.data_width
    if is_in_balls:
        if is_data or is_faster(form):
            yield from ridges.iterate(form, workspace)
        return
    is_ridged = is_data and _has_ridge(form)
    if is_smooth and np.count_nonzero(form.mask(Zero)) <= SMOOTH.equations:
        if any(f.smooth for f in atoms) and (is_ridged or is_faster(form)):
            yield from smooth.iterate(form, workspace)
        return
    if not is_ridged:
        return
    unknowns = int(np.count_nonzero(form.ridge))
    if not A.panels and min(len(widths), unknowns) > CHOICE.largest:
        if factor_time(form) > CHOICE.filled * widths.sum():
            yield from active_set.iterate(form, workspace, is_inexact=True)
        return
    # Rows of a tall matrix are dependent and take more steps, which only a larger size repays.
    crowding = len(widths) / unknowns
    tall = sum(len(panel.matrix) > len(panel.columns) for panel in A.panels)
    least = CHOICE.wide * max(1, tall * max(crowding, 1.5))
    if unknowns >= least and crowding <= CHOICE.rows_per_unknown and is_faster(form):
        yield from active_set.iterate(form, workspace, is_inexact=False)


def _has_ridge(form: BlockForm) -> bool:
    """Whether a ridge holds every unknown, but for a few and for those local to a few rows."""
    uses = np.bincount(form.A.sparse.indices, minlength=form.A.shape[1])
    is_shared = uses > LOCAL_ROWS
    for panel in form.A.panels:
        is_shared[panel.columns] = True
    return bool(form.ridge.any() and np.count_nonzero(is_shared & (form.ridge == 0)) <= CHOICE.free)
