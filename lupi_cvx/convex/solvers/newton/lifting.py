"""The method takes a matrix norm as a semidefinite cone, on unknowns of its own."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ...arrays import Array
from ...atoms import Linear, MatrixNorm
from ...form import BlockForm


class Lifted(NamedTuple):
    """``form`` has the rows ``P t`` and then one for the cost of the new unknowns."""

    form: BlockForm
    P: sp.csr_array | None
    unknowns: int

    def restored(self, theta: Array, u: Array) -> tuple[Array, Array]:
        return (theta, u) if self.P is None else (theta[: self.unknowns], self.P.T @ u[:-1])


def lifted(form: BlockForm) -> Lifted:
    n = form.A.shape[1]
    if not any(isinstance(atom, MatrixNorm) for atom, _ in form.costs):
        return Lifted(form, None, n)
    lifts = [
        f.lift()
        if isinstance(f := block.atom, MatrixNorm)
        else (f, sp.eye_array(f.size), sp.csr_array((f.size, 0)), np.zeros(0))
        for block in form.blocks
    ]
    atoms, Ps, Qs, costs = zip(*lifts, strict=True)
    P, Q = (sp.csr_array(sp.block_diag(parts)) for parts in (Ps, Qs))
    blocks = tuple(replace(b, atom=atom) for b, atom in zip(form.blocks, atoms, strict=True))
    conic = replace(form, A=form.A.premultiplied(P).widened(Q), a=P @ form.a, blocks=blocks)
    cost = sp.csr_array(np.concatenate([np.zeros(n), *costs])[None])
    return Lifted(conic.extended(Linear(np.ones(1)), cost, np.zeros(1)), P, n)
