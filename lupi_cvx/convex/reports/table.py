"""Columns that print as text and display as HTML."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

import numpy as np

from ..arrays import Array
from ..wording import printable

MOST_ROWS = 24


class Table(dict[str, Array]):
    """A dict from column names to arrays; ``pandas.DataFrame(table)`` converts it."""

    def __init__(self, columns: Mapping[str, Any]) -> None:
        super().__init__({name: np.asarray(column) for name, column in columns.items()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.update(state["_columns"])  # as 0.1.0 pickled it

    def where(self, rows: Any) -> Table:
        """The rows chosen by a mask or by indices."""
        return Table({name: column[rows] for name, column in self.items()})

    def _cells(self) -> list[list[str]]:
        """The header and the rows, with the middle of a long table left out."""
        count, half = len(next(iter(self.values()))), MOST_ROWS // 2
        shown = range(count) if count <= MOST_ROWS else [*range(half), *range(count - half, count)]
        rows = [[_cell(column[k]) for column in self.values()] for k in shown]
        if count > MOST_ROWS:
            rows.insert(half, ["…"] * len(self))
        return [list(map(printable, self)), *rows]

    def _sides(self) -> list[str]:
        return ["right" if column.dtype.kind in "fiu" else "left" for column in self.values()]

    def __repr__(self) -> str:
        return text_table(self._cells(), self._sides())

    def _repr_html_(self) -> str:
        return html_table(self._cells(), self._sides())


def text_table(cells: list[list[str]], sides: list[str]) -> str:
    """A header and rows, with each column aligned "left" or "right"."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    signs = [">" if side == "right" else "<" for side in sides]
    layout = "  ".join(f"{{:{sign}{width}}}" for sign, width in zip(signs, widths, strict=True))
    return "\n".join(layout.format(*row).rstrip() for row in cells)


def html_table(cells: list[list[str]], sides: list[str]) -> str:
    """The same table as HTML."""
    header, *rows = cells
    body = "".join(_html_row(["td"] * len(row), row, sides) for row in rows)
    head = _html_row(["th"] * len(header), header, sides)
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"


def text_fields(fields: Mapping[str, str]) -> str:
    """Named lines of a summary, leaving out the empty ones."""
    return "\n".join(f"{key:<9}{printable(text)}" for key, text in fields.items() if text)


def html_fields(fields: Mapping[str, str]) -> str:
    """The same summary as a table."""
    rows = (_html_row(["th", "td"], pair, ["left"] * 2) for pair in fields.items() if pair[1])
    return f"<table><tbody>{''.join(rows)}</tbody></table>"


def _html_row(tags: Iterable[str], texts: Iterable[str], sides: Iterable[str]) -> str:
    # Notebooks typeset what lies between dollar signs, unless each has an element to itself.
    texts = (escape(text).replace("$", "<span>$</span>") for text in texts)
    cells = (
        f'<{tag} style="text-align:{side};padding:2px 10px">{text}</{tag}>'
        for tag, text, side in zip(tags, texts, sides, strict=True)
    )
    return f"<tr>{''.join(cells)}</tr>"


def _cell(x: Any) -> str:
    if isinstance(x, float):
        return "" if np.isnan(x) else f"{x + 0.0:.6g}"
    return printable(str(x))
