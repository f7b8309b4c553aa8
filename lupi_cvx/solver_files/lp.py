"""CPLEX LP files. HiGHS reads a copy in which the names that it would trip over are escaped."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from urllib.parse import unquote

import numpy as np

from . import highs
from .program import Limits, Program
from .text import Fault, quoted, require_end

# A subscript, as in Gurobi's x[1,-2]; a percent sign; or what is not ASCII.
AWKWARD = re.compile(r"(?<=[^\s\[\]+\-*^:<>=])(?:\[[^\s\[\]^*]*\])+|%|[^\x00-\x7f]")
KEYWORD = re.compile(
    r"bounds?|gen|generals?|integers?|bin|binary|binaries|semis?|semi-continuous"
    r"|st|s\.t\.|subject|end",
    re.I,
)
BINARIES = re.compile(
    rf"^ *bin(?:ary|aries)?\s(?!\s*:)(.*?)(?=^ *(?:{KEYWORD.pattern})(?!\S))", re.I | re.M | re.S
)
COEFFICIENT = re.compile(r"(?<![\w.])(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?(?= *[^\W\d])", re.I)


def read(text: str) -> Program:
    text = re.sub(r"[^\S\n ]", " ", re.sub(r"\\.*", "", text))
    require_end(text, "End")
    if dash := re.search("[\u2010-\u2015\u2212]", text):  # it would pass for part of a name
        raise Fault(f"{dash[0]!r} is not a minus sign. Write '-'.", _line(dash))
    try:
        program = highs.read(AWKWARD.sub(_escaped, text), ".lp")
    except Fault as fault:
        tiny = (x for x in COEFFICIENT.finditer(text) if 0 < float(x[0]) <= highs.SMALLEST)
        if fault.line is None and (found := next(tiny, None)):
            cause = f"HiGHS would drop the coefficient {found[0]} from an LP file."
            raise Fault(f"{cause} Remove it, or save the model as MPS.", _line(found)) from None
        raise Fault(_unescaped(str(fault)), fault.line) from None

    columns, rows, integers = (
        list(map(_unescaped, names))
        for names in (program.columns.names, program.rows.names, program.integers)
    )
    for name, count in Counter(rows).items():
        if count > 1:
            *_, last = re.finditer(rf"{re.escape(name)}\s*:", text)
            raise Fault(f"the row {quoted(name)} is given twice. Rename one.", _line(last))
    for name in filter(KEYWORD.fullmatch, integers):  # HiGHS took it for a column
        raise Fault(f"the word {quoted(name)} opens a section, so it must start a line.")
    binaries = {name for section in BINARIES.findall(text) for name in section.split()}
    is_binary = np.array([name in binaries for name in columns], dtype=bool)
    # HiGHS lets a binary column keep wider bounds.
    lower = np.maximum(program.columns.lower, np.where(is_binary, 0, -np.inf))
    upper = np.minimum(program.columns.upper, np.where(is_binary, 1, np.inf))
    return replace(
        program,
        columns=Limits("bounds", columns, lower, upper),
        rows=replace(program.rows, names=rows),
        integers=integers,
    )


def _escaped(found: re.Match[str]) -> str:
    return "%" + found[0].encode(errors="surrogateescape").hex("%")


def _unescaped(text: str) -> str:
    return unquote(text, errors="surrogateescape")


def _line(found: re.Match[str]) -> int:
    return found.string.count("\n", 0, found.start()) + 1
