"""How far each unknown should move to meet the equations. A poor choice can only lose a bound."""

import numpy as np

from ..arrays import Array, quotient
from ..atoms import Cone, LinearConstraint, Zero
from ..form import BlockForm
from ..intervals import leading_part

SMALL = 1e-6  # an entry may move as if it were at least this share of the largest
FREE = 1e-2  # the same for the multiplier of an equation, which moves at no cost
CHEAP = 1e-9  # the share of the objective that a whole step may cost


def room_for_point(form: BlockForm, theta: Array, t: Array, held: Array) -> Array:
    """Each unknown's own size, or the distance to its bounds if that is less."""
    A, norms = form.A, form.column_norms
    heaviest = np.max(np.abs(theta) * norms, initial=0.0) or 1.0
    room = np.maximum(np.abs(theta), SMALL * quotient(heaviest, norms))
    alone = (A.widths == 1) & (np.diff(A.sparse.indptr) == 1)
    is_off = np.where(form.has_domain, t > 0, form.mask(LinearConstraint) & (t < 0))
    is_off &= form.where(lambda atom: not isinstance(atom.domain, Cone))
    rows = np.flatnonzero(alone & np.where(held, t == 0, is_off))
    at = A.sparse.indptr[rows]
    np.minimum.at(room, A.sparse.indices[at], np.abs(quotient(t[rows], A.sparse.data[at])))
    return room


def on_totals(form: BlockForm, u: Array) -> Array:
    """``u`` rounded so that it adds up to each total exactly. The largest entry takes the rest."""
    u = u.copy()
    for atom, rows in form.atoms:
        if (totals := atom.totals) is not None:
            table = leading_part(u[rows].reshape(-1, atom.dim), totals[:, None])
            largest = np.arange(atom.units), table.argmax(axis=1)
            table[largest] = 0
            table[largest] = totals - table @ np.ones(atom.dim)
            u[rows] = table.ravel()
    return u


def room_for_multipliers(form: BlockForm, t: Array, u: Array) -> Array:
    """The distance to the edge of the domain, or less where the conjugate bends sharply."""
    room, mu = form.levelled(u), CHEAP * (form.magnitude(t) or np.abs(u) @ np.abs(t)) + 1e-200
    room = np.maximum(np.abs(u), np.where(form.mask(Zero), FREE, SMALL) * room)
    for atom, rows in form.atoms:
        room[rows] = atom.room(u[rows], mu, room[rows])
    return np.where(np.isfinite(room), room, 0.0)
