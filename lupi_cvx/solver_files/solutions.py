"""Solution files: those of HiGHS, and lists of names and values as Gurobi and SCIP write them."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from .program import Program
from .text import FRESH_COPY, NUMBER, Fault, each_line, number, opened, quoted, require_line_end

HEADING = re.compile(r"# (?:(Primal|Dual) solution values|(Basis)|(Columns|Rows) (-?\d+).*)")
STATUS = re.compile(
    r"(?:(?:model|solution) )?status ?:(.*)"
    r"|(infeasible(?:[ _]or[ _]unbounded)?|unbounded|=infeas=)",
    re.I,
)
CLAIM = re.compile(r"(?:primal )?(infeasible|unbounded|infeasible or unbounded)(?: inaccurate)?")
OBJECTIVE = re.compile(r"(?:#? ?objective value ?[:=]|=obj=) ?(\S+)", re.I)
NO_ANSWER = "it has no values, and no claim that there is no optimum."
SCIP_ONLY = ("quadobjvar", "qmatrixvar")  # the value of a quadratic objective


@dataclass
class Solution:
    """A point, perhaps with duals and its objective; or the claim that there is no optimum."""

    values: dict[str, float] = field(default_factory=dict)
    reduced_costs: dict[str, float] = field(default_factory=dict)
    row_duals: dict[str, float] = field(default_factory=dict)
    objective: float | None = None
    claim: str | None = None
    is_rounded: bool = False


def read_solution(path: str | os.PathLike[str], program: Program) -> Solution:
    """Read a solution to ``program``. A column that the file leaves out is zero."""
    with opened(path) as text:
        reader = _Reader(program)
        with each_line(text) as lines:
            plain = (" ".join(line.split()) for line in lines)
            if re.search(r"^[ \t]*(# Primal solution values|Model status)[ \t]*$", text, re.M):
                if not reader.raw(plain):
                    require_line_end(text)
            elif re.search(r"^[ \t]*Index\s+Status\s+Lower", text, re.M):
                reader.pretty(plain)
            else:
                reader.listing(plain)
        found = reader.found
        if found.claim is not None:
            return Solution(claim=found.claim)
        if not found.values and found.objective is None:
            raise Fault(NO_ANSWER)
        # Gurobi's LP files hold the objective's constant in a column that its solutions leave out.
        limits = program.columns
        is_one = (limits.lower == 1) & (limits.upper == 1) & [x == "Constant" for x in limits.names]
        found.values = dict(zip(limits.names, map(float, is_one), strict=True)) | found.values
        return found


class _Reader:
    def __init__(self, program: Program) -> None:
        self.found, self.width = Solution(), len(program.c)
        self.names = {
            "Columns": _spellings(program.columns.names),
            "Rows": _spellings([*program.rows.names, *program.spare_rows]),
        }

    def listing(self, lines: Iterator[str]) -> None:
        for line in lines:
            if line == "no solution available":
                raise Fault(NO_ANSWER)
            if not self._is_remark(line):
                self._put_line(self.found.values, "Columns", line)
            if self.found.claim:
                return

    def raw(self, lines: Iterator[str]) -> bool:
        """HiGHS's default and sparse styles. Return whether it ends past all that matters."""
        found, part, line, may_end = self.found, "", "", False
        tables = {
            ("Primal", "Columns"): found.values,
            ("Dual", "Columns"): found.reduced_costs,
            ("Dual", "Rows"): found.row_duals,
        }
        for line in lines:
            if heading := HEADING.fullmatch(line):
                if heading[2]:
                    return True
                part, kind = heading[1] or part, heading[3]
                may_end = (part, kind) == ("Dual", "Rows") or (
                    kind == "Columns" and int(heading[4]) <= 0
                )
                if kind:
                    self._table(lines, tables.get((part, kind), {}), kind, int(heading[4]))
            elif line.startswith("Objective "):
                self._state_objective(line.split()[1])
            elif not part and line[0] != "#" and (claim := _claim(line)):
                found.claim = claim
                return True
            elif line in ("None", "Feasible", "Infeasible"):
                may_end = line == "None"
            elif part and line[0] != "#":
                raise Fault(f"{quoted(line)} is not expected here, after the lines counted above.")
        if not may_end:
            raise Fault(f"the file stops here, {FRESH_COPY}")
        return line == "None"

    def pretty(self, lines: Iterator[str]) -> None:
        """HiGHS's table of bounds, values and duals, to six digits."""
        found, kind, has_status = self.found, "Columns", False
        found.is_rounded = True
        for line in lines:
            _, *words = line.split()
            if line in self.names:
                kind = line
            elif line[0].isdigit() and len(words) > 2:
                numbers = [word for word in words[:-1] if NUMBER.fullmatch(word)][2:]
                tables = (
                    (found.values, found.reduced_costs)
                    if kind == "Columns"
                    else ({}, found.row_duals)
                )
                for table, word in zip(tables, numbers, strict=False):
                    self._put(table, kind, words[-1], word)
            elif not (line.startswith("Index Status") or self._is_remark(line)):
                raise Fault(f"{quoted(line)} is not a line of HiGHS's table. It may be cut short.")
            has_status |= line.startswith("Model status:")
        if not has_status:
            raise Fault(f"the file stops here with no model status, {FRESH_COPY}")
        if not found.claim and len(found.values) != self.width:
            raise Fault(f"it has values for {len(found.values)} of the {self.width} columns.")

    def _table(self, lines: Iterator[str], table: dict[str, float], kind: str, count: int) -> None:
        """The count is negative in the sparse style, whose lines end in an index."""
        if kind == "Columns" and count > 0 and count != self.width:
            raise Fault(f"it has {count} columns and the model has {self.width}. Check the pair.")
        while len(table) < abs(count):
            if not (line := next(lines, "")) or HEADING.fullmatch(line):
                raise Fault(
                    f"the table stops after {len(table)} of {abs(count)} lines, {FRESH_COPY}"
                )
            if not self._is_comment(line):
                self._put_line(table, kind, line.rpartition(" ")[0] if count < 0 else line)

    def _put_line(self, table: dict[str, float], kind: str, line: str) -> None:
        name, _, word = line.split(" (obj:")[0].split(" #")[0].rpartition(" ")
        if not name:
            raise Fault(f"{quoted(line)} is not a name and a value. The file may be cut short.")
        if name in self.names[kind] or name not in SCIP_ONLY:
            self._put(table, kind, name, word)

    def _put(self, table: dict[str, float], kind: str, written: str, word: str) -> None:
        noun, name = kind.lower()[:-1], self.names[kind].get(written)
        if name is None:
            raise Fault(
                f"the {noun} {quoted(written)} is unknown to the model. Check the pair of files, "
                "and that each line has one name and then its value."
            )
        if name in table:
            raise Fault(f"the {noun} {quoted(written)} is given twice. Keep one.")
        table[name] = number(word)

    def _is_comment(self, line: str) -> bool:
        name = line.split()[0]
        return line[0] in "#*" and not any(name in names for names in self.names.values())

    def _is_remark(self, line: str) -> bool:
        """Note the status or the objective that a line gives, and say whether it holds no value."""
        if status := STATUS.fullmatch(line.split(" #")[0]):
            self.found.claim = _claim(status[1] or status[2] or "")
        elif objective := OBJECTIVE.fullmatch(line):
            self._state_objective(objective[1])
        return bool(status or objective) or self._is_comment(line)

    def _state_objective(self, word: str) -> None:
        self.found.objective = number(word, infinite=True) if NUMBER.fullmatch(word) else math.nan


def _claim(status: str) -> str | None:
    """What a status says, if it says that there is no optimum."""
    status = status.strip().lower().replace("=infeas=", "infeasible").replace("_", " ")
    if found := CLAIM.fullmatch(status):
        return found[1].replace(" ", "_")
    if "infeasible" in status or "unbounded" in status:
        raise Fault(
            f"the status {quoted(status)} is not a claim that can be judged. Write 'infeasible', "
            "'unbounded' or 'infeasible or unbounded'."
        )
    return None


def _spellings(names: Sequence[str]) -> dict[str, str]:
    """Each name by how it may be written. Solvers put underscores for the spaces in a name."""
    spaced = (name for name in names if " " in name)
    others = {x: name for name in spaced for x in (name.replace(" ", "_"), " ".join(name.split()))}
    return others | {name: name for name in names}
