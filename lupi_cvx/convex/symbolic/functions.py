"""The functions in which atoms and their conjugates are written.

The conjugate of ``s·f`` is the perspective ``s·f*(u/s)``. Where the weight ``s`` is itself a
multiplier, or zero, CVXPY needs that as one function of both, so several come in that form.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.linalg as la

from .algebra import SCALAR, Call, Expr, Function, Scale, Shape, Term
from .printing import show, sized
from .spelling import dense, is_positive, value_of, value_of_scale
from .typeset import (
    ENTRYWISE,
    POWER,
    PRODUCT,
    WHOLE,
    Formula,
    exponent,
    formula,
    product,
    raised,
    subscripted,
)

LARGEST_INVERSE = 2000  # the order of a matrix, above which it is not factored to be inverted

# What a reader cannot be expected to know, by what appears in a formula. Words are in quotes.
DEFINITIONS = {
    "huber(": "huber(t, d) = t²' where '|t| ≤ d', and '2d|t| − d²' elsewhere'",
    "clip(": "clip(t, a, b) = min(max(t, a), b)",
    "rownorms(": "rownorms(T, p)' holds the 'p'-norm of each row; 'p = 2' if it is left out'",
    "rowlogsumexp(": "rowlogsumexp(T)' holds 'log(Σ exp(t))' for each row 't",
    "softmax(": "softmax(t) = exp(t)/Σ exp(t)', which 'rowsoftmax' takes of each row'",
    "sigmoid(": "sigmoid(t) = 1/(1 + exp(−t))",
    "vec(": "vec' stacks the columns of a matrix'",
    "mat(": "mat(t, m, n)' cuts 't' into the 'n' columns of a matrix'",
    "‖₂": "‖T‖₂' is the largest singular value'",
    "‖_*": "‖T‖_*' is the sum of the singular values'",
    "ExpCone": "ExpCone' is the closure of 'y·exp(x/y) ≤ z,  y > 0'; a star marks the dual cone'",
    "PowCone": "PowCone(a)' is 'log(|z|) ≤ a·log(x) + (1 − a)log(y)'; a star marks the dual cone'",
}


def called(function: Function, shape: Shape, *args: Expr) -> Expr:
    return Expr(shape, (Term(Scale(), (), Call(function, args)),))


def entrywise(function: Function, *args: Expr) -> Expr:
    """The function of each entry. What is the same in every entry is worked out once."""
    shape = max(x.shape[0] for x in args), max(x.shape[1] for x in args)
    scalars = [each for x in args if (each := x.uniform) is not None]
    if len(scalars) == len(args):
        return called(function, SCALAR, *scalars).spread(shape)
    return called(function, shape, *(x.spread(shape) for x in args))


def _plain(template: str, spell: Callable[..., Any] | None = None) -> Callable[..., Expr]:
    """An entrywise function that is printed by filling a template."""
    function = Function(lambda *args: formula(template, *map(show, args)), spell)
    return lambda *args: entrywise(function, *args)


_exp = _plain("exp({})", cp.exp)
_log = _plain("log({})", cp.log)
_positive_part = _plain("max(0, {})", cp.pos)
negative_part = _plain("min(0, {})")
sigmoid = _plain("sigmoid({})")
sign = _plain("sign({})")
huber = _plain("huber({}, {})")
clip = _plain("clip({}, {}, {})")


def exp(x: Expr) -> Expr:
    return _exp(x) if x.terms else x + 1


def log(x: Expr) -> Expr:
    return _log(x) if (x - 1).terms else x - 1


def positive_part(x: Expr) -> Expr:
    return _positive_part(x) if x.terms else x


def _even(x: Expr) -> tuple[Scale, Expr]:
    """A positive factor and the rest, for a function that ignores the sign of its argument."""
    common, rest = x.factored()
    is_tidy = len(x.grouped()) == 1 or all(t.scale.is_as_large(common) for t in x.terms)
    sources = (symbol.source for symbol in Expr.of(common).symbols())
    is_signed = all(p is None or p.is_nonneg() or p.is_nonpos() for p in sources)
    if not (is_tidy and is_signed and value_of_scale(common)):
        return Scale(), x if common.number > 0 else -x
    return common.times(Scale(np.sign(value_of_scale(common)))), rest


def _shared_number(x: Expr) -> tuple[Scale, Expr]:
    """A positive number that every term has as a factor, and the rest."""
    sizes = {abs(term.scale.number) for term in x.terms}
    common = Scale(sizes.pop() if len(sizes) == 1 else 1.0)
    return common, x.scaled(common.power(-1))


def _length(x: Expr) -> Formula:
    """``‖x‖``, which for a matrix says that it is Frobenius's."""
    if x.shape == SCALAR:
        return formula("|{}|", show(x))
    return formula("‖{}‖" if 1 in x.shape else "‖{}‖_F", sized(x))


