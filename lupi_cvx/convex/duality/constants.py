"""Recognise the matrices of a block form as products of the user's own constants, and name them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import count

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..arrays import Array, quotient
from ..reading.internals import dense, given_name
from .algebra import Kind, Operator, Symbol, Term
from .typeset import Formula, symbol, words

CUSTOMARY = {"w": "X", "W": "X", "v": "Z", "V": "Z"}  # the matrix that multiplies each variable


class Constants:
    """The symbols for constants, each made when it is first needed."""

    def __init__(self, problem: cp.Problem, taken: Iterable[Formula]) -> None:
        self.taken = {name.text for name in taken}
        self.used: list[Symbol] = []
        leaves = [*problem.parameters(), *problem.constants()]
        self.given = [(given_name(leaf), leaf.value) for leaf in leaves if leaf.size > 1]
        self.given = [(name, value) for name, value in self.given if abs(value).max() < np.inf]

    def fresh(self, *wishes: str) -> Formula:
        """The first of ``wishes`` that is free, or else the first with a subscript."""
        numbered = (symbol(wishes[0], k) for k in count(1))
        for names in (map(symbol, wishes), numbered):
            for name in names:
                if name.text not in self.taken:
                    self.taken.add(name.text)
                    return name
        raise AssertionError

    def _add(self, value: Array, name: str | None, *wishes: str) -> Symbol:
        is_free = name is not None and symbol(name).text not in self.taken
        self.used.append(
            Symbol(self.fresh(*([name] if name and is_free else wishes)), value.shape, value)
        )
        return self.used[-1]

    def _candidates(
        self, shape: tuple[int, ...]
    ) -> Iterator[tuple[Symbol | None, str | None, Array]]:
        yield from ((known, None, known.value) for known in self.used if known.shape == shape)
        for name, value in self.given:
            if len(shape) == 1 and value.size == max(value.shape) == shape[0]:
                yield None, name, dense(value).ravel()
            elif shape in (value.shape, value.shape[::-1]):
                yield None, name, value if value.shape == shape else value.T

    def vector(self, v: Array, *wishes: str) -> Term:
        """``v`` as a multiple of ones or of a symbol."""
        if scale := _ratio(v, np.ones(len(v))):
            return Term(scale)
        for known, name, value in self._candidates(v.shape):
            if scale := _ratio(v, value):
                return Term(
                    scale, (), known or self._add(value, name, *_vector_names(value, wishes))
                )
        return Term(1.0, (), self._add(v, None, *_vector_names(v, wishes)))

    def matrix(self, M: Array) -> Symbol:
        """The symbol for a constant matrix."""
        for known, name, value in self._candidates(M.shape):
            if np.array_equal(dense(value), M):
                return known or self._add(M, name, *"ABDEFGH")
        return self._add(M, None, *"ABDEFGH")

    def linear(self, M: sp.csr_array, variable: Symbol, name: str) -> Term:
        """``M @ variable`` as a term; a matrix variable is flattened by rows."""
        if len(variable.shape) == 2 or (variable.shape and M.shape[0] > M.shape[1]):
            k = variable.shape[-1]
            part = M[::k, ::k]
            is_by_column = (
                k > 1 and not M.shape[0] % k and not (sp.kron(part, sp.eye_array(k)) != M).nnz
            )
            if is_by_column and (len(variable.shape) == 2 or part.shape[1] == 1):
                return self._linear(part, variable, name)
        return self._linear(M, variable, name)

    def _linear(self, M: sp.csr_array, variable: Symbol, name: str) -> Term:
        m, n = M.shape
        if m == n and M.nnz == np.count_nonzero(M.diagonal()):
            return self._by_vector("diagonal", M.diagonal(), variable)
        if m == 1 or (n == 1 and not self._is_given_column(M)):
            return self._by_vector("spread" if n == 1 else "gather", M.toarray().ravel(), variable)
        wishes = [*CUSTOMARY.get(name, ""), *"ABDEFGH"]
        for known, given, value in self._candidates((m, n)):
            value = sp.csr_array(value)
            by_row = quotient((M * value).sum(axis=1), (value * value).sum(axis=1))
            is_alike = n > 1 or _ratio(abs(M).sum(axis=1), abs(value).sum(axis=1))
            if is_alike and abs(M - value * by_row[:, None]).max() <= 1e-12 * abs(M).max():
                matrix = Operator("matrix", known or self._add(value, given, *wishes))
                is_used = (value * value).sum(axis=1) > 0
                scale = _ratio(by_row[is_used], np.ones(is_used.sum()))
                outer = Term(scale) if scale else self._by_vector("diagonal", by_row, variable)
                return Term(outer.scale, (*outer.operators, matrix), variable)
        # Rows gathered from several constants keep the sign that the first of them was given with.
        first = M[:1].toarray().ravel()
        rows = (
            dense(v[:1] if v.ndim == 2 else v).ravel() for _, v in self.given if v.shape[-1] == n
        )
        sign = np.sign(next((r for row in rows if len(row) == n and (r := _ratio(first, row))), 1))
        return Term(sign, (Operator("matrix", self._add(sign * M, None, *wishes[-7:])),), variable)

    def _is_given_column(self, M: sp.csr_array) -> bool:
        """Whether ``M`` is, up to signs and a factor, a one-column matrix of the user's."""
        size = np.abs(M.toarray().ravel())
        columns = (np.abs(dense(v)).ravel() for _, v in self.given if v.shape == M.shape)
        return bool(np.ptp(size)) and any(_ratio(size, column) for column in columns)

    def _by_vector(self, kind: Kind, v: Array, variable: Symbol) -> Term:
        term = self.vector(v)
        if kind == "diagonal" and term.leaf is None:
            return Term(term.scale, (), variable)
        return Term(
            term.scale, (Operator(kind, term.leaf, len(v) * (term.leaf is None)),), variable
        )

    def cost(self, c: Array, variable: Symbol, others: list[Term], matrices: list[Symbol]) -> Term:
        """``c'variable``, written as a weighted sum of ``M @ variable`` if it is one.

        ``others`` are the cost's earlier terms, and ``matrices`` those that multiply the variable.
        """
        if len(c) == 1 and not matrices:
            for other in others:  # an intercept, inside the same sum
                outer = other.operators[0] if len(other.operators) == 2 else None
                if outer and np.isclose(c[0], other.scale * _total(outer), 1e-9, 0):
                    return Term(
                        other.scale, (outer, Operator("spread", None, outer.width)), variable
                    )
            return Term(c[0], (), variable)
        for matrix in [M for M in matrices if M.shape[1] == len(c)]:
            rows = matrix.shape[0]
            for weights in [np.ones(rows), *(value for _, _, value in self._candidates((rows,)))]:
                scale = _ratio(c, weights @ matrix.value, 1e-9)
                # With one column any weights fit, so only a round factor is believed.
                if scale and (len(c) > 1 or abs(float(f"{scale:.6g}") / scale - 1) < 1e-11):
                    outer_term = self._by_vector("gather", scale * weights, variable)
                    operators = (*outer_term.operators, Operator("matrix", matrix))
                    return Term(outer_term.scale, operators, variable)
        if len(c) == 1:
            return Term(c[0], (), variable)
        term = self.vector(c, *"cpqr")
        return Term(
            term.scale, (Operator("gather", term.leaf, len(c) * (term.leaf is None)),), variable
        )

    def legend(self) -> list[tuple[Formula, Formula]]:
        """Each symbol and what it stands for."""
        return [(s.name, words(_described(s))) for s in self.used]


def _total(gather: Operator) -> float:
    return gather.size if gather.symbol is None else gather.symbol.value.sum()


def _ratio(x: Array, y: Array, tolerance: float = 1e-12) -> float:
    """The ``r`` with ``x = r·y``, or 0."""
    k = np.argmax(np.abs(y))
    r = x[k] / y[k] if y[k] else 0.0
    return float(r) if np.abs(x - r * y).max() <= tolerance * np.abs(x).max() else 0.0


def _is_signs(v: Array) -> bool:
    return bool((np.abs(v) == 1).all())


def _vector_names(v: Array, wishes: tuple[str, ...]) -> tuple[str, ...]:
    return ("y",) if _is_signs(v) else wishes or tuple("adfgh")


def _described(constant: Symbol) -> str:
    if len(constant.shape) == 2:
        return "{} by {} matrix".format(*constant.shape)
    return f"{constant.shape[0]} {'signs' if _is_signs(constant.value) else 'numbers'}"
