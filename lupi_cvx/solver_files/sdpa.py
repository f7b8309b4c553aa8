"""Sparse SDPA files: minimize ``c'x`` with ``x_1 F_1 + … + x_m F_m − F_0`` semidefinite."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from .program import Limits, Program
from .text import FRESH_COPY, Fault, each_line, number, quoted, require_line_end

MOST_ENTRIES = 4_000_000  # of all the blocks together, zeros too
PUNCTUATION = str.maketrans(",(){}", "     ")

Block = dict[tuple[int, int, int], float]  # by matrix, row and column, in the upper triangle


def read(text: str) -> Program:
    with each_line(text) as lines:
        rows = (re.split('["*=]', line)[0].translate(PUNCTUATION).split() for line in lines)
        rows = (words for words in rows if words)
        (m,), (count,) = (map(_count, _take(rows, 1, "size")) for _ in range(2))
        sizes = list(map(_integer, _take(rows, count, "block sizes")))
        if sum(n * n if n > 0 else -n for n in sizes) > MOST_ENTRIES:
            raise Fault(f"its blocks have more than the limit of {MOST_ENTRIES:,} entries in all.")
        c = np.array(list(map(number, _take(rows, m, "costs"))))
        blocks: list[Block] = [{} for _ in sizes]
        for words in rows:
            _enter(words, blocks, sizes, m)
        _require_whole(text, blocks, m)
    names = [f"x{k + 1}" for k in range(m)]
    return Program(
        c,
        Limits("bounds", names, np.full(m, -np.inf), np.full(m, np.inf)),
        sp.csr_array((0, m)),
        Limits("rows", [], np.zeros(0), np.zeros(0)),
        sp.csr_array((m, m)),
        integers=_integers(text),
        blocks=[_matrices(block, n, m) for block, n in zip(blocks, sizes, strict=True)],
    )


def _take(rows: Iterator[list[str]], count: int, what: str) -> list[str]:
    """The next ``count`` numbers of the header. Words may follow them on their last line."""
    found: list[str] = []
    while len(found) < count:
        if not (words := next(rows, None)):
            raise Fault(f"the file stops in its header, {FRESH_COPY}")
        found += words
    if len(found) > count and not found[count][0].isalpha():
        raise Fault(f"the header has {len(found)} numbers for its {what}, where {count} belong.")
    return found[:count]


def _integer(word: str) -> int:
    if not (value := number(word)).is_integer():
        raise Fault(f"{quoted(word)} is not a whole number, which it must be here.")
    return int(value)


def _count(word: str) -> int:
    if (value := _integer(word)) < 1:
        raise Fault(f"the header has a count of {value}, and it must be at least 1.")
    return value


def _enter(words: list[str], blocks: list[Block], sizes: list[int], m: int) -> None:
    if len(words) != 5:
        raise Fault(
            f"an entry has {len(words)} fields, not the five of matrix, block, row, column and "
            "value. The file may be cut short, or in SDPA's dense format."
        )
    k, block, i, j = map(_integer, words[:4])
    if not (0 <= k <= m and 1 <= block <= len(sizes)):
        raise Fault(f"matrix {k}, block {block} is unknown: the header has {m} and {len(sizes)}.")
    (i, j), n = sorted((i, j)), sizes[block - 1]
    if i < 1 or j > abs(n) or (n < 0 and i != j):
        raise Fault(f"the entry ({i}, {j}) is outside block {block}, whose size is {n}.")
    if (k, i - 1, j - 1) in blocks[block - 1]:
        raise Fault(f"the entry ({i}, {j}) of matrix {k} is given twice. Keep one triangle.")
    blocks[block - 1][k, i - 1, j - 1] = number(words[4])


def _require_whole(text: str, blocks: list[Block], m: int) -> None:
    """The format has no mark at its end, so look for every other sign of a cut."""
    used = {k for block in blocks for k, _, _ in block}
    empty = [f"matrix {k}" for k in range(1, m + 1) if k not in used]
    empty += [f"block {k + 1}" for k, block in enumerate(blocks) if not block]
    if empty:
        raise Fault(
            f"the file stops here with no entry for {empty[0]}, so it may be cut short. Get a "
            "fresh copy; or if that is all zero, give it an entry of 0."
        )
    require_line_end(text)


def _integers(text: str) -> list[str]:
    """SCIP-SDP lists its integer variables in comments."""
    section = re.search(r"^\*INTEGER\*?\s*((?:\*\d+\s*)+)", text, re.M)
    return [f"x{k}" for k in re.findall(r"\d+", section[1])] if section else []


def _matrices(block: Block, size: int, m: int) -> tuple[sp.csc_array, bool]:
    if size <= 1:
        k, i, _ = np.array(list(block)).T
        return sp.csc_array((list(block.values()), (i, k)), shape=(abs(size), m + 1)), True
    block = block | {(k, j, i): value for (k, i, j), value in block.items()}
    k, i, j = np.array(list(block)).T
    return sp.csc_array((list(block.values()), (i * size + j, k)), shape=(size**2, m + 1)), False
