"""Solve with a few of very many inequalities, adding those that the answer breaks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from ...arrays import Array, quotient
from ...atoms import Nonpositive
from ...form import BlockForm
from ..answer import Answer
from ..workspace import Workspace
from . import screening, separable
from .method import ACCURACY, iterate
from .settings import INTERIOR_POINT


def answers(form: BlockForm, workspace: Workspace) -> Iterator[Answer]:
    """Yield answers from the cheapest way to the most careful; the caller stops when content."""
    inequalities = np.flatnonzero(form.mask(Nonpositive))
    # At most one inequality for each unknown is needed to hold the optimum in place.
    batch = 6 * form.A.shape[1] + 300
    yield from separable.answers(form)
    yield from screening.answers(form)
    if len(inequalities) > 4 * batch and len(inequalities) > len(form.a) / 2:
        yield from _generate(form, inequalities, batch, workspace.start(form))
    yield from iterate(form, kernels=workspace.kernels)
    yield from iterate(form, careful=True)


def _generate(
    form: BlockForm, inequalities: Array, batch: int, start: tuple[Array, Array] | None
) -> Iterator[Answer]:
    kept = ~form.mask(Nonpositive)
    if start is None:
        first_rows = np.random.default_rng(0).choice(len(inequalities), batch, replace=False)
        accuracy = 1e-3  # rough answers serve to choose rows
    else:  # the rows that held the last answer in place, and those nearest to them
        excess = quotient(form.arguments(start[0]), form.row_norms)[inequalities]
        force = (start[1] * form.row_norms)[inequalities]
        nearest = np.argpartition(-excess, batch // 3)[: batch // 3]
        first_rows, accuracy = np.r_[nearest, np.flatnonzero(force > 1e-6 * force.max())], ACCURACY
    kept[inequalities[first_rows]] = True
    for attempt in range(INTERIOR_POINT.rounds):
        attempts = iterate(_with_rows(form, kept), accuracy=accuracy)
        first = next(attempts, None)
        if first is None or first.theta is None or first.u is None or first.claim != "optimal":
            return
        excess = quotient(form.arguments(first.theta), form.row_norms)[inequalities]
        broken = int(np.count_nonzero((excess > 0) & ~kept[inequalities]))
        if not broken and accuracy == ACCURACY:
            for theta, u, claim in chain([first], attempts):
                whole = np.zeros(len(kept))
                whole[kept] = u
                yield Answer(theta, whole, claim)
            return
        count = batch + min(broken, batch)
        nearest = inequalities[np.argpartition(-excess, count)[:count]]
        if attempt < 6:  # later rounds only add rows, so they cannot cycle
            binding = np.flatnonzero(kept)[
                np.argsort(-first.u * form.row_norms[kept])[: batch // 3]
            ]
            kept[inequalities] = False
            kept[binding] = True
        kept[nearest] = True
        accuracy = ACCURACY if broken < batch / 4 else accuracy


def _with_rows(form: BlockForm, kept: Array) -> BlockForm:
    part = form.with_rows(kept)
    return replace(part, A=part.A.compacted())
