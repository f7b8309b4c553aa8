"""A block form in symbols."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Name
from ..atoms import Atom, Ball, Cone, Linear, LogSumExp, Quadratic, SecondOrderCone
from ..atoms.nonsymmetric import TripleCone
from ..form import BlockForm
from ..reading import Reading
from .algebra import Symbol, Term
from .constants import Constants
from .elimination import eliminated
from .typeset import symbol

MULTIPLIERS = ["alpha", "beta", "lambda", "mu", "nu", "eta", "kappa", "rho", "sigma", "phi", "psi"]


@dataclass(eq=False)
class Piece:
    """An atom in symbols. A cone has one argument and one multiplier for each of its components.

    ``variable`` is set if that variable's stationarity equation gives the multiplier.
    """

    atom: Atom
    label: Name | None
    rows: list[Array]
    arguments: list[list[Term]] = field(default_factory=list)
    multipliers: list[Symbol] = field(default_factory=list)
    variable: Symbol | None = None


class Model:
    """The variables, the linear cost, and the other atoms of a problem."""

    def __init__(self, reading: Reading) -> None:
        form, self.sign = reading.form, reading.form.sign
        self.columns: dict[Symbol, Array] = {}
        names = self._name_variables(reading)
        self.constants = Constants(reading.problem, (variable.name for variable in self.columns))
        A, solved = form.A.tocsr(), eliminated(form)
        self.pieces = _pieces(form, A, self.columns, solved)
        for piece in self.pieces:
            for rows in piece.rows:
                part, a = A[rows], form.a[rows]
                if isinstance(piece.atom, Quadratic):
                    unit = _intercept_unit(part, self.columns)
                    part, a, piece.atom = (
                        part / unit,
                        a / unit,
                        Quadratic(piece.atom.weight * unit**2),
                    )
                terms = [
                    self.constants.linear(M, variable, names[variable])
                    for variable, columns in self.columns.items()
                    if (M := part[:, columns]).nnz
                ]
                offset = [self.constants.vector(a)] if a.any() else []
                piece.arguments.append(terms + offset)
            varying = [term for term in piece.arguments[0] if term.leaf in self.columns]
            if len(varying) != 1 or varying[0].operators:
                piece.variable = None

        weights = np.zeros(len(form.a))
        for atom, where in form.costs:
            weights[where] = atom.weight if isinstance(atom, Linear) else 0
        c, self.offset = weights @ A, float(weights @ form.a)
        self.cost: list[Term] = []
        terms = [term for piece in self.pieces for argument in piece.arguments for term in argument]
        matrices = {
            variable: [
                term.operators[-1].symbol
                for term in terms
                if term.leaf is variable and term.operators and term.operators[-1].kind == "matrix"
            ]
            for variable in self.columns
        }
        for variable in sorted(self.columns, key=lambda v: not (v.shape or matrices[v])):
            if (own := c[self.columns[variable]]).any():
                known = [M for M in matrices[variable] if M is not None]
                self.cost.append(self.constants.cost(own, variable, self.cost, known))

        for piece in sorted(self.pieces, key=_lateness):
            for rows in piece.rows:
                name = self.constants.fresh(*MULTIPLIERS)
                piece.multipliers.append(Symbol(name, (len(rows),) * (len(rows) > 1)))

    def _name_variables(self, reading: Reading) -> dict[Symbol, str]:
        names, left = {}, np.ones(reading.form.A.shape[1], dtype=bool)
        groups = []
        for variable in sorted(reading.problem.variables(), key=lambda variable: variable.id):
            positions = reading.positions[variable.id]
            is_unnamed = variable.name() == f"var{variable.id}"
            groups.append((None if is_unnamed else variable.name(), positions, "x"))
        groups += [(None, epigraph.columns, "tau") for epigraph in reading.epigraphs.values()]
        groups.append((None, np.flatnonzero(left), "theta"))
        taken = {symbol(name).text for name, _, _ in groups if name}
        for name, positions, stem in groups:
            columns = np.unique(positions[positions >= 0])
            columns = columns[left[columns]]
            if not len(columns):
                continue
            left[columns] = False
            options = (symbol(stem, k or None) for k in range(len(groups) + 1))
            shown = symbol(name) if name else next(s for s in options if s.text not in taken)
            taken.add(shown.text)
            shape = positions.shape if positions.size == len(columns) else (len(columns),)
            variable = Symbol(shown, tuple(k for k in shape if k > 1))
            self.columns[variable], names[variable] = columns, name or ""
        return names

    def variable_at(self, positions: Array) -> Symbol:
        """The symbol of the variable that has these positions in θ."""
        return next(v for v, columns in self.columns.items() if positions.max() in columns)

    def gradient(self, variable: Symbol, without: Piece | None = None) -> list[Term]:
        """The gradient of the Lagrangian in ``variable``, leaving out one piece's share."""
        terms = [
            term.adjoint_of(Term(1.0, (), u))
            for piece in self.pieces
            if piece is not without
            for argument, u in zip(piece.arguments, piece.multipliers, strict=True)
            for term in argument
            if term.leaf is variable
        ]
        return terms + [term.adjoint_of(Term(1.0)) for term in self.cost if term.leaf is variable]

    def solved_multiplier(self, piece: Piece) -> list[Term]:
        """The multiplier of an eliminated piece, in terms of the others."""
        assert piece.variable is not None
        slope = piece.arguments[0][0].scale
        return [replace(t, scale=-t.scale / slope) for t in self.gradient(piece.variable, piece)]


