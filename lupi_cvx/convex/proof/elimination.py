"""An exact solution of ``Mx = b`` that moves few unknowns, and only those with room to move.

Sparse elimination takes the equations that are cheap: a ridge's multiplier settles its own column,
and a slack its own row. What is left, often just the intercept, is solved as a dense system.
"""

from __future__ import annotations

import math
from collections import defaultdict
from fractions import Fraction
from typing import Any

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee

from ..arrays import Array, quotient
from . import lifting
from .base import OutsideError
from .matrix import ExactMatrix
from .rationals import ZERO, over_one_denominator

FILLS = (0, 8, 64)  # the entries that one pivot may update, in successive passes
SPREAD = 64  # a pivot, times its room, is within this many bits of the largest in its equation
MOST_BITS = 30_000  # in a denominator; each equation of a chain adds 53, and the time is cubic
BLOCK = 32  # equations between two cuts of a chain

Equation = dict[int, Any]  # the integer or fractional coefficient of each unknown


class ChainError(OutsideError):
    """The exact solution is too long to write down."""


def solve_exactly(M: ExactMatrix, b: Array, room: Array, is_cut: bool = False) -> Array:
    """Solve ``Mx = b``, with ``x = 0`` where ``room`` is zero.

    Equations that depend on the others are dropped unchecked. With ``is_cut``, the unknowns that
    join blocks of neighbouring equations stay zero too, so that the fractions stay short.
    """
    system = _System(M, b, room * _within_blocks(M) if is_cut else room)
    for fill in FILLS:
        pending = list(system.equations)
        while pending:
            pending = system.sweep(pending, fill)
    # Working with d·x keeps the dense system's long denominator out of the substitutions.
    scaled, d = system.solve_dense()
    for j, i, equation in reversed(system.pivots):
        known = sum((equation[k] * scaled[k] for k in equation.keys() & scaled.keys()), ZERO)
        if value := (d * system.b[j] - known) / equation[i]:
            scaled[i] = _short(value)
    x = np.full(M.shape[1], ZERO)
    x[list(scaled)] = [Fraction(value) / d for value in scaled.values()]
    return x


class _System:
    def __init__(self, M: ExactMatrix, b: Array, room: Array) -> None:
        self.b = b * 2**M.shift
        self.room_bits = np.frexp(room)[1].tolist()
        self.equations: dict[int, Equation] = {}
        self.uses: dict[int, set[int]] = defaultdict(set)
        self.pivots: list[tuple[int, int, Equation]] = []
        for j in np.unique(M.rows).tolist():
            entries = slice(M.starts[j], M.starts[j + 1])
            free = room[M.columns[entries]] > 0
            unknowns = M.columns[entries][free].tolist()
            self.equations[j] = dict(zip(unknowns, M.integers[entries][free], strict=True))
            for i in unknowns:
                self.uses[i].add(j)

    def sweep(self, pending: list[int], fill: int) -> list[int]:
        """Eliminate each of these that has a cheap pivot, and return those that may now have."""
        touched: set[int] = set()
        for j in pending:
            if not (equation := self.equations[j]):
                del self.equations[j]
            elif (i := self._pivot(equation, fill)) is not None:
                touched |= self.uses[i]
                self._eliminate(j, i)
                touched.update(*(self.uses[k] for k in equation if len(self.uses[k]) <= 1 + fill))
        return sorted(j for j in touched if j in self.equations)

    def _pivot(self, equation: Equation, fill: int) -> int | None:
        """Markowitz's rule: the least fill among the entries that are large enough."""
        uses, bits = self.uses, self.room_bits
        most_uses = 1 + fill // (len(equation) - 1) if len(equation) > 1 else math.inf
        if not (cheap := [i for i in equation if len(uses[i]) <= most_uses]):
            return None
        reach = {
            i: c.numerator.bit_length() - c.denominator.bit_length() + bits[i]
            for i, c in equation.items()
        }
        least = max(reach.values()) - SPREAD
        large = (i for i in cheap if reach[i] >= least)
        return min(large, key=lambda i: (len(uses[i]), -reach[i]), default=None)

    def _eliminate(self, j: int, i: int) -> None:
        equation = self.equations.pop(j)
        self.pivots.append((j, i, equation))
        for k in equation:
            self.uses[k].remove(j)
        for row in list(self.uses[i]):
            other = self.equations[row]
            ratio = _short(Fraction(other[i]) / equation[i])
            self.b[row] = _short(self.b[row] - ratio * self.b[j])
            for k, coefficient in equation.items():
                other[k] = other.get(k, 0) - ratio * coefficient
                self.uses[k].add(row)
                if not other[k]:
                    del other[k]
                    self.uses[k].remove(row)

    def solve_dense(self) -> tuple[dict[int, Any], int]:
        """``d·x`` by unknown, and ``d``, for the equations that remain."""
        if not any(self.b[j] for j in self.equations):
            return {}, 1
        if len(self.equations) > lifting.MOST_EQUATIONS:
            raise OutsideError(
                f"{len(self.equations)} dense equations would have to be solved exactly, and the "
                f"most is {lifting.MOST_EQUATIONS}"
            )
        unknowns = np.array([i for i, uses in self.uses.items() if uses])
        position = {i: k for k, i in enumerate(unknowns.tolist())}
        M = np.zeros((len(self.equations), len(unknowns)), dtype=object)
        sizes, b = np.zeros(M.shape), np.full(len(M), ZERO)
        for row, (j, equation) in enumerate(self.equations.items()):
            at = [position[i] for i in equation]
            n, d = over_one_denominator(equation.values())
            common = math.gcd(*n)
            M[row, at], b[row] = n // common, self.b[j] * d / common
            sizes[row, at] = _weighted(n, np.array([self.room_bits[i] for i in equation]))

        # Pivoted QR puts first the unknowns that together need the least of their room.
        sizes *= quotient(1.0, np.linalg.norm(sizes, axis=1))[:, None]
        order = la.qr(sizes, mode="r", pivoting=True)[1]
        rows, columns = lifting.basis(M[:, order[: len(M)]])
        if len(rows) < len(M):
            rows, columns = lifting.basis(M[:, order])
        B = M[rows][:, order[columns]]
        factors = np.array([math.gcd(*column) for column in B.T], dtype=object)
        numerators, denominator = over_one_denominator(b[rows])
        n, d = lifting.solve(B // factors, numerators)
        multiple = math.lcm(*factors)
        scaled = zip(unknowns[order[columns]].tolist(), n * (multiple // factors), strict=True)
        return dict(scaled), d * multiple * denominator


def _within_blocks(M: ExactMatrix) -> Array:
    pattern = sp.csr_array((np.ones(len(M.rows)), (M.rows, M.columns)), shape=M.shape)
    entries = pattern[reverse_cuthill_mckee(pattern @ pattern.T, symmetric_mode=True)].tocoo()
    meetings = np.unique([entries.col, entries.row // BLOCK], axis=1)
    return np.bincount(meetings[0], minlength=M.shape[1]) == 1


def _short(x: Fraction) -> Fraction:
    if x.denominator.bit_length() > MOST_BITS:
        raise ChainError(
            f"a chain of equations, each resting on the last, needs fractions of more than "
            f"{MOST_BITS:,} bits, so use result.certificate"
        )
    return x


def _weighted(integers: Array, bits: Array) -> Array:
    """``integers · 2**bits`` as floats, scaled so that the largest is near 1."""
    lengths = np.array([n.bit_length() for n in integers])
    mantissas = (integers / (1 << lengths.astype(object))).astype(float)
    return np.ldexp(mantissas, lengths + bits - (lengths + bits).max())
