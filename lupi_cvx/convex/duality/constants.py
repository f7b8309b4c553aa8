"""Symbols for a problem's constants, and the letters that all symbols get."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fractions import Fraction
from itertools import chain, count
from typing import Any
from weakref import WeakKeyDictionary

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..reading import internals as cv
from ..symbolic.algebra import SCALAR, Expr, Scale, Shape, Symbol, identity
from ..symbolic.typeset import as_fraction, letter

# The order in which symbols choose their letters.
VARIABLE, NAMED, KNOWN, UNNAMED, MULTIPLIER = range(5)
LEAST_COUNT = 5  # a shorter length is more likely to match a number by chance

_GLOSSARIES: WeakKeyDictionary[cp.Problem, Mapping[str, Any]] = WeakKeyDictionary()


def name_data(problem: cp.Problem, **arrays: Any) -> None:
    """Have ``explain`` call these arrays, and an integer that is a length, by these names."""
    _GLOSSARIES[problem] = arrays


def as_matrix(shape: tuple[int, ...]) -> Shape:
    """A vector is a column, and so are the stacked entries of an array with more axes."""
    return (shape[0], shape[1]) if len(shape) == 2 else (int(np.prod(shape)), 1)


class Constants:
    """Each constant as a number or a symbol. Equal arrays share one symbol."""

    def __init__(self, problem: cp.Problem) -> None:
        self.known: dict[Symbol, float] = {}  # with the profile of each
        self.counts: dict[int, Symbol] = {}
        for leaf in (*problem.parameters(), *problem.constants()):
            if cv.given_name(leaf):
                self.of(leaf)
        for name, value in _GLOSSARIES.get(problem, {}).items():
            if isinstance(value, int):
                self._count(value).wishes = name, "N"
            elif value is not None and np.prod(value.shape) and value.min() < value.max():
                self._add(_matrix(value), KNOWN, name)
        self.given_counts = set(self.counts)

    def of(self, leaf: cp.Expression) -> Expr:
        """A Parameter or a Constant."""
        value, name = _matrix(leaf.value), cv.given_name(leaf)
        if not name:
            return self.unnamed(value)
        for known in self.known:
            if known.wishes == (name,) and known.rank == NAMED and _ratio(value, known.value) == 1:
                return Expr.of(known)
        symbol = self._add(value, NAMED, name)
        if isinstance(leaf, cp.Parameter):  # what is said of it must hold for any value
            symbol.source, symbol.symmetric = leaf, symbol.symmetric and leaf.is_symmetric()
        return Expr.of(symbol)

    def unnamed(self, value: Any, letters: str = "") -> Expr:
        """A number in every entry, a multiple of a symbol that there is, or a new symbol."""
        value = _matrix(value)
        (m, n), least, most = value.shape, value.min(), value.max()
        if least == most:
            return Expr.of(most).spread((m, n))
        if m == 1:
            return self.unnamed(value.T, letters).T
        wishes = letters or (
            "ABDEFGH" if n > 1 else "y" if (abs(value) == 1).all() else "bdafghpqr"
        )
        profile = _profile(value)
        for known in (k for k, own in self.known.items() if abs(own - profile) <= 1e-9 * own):
            for x, own in ((Expr.of(known), known.value), (Expr.of(known).T, known.value.T)):
                if (ratio := _ratio(value, own)) and as_fraction(abs(ratio)):
                    return ratio * x
        for known in [known for known in self.known if known.rank == KNOWN]:
            rows = known.shape[0]
            if (ratio := _ratio(value[:rows], known.value)) and m == rows:  # weights, rescaled
                return Expr.of(self._add(value, KNOWN, *known.wishes))
            if abs(ratio) == 1:
                longer = self._add(ratio * value, UNNAMED, *known.wishes)
                longer.meaning = f"{known.wishes[0]} and {m - rows} more rows"
                return ratio * Expr.of(longer)
        if m == n and (ratio := _ratio(value, sp.eye_array(n, format="csr"))):
            return ratio * identity(n)
        return Expr.of(self._add(value, UNNAMED, *wishes))

    def counted(self, x: Expr, lengths: Iterable[int], divides: bool) -> Expr:
        """The factor ``x``, in terms of a length if it makes a sum of that length a mean."""
        each = x.uniform
        if each is None or len(each.terms) != 1 or each.terms[0].scale.powers or each.terms[0].leaf:
            return x
        size = each.terms[0].scale.number
        divisor = abs(size if divides else 1 / size)
        for k in (k for k in lengths if k >= LEAST_COUNT):
            for times, p in (1, Fraction(1)), (2, Fraction(1)), (1, Fraction(1, 2)):
                # A short decimal, such as 0.1, was probably meant as it was typed.
                is_meant = (divides and p == 1) or float(f"{size:.3g}") != size
                if (is_meant or self.given_counts) and np.isclose(divisor, times * k**p, 1e-12, 0):
                    scale = Scale(np.sign(size) * times, ((self._count(k), p),))
                    return Expr.of(scale if divides else scale.power(-1)).spread(x.shape)
        return x

    def christen(self, symbols: Iterable[Symbol]) -> None:
        """Give each the first of its wishes that is free, or else the first with a subscript."""
        taken: set[str] = set()
        reserved = {letter(known.wishes[0]).text for known in self.known if known.rank <= KNOWN}
        for symbol in sorted(symbols, key=lambda symbol: symbol.rank):
            taken |= reserved if symbol.rank > KNOWN else set()
            numbered = (f"{symbol.wishes[0]}_{k}" for k in count(1))
            names = map(letter, chain(symbol.wishes, numbered))
            symbol.name = next(name for name in names if name.text not in taken)
            taken |= {symbol.name.text, symbol.name.text.partition("[")[0]}

    def _count(self, k: int) -> Symbol:
        symbol = Symbol(
            SCALAR, tuple("mkl" if self.counts else "nmk"), KNOWN, value=np.full(SCALAR, float(k))
        )
        return self.counts.setdefault(k, symbol)

    def _add(self, value: Any, rank: int, *wishes: str) -> Symbol:
        m, n = value.shape
        is_signs = n == 1 and (abs(value) == 1).all()
        meaning = f"{m} by {n} matrix" if n > 1 else f"{m} {'signs' if is_signs else 'numbers'}"
        is_symmetric = m == n and abs(value - value.T).max() == 0
        symbol = Symbol((m, n), wishes, rank, meaning, value, None, is_symmetric)
        self.known[symbol] = _profile(value)
        return symbol


def prefer(x: Expr, letters: str) -> None:
    """If ``x`` is a symbol that nobody named, have it try these letters."""
    symbols = list(x.symbols())
    if len(symbols) == 1 and symbols[0].rank == UNNAMED and len(symbols[0].wishes) > 1:
        symbols[0].wishes = tuple(letters) or symbols[0].wishes


def _matrix(value: Any) -> Any:
    if sp.issparse(value) and value.ndim == 2 and min(value.shape) > 1:
        return sp.csr_array(value, dtype=float)
    return cv.dense(value).reshape(as_matrix(np.shape(value)), order="F")


@np.errstate(all="ignore")
def _profile(x: Any) -> float:
    """A number that a matrix shares with its multiples and its transpose, and with few others."""
    p, q = (np.sqrt(2.0 + np.arange(k)) for k in x.shape)
    return float(p @ (abs(x) @ q) / abs(x).sum())


def _ratio(x: Any, y: Any) -> float:
    """The ``r`` with ``x = r·y`` in every entry, or 0."""
    if x.shape != y.shape or (x != 0).sum() != (y != 0).sum():
        return 0.0
    at = np.unravel_index(abs(y).argmax(), y.shape)
    r = float(x[at] / y[at]) if y[at] and x[at] != y[at] else 1.0
    return r if (abs(x - r * y) - 1e-14 * abs(x)).max() <= 0 else 0.0
