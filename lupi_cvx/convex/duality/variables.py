"""Symbols for a problem's variables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

import cvxpy as cp
import numpy as np

from ..arrays import Array
from ..reading import internals as cv
from ..symbolic.algebra import Symbol
from ..symbolic.typeset import brackets
from .constants import UNNAMED, VARIABLE, as_matrix

MOST_PARTS = 6  # a variable that is only ever used in so few separate slices is those slices

Key = tuple[tuple[int, int], ...] | None


class Variables:
    """One symbol for each variable, or for each of its slices. ``meaning`` is CVXPY's name."""

    def __init__(self, problem: cp.Problem) -> None:
        self.symbols: dict[int, dict[Key, Symbol]] = {}
        self.new: list[cp.Variable] = []  # those of conic forms, until their domains are taken
        uses: dict[int, dict[Key, Any]] = defaultdict(dict)
        for variable, part in _uses([problem.objective, *problem.constraints], set()):
            uses[variable.id][_key(part)] = part
        leaves = [*problem.variables(), *problem.parameters(), *problem.constants()]
        taken = {leaf.name() for leaf in leaves if _given_name(leaf)}
        for variable in sorted(problem.variables(), key=lambda variable: variable.id):
            stem = "X" if variable.ndim == 2 and min(variable.shape) > 1 else "x"
            free = (name for k in count() if (name := f"{stem}{k or ''}") not in taken)
            taken.add(name := _given_name(variable) or next(free))
            parts = (
                uses[variable.id] if _is_split(variable, uses[variable.id]) else {None: variable}
            )
            self.symbols[variable.id] = {
                key: Symbol(
                    as_matrix(part.shape),
                    (name + (where := brackets(key, variable.shape) if key else ""),),
                    VARIABLE,
                    variable.name() + where,
                    source=part,
                    symmetric=_is_symmetric(variable),
                )
                for key, part in sorted(parts.items())
            }

    def __iter__(self) -> Iterator[Symbol]:
        return (symbol for parts in self.symbols.values() for symbol in parts.values())

    def of(self, expr: cp.Expression) -> Symbol | None:
        """The symbol that stands for ``expr``, if one does."""
        variable = expr.args[0] if _key(expr) else expr
        return self._of(variable).get(_key(expr)) if isinstance(variable, cp.Variable) else None

    def parts(self, variable: cp.Variable) -> Iterator[tuple[Symbol, Array]]:
        """The variable's symbols, and where their entries are among its stacked columns."""
        entries = np.arange(variable.size).reshape(variable.shape, order="F")
        for key, symbol in self._of(variable).items():
            yield symbol, np.ravel(entries[_slices(key)], order="F")

    def _of(self, variable: cp.Variable) -> dict[Key, Symbol]:
        if variable.id not in self.symbols:
            shape, symmetric = as_matrix(variable.shape), _is_symmetric(variable)
            symbol = Symbol(shape, ("tau",), UNNAMED, source=variable, symmetric=symmetric)
            self.symbols[variable.id] = {None: symbol}
            self.new.append(variable)
        return self.symbols[variable.id]


def structure(variable: cp.Variable) -> list[cp.Constraint]:
    """The equations behind a pattern of zeros, or behind the symmetry of a stack of matrices."""
    kind, is_zero = variable.attributes, np.ones(variable.shape, dtype=bool)
    if kind["diag"]:
        return [variable == cp.diag(cp.diag(variable))]
    if variable.sparse_idx is not None:
        is_zero[variable.sparse_idx] = False
        return [cp.multiply(1.0 * is_zero, variable) == 0]
    if variable.ndim > 2 and (kind["symmetric"] or kind["PSD"] or kind["NSD"]):
        return [variable == cp.swapaxes(variable, -1, -2)]
    return []


def _is_symmetric(variable: cp.Variable) -> bool:
    return variable.ndim == 2 and any(variable.attributes[k] for k in ("symmetric", "PSD", "NSD"))


def _given_name(leaf: cp.Expression) -> str | None:
    if isinstance(leaf, cp.Variable):
        return None if leaf.name() == f"var{leaf.id}" else leaf.name()
    return cv.given_name(leaf)


def _key(expr: Any) -> Key:
    """The ranges that ``expr`` takes from its argument, if it is a plain slice."""
    if not isinstance(expr, cv.index) or any(key.step != 1 for key in expr.key):
        return None
    return tuple(key.indices(n)[:2] for key, n in zip(expr.key, expr.args[0].shape, strict=True))


def _slices(key: Key) -> tuple[slice, ...]:
    return tuple(slice(*span) for span in key or ())


def _uses(items: list[Any], seen: set[int]) -> Iterator[tuple[cp.Variable, cp.Expression]]:
    """Each place where a variable appears: the variable, and it or the slice that is taken."""
    for item in (item for item in items if id(item) not in seen):
        seen.add(id(item))
        if _key(item) and isinstance(item.args[0], cp.Variable):
            yield item.args[0], item
        elif isinstance(item, cp.Expression) and cv.is_opaque(item):
            yield from ((variable, variable) for variable in item.variables())
        else:
            yield from _uses(item.args, seen)


def _is_split(variable: cp.Variable, uses: dict[Key, Any]) -> bool:
    if None in uses or len(uses) > MOST_PARTS or variable.ndim > 2:
        return False
    times = np.zeros(variable.shape, dtype=int)
    for key in uses:
        times[_slices(key)] += 1
    is_plain = not (variable.domain or structure(variable) or _is_symmetric(variable))
    return is_plain and times.max(initial=0) == 1 and all(part.size for part in uses.values())
