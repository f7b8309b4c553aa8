"""A solved problem seen along its iterations, or along one variable."""

from __future__ import annotations

from itertools import islice

import numpy as np

from ..arrays import Array, Name
from ..atoms import Constraint
from ..form import BlockForm
from ..repair.incumbent import Incumbent
from ..solvers import newton
from .table import Table


def bounds_by_step(form: BlockForm) -> Table:
    """The best checked bounds after each step of the Newton method."""
    if obstacle := newton.unsupported(form):
        raise ValueError(f"The steps shown are those of solver='newton', which lacks {obstacle}.")
    best, history = Incumbent(form, aim=1e-10), []
    for theta, u in islice(newton.steps(form), 100):
        best.offer(theta, u, "newton")
        history.append(best.bounds.certificate.signed(form.sign))
        if best.is_closed:
            break
    columns = {name: [getattr(c, name) for c in history] for name in ("lower", "upper", "gap")}
    return Table({"step": np.arange(1, len(history) + 1), **columns})


def section(form: BlockForm, theta: Array, variable: str, points: Array) -> dict[Name, Array]:
    """Each term's value and each constraint's excess, as ``variable`` moves through ``points``."""
    if variable not in form.variables:
        known = ", ".join(map(repr, form.variables))
        raise ValueError(f"variable={variable!r} is not one of the whole variables {known}.")
    base = form.assigned({variable: 0 * points[0]}, theta)
    positions = form.variables[variable].ravel()
    unit = np.zeros((len(theta), len(positions)))
    unit[positions, np.arange(len(positions))] = 1
    t, slope = form.arguments(base), form.A.matvec(unit)
    found: dict[Name, Array] = {}
    for block, rows in form:
        atom = block.atom
        if not slope[rows].any() or (isinstance(atom, Constraint) and block.name is None):
            continue
        arguments = (t[rows] + slope[rows] @ point.ravel() for point in points)
        if isinstance(atom, Constraint):
            values = [-atom.slack(x).min() for x in arguments]
        else:
            values = [form.sign * atom.value(x).sum() for x in arguments]
        found[block.owner] = found.get(block.owner, 0.0) + np.array(values)
    return found
