"""Whether a problem scores the training rows by ``Xw + b``, as its own rows must show.

A row that holds s times a score moves by ``s·x'r`` as w moves along a random r, and by s as the
intercept moves by 1. Two directions tell which x it holds, and so what s is.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache, partial

import cvxpy as cp
import numpy as np
from sklearn.preprocessing import normalize

from lupi_cvx.convex.arrays import finite, quotient
from lupi_cvx.convex.atoms import Linear, LinearConstraint
from lupi_cvx.convex.certificates.matrix import Sparse
from lupi_cvx.convex.form import BlockForm
from lupi_cvx.convex.reading import read
from lupi_cvx.training import TrainingData

EQUAL = 1e-11  # numbers that differ by less than this share of the largest are the same
CLOSE = 1e-5  # the same, where rows are compared in order and chance plays no part
SAMPLE = 15  # rows tried as differences of scores, at one sort each
CHANGED = "does not score the rows of X as they are"
_ratios = partial(quotient, otherwise=np.nan)


@np.errstate(all="ignore")
def misreading(data: TrainingData, problem: cp.Problem, form: BlockForm) -> str | None:
    """Say why ``Xw + b`` may not be the problem's scores, or None if it shows that they are."""
    top = _Probe(data, form)
    fault = top.fault(needs_b=False, priors=_priors([problem.objective, *problem.constraints]))
    # Scores may be mixed before they reach a loss, as in bag means, so look inside the sums too.
    for parts in _levels(problem) if fault == CHANGED else ():
        inner = read(cp.Problem(cp.Minimize(cp.sum([cp.sum_squares(x) for x in parts])))).form
        if (fault := _Probe(data, inner).fault(needs_b=top.with_b.any())) != CHANGED:
            break
    return fault


def _priors(nodes: list[cp.Expression]) -> Iterator[np.ndarray]:
    """Each constant that is added to w itself."""
    for node in nodes:
        terms = node.args if type(node) is cp.AddExpression else ()
        if any(type(x) is cp.Variable and x.name() == "w" for x in terms):
            yield sum((x.value for x in terms if x.is_constant()), np.zeros(node.shape))
        yield from _priors(node.args)


def _levels(problem: cp.Problem) -> Iterator[list[cp.Expression]]:
    """The affine expressions that hold w, at each depth below the outermost."""

    def holding(items: list[cp.Expression]) -> list[cp.Expression]:
        args = {id(arg): arg for item in items for arg in item.args}.values()
        return [x for x in args if any(variable.name() == "w" for variable in x.variables())]

    level, outer = [], [problem.objective, *problem.constraints]
    while outer := holding(outer):
        level += [x for x in outer if x.is_affine()]
        outer = [x for x in outer if not x.is_affine()]
    while level:
        yield level
        level = holding(level)


