"""A problem's rows: the affine expressions that its atoms and constraints act on."""

from collections.abc import Iterator
from itertools import compress
from operator import not_
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lsmr

from lupi_cvx.convex.atoms import Zero
from lupi_cvx.convex.form import gather
from lupi_cvx.convex.reading import internals as cv
from lupi_cvx.convex.reading import read
from lupi_cvx.validation import Matrix, stack

Values = dict[int, Any]  # for variables, and in place of constants, by ``id``
CLOSE = 1e-5  # of a block's largest row; a builder may work in single precision
SUMS = (cv.AddExpression, *cv.STACKING)
FAR = 2.0**70  # a step so long that the constants of a row cost its slope no digits


def blocks(problem: cp.Problem) -> Iterator[tuple[Any, list[cp.Expression]]]:
    """Each block of rows as a list of terms to add, after the atom or constraint that holds it."""

    def within(owner: Any) -> Iterator[tuple[Any, list[cp.Expression]]]:
        for node in [owner.expr] if type(owner) in (cv.Inequality, cv.Equality) else owner.args:
            terms = node.args if type(node) is cv.AddExpression else [node]
            is_affine = [isinstance(x, cp.Expression) and x.is_affine() for x in terms]
            if not all(x.is_constant() for x in compress(terms, is_affine)):
                yield owner, list(compress(terms, is_affine))
            for term in compress(terms, map(not_, is_affine)):
                yield from within(term)

    for item in (*problem.constraints, problem.objective):
        yield from within(item)


def value(node: cp.Expression, values: Values) -> Any:
    """The value of an affine expression. A variable that is not given is zero."""
    if id(node) in values:
        return values[id(node)]
    if node.is_constant():
        return cv.constant_value(node)
    if not node.args:
        return np.zeros(node.shape)
    return cv.dense(node.numeric([value(x, values) for x in node.args])).reshape(node.shape)


def _total(terms: list[cp.Expression], values: Values) -> np.ndarray:
    return np.ravel(sum(cv.dense(value(x, values)) for x in terms))


