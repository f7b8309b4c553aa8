"""Build the atom for a weighted sum of a nonlinear node's entries."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np

from ..arrays import Array
from ..atoms import (
    Atom,
    Constraint,
    Entropic,
    LogSumExp,
    NegativeLogDet,
    Norm,
    NuclearNorm,
    Piecewise,
    Quadratic,
    RelativeEntropy,
    Rowwise,
    SpectralNorm,
)
from . import internals as cv
from .affine import Affine
from .cones import cone_of
from .expressions import groups_along
from .rules import Match, match
from .squares import Factoring, as_squares

MOST_CLASSES = 100  # a softmax costs the square of this; wider ones go through cones

Read = Callable[..., Affine]


@dataclass(frozen=True, eq=False)
class Loss:
    """An atom, its argument, and where its multipliers go in an array shaped as written.

    The node's domain may ask that more be ``nonnegative``, such as its arguments of weight zero.
    """

    atom: Atom
    argument: Affine
    layout: Array
    factorings: tuple[Factoring, ...] = ()
    nonnegative: tuple[Affine, ...] = ()


def recognize(node: cp.Expression, s: Array, read: Read) -> Loss | None:
    """Return ``Σ s_i node_i`` as an atom, or None to send it through the conic reduction."""
    if (found := match(node)) is None:
        return None
    if not s.all() and not all(t.is_affine() for t in found.arguments):
        return None  # what is inside has a domain whatever its weight
    build = BUILDERS.get(found.family, _rowwise if issubclass(found.family, Rowwise) else None)
    return None if build is None else build(found, found.factor * s, read)


def is_conic_too(atom: Atom) -> bool:
    """Whether a second reading sends the atom through cones, where it may solve better."""
    return not isinstance(atom, Piecewise | Entropic | Constraint)


def _rowwise(found: Match, s: Array, read: Read) -> Loss | None:
    """One unit for each entry of the arguments, whose fields are its weight and the constants."""
    shape = np.broadcast_shapes(*(t.shape for t in found.arguments))
    s = s if found.axis == () else s[groups_along(shape, found.axis)]
    if (s < 0).any():  # no atom is concave
        return None
    numbers = (cv.dense(getattr(c, "value", c)).item() for c in found.constants)
    atom = found.family(s[s != 0], *(np.full(np.count_nonzero(s), x) for x in numbers))  # type: ignore[call-arg]
    t = Affine.stack([read(argument, shape) for argument in found.arguments])
    if atom.dim == 1 and s.all():
        return Loss(atom, t, layout(np.arange(len(s)), shape))
    rows = np.arange(t.size).reshape(atom.dim, -1).T
    idle = () if atom.domain is None or s.all() else (t.take(rows[s == 0].ravel()),)
    places = layout(np.flatnonzero(np.repeat(s, atom.dim)), shape + (atom.dim,) * (atom.dim > 1))
    return Loss(atom, t.take(rows[s != 0].ravel()), places, nonnegative=idle)


def _divergence(found: Match, s: Array, read: Read) -> Loss | None:
    """Where ``y`` is the constant 0, so must ``x`` be, which no iteration finds by itself."""
    if (loss := _rowwise(found, s, read)) is None:
        return None
    t = loss.argument
    is_zero = (t.offset == 0) & (np.bincount(t.rows, minlength=t.size) == 0)
    if not len(at := 2 * np.flatnonzero(is_zero[1::2])):
        return loss
    return replace(loss, nonnegative=(*loss.nonnegative, -t.take(at)))


def grouped(found: Match, s: Array, read: Read) -> tuple[Affine, Array]:
    """The argument group by group, without the groups of weight zero; and its layout."""
    (expr,) = found.arguments
    order = np.argsort(groups_along(expr.shape, found.axis), kind="stable")
    kept = order.reshape(len(s), -1)[s != 0].ravel()
    return read(expr).take(kept), layout(kept, expr.shape)


def _log_sum_exp(found: Match, s: Array, read: Read) -> Loss | None:
    if not 2 <= (classes := found.arguments[0].size // len(s)) <= MOST_CLASSES:
        return None
    return Loss(LogSumExp(s[s != 0], classes), *grouped(found, s, read))


def _squares(found: Match, s: Array, read: Read) -> Loss | None:
    if not found.constants:
        return _rowwise(found, s, read)
    weights, t, factorings = as_squares(found.arguments[0], s.item() / 2 * found.constants[0].value)
    loss = _rowwise(Match(Quadratic, (t,)), 2 * weights, read)
    return loss and replace(loss, factorings=factorings)


def _norm(found: Match, s: Array, read: Read) -> Loss | None:
    (expr,), (p,) = found.arguments, found.constants
    if p == np.inf:  # its conic form is linear, which suits every solver
        return None
    groups = groups_along(expr.shape, found.axis).max() + 1
    s = np.broadcast_to(s, groups)  # a mixed norm has one weight for all
    atom = Norm(s[s != 0], np.full(np.count_nonzero(s), float(p)), int(expr.size // groups))
    return Loss(atom, *grouped(found, s, read))


def _matrix_norm(found: Match, s: Array, read: Read) -> Loss | None:
    if len(shape := found.arguments[0].shape) != 2:
        return None
    return Loss(found.family(s[s != 0], *shape), *grouped(found, s, read))  # type: ignore[call-arg]


def _log_det(found: Match, s: Array, read: Read) -> Loss | None:
    """Of the symmetric part, as in CVXPY. With no weight, the conic form keeps the domain."""
    if not s.any():
        return None
    cone, minus_t, shaped = cone_of(cp.PSD(found.arguments[0]))  # type: ignore[misc]
    return Loss(NegativeLogDet(s, cone.rank), -read(minus_t), shaped)


# For the families that are not built row by row.
BUILDERS: dict[type[Atom], Callable[[Match, Array, Read], Loss | None]] = {
    Quadratic: _squares,
    RelativeEntropy: _divergence,
    LogSumExp: _log_sum_exp,
    Norm: _norm,
    NuclearNorm: _matrix_norm,
    SpectralNorm: _matrix_norm,
    NegativeLogDet: _log_det,
}


def layout(kept: Array, shape: tuple[int, ...]) -> Array:
    """An array that numbers the ``kept`` entries in order, and holds −1 elsewhere."""
    positions = np.full(shape, -1, dtype=np.int32)
    positions.reshape(-1)[kept] = np.arange(len(kept))
    return positions
