"""The KKT conditions row by row, and the duality gap term by term."""

from __future__ import annotations

import numpy as np

from ..arrays import Array, Name
from ..atoms import Atom, Constraint
from ..form import Block, BlockForm, gather
from .activity import binding
from .table import Table


def named_block(form: BlockForm, name: Name, source: str = "name is") -> tuple[Block, slice]:
    """The block whose multiplier has this key; ``source`` opens the error if there is none."""
    if name in form.names.rows:
        label, k = form.names.rows[name]
        block, rows = form.named[label]
        one = Block(type(block.atom)(1), label, name, np.zeros((), int))  # type: ignore[call-arg]
        return one, slice(rows.start + k, rows.start + k + 1)
    if name not in form.named:
        known = ", ".join(map(repr, [*form.named, *form.names.rows][:12]))
        raise ValueError(f"{source} {name!r}, but the problem's multipliers are named {known}.")
    return form.named[name]


def multipliers(form: BlockForm, u: Array) -> dict[Name, Array]:
    """``u`` in the shapes of the user's constraints and terms, where it is known."""
    return {
        block.name: gather(block.atom.multiplier(u[rows]), block.layout)
        for block, rows in form
        if block.name is not None and block.layout is not None and not np.isnan(u[rows]).any()
    }


def fenchel_gap(atom: Atom, t: Array, u: Array) -> Array:
    """``f(t) + f*(u) − u't`` for each unit: never negative, and zero at the optimum."""
    return atom.value(t) + atom.conjugate(atom.clip(u)) - (u * t).reshape(-1, atom.dim).sum(axis=1)


def gaps_by_owner(form: BlockForm, theta: Array, u: Array) -> dict[Name, float]:
    t, gaps = form.arguments(theta), dict[Name, float]()
    for block, rows in form:
        gap = float(fenchel_gap(block.atom, t[rows], u[rows]).sum())
        gaps[block.owner] = gaps.get(block.owner, 0.0) + gap
    return gaps


def kkt_table(form: BlockForm, theta: Array, u: Array, name: Name) -> Table:
    """One line for each row of the named constraint or term."""
    block, rows = named_block(form, name)
    atom, t = block.atom, form.arguments(theta)
    by_entry = atom.dim == 1 and block.layout is not None
    columns = {"row": np.flatnonzero(block.layout >= 0) if by_entry else np.arange(atom.units)}  # type: ignore[operator]
    if name in form.names.rows or name in form.names.constraints:
        columns["row"] = np.array(form.names.constraints.get(name, [name]))
    if isinstance(atom, Constraint):
        columns["slack"] = atom.slack(t[rows])
    else:
        columns["value"] = atom.value(t[rows])
        if by_entry:
            columns["argument"] = t[rows]

    def binds(slack: Array, multiplier: Array) -> Array:
        whole = np.zeros((2, len(u)))
        whole[:, rows] = slack, multiplier
        return binding(form, theta, u, *whole)[rows]

    role = atom.roles(t[rows], u[rows], binds)
    shown = atom.multiplier(u[rows]).reshape(atom.units, -1)
    multiplier = shown[:, 0] if shown.shape[1] == 1 else np.linalg.norm(shown, axis=1)
    gap = fenchel_gap(atom, t[rows], u[rows])
    return Table({**columns, "multiplier": multiplier, "gap": gap, "role": role})
