"""Affine expressions in symbols, with their adjoints and a tidy way to print them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from .typeset import Formula, formula, number, signed_sum, times

Kind = Literal["diagonal", "matrix", "transposed", "spread", "gather"]


@dataclass(frozen=True, eq=False)
class Symbol:
    """A variable, a multiplier, or a constant with its ``value``."""

    name: Formula
    shape: tuple[int, ...]
    value: Any = None


class Operator(NamedTuple):
    """A linear map by a constant vector or matrix. With no symbol, the vector is ``size`` ones."""

    kind: Kind
    symbol: Symbol | None = None
    size: int = 0

    @property
    def adjoint(self) -> Operator:
        swaps = {
            "matrix": "transposed",
            "transposed": "matrix",
            "spread": "gather",
            "gather": "spread",
        }
        return self._replace(kind=swaps.get(self.kind, self.kind))  # type: ignore[arg-type]

    @property
    def width(self) -> int:
        """The length of the vector that it takes."""
        if self.symbol is None:
            return self.size
        return self.symbol.shape[0 if self.kind == "transposed" else -1]

    def applied_to(self, x: Formula, is_plain: bool) -> Formula:
        """The operator before ``x``, which ``is_plain`` if it is a single symbol."""
        name = formula("𝟏") if self.symbol is None else self.symbol.name
        if self.kind == "spread":  # the same vector in every row of a table
            return formula("{}{}ᵀ", name, x.tight)
        is_product = not is_plain and (self.kind == "diagonal" or "∘" in x.text)
        x = (
            formula("({})", x)
            if x.is_sum or is_product or (x.text[0] in "½0123456789" and x.text != "1")
            else x
        )
        if self.kind == "matrix":
            is_word = max(len(name.text), len(x.text)) > 2 and x.text[0] != "("
            return formula("{}·{}" if is_word else "{}{}", name, x)
        return formula("{}∘{}" if self.kind == "diagonal" else "{}ᵀ{}", name, x)


@dataclass(frozen=True)
class Term:
    """``scale`` times ``operators`` (the outermost first) applied to ``leaf``, or to ones."""

    scale: float
    operators: tuple[Operator, ...] = ()
    leaf: Symbol | None = None

    def __neg__(self) -> Term:
        return replace(self, scale=-self.scale)

    def adjoint_of(self, u: Term) -> Term:
        """The gradient of ``u'·self`` with respect to this term's leaf."""
        operators = tuple(operator.adjoint for operator in reversed(self.operators))
        return Term(self.scale * u.scale, operators + u.operators, u.leaf)


Terms = Sequence[Term]


def scaled(terms: Terms, factor: float) -> list[Term]:
    return [replace(term, scale=factor * term.scale) for term in terms]


def is_mostly_negative(terms: Terms) -> bool:
    """Whether the expression reads better with its sign turned."""
    varying = [term for term in terms if term.leaf is not None and term.leaf.value is None]
    return sum(np.sign(term.scale) for term in varying or terms) < 0


def upright(terms: Terms) -> tuple[int, list[Term]]:
    """A sign and terms whose product is ``terms``."""
    return (-1, scaled(terms, -1)) if is_mostly_negative(terms) else (1, list(terms))


def show(terms: Terms) -> Formula:
    return signed_sum(addends(terms))


def addends(terms: Terms) -> list[tuple[int, Formula]]:
    """The signed parts of a sum, with each shared outer operator taken out of brackets."""
    groups: dict[object, list[Term]] = {}
    for k, term in enumerate(map(factorable, terms)):
        groups.setdefault(term.operators[0] if term.operators else k, []).append(term)
    parts = [_group(group) for group in groups.values()]
    # A sum reads best when it starts with something positive.
    first = next((k for k, (sign, _) in enumerate(parts) if sign > 0), 0)
    return [parts.pop(first), *parts] if parts else []


def factorable(term: Term) -> Term:
    """Write ``y·b`` as ``y∘b``, so that it joins ``y∘(Xw)``; and let scalars broadcast unseen."""
    if term.operators and term.operators[0].kind == "spread":
        is_scalar = len(term.operators) > 1 or term.leaf is None or not term.leaf.shape
        if is_scalar and term.operators[0].symbol is None:
            return replace(term, operators=term.operators[1:])
        if is_scalar:
            outer = Operator("diagonal", term.operators[0].symbol)
            return replace(term, operators=(outer, *term.operators[1:]))
    return term


def _group(terms: list[Term]) -> tuple[int, Formula]:
    first = terms[0]
    if not first.operators:
        size = abs(first.scale)
        return int(np.sign(first.scale)), number(size) if first.leaf is None else times(
            size, first.leaf.name
        )
    sign, terms = upright(terms)
    scales = [abs(t.scale) for t in terms if t.leaf is not None] or [abs(first.scale)]
    common = scales[0] if np.allclose(scales, scales[0], 1e-12, 0) else 1.0
    inner = [Term(term.scale / common, term.operators[1:], term.leaf) for term in terms]
    operator, is_plain = first.operators[0], len(inner) == 1 and not inner[0].operators
    body = show(inner)
    if is_plain and first.leaf is None:
        if operator.symbol is None:
            return sign, number(common * operator.size)
        if operator.kind == "diagonal":
            return sign, times(common, operator.symbol.name)
        body = formula("𝟏")
    elif (
        is_plain
        and first.leaf
        and len(first.leaf.shape) == 2
        and operator.width != first.leaf.shape[0]
    ):
        body = formula("vec({})", body)
    return sign, times(common, operator.applied_to(body, is_plain))
