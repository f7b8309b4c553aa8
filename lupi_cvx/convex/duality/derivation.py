"""The primal, the Lagrangian, the dual and the KKT conditions, in symbols."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cvxpy as cp

from ..atoms import Entropic, Quadratic
from ..reading import Reading, read
from .algebra import Operator, Term, Terms, addends, scaled, show, upright
from .model import Model, Piece
from .notation import Notation, notation, relation
from .typeset import Formula, formula, joined, number, signed_sum, words
from .written import written

Addends = list[tuple[int, Formula]]
WIDTH = 72  # of a formula in characters, beyond which a sum continues on the next line


class Line(NamedTuple):
    lead: str
    body: Formula
    note: Formula | None = None


@dataclass(frozen=True, repr=False)
class Derivation:
    """Sections of formulas. It prints as text, and a notebook shows it typeset.

    Attributes
    ----------
    sections : dict
        ``"Primal"``, ``"Lagrangian"``, ``"Dual"``, ``"KKT conditions"`` and ``"Symbols"``.
    """

    sections: dict[str, list[Line]]

    def __repr__(self) -> str:
        lines: list[str] = []
        for title, section in self.sections.items():
            width = max((len(line.body.text) for line in section if line.note), default=0)
            lines += ["", title] if lines else [title]
            lines += [
                f"  {lead:<17}{body.text:<{width}}   {note.text if note else ''}".rstrip()
                for lead, body, note in section
            ]
        return "\n".join(lines)

    @property
    def latex(self) -> str:
        """An ``array`` for display mode; it needs only the package ``amssymb``."""
        rows = []
        for title, section in self.sections.items():
            rows.append(rf"\rule{{0pt}}{{1.6em}}\textbf{{{title}}}")
            for lead, body, note in section:
                remark = rf"\qquad ({note.latex})" if note else ""
                rows.append(rf"\quad\text{{{lead}}} & {body.latex}{remark}")
        return "\\begin{array}{ll}\n" + " \\\\[2pt]\n".join(rows) + "\n\\end{array}"

    def _repr_latex_(self) -> str:
        return f"$$\n{self.latex}\n$$"


def explain(problem: cp.Problem) -> Derivation:
    """Derive ``L(θ, u) = Σ u_k'(A_k θ + a_k) − f_k*(u_k)``, the dual and the KKT conditions.

    Matrices and vectors appear as symbols, under their names if they are named Parameters or
    Constants. Scalars appear as numbers.

    Parameters
    ----------
    problem : cvxpy.Problem
        Anything that :func:`solve` accepts.

    Returns
    -------
    Derivation
        Print it, or leave it as the last line of a notebook cell.
    """
    reading = read(problem)
    reading.checked_form()
    model, sections = Model(reading), {}
    own = {
        p: notation(p, [[Term(1.0, (), u)] for u in p.multipliers], model.constants)
        for p in model.pieces
    }
    if reading.epigraphs:
        sections["As written"] = _as_written(reading, model)
    sections["Primal"] = _primal(model, own)
    sections["Lagrangian"] = _lagrangian(model, own)
    sections["Dual"] = _dual(model)
    sections["KKT conditions"] = _kkt(model, own)
    sections["Symbols"] = _symbols(model)
    return Derivation({title: lines for title, lines in sections.items() if lines})


def _wrapped(lead: str, parts: Addends, start: str = "") -> list[Line]:
    """A sum, over as many lines as it needs."""
    rows: list[Addends] = [[]]
    for part in parts:
        if rows[-1] and sum(len(f.text) + 3 for _, f in [*rows[-1], part]) > WIDTH:
            rows.append([])
        rows[-1].append(part)
    lines = [Line(lead, formula(start + "{}", signed_sum(rows[0])))]
    return lines + [
        Line("", signed_sum([(1, Formula("   ", r"\quad {}")), *row])) for row in rows[1:]
    ]


def _listed(lead: str, items: Sequence[tuple[Formula, Formula | None]]) -> list[Line]:
    return [Line("" if k else lead, body, note) for k, (body, note) in enumerate(items)]


def _sense(sign: int) -> str:
    return "minimise" if sign > 0 else "maximise"


def _turned(parts: Addends, sign: int) -> Addends:
    return [(sign * own, body) for own, body in parts]


def _offset(model: Model) -> Addends:
    return [(1 if model.offset > 0 else -1, number(abs(model.offset)))] if model.offset else []


def _label(piece: Piece) -> Formula | None:
    return words(piece.label) if isinstance(piece.label, str) else None


def _is_inlined(piece: Piece) -> bool:
    """A ridge stays in the Lagrangian as it is, and gets no multiplier."""
    return piece.variable is not None and isinstance(piece.atom, Quadratic)


def _less_conjugate(piece: Piece, n: Notation) -> Addends:
    """``−f*(u)``."""
    return [(1 if isinstance(piece.atom, Entropic) else -1, n.conjugate)] if n.conjugate else []


def _as_written(reading: Reading, model: Model) -> list[Line]:
    objective, *constraints = written(reading, model)
    return [
        Line(_sense(model.sign), objective),
        *_listed("subject to", [(c, None) for c in constraints]),
    ]


def _primal(model: Model, own: dict[Piece, Notation]) -> list[Line]:
    costs = [(1, n.primal) for n in own.values() if not n.is_constraint]
    objective = _turned(costs + addends(model.cost) + _offset(model), model.sign)
    constraints = [(n.primal, _label(piece)) for piece, n in own.items() if n.is_constraint]
    return _wrapped(_sense(model.sign), objective) + _listed("subject to", constraints)


def _pairing(u: Formula, size: int, terms: Terms) -> Addends:
    """``u'terms``, with its sign taken out."""
    if not terms:
        return []
    sign, terms = upright(terms)
    is_table = any(len(term.leaf.shape) == 2 for term in terms if term.leaf) and size > 1
    if is_table:
        return [(sign, formula("⟨{}, {}⟩", u, show(terms)))]
    return [(sign, formula("{}ᵀ{}" if size > 1 else "{}·{}", u.tight, _bracketed(show(terms))))]