class Rows:
    """All the blocks of a problem in one vector. A variable that an equality defines follows it."""

    def __init__(self, problem: cp.Problem, on_other_y: cp.Problem | None) -> None:
        owners, self.terms = zip(*blocks(problem), strict=True)
        self.variables = {x.name(): x for x in problem.variables()}
        self.sizes = np.array([len(_total(terms, {})) for terms in self.terms])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.homes: dict[int, list[int]] = {id(x): [] for x in problem.variables()}
        for k, terms in enumerate(self.terms):
            for key in {id(x) for term in terms for x in term.variables()}:
                self.homes[key].append(k)

        self.free = [id(x) for name, x in self.variables.items() if name not in ("w", "b")]
        # An equality is a loss in its own right, unless it defines something for other rows.
        links = [
            (k, home)
            for home in map(self.homes.__getitem__, self.free)
            for k in home
            if type(owners[k]) in (cv.Equality, cp.Zero)
            and self.sizes[home].sum() - self.sizes[k] > 2
        ]
        self.links = sorted({k for k, _ in links})
        meets_y = changes(problem, on_other_y)
        for k, home in links:
            meets_y[home] |= meets_y[k]
        self.meets_y = np.repeat(meets_y, self.sizes)

    def at(self, values: Values) -> np.ndarray:
        rows = np.concatenate([_total(terms, values) for terms in self.terms])
        if not self.links or not np.isfinite(rows).all():
            return rows
        values = values | self._linked(values)
        linked = np.concatenate([_total(terms, values) for terms in self.terms])
        return np.where(abs(linked) > CLOSE / 100 * self.largest(rows), linked, 0)

    def _linked(self, values: Values) -> Values:
        """The free variables, moved as little as brings them nearest to their equalities."""
        swaps = {k: cp.Constant(x) for k, x in values.items() if k not in self.homes}
        links = [sum(x.tree_copy(swaps) for x in self.terms[k]) == 0 for k in self.links]
        form = read(cp.Problem(cp.Minimize(0), links)).form
        theta, is_free = np.zeros((2, form.A.shape[1] + 1))
        for name, at in form.variables.items():
            theta[at] = values.get(id(x := self.variables[name]), 0.0)
            is_free[at] = id(x) in self.free
        theta, is_free, is_link = theta[:-1], is_free[:-1], form.mask(Zero)
        A = LinearOperator(
            form.A.shape,
            lambda x: is_link * form.A.matvec(is_free * x),
            lambda u: is_free * form.A.rmatvec(is_link * u),
        )
        theta -= lsmr(A, is_link * form.arguments(theta), 0, 1e-13, 1e-13, 0, 1000)[0]
        return {id(self.variables[k]): gather(theta, at) for k, at in form.variables.items()}

    def moves(self, constants: Values, x: cp.Variable, step: np.ndarray) -> np.ndarray:
        """How far each row moves as one variable does."""
        far = self.at(constants | {id(x): FAR * step.reshape(x.shape)})
        return (far != 0) * (far - self.at(constants)) / FAR  # an equality may undo the move

    def may_move(self, x: cp.Variable, marked: np.ndarray) -> bool:
        """Whether x could move more than a few marked rows, as one row's own slack cannot."""
        count = np.add.reduceat(marked, self.starts, dtype=int)[home := self.homes[id(x)]].sum()
        return count >= min(3, marked.sum()) or not set(home).isdisjoint(self.links)

    def without_sums(self, marked: np.ndarray) -> np.ndarray:
        """Less the blocks of one row, unless they are a loop or all that there is."""
        single = marked & np.repeat(self.sizes == 1, self.sizes)
        return marked & ~single if single.sum() < min(3, marked.sum()) else marked

    def largest(self, x: np.ndarray) -> np.ndarray:
        return np.repeat(np.maximum.reduceat(abs(x), self.starts), self.sizes)

    def any(self, marked: np.ndarray) -> np.ndarray:
        """The blocks that have a marked row."""
        return self.largest(marked) > 0

    def differ(self, old: np.ndarray, new: np.ndarray, beside: Any = 0) -> np.ndarray:
        """The rows that differ by more than rounding could explain."""
        return ~(abs(new - old) <= CLOSE * self.largest(abs(old) + abs(new) + abs(beside)))

    def change(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """``new − old``, with zero for a block that does not differ."""
        return np.where(self.any(self.differ(old, new)), new - old, 0)


def changes(problem: cp.Problem, other: cp.Problem | None) -> np.ndarray:
    """Mark each block of ``problem`` that is not the same in ``other``."""

    def samples(of: cp.Problem) -> list[np.ndarray]:
        point = {id(x): np.cos(1.0 + np.arange(x.size)).reshape(x.shape) for x in of.variables()}
        return [_total(terms, point) for _, terms in blocks(of)]

    def is_same(x: np.ndarray, y: np.ndarray) -> bool:
        return x.shape == y.shape and np.allclose(
            x, y, 0, 1e-11 * abs(x[np.isfinite(x)]).max(initial=0)
        )

    own = samples(problem)
    same = list(map(is_same, own, samples(other) if other else ()))
    return ~np.array(same + [False] * (len(own) - len(same)))


def rebuilt(problem: cp.Problem, other: cp.Problem | None) -> Values:
    """The constants of ``other``, for their places in ``problem``.

    A factor on rows that have changed already stays as it was: it is a weight or a mixture, and may
    depend on X as it likes.
    """
    values: Values = {}

    def pair(olds: list[Any], news: list[Any], is_sum: bool) -> bool:
        """Whether the slope of these terms or factors has changed."""
        if list(map(type, olds)) != list(map(type, news)):
            return False
        both, has_changed = list(zip(olds, news, strict=True)), False
        for old, new in both:
            if not old.is_constant():
                has_changed |= pair(old.args, new.args, isinstance(old, SUMS))
        for old, new in both if is_sum or not has_changed else ():
            is_pair = old.is_constant() and old.shape == new.shape
            if is_pair and abs((x := value(new, {})) - value(old, {})).max() != 0:
                values[id(old)], has_changed = x, has_changed or not is_sum
        return has_changed

    for (_, old), (_, new) in zip(blocks(problem), blocks(other) if other else (), strict=False):
        pair(old, new, True)
    return values


def looked_up(problem: cp.Problem, old: list[Matrix], new: list[Matrix]) -> Values:
    """The constants that are rows of ``old``, up to sign, with the same rows of ``new`` instead."""
    values, r = {}, np.cos(1.0 + np.arange(old[0].shape[1]))
    keys, moved = stack(old) @ r, stack([*new, *old[len(new) :]])
    order = np.argsort(abs(keys))
    known, error = abs(keys[order]), 1e-12 * abs(keys).max()
    for leaf in problem.constants():
        if leaf.shape[-1:] == r.shape:
            held = np.ravel(leaf.value @ r)
            at = order[np.searchsorted(known[:-1], abs(held) - error)]
            if (abs(abs(held) - abs(keys[at])) <= error).all():
                rows = sparse.diags_array(np.where(held * keys[at] < 0, -1.0, 1.0)) @ moved[at]
                values[id(leaf)] = rows if leaf.ndim == 2 else cv.dense(rows)[0]
    return values