class _Probe:
    """How the rows of a problem move as each variable does."""

    def __init__(self, data: TrainingData, form: BlockForm) -> None:
        self.data, self.form, self.w = data, form, form.variables["w"]
        self.r = _directions(len(self.w))
        self.outputs = np.sqrt(1.0 + np.arange(self.w[0].size))  # no two classes move alike
        # BLAS copies X to multiply it by two columns at once, but not by one.
        self.scores = [np.array([X @ along for along in self.r.T]).T for X in data.X_blocks]
        self.pivots: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        is_used = ~form.mask(Linear)
        self.remains = is_used.copy()
        while self._eliminate():
            pass
        self.by_w = np.array([self.moves("w", along) for along in self.r.T]).T
        self.on_data = (self.by_w[:, 0] != 0) & is_used
        self.unit = np.full(len(form.a), np.nan)  # s, for the blocks that hold X in order
        self.is_rescaled = np.zeros(len(form.a), dtype=bool)
        self.by_b = self.moves("b") if "b" in form.variables else np.zeros(len(form.a))
        for _, rows in form:
            if self.on_data[rows].any():
                self._compare(rows)
        self.with_b, self.of_b = self.on_data & (self.by_b != 0), self.shares(self.by_b)

    def _eliminate(self) -> bool:
        """Solve each constraint on w for any unknown of its own, as in ``f == X @ w``."""
        form, is_free = self.form, np.zeros(self.form.A.shape[1] + 1, dtype=bool)
        for name, at in form.variables.items():
            is_free[at] = name != "w" and at.size not in (1, self.w[0].size)
        if not is_free.any() or not (is_open := form.mask(LinearConstraint) & self.remains).any():
            return False
        rows = np.flatnonzero(is_open & (self.moves("w", self.r[:, 0]) != 0))
        for _, columns, _ in self.pivots:
            is_free[columns] = False
        S = Sparse.of(form.A.sparse)[rows]
        is_own = is_free[S.columns] & (np.bincount(S.columns)[S.columns] == 1) & (S.values != 0)
        if not is_own.any():
            return False
        first = np.flatnonzero(is_own)[np.unique(S.rows[is_own], return_index=True)[1]]
        self.pivots.append((rows[S.rows[first]], S.columns[first], S.values[first]))
        self.remains[rows[S.rows[first]]] = False
        return True

    def moves(self, name: str, along: np.ndarray | None = None) -> np.ndarray:
        """The move of each row as weights move ``along`` a vector, or an intercept moves by 1."""
        A, at = self.form.A, self.form.variables[name].ravel()
        theta = np.zeros(A.shape[1] + 1)  # the last entry takes the positions of fixed zeros
        step = np.outer(1.0 if along is None else along, self.outputs).ravel()
        theta[at if len(at) == len(step) else at[0]] = step if len(at) == len(step) else 1.0
        moves = A.apply(theta[:-1])
        for rows, columns, coefficients in self.pivots:
            theta[:], held = 0, moves[rows]
            theta[columns] = -held / coefficients
            moves += A.apply(theta[:-1])
            moves[rows] = held
        return moves

    def _compare(self, rows: slice) -> None:
        """Find s for a block that holds the rows of X in order, and set aside a penalty on w."""
        moves, k = self.by_w[rows], self.w[0].size
        both = [np.vstack(self.scores)] if len(self.scores) > 1 else []
        for scores in (*self.scores, *both):
            times, rest = divmod(len(moves), len(scores))
            ways = [scores]
            if times > 1 and not rest:
                ways = [np.repeat(scores, times, 0), np.tile(scores, (times, 1))]
            for own in () if rest else ways:
                if (s := _multiples(moves, own)) is not None:
                    self.unit[rows] = s
                    is_plain = scores is self.scores[0] and times == 1 and not self.by_b[rows].all()
                    self.is_rescaled[rows] = is_plain and self._rescales(s, moves[:, 0])
                    return
        if len(moves) == self.w.size and _multiples(moves, np.repeat(self.r, k, 0)) is not None:
            # With one column, a row of a loop looks the same but for its constant or its b.
            self.on_data[rows] = len(moves) == 1 and (self.form.a[rows] + self.by_b[rows]).any()

    def _rescales(self, s: np.ndarray, moves: np.ndarray) -> bool:
        """Whether s is no weight: it normalizes the rows, or shifts the origin of one column."""
        size = np.abs(s[is_used := (s != 0) & ~np.isnan(s)])
        if _is_uniform(size):
            return False
        y = self.data.y if self.data.task == "binary" else 1.0
        shifted = (np.diff(sign * moves) for sign in (1.0, y))
        if len(self.w) == 1:
            return any(_is_uniform(_ratios(x, np.diff(self.scores[0][:, 0]))) for x in shifted)
        norms = (normalize(self.data.X, p) @ self.r for p in ("l1", "l2", "max"))
        return any(_is_uniform(np.abs(_ratios(moves, x[:, 0])[is_used])) for x in norms)

    def shares(self, shift: np.ndarray) -> np.ndarray:
        """What ``shift`` adds to each row's score: infinity if that is no score, NaN if unknown."""
        shares = np.where(shift != 0, shift / self.unit, np.nan)
        if len(rows := np.flatnonzero(self.on_data & (shift != 0) & np.isnan(self.unit))):
            held = self.by_w[rows, 0] / shift[rows]
            plus, minus = (_among(sign * held, self.all_scores[:, 0]) for sign in (1, -1))
            shares[rows] = np.select([plus & minus, plus, minus], [np.nan, 1, -1], np.inf)
        return shares

    @cached_property
    def all_scores(self) -> np.ndarray:
        return np.vstack(self.scores)

    def fault(self, needs_b: bool, priors: Iterable[np.ndarray] = ()) -> str | None:
        if not any(scores.any() for scores in self.scores):
            return None  # no reading of w could matter
        if needs_b or self.with_b.sum() > 1:  # one row alone may be a mean
            scoring, fault = self._blocks_with_b()
        else:
            scoring, fault = self._blocks_without_b(), CHANGED
        for name, at in self.form.variables.items() if fault == CHANGED or scoring.any() else ():
            is_on_Z = name == "v" and any(at.shape[:1] == Z.shape[1:] for Z in self.data.Z_blocks)
            if name not in ("w", "b") and not is_on_Z and self._is_intercept(name, scoring):
                return f"has an intercept named {name!r}"
            if name != "w" and at.shape == self.w.shape and self._adds_to_w(name, scoring):
                return f"has further weights on X, named {name!r}"
        if self.data.task == "regression" and self._centres_y(scoring):
            return "centres y, or adds its mean to the scores"
        if any(self._meets_y(scoring, p) > self._meets_y(scoring, 0 * p) for p in priors):
            return "adds a constant to w"
        return None if scoring.any() else fault

    def _targets(self, scoring: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The t and s of each block that is ``s∘(f + t)``, for the scores f of all the rows."""
        for _, rows in self.form:
            if rows.stop - rows.start == len(self.data.y) and scoring[rows].any():
                s = finite(self.unit[rows], np.fmax.reduce(self.unit[rows]))
                yield self.form.a[rows] / s, s

    def _centres_y(self, scoring: np.ndarray) -> bool:
        """Whether the scores are set against targets that are y less its mean, and never y."""
        y = self.data.y
        if not (copies := [t for t, _ in self._targets(scoring) if _copies(y, [t])]):
            return False
        t, offset = np.mean(copies, axis=0), abs(y.mean()) / y.std()  # a tube's two sides cancel
        return bool(offset > 1e-3 and abs(t.mean()) < max(CLOSE, offset / 10) * t.std())

    def _meets_y(self, scoring: np.ndarray, prior: np.ndarray) -> bool:
        """Whether ``X(w + prior)`` is set against y, which may be in t, or in the signs of s."""
        rests = (t - self.data.X @ prior + np.pi * np.sign(s) for t, s in self._targets(scoring))
        y = self.data.y
        return prior.shape == (len(self.w),) and y.ndim == 1 and _copies(y, rests) > 0

    def _blocks_with_b(self) -> tuple[np.ndarray, str]:
        """The rows of the blocks that add b to every score, and what is wrong with the others."""
        is_wrong = self.with_b & (np.abs(self.of_b - 1) > CLOSE)
        scoring = self.with_b.copy()
        for _, rows in self.form if is_wrong.any() else ():
            scoring[rows] &= not is_wrong[rows].any()
        if 2 * scoring.sum() < min(is_wrong.sum(), len(self.data.y)):
            scoring[:] = False  # a few rows of a loop can be right by chance
        is_subtracted = is_wrong.any() and (np.abs(self.of_b[is_wrong] + 1) <= CLOSE).all()
        return scoring, "subtracts 'b' from scores" if is_subtracted else CHANGED

    def _blocks_without_b(self) -> np.ndarray:
        """The rows that hold scores, or differences of scores."""
        in_order = self.on_data & ~np.isnan(self.unit)
        if in_order.any():
            return in_order & ~self.is_rescaled
        rows = np.flatnonzero(self.on_data)
        # The multiples of a pair of moves share its angle.
        is_held = _among(*(np.arctan(_ratios(*x.T)) for x in (self.by_w[rows], self.all_scores)))
        sample = self.by_w[rows[:: len(rows) // SAMPLE + 1]]
        if 2 * is_held.sum() < min(len(rows), len(self.data.y)):
            is_held[:] = 2 * sum(_is_difference(x, self.all_scores) for x in sample) >= len(sample)
        return np.isin(np.arange(len(self.unit)), rows[is_held])

    def _is_intercept(self, name: str, scoring: np.ndarray) -> bool:
        """Whether its first entry shifts scores alike, and belongs to no other model."""
        shift = self.moves(name)
        if not shift[self.with_b & scoring & self.remains].all():
            return False
        if not _is_uniform(_ratios(shift, self.by_b)[shift != 0]):  # even where x is zero
            return False
        shares = self.shares(shift)
        shares = shares[rows := np.flatnonzero(self.on_data & np.isfinite(shares))]
        if len(rows) < 3 or not _is_uniform(shares):
            return False
        if self.form.variables[name].size > self.w[0].size and not shift[scoring].all():
            return False
        for blocks in filter(None, (self.data.Z_blocks, self.data.X_blocks)):
            r = _directions(blocks[0].shape[1])[:, 0]
            for other, at in self.form.variables.items():
                if other not in ("w", name) and at.shape == (len(r), *self.w.shape[1:]):
                    held = self.moves(other, r)[rows] / shift[rows]
                    rows = rows[~_among(held, np.concatenate([block @ r for block in blocks]))]
        return len(rows) >= 3

    def _adds_to_w(self, name: str, scoring: np.ndarray) -> bool:
        """Whether these weights stand beside w in every score, and score no rows on their own."""
        moves = self.moves(name, self.r[:, 0])
        ratios = moves[scoring] / self.by_w[scoring, 0]
        if len(ratios) < 2 or not ratios[0] or not _is_uniform(ratios):
            return False
        alone = np.abs(moves[(self.by_w[:, 0] == 0) & (moves != 0)])
        count = _among(alone, np.abs(self.all_scores[:, 0])).sum()
        return bool(count <= min(self.w.size, len(self.data.y) - 1))


@lru_cache(8)
def _directions(width: int) -> np.ndarray:
    return np.random.default_rng(0x5C02E5).standard_normal((width, 2))  # a seed that X is not from


def _copies(y: np.ndarray, vectors: Iterable[np.ndarray]) -> int:
    """How many are y, up to scale and origin."""
    return sum(abs(np.corrcoef(t, y)[0, 1]) > 1 - EQUAL for t in vectors)


def _multiples(moves: np.ndarray, scores: np.ndarray) -> np.ndarray | None:
    """The s with ``moves = s∘scores``, if there is one. It is NaN for a row of zeros."""
    (a, b), (p, q) = moves.T, scores.T
    size = p * p + q * q
    is_parallel = np.abs(a * q - b * p) <= CLOSE * np.sqrt((a * a + b * b) * size)
    return _ratios(a * p + b * q, size) if is_parallel.all() and not a[size == 0].any() else None


def _among(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    known = np.sort(known[~np.isnan(known)])
    error = EQUAL * np.abs(known).max(initial=0.0)
    return np.searchsorted(known, values - error) < np.searchsorted(known, values + error, "right")


def _is_uniform(values: np.ndarray) -> bool:
    values = values[~np.isnan(values)]
    return not len(values) or bool(np.abs(values - values[0]).max() <= CLOSE * abs(values[0]))


def _is_difference(move: np.ndarray, scores: np.ndarray) -> bool:
    """Whether two distinct ``scores`` differ by a multiple of ``move``."""
    across, along = (scores @ [[move[1], move[0]], [-move[0], move[1]]]).T
    order, error = np.argsort(across), EQUAL * np.abs(along).max()
    return bool(
        np.any((np.diff(across[order]) < error) & (abs(np.diff(along[order])) > 1e3 * error))
    )
