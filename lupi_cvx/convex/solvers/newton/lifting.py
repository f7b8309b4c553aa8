"""The form as the method takes it.

A matrix norm becomes a semidefinite cone, on unknowns of its own. Short second-order cones and
norms are padded with zeros to one length, so that a step treats them all as one stack.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ...arrays import Array
from ...atoms import Atom, Linear, MatrixNorm, Norm, SecondOrderCone
from ...form import BlockForm

PADDING = 4000  # entries of the scalings; they cost a step about as much as one more stack does

Lengths = dict[tuple[type, int], int]  # what to pad to, by the type and the length of a cone


class Lifted(NamedTuple):
    """``form`` has the rows ``P t``, and perhaps one more for the cost of the new unknowns."""

    form: BlockForm
    P: sp.csr_array | None
    unknowns: int

    def restored(self, theta: Array, u: Array) -> tuple[Array, Array]:
        if self.P is None:
            return theta, u
        return theta[: self.unknowns], self.P.T @ u[: self.P.shape[0]]


def lifted(form: BlockForm) -> Lifted:
    form, P, n = with_matrix_cones(form)
    lengths = _common_lengths(form)
    if any(dim != length for (_, dim), length in lengths.items()):
        form, pad = _padded(form, lengths)
        P = pad if P is None else pad[:, :-1] @ P
    return Lifted(form, P, n)


def with_matrix_cones(form: BlockForm) -> Lifted:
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
    conic = _mapped(form, atoms, P)
    conic = replace(conic, A=conic.A.widened(Q))
    cost = sp.csr_array(np.concatenate([np.zeros(n), *costs])[None])
    return Lifted(conic.extended(Linear(np.ones(1)), cost, np.zeros(1)), P, n)


def _padded(form: BlockForm, lengths: Lengths) -> tuple[BlockForm, sp.csr_array]:
    """The padded form, and the map onto its rows."""
    atoms, places, height = [], [], 0
    for block in form.blocks:
        f = block.atom
        if (length := lengths.get((type(f), f.dim), f.dim)) != f.dim:
            f = replace(f, length=length)  # type: ignore[call-arg]
        places.append(height + np.arange(f.size).reshape(-1, length)[:, : block.atom.dim].ravel())
        atoms.append(f)
        height += f.size
    m = len(form.a)
    P = sp.csr_array((np.ones(m), (np.concatenate(places), np.arange(m))), shape=(height, m))
    return _mapped(form, atoms, P), P


def _common_lengths(form: BlockForm) -> Lengths:
    lengths: Lengths = {}
    for kind in (Norm, SecondOrderCone):
        length = 0
        for f in sorted((f for f, _ in form.atoms if type(f) is kind), key=lambda f: -f.dim):
            if length < f.dim or f.units * (length**2 - f.dim**2) > PADDING:
                length = f.dim
            lengths[kind, f.dim] = length
    return lengths


def _mapped(form: BlockForm, atoms: Sequence[Atom], P: sp.csr_array) -> BlockForm:
    blocks = tuple(replace(b, atom=atom) for b, atom in zip(form.blocks, atoms, strict=True))
    return replace(form, A=form.A.premultiplied(P), a=P @ form.a, blocks=blocks)
