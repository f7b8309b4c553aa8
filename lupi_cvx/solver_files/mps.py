"""MPS files. HiGHS reads a copy that has been proofread, with its rows and columns numbered.

On the file itself it would pass over unknown names and repeated entries, minimize after
``OBJSENSE MAXIMIZE``, end a section at a column called NAME, and give no line numbers.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal
from functools import cached_property

import scipy.sparse as sp

from . import highs
from .program import Program
from .text import NUMBER, Fault, each_line, number, quoted, require_end

SECTIONS = (
    "OBJSENSE",
    "ROWS",
    "COLUMNS",
    "RHS",
    "RANGES",
    "BOUNDS",
    "QUADOBJ",
    "QMATRIX",
    "ENDATA",
)
FIXED = re.compile(r" (..) (.{8})  (.{8})  (.{12})   (.{8})  (.{12})")
SENSE = re.compile(r"(MAX|MIN)(?:IMI[SZ]E|IMUM)?", re.I)
LOWER = {"LO", "LI", "MI", "FX", "FR", "BV"}
UPPER = {"UP", "UI", "PL", "SC", "SI", "FX", "FR", "BV"}
BARE = {"MI", "PL", "FR", "BV"}  # the bounds that need no value

Entries = dict[tuple[int, int], float]


def read(text: str) -> Program:
    require_end(text, "ENDATA")
    faults = []
    for fields in (str.split, _fixed_fields):  # only names with spaces need the second
        try:
            copy = _Copy(text, fields)
        except Fault as fault:
            faults.append(fault)
        else:
            return copy.program()
    raise max(faults, key=lambda fault: fault.line or math.inf)


def _fixed_fields(line: str) -> list[str]:
    if not (found := FIXED.fullmatch(line.ljust(61))):
        raise Fault("the fields are not in the columns of fixed MPS, which names with spaces need.")
    return [field.strip() for field in found.groups() if not field.isspace()]


class _Copy:
    """The sections of a file in free format, with every name and number checked."""

    def __init__(self, text: str, fields: Callable[[str], list[str]]) -> None:
        self.section, self.lines = "", {section: list[str]() for section in SECTIONS}
        self.lines["ROWS"].append(" N r-1")
        self.text = text
        self.rows: dict[str, int] = {}  # −1 is the objective, and below it are other N rows
        self.unlimited: list[str] = []
        self.columns: dict[str, int] = {}
        self.sets: dict[str, str] = {}
        self.given: set[tuple[str, str]] = set()
        self.in_column: set[str] = set()
        self.negative: list[str] = []
        self.sides: dict[str, dict[int, float]] = {"RHS": {}, "RANGES": {}}
        self.tiny: Entries = {}
        self.Q: Entries = {}
        with each_line(text) as lines:
            for line in lines:
                words = line.split()
                if line[0] == "*" or words[0] == "*":
                    continue
                if self.section == "ENDATA":
                    raise Fault("there is more after ENDATA. Move it before that, or remove it.")
                if not self._is_heading(words):
                    self._add(fields(line.split(" $ ")[0]))
        self._check_whole()

    def program(self) -> Program:
        lines = (line for name, own in self.lines.items() if own for line in (name, *own))
        found = highs.read("\n".join([*lines, "ENDATA\n"]), ".mps")
        columns, rows = list(self.columns), [name for name, k in self.rows.items() if k >= 0]
        # HiGHS adds a range in floats, where 555.2 − 555 is not 0.2.
        for i, width in self.sides["RANGES"].items():
            b, limits = self.sides["RHS"].get(i, 0.0), (found.rows.lower, found.rows.upper)
            for sign, limit in zip((-1, 1), limits, strict=True):
                if limit[i] != b and math.isfinite(limit[i]):
                    limit[i] = Decimal(repr(b)) + sign * Decimal(repr(abs(width)))
        Q = self.Q | {(j, i): x for (i, j), x in self.Q.items()}
        return replace(
            found,
            columns=replace(found.columns, names=columns),
            rows=replace(found.rows, names=rows),
            A=_with(found.A, self.tiny),
            Q=_with(found.Q, {at: x for at, x in Q.items() if abs(x) <= highs.SMALLEST}),
            integers=[columns[int(name[1:])] for name in found.integers],
            spare_rows=self.unlimited,
        )

    def _is_heading(self, words: list[str]) -> bool:
        first, rest = words[0].upper(), words[1:]
        if first == "NAME" and not self.rows:
            self.section = ""
        elif first == "OBJSENSE" and len(rest) == 1 and SENSE.fullmatch(rest[0]):
            self.section = first
            self._add(rest)
        elif first in ("QSECTION", "QCMATRIX") and len(rest) <= 1:
            if rest and self._row(rest[0]) != -1:
                raise Fault(
                    f"the row {quoted(rest[0])} is quadratic, and only the objective may be."
                )
            self.section = "QUADOBJ" if first == "QSECTION" else "QMATRIX"
        elif first in SECTIONS and not rest:
            self.section = first
        elif not self.section or not (rest or self.section == "OBJSENSE"):
            raise Fault(f"{quoted(words[0])} is not one of the sections {', '.join(SECTIONS)}.")
        else:
            return False
        return True

    def _add(self, fields: list[str]) -> None:
        self.lines[self.section] += self._checked(fields)

    def _checked(self, fields: list[str]) -> Iterator[str]:
        match self.section, fields:
            case "COLUMNS", [_, "'MARKER'", "'INTORG'" | "'INTEND'" as marker]:
                yield f" marker 'MARKER' {marker}"
            case "COLUMNS", [column, *pairs] if len(pairs) in (2, 4):
                yield from self._coefficients(column, pairs)
            case "ROWS", [kind, name] if kind.upper() in ("N", "E", "L", "G"):
                yield from self._new_row(kind.upper(), name)
            case "RHS" | "RANGES", _ if 2 <= len(fields) <= 5:
                yield from self._sides(self._without_set(fields, len(fields) % 2 == 1))
            case "BOUNDS", [kind, *rest] if kind.upper() in LOWER | UPPER and 1 <= len(rest) <= 3:
                yield self._bound(kind.upper(), rest)
            case "QUADOBJ" | "QMATRIX", [column, *pairs] if len(pairs) in (2, 4):
                yield from self._products(column, pairs)
            case "OBJSENSE", [word] if sense := SENSE.fullmatch(word):
                self._once("OBJSENSE", "the objective")
                yield f" {sense[1].upper()}"
            case _:
                raise Fault(f"{quoted(' '.join(fields))} is not a valid line of {self.section}.")

    def _new_row(self, kind: str, name: str) -> Iterator[str]:
        if name in self.rows:
            raise Fault(f"the row {quoted(name)} is given twice. Rename one.")
        if name == "$":
            raise Fault("a row cannot be called '$', which starts a comment. Rename it.")
        if kind == "N":
            self.unlimited.append(name)
        self.rows[name] = (
            -len(self.unlimited) if kind == "N" else len(self.rows) - len(self.unlimited)
        )
        if self.rows[name] != -1:
            yield f" {kind} r{self.rows[name]}"

    def _coefficients(self, column: str, pairs: list[str]) -> Iterator[str]:
        if column not in self.columns:
            self.columns[column], self.in_column = len(self.columns), set()
        if (j := self.columns[column]) != len(self.columns) - 1:
            raise Fault(f"the column {quoted(column)} is given twice. Keep its lines together.")
        for row, word in zip(pairs[::2], pairs[1::2], strict=True):
            i, value = self._row(row), number(word)
            if row in self.in_column:
                raise Fault(
                    f"{quoted(row)} is given twice in the column {quoted(column)}. Keep one."
                )
            self.in_column.add(row)
            if i >= 0 and abs(value) <= highs.SMALLEST:
                self.tiny[i, j], value = value, 0.0
            yield f" c{j} r{i} {value!r}"

    def _sides(self, pairs: list[str]) -> Iterator[str]:
        for row, word in zip(pairs[::2], pairs[1::2], strict=True):
            value, i = number(word, infinite=True), self._row(row)
            self._once(self.section, row)
            if i >= 0 or (i == -1 and self.section == "RHS"):
                self.sides[self.section][i] = value
                yield f" set r{i} {value!r}"

    def _bound(self, kind: str, fields: list[str]) -> str:
        ends_in_name = fields[-1] in self.columns or not NUMBER.fullmatch(fields[-1])
        has_set = len(fields) == 3 or (len(fields) == 2 and kind in BARE and ends_in_name)
        column, *words = self._without_set(fields, has_set)
        if not words and kind not in BARE:
            raise Fault(f"the {kind} bound of {quoted(column)} has no value.")
        values = [number(word, infinite=True) for word in words]
        if (
            kind not in BARE
            and abs(values[0]) >= highs.INFINITE
            and kind in (LOWER if values[0] > 0 else UPPER)
        ):
            raise Fault(f"the {kind} bound of {quoted(column)} is infinite on the wrong side.")
        j = self._column(column)
        for side, kinds in (("the lower bound", LOWER), ("the upper bound", UPPER)):
            if kind in kinds:
                self._once(side, column)
        if kind in ("UP", "UI") and values[0] < 0:
            self.negative.append(column)
        return f" {kind} set c{j} {'' if kind in BARE else values[0]}"

    def _products(self, column: str, pairs: list[str]) -> Iterator[str]:
        for other, word in zip(pairs[::2], pairs[1::2], strict=True):
            i, j, value = self._column(column), self._column(other), number(word)
            if (i, j) in self.Q or (self.section == "QUADOBJ" and (j, i) in self.Q):
                raise Fault(
                    f"the product of {quoted(column)} and {quoted(other)} is given twice. "
                    "QUADOBJ takes one triangle of the matrix, and QMATRIX takes both."
                )
            self.Q[i, j] = value
            if abs(value) > highs.SMALLEST:
                yield f" c{i} c{j} {value!r}"

    def _check_whole(self) -> None:
        if re.search(r"^\*SENSE:Max", self.text, re.M) and not self.lines["OBJSENSE"]:
            raise Fault(
                "it maximizes only in the comment *SENSE, so most solvers minimize it. Put "
                "OBJSENSE MAX before ROWS, or in PuLP write it with with_objsense=True."
            )
        for i in self.sides["RANGES"]:
            if abs(self.sides["RHS"].get(i, 0.0)) >= highs.INFINITE:
                row = next(name for name, k in self.rows.items() if k == i)
                raise Fault(f"the row {quoted(row)} has a range but no finite right-hand side.")
        for column in self.negative:
            if ("the lower bound", column) not in self.given:
                raise Fault(
                    f"in BOUNDS, {quoted(column)} has a negative upper bound and no lower one, "
                    "which solvers take for 0 or for minus infinity. Add an LO or MI line."
                )
        for (i, j), value in self.Q.items() if self.lines["QMATRIX"] else ():
            if self.Q.get((j, i), 0.0) != value:
                pair = " and ".join(quoted(list(self.columns)[k]) for k in (i, j))
                raise Fault(f"QMATRIX is not symmetric in {pair}. For one triangle, use QUADOBJ.")

    def _without_set(self, fields: list[str], has_set: bool) -> list[str]:
        if has_set and self.sets.setdefault(self.section, fields[0]) != fields[0]:
            raise Fault(
                f"{quoted(fields[0])} is a second set in {self.section}, and solvers differ on "
                f"whether it counts. Remove it, or rename it {quoted(self.sets[self.section])}."
            )
        return fields[has_set:]

    def _once(self, what: str, name: str) -> None:
        if (what, name) in self.given:
            raise Fault(f"{what} of {quoted(name)} is given twice. Keep one.")
        self.given.add((what, name))

    def _row(self, name: str) -> int:
        if name not in self.rows:
            raise Fault(f"the row {quoted(name)} is unknown. Correct it, or add it to ROWS.")
        return self.rows[name]

    def _column(self, name: str) -> int:
        if name not in self.columns:
            if name not in self._squared:
                raise Fault(
                    f"the column {quoted(name)} is unknown. Correct it, or add it to COLUMNS."
                )
            self.lines["COLUMNS"].append(f" c{len(self.columns)} r-1 0")
            self.columns[name] = len(self.columns)
        return self.columns[name]

    @cached_property
    def _squared(self) -> set[str]:
        """COLUMNS often leaves out a column that is only in the quadratic objective."""
        return set(re.findall(r"^[^\S\n]*(\S+)[^\S\n]+\1\s", self.text, re.M))


def _with(M: sp.csr_array, dropped: Entries) -> sp.csr_array:
    """``M`` with the entries that are too small for HiGHS."""
    at = [i for i, _ in dropped], [j for _, j in dropped]
    return M + sp.csr_array((list(dropped.values()), at), shape=M.shape, dtype=float)