def _bracketed(body: Formula) -> Formula:
    return formula("({})", body) if "∘" in body.text or body.is_sum else body


def _lagrangian(model: Model, own: dict[Piece, Notation]) -> list[Line]:
    parts = [(1, n.primal) for piece, n in own.items() if _is_inlined(piece)]
    parts += addends(model.cost) + _offset(model)
    for piece, n in own.items():
        if not _is_inlined(piece):
            for u, argument, rows in zip(
                piece.multipliers, piece.arguments, piece.rows, strict=True
            ):
                parts += _pairing(u.name, len(rows), argument)
            parts += _less_conjugate(piece, n)
    lead = "" if model.sign > 0 else "of the negation"
    return _wrapped(lead, parts, "L = ")


def _dual(model: Model) -> list[Line]:
    gains, losses, domains = [], [], []
    for piece in model.pieces:
        plain = [[Term(1.0, (), u)] for u in piece.multipliers]
        multipliers = [model.solved_multiplier(piece)] if piece.variable else plain
        n = notation(piece, list(multipliers), model.constants)
        for u, argument, rows in zip(multipliers, piece.arguments, piece.rows, strict=True):
            for a in (term for term in argument if term.leaf not in model.columns):
                gather = (Operator("gather", a.leaf, len(rows)),) if len(rows) > 1 else ()
                gains += [Term(a.scale * t.scale, gather + t.operators, t.leaf) for t in u]
        losses += _less_conjugate(piece, n) if multipliers[0] else []
        domains += n.domain if multipliers[0] else []
    solved = {piece.variable for piece in model.pieces}
    equations = [
        (relation(gradient, "="), formula("{}{}", words("from "), variable.name))
        for variable in model.columns
        if variable not in solved and (gradient := model.gradient(variable))
    ]
    objective = _turned(addends(gains) + losses + _offset(model), model.sign)
    constraints = [*equations, *((line, None) for line in _packed(domains))]
    return _wrapped(_sense(-model.sign), objective) + _listed("subject to", constraints)


def _packed(relations: list[Formula]) -> list[Formula]:
    """Put short relations side by side."""
    rows: list[list[Formula]] = []
    for body in relations:
        if not rows or sum(len(f.text) + 3 for f in [*rows[-1], body]) > WIDTH:
            rows.append([])
        rows[-1].append(body)
    return [joined(",  ", row) for row in rows]


def _kkt(model: Model, own: dict[Piece, Notation]) -> list[Line]:
    inlined = {piece.variable: piece for piece in model.pieces if _is_inlined(piece)}
    stationarity = []
    for variable in model.columns:
        if (piece := inlined.get(variable)) is not None:
            stationarity.append(_ridge_equation(model, piece))
        elif gradient := model.gradient(variable):
            stationarity.append(relation(gradient, "="))
    others = {piece: n for piece, n in own.items() if not _is_inlined(piece)}
    groups = {
        "stationarity": stationarity
        + [c for p, n in others.items() if p.atom.smooth for c in n.optimality],
        "feasibility": [n.primal for n in others.values() if n.is_constraint],
        "multipliers": [c for n in others.values() for c in n.domain],
        "complementarity": [
            c for p, n in others.items() if not p.atom.smooth for c in n.optimality
        ],
    }
    return [
        line
        for lead, group in groups.items()
        for line in _listed(lead, [(r, None) for r in _packed(group)])
    ]


def _ridge_equation(model: Model, piece: Piece) -> Formula:
    """Solve ``s∘t = u`` for the ridge's argument ``t``."""
    weight = model.constants.vector(piece.atom.weight, "s")  # type: ignore[attr-defined]
    slope = piece.arguments[0][0].scale
    t = scaled(piece.arguments[0], 1 / slope)
    u = scaled(model.solved_multiplier(piece), 1 / (slope * weight.scale))
    left = formula("{}∘{}", weight.leaf.name, show(t).tight) if weight.leaf else show(t)
    return formula("{} = {}", left, show(u))


def _symbols(model: Model) -> list[Line]:
    constants = [formula("{}: {}", name, what) for name, what in model.constants.legend()]
    multipliers = [
        formula("{}: {}", joined(", ", (u.name for u in piece.multipliers)), words(label))
        for piece in model.pieces
        if not _is_inlined(piece) and (label := _described(piece))
    ]
    return _listed("data", [(row, None) for row in _packed(constants)]) + _listed(
        "multipliers", [(row, None) for row in _packed(multipliers)]
    )


def _described(piece: Piece) -> str:
    return f"constraint {piece.label}" if isinstance(piece.label, int) else piece.label or ""
