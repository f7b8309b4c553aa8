"""Names for single entries of a vector variable or constraint, as a model file gives them.

The vectors stay whole, since one CVXPY object for each row would be far slower. Only
what a user reads or passes in goes by these names.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import cvxpy as cp

from .arrays import Array, Name

Item = TypeVar("Item", cp.Variable, cp.Constraint)
Entries = Mapping[Any, Sequence[str]]


def with_entries(item: Item, names: Sequence[str]) -> Item:
    """Name each entry of a vector variable, or each row of a labelled linear constraint."""
    item.entry_names = list(names)
    return item


@dataclass(frozen=True, eq=False)
class Names:
    """The names of the entries, by the variable's name and by the constraint's label."""

    variables: Entries = field(default_factory=dict)
    constraints: Entries = field(default_factory=dict)

    @classmethod
    def of(cls, problem: cp.Problem) -> Names:
        return cls(
            {x.name(): x.entry_names for x in problem.variables() if hasattr(x, "entry_names")},
            {c.label: c.entry_names for c in problem.constraints if hasattr(c, "entry_names")},
        )

    def __bool__(self) -> bool:
        return bool(self.variables or self.constraints)

    def require_distinct(self, variables: Iterable[str], multipliers: Iterable[Name]) -> None:
        """What is added to a file's problem may not take the name of a column or a row."""
        for name in [*(self.columns.keys() & variables), *(self.rows.keys() & multipliers)]:
            raise ValueError(
                f"problem has the duplicate name {name!r}, which a row or column of its file has "
                "too, so results could not be told apart. Choose another name."
            )

    @cached_property
    def columns(self) -> dict[str, tuple[str, int]]:
        """For each named entry of a variable, that variable and the entry's index."""
        return _located(self.variables)

    @cached_property
    def rows(self) -> dict[Name, tuple[Name, int]]:
        """The same for the rows of constraints."""
        return _located(self.constraints)


def _located(entries: Entries) -> dict[Any, Any]:
    return {name: (key, k) for key, names in entries.items() for k, name in enumerate(names)}


def by_entry(arrays: Mapping[Any, Array], entries: Entries) -> dict[Any, Any]:
    """``arrays``, with each one whose entries have names replaced by those entries."""
    found: dict[Any, Any] = {}
    for key, array in arrays.items():
        found.update(zip(entries[key], array, strict=True) if key in entries else [(key, array)])
    return found
