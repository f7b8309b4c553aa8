"""Sums of linear maps applied to symbols, with their adjoints.

Everything is a matrix, as in a textbook: a vector is a column, and a scalar is 1 by 1.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from .typeset import Formula

Shape = tuple[int, int]
SCALAR = (1, 1)


@dataclass(eq=False)
class Symbol:
    """A constant, which has a ``value``, or an unknown.

    It is named late, once it is known which letters the user has taken. ``source`` is its CVXPY
    expression; a constant has one only if it is a Parameter, whose value may change.
    """

    shape: Shape
    wishes: tuple[str, ...] = ()
    rank: int = 0  # the lower, the earlier it chooses a name
    meaning: str = ""
    value: Any = None
    source: Any = None
    symmetric: bool = False
    name: Formula = Formula("?", "?")  # noqa: RUF009


@dataclass(frozen=True, eq=False)
class Function:
    """The way to print a call, from `Expr` arguments, and to say it in CVXPY, from matrices.

    ``spell`` may return the constraints on any new variables too, and is None for a function that
    no dual holds. ``summed`` is a better way to write the sum of the entries.
    """

    show: Callable[..., Formula]
    spell: Any
    summed: Function | None = None


class Call(NamedTuple):
    function: Function
    args: tuple[Expr, ...]


class Map(NamedTuple):
    """A linear map from matrices of shape ``source``.

    times, over    entry by entry, by the ``operand``
    left, right    the matrix product, with the ``operand`` on that side
    inner, spread  the inner product with the ``operand``; a scalar in every entry
    slice, embed   with the ``operand`` (axis, start, stop): take that range; pad it with zeros
    transpose, reshape (by columns), diag (of a vector), diagonal (of a matrix)
    """

    kind: str
    source: Shape
    operand: Any = None


class Scale(NamedTuple):
    """A number times powers of constant scalars."""

    number: float = 1.0
    powers: tuple[tuple[Symbol | Expr, Fraction], ...] = ()

    def times(self, other: Scale) -> Scale:
        powers = dict(self.powers)
        for base, power in other.powers:
            powers[base] = powers.get(base, Fraction()) + power
        return Scale(self.number * other.number, tuple((b, p) for b, p in powers.items() if p))

    def power(self, p: int | Fraction) -> Scale:
        return Scale(float(self.number**p), tuple((base, own * p) for base, own in self.powers))

    def is_as_large(self, other: Scale) -> bool:
        """Whether the two are equal but for their signs."""
        is_close = math.isclose(abs(self.number), abs(other.number), rel_tol=1e-12)
        return is_close and set(self.powers) == set(other.powers)


class Term(NamedTuple):
    """``scale`` times ``maps``, the outermost first, applied to ``leaf`` or to the number 1."""

    scale: Scale
    maps: tuple[Map, ...] = ()
    leaf: Symbol | Call | None = None

    @property
    def outer(self) -> str:
        return self.maps[0].kind if self.maps else ""

    @property
    def inner(self) -> Expr:
        """The term without its outermost map."""
        return Expr(self.maps[0].source, (self._replace(maps=self.maps[1:]),))

    def parts(self) -> Iterator[Symbol | Expr]:
        yield from (base for base, _ in self.scale.powers)
        yield from (m.operand for m in self.maps if isinstance(m.operand, Expr))
        if self.leaf is not None:
            yield from self.leaf.args if isinstance(self.leaf, Call) else [self.leaf]

    @property
    def is_constant(self) -> bool:
        return all(
            part.is_constant if isinstance(part, Expr) else part.value is not None
            for part in self.parts()
        )


@dataclass(frozen=True)
class Expr:
    """A sum of terms. ``*`` and ``/`` work entry by entry, and a scalar is broadcast."""

    shape: Shape
    terms: tuple[Term, ...] = ()

    @classmethod
    def of(cls, x: Expr | Symbol | Scale | float) -> Expr:
        if isinstance(x, Expr):
            return x
        if not isinstance(x, Symbol):
            return cls.sum(SCALAR, [Term(x if isinstance(x, Scale) else Scale(float(x)))])
        if x.shape == SCALAR and x.value is not None:
            return cls.of(Scale(1.0, ((x, Fraction(1)),)))
        return cls(x.shape, (Term(Scale(), (), x),))

    @classmethod
    def sum(cls, shape: Shape, terms: Iterable[Term]) -> Expr:
        """The sum, with like terms collected."""
        collected: dict[object, Term] = {}
        for term in terms:
            key = term.maps, term.leaf, frozenset(term.scale.powers)
            if key in collected:
                number = collected[key].scale.number + term.scale.number
                term = term._replace(scale=Scale(number, term.scale.powers))
            collected[key] = term
        return cls(shape, tuple(term for term in collected.values() if term.scale.number))

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def is_constant(self) -> bool:
        return all(term.is_constant for term in self.terms)

    @property
    def uniform(self) -> Expr | None:
        """The scalar that stands in every entry, if there is one."""
        if self.shape == SCALAR:
            return self
        if any(term.outer != "spread" for term in self.terms):
            return None
        return Expr(SCALAR, tuple(term.inner.terms[0] for term in self.terms))

    def symbols(self) -> Iterator[Symbol]:
        for part in (part for term in self.terms for part in term.parts()):
            yield from part.symbols() if isinstance(part, Expr) else [part]

    def where(self, keep: Callable[[Term], bool]) -> Expr:
        return Expr(self.shape, tuple(filter(keep, self.terms)))

    def scaled(self, scale: Scale) -> Expr:
        return Expr.sum(self.shape, (t._replace(scale=scale.times(t.scale)) for t in self.terms))

    def factored(self) -> tuple[Scale, Expr]:
        """The factor that the unknowns share, with the sign that most have, and the rest."""
        scales = [t.scale for t in self.where(lambda t: not t.is_constant).terms or self.terms]
        is_shared = scales and all(scale.is_as_large(scales[0]) for scale in scales)
        common = Scale(abs(scales[0].number), scales[0].powers) if is_shared else Scale()
        shared = (p for p in common.powers if all(p in t.scale.powers for t in self.terms))
        numbers, common = [t.scale.number for t in self.terms], Scale(common.number, tuple(shared))
        if _digits(x / common.number for x in numbers) > _digits(numbers):
            common = Scale(1.0, common.powers)
        if sum(math.copysign(1, scale.number) for scale in scales) < 0:
            common = Scale(-common.number, common.powers)
        return common, self.scaled(common.power(-1))

    def grouped(self) -> list[tuple[Map | None, Expr]]:
        """Each outermost map with the sum that it acts on; None with a term that has no map."""
        groups: dict[object, list[Term]] = {}
        for k, term in enumerate(self.terms):
            key: object = term.maps[0] if term.outer not in ("", "spread") else k
            if term.outer == "inner" and term.maps[0].operand.is_constant:  # as in an objective
                own = key, frozenset(term.scale.powers)
                is_shared = not term.is_constant or any(
                    own == (t.maps[0], frozenset(t.scale.powers)) and not t.is_constant
                    for t in self.terms
                    if t.maps
                )
                key = k if isinstance(term.leaf, Call) else own if is_shared else (key, frozenset())
            groups.setdefault(key, []).append(term)
        return [
            (m[0], Expr(m[0].source, tuple(term.inner.terms[0] for term in group)))
            if (m := group[0].maps)
            else (None, Expr(self.shape, tuple(group)))
            for group in groups.values()
        ]

    def image(self, m: Map, shape: Shape) -> Expr:
        """The inverse of `grouped`: ``m`` on each term, with nothing simplified."""
        return Expr(shape, tuple(term._replace(maps=(m, *term.maps)) for term in self.terms))

    def _mapped(
        self,
        kind: str,
        shape: Shape,
        operand: Any = None,
        rule: Callable[[Term], Expr | None] = lambda term: None,
    ) -> Expr:
        """Apply a map to each term that ``rule`` has no simpler form for."""
        common, operand = operand.factored() if _is_product(operand) else (Scale(), operand)
        common, outer = common.power(-1 if kind == "over" else 1), Map(kind, self.shape, operand)
        terms: list[Term] = []
        for term in self.terms:
            simpler = rule(term)
            if kind == "right" and term.outer == "left":  # one order, so that like terms meet
                simpler = (term.maps[0].operand @ (term.inner @ operand)).scaled(common)
            mapped = Term(common.times(term.scale), (outer, *term.maps), term.leaf)
            terms += [mapped] if simpler is None else simpler.terms
        return Expr.sum(shape, terms)

    def __neg__(self) -> Expr:
        return self.scaled(Scale(-1.0))

    def __add__(self, other: Expr | float) -> Expr:
        a, b = _alike(self, other)
        return Expr.sum(a.shape, a.terms + b.terms)

    def __sub__(self, other: Expr | float) -> Expr:
        return self + -Expr.of(other)

    def __rsub__(self, other: float) -> Expr:
        return Expr.of(other) - self

    def __rmul__(self, other: float) -> Expr:
        return Expr.of(other) * self

    def __mul__(self, other: Expr | float) -> Expr:
        a, b = _alike(self, other)
        for c, x in ((a, b), (b, a)):
            if (scale := _as_scale(c)) is not None:
                return x.scaled(scale)
        if a.uniform is not None and b.uniform is not None and a.shape != SCALAR:
            return (a.uniform * b.uniform).spread(a.shape)
        c, x = (b, a) if b.is_constant and not a.is_constant else (a, b)
        return x._mapped("times", x.shape, c.uniform or c, _undoing("over", c))

    def __truediv__(self, other: Expr | float) -> Expr:
        x, c = _alike(self, other)
        if (scale := _as_scale(c)) is not None and scale.number:
            return x.scaled(scale.power(-1))
        return x._mapped("over", x.shape, c.uniform or c, _undoing("times", c))

    def __matmul__(self, other: Expr) -> Expr:
        shape = self.shape[0], other.shape[1]
        if SCALAR in (self.shape, other.shape):
            return self * other
        if shape == SCALAR:
            return self.T.dot(other)
        for a, b in (self, other), (other, self):
            if len(a.terms) == 1 and a.terms[0].outer == "diag" and (k := a.terms[0].inner.uniform):
                return k * b
        if other.is_constant and not self.is_constant:
            return self._mapped("right", shape, other)
        return other._mapped("left", shape, self)

    def dot(self, other: Expr) -> Expr:
        """The inner product ``⟨self, other⟩``."""
        a, b = _alike(self, other)
        c, x = (b, a) if b.is_constant and not a.is_constant else (a, b)
        if x.shape == SCALAR or not (c.terms and x.terms):
            return (c * x).uniform or Expr(SCALAR)
        if x.shape[0] == 1:
            return c.T.dot(x.T)
        for whole, rest in ((c, x), (x, c)):
            if (each := whole.uniform) is not None:
                return each * rest.total()
        if len(c.terms) == 1 and c.terms[0].outer in ("reshape", "diag", "embed"):
            return c.terms[0].inner.dot(x.adjoint(c.terms[0].maps[0]))
        return x._mapped("inner", SCALAR, c)

    def total(self) -> Expr:
        """The sum of the entries."""
        if (each := self.uniform) is not None:
            return self.size * each
        if self.shape[0] == 1:
            return self.T.total()
        calls = self.where(lambda term: isinstance(term.leaf, Call))
        if 0 < len(calls.terms) < len(self.terms):
            return calls.total() + (self - calls).total()

        def simpler(term: Term) -> Expr | None:
            if term.outer == "reshape" or (term.outer == "transpose" and self.shape[1] > 1):
                return term.inner.total()
            if term.outer == "times" and term.inner.uniform is None:
                return term.maps[0].operand.dot(term.inner)
            if not term.maps and isinstance(term.leaf, Call) and term.leaf.function.summed:
                call = Call(term.leaf.function.summed, term.leaf.args)
                return Expr(SCALAR, (term._replace(leaf=call),))
            return None

        return self._mapped("inner", SCALAR, ones(self.shape), simpler)

    def sums(self, shape: Shape) -> Expr:
        """The sum of all the entries, or of each row if ``shape`` is a column, or no sum."""
        if shape in (self.shape, SCALAR):
            return self if shape == self.shape else self.total()
        return self @ ones((self.shape[1], 1))

    def spread(self, shape: Shape) -> Expr:
        """Broadcast to ``shape``."""
        if (each := self.uniform) is not None:
            return each if shape == SCALAR else each._mapped("spread", shape)
        x = ones((shape[0], 1)) @ self if self.shape[0] < shape[0] else self
        return x @ ones((1, shape[1])) if self.shape[1] < shape[1] else x

    @property
    def T(self) -> Expr:
        shape = self.shape[::-1]

        def simpler(term: Term) -> Expr | None:
            is_symmetric = getattr(term.leaf, "symmetric", False)
            if term.outer == "diag" or (is_symmetric and not term.maps):
                return Expr(shape, (term,))
            if is_symmetric and all(m.kind == "slice" for m in term.maps) and shape[0] > 1:
                return term.inner.T.sliced(1 - term.maps[0].operand[0], *term.maps[0].operand[1:])
            if term.outer == "transpose":
                return term.inner
            if term.outer not in ("spread", "times", "over", "left", "right", "embed"):
                return None
            kind, _, operand = term.maps[0]
            kind = {"left": "right", "right": "left"}.get(kind, kind)
            operand = (1 - operand[0], *operand[1:]) if kind == "embed" else operand and operand.T
            return term.inner.T._mapped(kind, shape, operand)

        return self if shape == SCALAR else self._mapped("transpose", shape, rule=simpler)

    def reshaped(self, shape: Shape) -> Expr:
        if shape == self.shape or (1 in shape and shape == self.shape[::-1]):
            return self if shape == self.shape else self.T
        if 1 in (self.shape[0], shape[0]):  # only columns are stacked and cut
            return self.T.reshaped(shape) if shape[0] > 1 else self.reshaped(shape[::-1]).T

        def simpler(term: Term) -> Expr | None:
            if term.outer == "spread":
                return term.inner.spread(shape)
            return term.inner.reshaped(shape) if term.outer == "reshape" else None

        return self._mapped("reshape", shape, rule=simpler)

    def diag(self) -> Expr:
        """The diagonal matrix of a column, or the diagonal of a square matrix."""
        n = self.shape[0]
        if n == 1:
            return self
        if self.shape[1] == 1:
            return self._mapped("diag", (n, n))
        return self._mapped(
            "diagonal", (n, 1), rule=lambda t: t.inner if t.outer == "diag" else None
        )

    def sliced(self, axis: int, start: int, stop: int) -> Expr:
        shape = _resized(self.shape, axis, stop - start)

        def simpler(term: Term) -> Expr | None:
            if term.outer not in ("slice", "embed"):
                return term.inner.spread(shape) if term.outer == "spread" else None
            own, first, last = term.maps[0].operand
            if term.outer == "slice" and own == axis:
                return term.inner.sliced(axis, first + start, first + stop)
            if term.outer == "slice":  # rows are taken before columns
                return None if axis else term.inner.sliced(0, start, stop).sliced(1, first, last)
            if own == axis and (first, last) == (start, stop):
                return term.inner
            return Expr(shape) if own == axis and (last <= start or stop <= first) else None

        if shape == self.shape:
            return self
        return self._mapped("slice", shape, (axis, start, stop), simpler)

    def embedded(self, axis: int, start: int, length: int) -> Expr:
        shape, stop = _resized(self.shape, axis, length), start + self.shape[axis]

        def simpler(term: Term) -> Expr | None:
            own, first, _ = term.maps[0].operand if term.outer == "embed" else (None, 0, 0)
            return term.inner.embedded(axis, start + first, length) if own == axis else None

        if shape == self.shape:
            return self
        return self._mapped("embed", shape, (axis, start, stop), simpler)

    def through(self, m: Map, shape: Shape) -> Expr:
        """The image under ``m``, which is of that shape."""
        match m.kind:
            case "times" | "over":
                return m.operand * self if m.kind == "times" else self / m.operand
            case "left" | "right":
                return m.operand @ self if m.kind == "left" else self @ m.operand
            case "inner":
                return m.operand.dot(self)
            case "spread":
                return self.spread(shape)
            case "transpose":
                return self.T
            case "reshape":
                return self.reshaped(shape)
            case "slice":
                return self.sliced(*m.operand)
            case "embed":
                return self.embedded(m.operand[0], m.operand[1], shape[m.operand[0]])
        return self.diag()

    def adjoint(self, m: Map) -> Expr:
        """The ``x`` with ``⟨x, ·⟩ = ⟨self, m(·)⟩``."""
        if m.kind == "spread" and self.uniform is not None:  # it may yet join other sums
            return self._mapped("inner", SCALAR, ones(self.shape))
        if m.kind in ("inner", "spread"):
            return m.operand * self if m.kind == "inner" else self.total()
        kind = {"slice": "embed", "embed": "slice"}.get(m.kind, m.kind)
        operand = m.operand.T if kind in ("left", "right") else m.operand
        return self.through(Map(kind, self.shape, operand), m.source)

    def gradient(self, leaf: Symbol, u: Expr) -> Expr:
        """The gradient of ``⟨u, self⟩`` in ``leaf``, in which it is linear."""
        gradient = Expr(leaf.shape)
        for term in self.terms:
            if term.leaf is leaf:
                pulled = u.scaled(term.scale)
                for m in term.maps:
                    pulled = pulled.adjoint(m)
                gradient += pulled
        return gradient

    def substituted(self, new: Callable[[Any], Expr | None]) -> Expr:
        """The sum with each leaf replaced by ``new(leaf)``, unless that is None."""
        terms: list[Term] = []
        for term in self.terms:
            if (x := new(term.leaf)) is None:
                terms.append(term)
                continue
            shapes = [self.shape, *(m.source for m in term.maps)]
            for m, shape in reversed(list(zip(term.maps, shapes, strict=False))):
                x = x.through(m, shape)
            terms += x.scaled(term.scale).terms
        return Expr.sum(self.shape, terms)


def ones(shape: Shape) -> Expr:
    return Expr.of(1.0).spread(shape)


def identity(n: int) -> Expr:
    return ones((n, 1)).diag()


def _alike(a: Expr, other: Expr | float) -> tuple[Expr, Expr]:
    b = Expr.of(other)
    shape = max(a.shape[0], b.shape[0]), max(a.shape[1], b.shape[1])
    return (a, b) if a.shape == b.shape else (a.spread(shape), b.spread(shape))


def _as_scale(x: Expr) -> Scale | None:
    """``x`` as a factor, if it is the same constant in every entry."""
    if (each := x.uniform) is None or not each.is_constant:
        return None
    if not each.terms or (len(each.terms) == 1 and each.terms[0][1:] == ((), None)):
        return each.terms[0].scale if each.terms else Scale(0.0)
    common, rest = each.factored()
    return common.times(Scale(1.0, ((rest, Fraction(1)),)))


def _digits(numbers: Iterable[float]) -> int:
    return max((len(f"{abs(x):.12g}") for x in numbers), default=0)


def _is_product(operand: Any) -> bool:
    return isinstance(operand, Expr) and len(operand.grouped()) == 1


def _undoing(kind: str, c: Expr) -> Callable[[Term], Expr | None]:
    """The rule that multiplying and dividing by ``c`` cancel."""
    common, bare = c.factored() if _is_product(c) else (Scale(), c)

    def simpler(term: Term) -> Expr | None:
        if term.outer == kind and term.maps[0].operand == bare:
            return term.inner.scaled(common if kind == "over" else common.power(-1))
        if kind == "times" and Expr(c.shape, (term._replace(scale=Scale()),)) == bare:
            return ones(c.shape).scaled(term.scale.times(common.power(-1)))
        return None

    return simpler


def _resized(shape: Shape, axis: int, length: int) -> Shape:
    return (shape[0], length) if axis else (length, shape[1])