def _squared_length(x: Expr) -> Formula:
    return formula("{}²", show(x).at(WHOLE) if x.shape == SCALAR else _length(x), level=POWER)


def _sum_of_sizes(x: Expr) -> Formula:
    if 1 in x.shape:
        return formula("‖{}‖₁", sized(x))
    return formula("Σ |{}|", sized(x), level=ENTRYWISE)


_SQUARE = Function(
    lambda x: raised(show(x), 2), cp.square, Function(_squared_length, cp.sum_squares)
)
_ABSOLUTE = Function(lambda x: formula("|{}|", show(x)), cp.abs, Function(_sum_of_sizes, cp.norm1))


def square(x: Expr) -> Expr:
    common, rest = _even(x)
    return entrywise(_SQUARE, rest).scaled(common.power(2)) if x.terms else x


def absolute(x: Expr) -> Expr:
    common, rest = _even(x)
    return entrywise(_ABSOLUTE, rest).scaled(common) if x.terms else x


def power(x: Expr, p: float) -> Expr:
    if not x.terms and p > 0:
        return x
    if p in (1, -1):
        common, rest = _shared_number(x)
        return x if p == 1 else entrywise(_RECIPROCAL, rest).scaled(common.power(-1))
    function = Function(lambda x: raised(show(x), p), lambda x: cp.power(x, p, approx=_is_short(p)))
    return entrywise(function, x)


_RECIPROCAL = Function(lambda x: formula("1/{}", show(x).at(POWER), level=ENTRYWISE), cp.inv_pos)


def _is_short(p: float) -> bool:
    """Whether CVXPY's second-order cones give this exponent exactly."""
    return float(Fraction(p).limit_denominator(32)) == p and abs(p) <= 16


def norm(x: Expr, p: float = 2, shape: Shape = SCALAR) -> Expr:
    """The p-norm of all the entries, or of each row if ``shape`` is a column."""

    def shown(x: Expr) -> Formula:
        if shape != SCALAR:
            order = formula("") if p == 2 else formula(", {}", _order(p))
            return formula("rownorms({}{})", sized(x), order)
        if p == 2 or x.shape == SCALAR:
            return _length(x)
        bars = formula("‖{}‖", sized(x if 1 in x.shape else x.reshaped((x.size, 1))))
        if p == np.inf or p % 1:
            below = _order(p)
            mark = "∞" if p == np.inf else f"_({below.text})"
            return Formula(bars.text + mark, f"{bars.latex}_{{{below.latex}}}", POWER)
        return subscripted(bars, str(int(p)))

    def spelled(x: Any) -> Any:
        rows = cp.vec(x, "F")[None] if shape == SCALAR else x
        if p in (1, 2, np.inf):
            return cp.norm(rows, p, axis=1)
        return cp.hstack([cp.pnorm(row, p, approx=_is_short(p)) for row in rows])

    common, rest = _even(x)
    return called(Function(shown, spelled), shape, rest).scaled(common) if x.terms else Expr(shape)


def _order(p: float) -> Formula:
    return Formula("∞", r"\infty") if p == np.inf else exponent(p)


def _of_matrix(template: str, spell: Callable[..., Any] | None, even: bool) -> Callable[..., Expr]:
    function = Function(lambda x: formula(template, sized(x)), spell)

    def of(x: Expr) -> Expr:
        common, rest = _even(x) if even else (Scale(), x)
        return called(function, SCALAR, rest).scaled(common)

    return of


spectral_norm = _of_matrix("‖{}‖₂", cp.sigma_max, even=True)
nuclear_norm = _of_matrix("‖{}‖_*", cp.normNuc, even=True)
log_det = _of_matrix("log det({})", cp.log_det, even=False)


def log_sum_exp(x: Expr, shape: Shape) -> Expr:
    """Over all the entries, or over each row if ``shape`` is a column."""
    if shape == SCALAR:
        return log(exp(x).total())
    return called(Function(lambda x: formula("rowlogsumexp({})", sized(x)), None), shape, x)


def softmax(x: Expr, shape: Shape) -> Expr:
    template = "softmax({})" if shape == SCALAR else "rowsoftmax({})"
    return called(Function(lambda x: formula(template, sized(x)), None), x.shape, x)


def inverse(x: Expr) -> Expr:
    function = Function(lambda x: formula("{}⁻¹", sized(x).at(WHOLE), level=POWER), None)
    return called(function, x.shape, x)


def _bound(cost: Any, weight: Any) -> Any:
    """``cost``, through a new variable if a weight can be zero: rounding ruins its value there."""
    if weight.is_constant() and (weight.value > 0).all():
        return cost
    bound = cp.Variable(cost.shape)
    return bound, [cost <= bound if cost.is_convex() else cost >= bound]


_RELATIVE_ENTROPY = Function(
    lambda x, s: show(x * log(x / s)), lambda x, s: _bound(cp.rel_entr(x, s), s)
)


