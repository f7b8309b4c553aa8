"""Solve a sum of dense problems that share no unknown, one at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from ...arrays import Array
from ...form import BlockForm
from ..answer import Answer
from .method import iterate

FEWEST = 500  # unknowns; a smaller problem is solved sooner as a whole


def answers(form: BlockForm) -> Iterator[Answer]:
    """Yield the parts' answers side by side, if the form has several parts."""
    if len(form.A.panels) < 2 or form.A.shape[1] < FEWEST:
        return
    by_block, by_column = _parts(form)
    if len(parts := np.unique(by_column)) == 1 or set(parts) != set(by_block):
        return
    by_row = np.repeat(by_block, [block.atom.size for block in form.blocks])
    theta, u = np.zeros(len(by_column)), np.zeros(len(by_row))
    for k in parts:
        columns = np.flatnonzero(by_column == k)
        atoms = [b.atom if j == k else None for b, j in zip(form.blocks, by_block, strict=True)]
        part = form.restricted(atoms)
        answer = next(iterate(replace(part, A=part.A.on_columns(columns), variables={})), None)
        if answer is None or answer.claim != "optimal":
            return
        theta[columns], u[by_row == k] = answer.theta, answer.u
    yield Answer(theta, u, "optimal")


def _parts(form: BlockForm) -> list[Array]:
    """The connected component of each block and of each column, where blocks read columns."""
    count, entries = len(form.blocks), form.A.sparse.tocoo()
    block = np.repeat(np.arange(count), [b.atom.size for b in form.blocks])
    edges = [np.array([block[entries.row], entries.col])]
    for panel in form.A.panels:
        readers = np.unique(block[np.diff(panel.left.indptr) > 0])
        edges.append(np.reshape(np.meshgrid(readers, panel.columns), (2, -1)))
    (i, j), order = np.hstack(edges), count + form.A.shape[1]
    graph = sp.coo_array((np.ones(len(i)), (i, count + j)), shape=(order, order))
    return np.split(connected_components(graph, directed=False)[1], [count])
