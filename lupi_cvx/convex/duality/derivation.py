"""The primal, the Lagrangian, the dual and the KKT conditions, laid out as lines."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import cvxpy as cp

from ..symbolic.algebra import SCALAR, Expr, Symbol
from ..symbolic.functions import DEFINITIONS
from ..symbolic.printing import Addends, addends
from ..symbolic.typeset import Formula, formula, joined, number, prose, signed_sum, words
from .constants import MULTIPLIER
from .elimination import Dual
from .lagrangian import Lagrangian
from .statements import Statement, sections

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
        ``"Primal"``, ``"Lagrangian"``, ``"Dual"``, ``"KKT conditions"`` and ``"Symbols"``, and
        ``"Conic form"`` if some function has no conjugate of its own.
    data : dict
        The numbers behind each symbol for a constant, by its printed name. A vector is a column.
    """

    sections: dict[str, list[Line]]
    data: dict[str, Any]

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
                rows.append(rf"\quad\text{{{lead}}}" * bool(lead) + f" & {body.latex}{remark}")
        return "\\begin{array}{ll}\n" + " \\\\[2pt]\n".join(rows) + "\n\\end{array}"

    def _repr_latex_(self) -> str:
        return f"$$\n{self.latex}\n$$"


def explain(problem: cp.Problem) -> Derivation:
    """Derive ``L(θ, u) = Σ u_k'(A_k θ + a_k) − f_k*(u_k)``, the dual and the KKT conditions.

    Named Parameters and Constants appear under their names. Other arrays get letters, and other
    scalars stay numbers.

    Parameters
    ----------
    problem : cvxpy.Problem
        Anything that :func:`solve` accepts.

    Returns
    -------
    Derivation
        Print it, or leave it as the last line of a notebook cell.
    """
    return derived(Dual(Lagrangian(problem)))


def derived(dual: Dual) -> Derivation:
    said = sections(dual)
    symbols = _named(dual, (s for part in said.values() for own in part.values() for s in own))
    lines = {
        title: [
            line
            for lead, statements in section.items()
            for line in _led(lead, _bodies(statements, title))
        ]
        for title, section in said.items()
    }
    lines["Symbols"] = _legend(symbols, " ".join(x.body.text for y in lines.values() for x in y))
    data = {symbol.name.text: symbol.value.copy() for symbol in symbols if symbol.value is not None}
    return Derivation({title: own for title, own in lines.items() if own}, data)


def _named(dual: Dual, statements: Iterable[Statement]) -> list[Symbol]:
    """Name the symbols that are shown. The first letters go to the dual's own variables."""
    shown = dict.fromkeys(
        symbol
        for body, _ in statements
        for x in ([body] if isinstance(body, Expr) else body.args)
        for symbol in x.symbols()
    )
    lagrangian = dual.lagrangian
    pieces = sorted(lagrangian.pieces, key=lambda p: (p in dual.solved, p.family.smooth))
    multipliers = [u for piece in pieces for u in piece.multipliers if u in shown]
    symbols = list(dict.fromkeys([*lagrangian.lifter.variables, *multipliers, *shown]))
    lagrangian.lifter.constants.christen(symbols)
    return symbols


def _led(lead: str, bodies: Iterable[tuple[Formula, Formula | None]]) -> list[Line]:
    return [Line("" if k else lead, body, note) for k, (body, note) in enumerate(bodies)]


def _bodies(statements: list[Statement], title: str) -> Iterator[tuple[Formula, Formula | None]]:
    """A sum over as many lines as it needs, and short conditions side by side."""
    short = []
    for body, note in statements:
        if isinstance(body, Expr):
            yield from (
                (row, None) for row in _wrapped(addends(body), "L = " * (title == "Lagrangian"))
            )
            continue
        shown = body.function.show(*body.args)
        if isinstance(note, Symbol):
            yield shown, formula("{}{}", words("from "), note.name)
        elif note or title in ("Primal", "Conic form"):
            yield shown, words(note) if note else None
        else:
            short.append(shown)
    yield from _packed(dict.fromkeys(short))


def _wrapped(parts: Addends, start: str) -> Iterator[Formula]:
    rows: list[Addends] = [[]]
    for part in parts:
        if rows[-1] and sum(len(f.text) + 3 for _, f in [*rows[-1], part]) > WIDTH:
            rows.append([])
        rows[-1].append(part)
    yield formula(start + "{}", signed_sum(rows[0]))
    yield from (signed_sum([(1, Formula("   ", r"\quad {}")), *row]) for row in rows[1:])


def _packed(items: Iterable[Formula]) -> list[tuple[Formula, None]]:
    rows: list[list[Formula]] = []
    for item in items:
        if not rows or sum(len(f.text) + 3 for f in [*rows[-1], item]) > WIDTH:
            rows.append([])
        rows[-1].append(item)
    return [(joined(",  ", row), None) for row in rows]


def _legend(symbols: list[Symbol], text: str) -> list[Line]:
    def described(symbol: Symbol) -> Formula:
        if symbol.value is None or symbol.shape != SCALAR:
            return formula("{}: {}", symbol.name, words(symbol.meaning))
        x = symbol.value.item()
        return formula("{} = {}", symbol.name, signed_sum([(1 if x >= 0 else -1, number(abs(x)))]))

    constants = [s for s in symbols if s.value is not None]
    groups = {
        "data": sorted(constants, key=lambda s: s.shape == SCALAR),
        "multipliers": [
            s for s in symbols if s.rank == MULTIPLIER and not s.meaning.startswith("auxiliary")
        ],
    }
    lines = [x for lead, own in groups.items() for x in _led(lead, _packed(map(described, own)))]
    return lines + _led(
        "notation", [(prose(d), None) for key, d in DEFINITIONS.items() if key in text]
    )