def _lateness(piece: Piece) -> int:
    """The first letters go to the multipliers that are seen most."""
    return 2 * (piece.variable is not None) + isinstance(piece.atom, Quadratic)


def _intercept_unit(A: sp.csr_array, columns: dict[Symbol, Array]) -> float:
    """The coefficient of an intercept, by which a sum of squares reads best divided."""
    for own in columns.values():
        column = A[:, own].toarray() if len(own) == 1 else np.zeros(1)
        if A.shape[0] > 1 and column.all() and not np.ptp(column):
            return abs(column.item(0))
    return 1.0


def _pieces(
    form: BlockForm, A: sp.csr_array, columns: dict[Symbol, Array], solved: dict[int, Array]
) -> list[Piece]:
    """The blocks other than linear terms, with those from a loop over rows joined into one."""
    owner = np.zeros(A.shape[1], dtype=int)
    for k, own in enumerate(columns.values()):
        owner[own] = k
    groups: dict[object, list[int]] = {}
    for k, (block, rows) in enumerate(form):
        if not isinstance(block.atom, Linear):
            is_row = block.atom.units == 1 and not isinstance(block.atom, Ball | Cone)
            is_labelled = isinstance(block.name, str) and not block.name.startswith("term ")
            touched = frozenset(owner[A.indices[A.indptr[rows.start] : A.indptr[rows.stop]]])
            groups.setdefault(
                (block.atom.kind, touched) if is_row and not is_labelled else k, []
            ).append(k)

    pieces, variables = [], list(columns)
    # A handful of scalar constraints were typed one by one, and read best that way.
    apart = ([group] if len(group) > 4 else [[k] for k in group] for group in groups.values())
    for group in sorted(chain.from_iterable(apart)):
        blocks = [form.blocks[k] for k in group]
        atom = blocks[0].atom.join([block.atom for block in blocks])
        index = np.concatenate([np.r_[form.rows[k]] for k in group])
        if isinstance(atom, TripleCone):
            parts = [index[k::3] for k in range(3)]
        elif isinstance(atom, SecondOrderCone):
            parts = [index[:: atom.dim], np.delete(index, np.s_[:: atom.dim])]
        else:
            parts = [index]
        piece = Piece(atom, blocks[0].name if len(group) == 1 else None, parts)
        if len(group) == 1 and group[0] in solved and not isinstance(atom, LogSumExp):
            piece.variable = variables[owner[solved[group[0]][0]]]
        pieces.append(piece)
    return pieces