def x_log_x(x: Expr, s: Expr) -> Expr:
    """``x∘log(x/s)``."""
    return entrywise(_RELATIVE_ENTROPY, x, s) if x.terms else x


def weighted_log(x: Expr, s: Expr) -> Expr:
    """``s∘log(x/s)``."""
    return _perspective(
        lambda x, s: s * log(x / s), lambda x, s: _bound(-cp.rel_entr(s, x), s), x, s
    )


def weighted_exp(x: Expr, s: Expr) -> Expr:
    """``s∘exp(x/s)``."""

    def spelled(x: Any, s: Any) -> Any:
        above = cp.Variable(x.shape)
        return above, [cp.ExpCone(x, s, above)]

    return _perspective(lambda x, s: s * exp(x / s), spelled, x, s)


def weighted_power(x: Expr, s: Expr, p: float) -> Expr:
    """``s∘(x/s)^p``, where ``x ≥ 0``."""
    return _perspective(lambda x, s: s * power(x / s, p), partial(_power_cone, p), x, s)


def _power_cone(p: float, x: Any, s: Any) -> Any:
    value, base = cp.Variable(x.shape), cp.Variable(x.shape)
    ends = (value, s, base, 1 / p) if p > 1 else (base, s, value, p)
    *sides, share = ends if p > 0 else (value, base, s, 1 / (1 - p))
    cone = cp.PowCone3D(*(cp.vec(side, "F") for side in sides), share)
    return value, [cone, base >= x if p > 1 else base <= x]


def _perspective(
    written: Callable[[Expr, Expr], Expr], spelled: Callable[..., Any], x: Expr, s: Expr
) -> Expr:
    if is_positive(s):
        return written(x, s)
    common, s = _shared_number(s)  # a perspective is homogeneous
    function = Function(lambda x, s: show(written(x, s)), spelled)
    return entrywise(function, x.scaled(common.power(-1)), s).scaled(common)


def squares_over(x: Expr, s: Expr) -> Expr:
    """``Σ x²/s``."""
    if is_positive(s):
        return (square(x) / s).total()
    (common, x), (below, s) = _even(x), _shared_number(s)
    common = common.power(2).times(below.power(-1))
    if s.uniform is None:
        function = Function(
            lambda x, s: show(square(x) / s), lambda x, s: _power_cone(2, cp.abs(x), s)
        )
        return entrywise(function, x, s).total().scaled(common)
    return _squared_over(_squared_length, lambda x: x, s.uniform, x).scaled(common)


def quadratic_form(x: Expr, P: Expr, s: Expr, inverted: bool = False) -> Expr:
    """``x'Px/s``, or the same with the inverse of ``P``."""

    def shown(x: Expr, P: Expr) -> Formula:
        left = formula("{}ᵀ", sized(x).at(WHOLE), level=POWER)
        return product(product(left, sized(inverse(P) if inverted else P)), sized(x))

    def root(x: Any, P: Any) -> Any:
        if inverted:
            return la.solve_triangular(la.cholesky(dense(P.value)), np.eye(x.size), "T") @ x
        eigenvalues, Q = la.eigh(dense(P.value))
        return (Q * np.sqrt(np.maximum(eigenvalues, 0))).T @ x

    def spelled(x: Any, P: Any) -> Any:
        if not inverted:
            return cp.quad_form(cp.vec(x, "F"), cp.psd_wrap(P))
        return cp.sum_squares(root(x, P)) if P.is_constant() else cp.matrix_frac(x, P)

    (of_x, x), (of_P, P) = _even(x), _shared_number(P)
    common = of_x.power(2).times(of_P.power(-1 if inverted else 1))
    if is_positive(s):
        return called(Function(shown, spelled), SCALAR, x, P).scaled(common) / s
    return _squared_over(shown, root, s, x, P).scaled(common)


def _squared_over(
    shown: Callable[..., Formula], root: Callable[..., Any], s: Expr, *args: Expr
) -> Expr:
    """``‖root(args)‖²/s`` for a scalar ``s``."""
    common, s = _shared_number(s)
    function = Function(
        lambda s, *args: formula(
            "{}/{}", shown(*args).at(PRODUCT), show(s).at(POWER), level=ENTRYWISE
        ),
        lambda s, *args: _bound(cp.quad_over_lin(root(*args), cp.sum(s)), s),
    )
    return called(function, SCALAR, s, *args).scaled(common.power(-1))


def is_invertible(P: Expr) -> bool:
    """Whether ``P`` is safely positive definite, with any multipliers in it at 1."""
    if P.shape[0] > LARGEST_INVERSE:
        return False
    M = value_of(P, lambda symbol: np.ones(symbol.shape))
    if not (M.diagonal() > 0).all():
        return False
    M = M / np.sqrt(np.outer(M.diagonal(), M.diagonal()))
    factor, failure = la.lapack.dpotrf(M)
    return not failure and la.lapack.dpocon(factor, la.norm(M, 1))[0] > 1e-10
