"""Build the problem again on other data, and see whether its rows move as the scores do.

A row that scores depends on X and w only through ``Xw``, so it stays as it is when both change and
``Xw`` does not. When X changes so that every score rises by 1, the row moves by some e. Then b must
move it by e, and whatever else moves such rows as a function of x would is part of the prediction.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from lupi_cvx.convex.reading.internals import dense
from lupi_cvx.misreading.rows import CLOSE, Rows, Values, changes, looked_up, rebuilt
from lupi_cvx.training import TrainingData
from lupi_cvx.validation import Matrix

CHANGED = "does not score the rows of X as they are"
SEED = 0x5C02E5  # one that X is not drawn from
STEP = 0.1  # of a column's size
WIDTH = 32  # columns that a shift fills in a sparse X
FEW = 16  # entries of a variable that are each tried as an intercept
ONE_SIDED = "has targets for the two classes that do not lie on either side of zero"
CENTRES = "centres y, rescales it, or adds a constant to the scores"


@np.errstate(all="ignore")
def misreading(
    build: Callable[[TrainingData], cp.Problem | None],
    data: TrainingData,
    problem: cp.Problem,
    w: np.ndarray | None = None,
) -> str | None:
    """Say why ``Xw + b`` may not be the scores, or None if the experiment shows that they are.

    Given the answer ``w``, it overlooks what the builder does with columns that have no weight.
    """
    built: list[cp.Problem | None] = []

    def on(X: list[Matrix]) -> cp.Problem | None:
        built.append(build(data.replace(**dict(zip(("X", "X_unlabelled"), X, strict=False)))))
        return built[-1]

    size = np.max([dense(abs(X).max(axis=0)).ravel() for X in data.X_blocks], axis=0)
    if not size.any():
        return None  # no reading of w could matter
    share = np.ones(len(size)) if w is None else abs(w).reshape(len(size), -1).max(axis=1) * size
    used, size = share >= 1e-12 * share.max(), np.where(size > 0, size, 1)
    problem = build(data) or problem  # with the random draws that each later build repeats
    shuffled = build(data.replace(y=np.random.default_rng(SEED).permutation(data.y)))
    experiment = partial(_Experiment, Rows(problem, shuffled), data, size, used)
    fault = experiment(lambda X: rebuilt(problem, on(X))).fault()

    # A builder may choose its rows by their values, or at random, or not take them from the data.
    # Then we move the rows that it holds, unless other units show them to be X's only by chance.
    if fault == CHANGED or not all(built):
        units = sparse.diags_array(2 + np.cos(np.arange(data.X.shape[1])), format="csr")
        other = on(scaled := [X @ units for X in data.X_blocks])
        if not other or not changes(problem, other).any() or looked_up(other, scaled, scaled):
            fault = experiment(partial(looked_up, problem, data.X_blocks)).fault()
        else:
            fault = CHANGED
    if fault != CHANGED:
        return fault or _lost_level(build, data, problem)
    if changes(problem, build(data)).any():
        return f"{CHANGED}, or mixes them at random with no seed"
    return CHANGED if share.any() or changes(problem, shuffled).any() else None  # it has no loss


@np.errstate(all="ignore")
def reversed_sign(data: TrainingData, w: np.ndarray) -> str | None:
    """No row shows which sign stands for which class, but the answer does."""
    if data.task != "binary" or abs(w).max() < 1e-6 / abs(data.X).max():
        return None
    (ff, fy), (_, yy) = np.cov(data.X @ w, data.y, aweights=data.weights)
    return "gives the lower scores to y = +1" if fy < -np.sqrt(ff * yy) / 2 else None


def _lost_level(
    build: Callable[[TrainingData], cp.Problem | None], data: TrainingData, problem: cp.Problem
) -> str | None:
    """A problem that follows the scale of y, but not its origin, cannot predict y."""
    y = data.y
    if data.classes is not None or not y.size or (abs(y.mean(0)) <= 1e-3 * y.std(0)).all():
        return None
    if changes(problem, build(data.replace(y=y + y.std() + abs(y.mean())))).any():
        return None
    return CENTRES if changes(problem, build(data.replace(y=2 * y))).any() else None


class _Experiment:
    """``move`` gives the problem's constants on other blocks of X."""

    def __init__(
        self,
        rows: Rows,
        data: TrainingData,
        size: np.ndarray,
        used: np.ndarray,
        move: Callable[..., Values],
    ) -> None:
        self.rows, self.data, self.move, self.rng = rows, data, move, np.random.default_rng(SEED)
        self.w, self.b, d = rows.variables["w"], rows.variables.get("b"), data.X.shape[1]
        self.r = r = self.rng.uniform(0.5, 1, d) * self.rng.choice([-1, 1], d) * used / size
        q = r * self.rng.uniform(1 - STEP, 1 + STEP, d)
        is_apart = self.b is None or self.b.size > 1  # outputs move alike only if they share b
        self.outputs = np.sqrt(1 + is_apart * np.arange(self.w.size // d))

        # The stirred X gives q the scores that X gives r. The shifted X gives r scores higher by 1.
        noisy = [(X, X + self.noise(X) * size) for X in data.X_blocks]
        self.stirred = move([_raised(new, q, X @ r - new @ q) for X, new in noisy])
        self.shifted = move([_raised(X, r, np.ones(X.shape[0])) for X in data.X_blocks])
        f, g, h = (self.scores(X, r) for X in ({}, self.stirred, self.shifted))
        self.f, self.e, self.has_level = f, rows.change(f, h), rows.differ(f, h)
        self.on_X = rows.differ(f, g) | self.has_level
        self.of_scores = self.on_X & ~rows.differ(f, self.scores(self.stirred, q), g)

    def noise(self, X: Any) -> Matrix:
        if not sparse.issparse(X):
            return self.rng.uniform(-STEP, STEP, X.shape)
        return sparse.csr_array((self.noise(X.data), X.indices, X.indptr), X.shape)

    def scores(self, X: Values, along: np.ndarray, to: np.ndarray | None = None) -> np.ndarray:
        return self.rows.moves(X, self.w, np.outer(along, self.outputs if to is None else to))

    def raised(self, by: np.ndarray) -> Values:
        return self.move([_raised(self.data.X, self.r, by)])

    def is_alike(self, moves: np.ndarray, at: np.ndarray, e: np.ndarray | None = None) -> bool:
        """Whether these rows move by a multiple of e: as if one number were added to each score."""
        e = self.e if e is None else e
        k = moves[at] @ e[at] / (e[at] @ e[at])
        return bool(abs(k) > 0) and not self.rows.differ(moves, k * e)[at].any()

    def fault(self) -> str | None:
        rows, e, b, n = self.rows, self.e, self.b, len(self.data.y)
        # The rows that meet y decide, if there are some. A lone sum does not, beside other rows.
        is_deaf = (self.f != 0) & ~rows.any(self.on_X)  # it holds w, but not by these rows of X
        judged = rows.without_sums((self.on_X | is_deaf) & rows.meets_y)
        judged = judged if judged.sum() > 2 else rows.without_sums(self.on_X)
        by_b = e if b is None else rows.moves({}, b, self.outputs[: b.size])
        is_right, is_opposed = (self.of_scores & ~rows.differ(e, s * by_b) for s in (1, -1))
        scoring, wrong = judged & is_right, judged & ~is_right & (self.f != 0)  # zeros hide a sign
        # Beside all the true rows there may be altered copies. A few rows can be right by chance.
        if scoring.sum() < n and (scoring & ~rows.any(wrong)).sum() < max(1, 2 * wrong.sum()):
            is_subtracted = wrong.any() and is_opposed[wrong].all()
            return "subtracts 'b' from scores" if is_subtracted else CHANGED
        # Differences have no level to get wrong. Centred scores, which all follow a few rows, do.
        is_direction = scoring.sum() < 3 and self.data.classes is not None  # as of two class means
        if not self.has_level[scoring if b is None else is_right].any() and not is_direction:
            by_few = self.scores(self.raised(np.arange(n) % 7 == 0), self.r) - self.f
            if (abs(by_few) > 1e-10 * abs(self.f))[scoring].all():
                return CHANGED
        return self.other_variable(scoring) or self.constant(scoring)

    def other_variable(self, scoring: np.ndarray) -> str | None:
        rows, shifts = self.rows, {}
        for name, x in rows.variables.items():
            if name not in ("w", "b") and rows.may_move(x, scoring):
                to = self.outputs if x.size % len(self.outputs) == 0 else np.ones(1)
                step = np.outer(1 + self.rng.random(x.size // len(to)), to)
                shifts[name] = moves = rows.moves({}, x, step)
                by_X = rows.differ(moves, rows.moves(self.stirred, x, step))
                if rows.any(by_X)[scoring].all() and not self.is_slack(x, step, scoring):
                    return f"has further weights on X, named {name!r}"
        # Another model's intercept also stands beside that model's weights, away from w.
        vectors = [k for k in shifts if rows.variables[k].size > len(self.outputs)]
        for name, moves in shifts.items():
            at = scoring & rows.any(moves != 0) if self.b is None else scoring
            away = (moves != 0) & ~rows.any(self.f != 0)
            if any(np.count_nonzero(shifts[k][away]) > 2 for k in vectors if k != name):
                continue
            if at.sum() >= min(3, scoring.sum()) and self.is_alike(moves, at):
                return f"has an intercept named {name!r}"
            if fault := self.by_entry(name, scoring):
                return fault
        return None

    def by_entry(self, name: str, scoring: np.ndarray) -> str | None:
        """Whether one entry is the intercept of one output or of many rows, or a factor on y."""
        x, y = self.rows.variables[name], self.data.y
        for k in range(x.size) if x.size <= max(FEW, len(self.outputs)) else ():
            moves = self.rows.moves({}, x, np.eye(x.size)[k])
            if (at := scoring & (moves != 0)).sum() < max(3, len(y) / 4, len(self.outputs) + 1):
                continue
            if (
                self.data.task == "binary"
                and self.b is not None
                and not np.ptp(np.sign(self.e[at]))
            ):
                continue  # one class may have a margin of its own
            if any(self.is_alike(moves, at, e) for e in self.levels):
                return f"has an intercept named {name!r}"
            if self.data.task == "regression" and self.is_alike(moves, at, self.by_y):
                return f"rescales y by {name!r}"
        return None

    @cached_property
    def levels(self) -> list[np.ndarray]:
        """For each output, how the rows move as its scores rise by 1."""
        moves = partial(self.scores, along=self.r)
        return [moves(self.shifted, to=k) - moves({}, to=k) for k in np.eye(len(self.outputs))]

    @cached_property
    def by_y(self) -> np.ndarray:
        """How they move as each score rises by a multiple of its y."""
        return self.scores(self.raised(self.data.y / abs(self.data.y).max()), self.r) - self.f

    def is_slack(self, x: cp.Variable, step: np.ndarray, scoring: np.ndarray) -> bool:
        """Whether it shifts two scores of one x differently, as no part of a prediction can."""
        y, at = self.data.y, scoring & self.has_level
        twins, order = np.arange(len(y)), np.argsort(y.reshape(len(y), -1).sum(axis=1))
        twins[order[::-1][: len(y) // 4 + 1]] = order[: len(y) // 4 + 1]  # with unlike labels
        X = self.move([self.data.X[twins]])
        f, shift = (
            np.array([self.scores(X, self.r), self.rows.moves(X, x, step)])[:, at] / self.e[at]
        )
        f, shift = np.diff(np.array([f, shift / abs(shift).max(initial=0)])[:, np.argsort(f)])
        return bool(((f < 1e-12) & (abs(shift) > CLOSE)).any())

    def constant(self, scoring: np.ndarray) -> str | None:
        rows, a, y = self.rows, self.rows.at({}), self.data.y.reshape(len(self.data.y), -1)
        if rows.meets_y.any() and self.is_alike(rows.change(a, rows.at(self.shifted)), scoring):
            return "adds a constant to w"
        if self.data.task == "binary" and (e := self.e[scoring]).all() and not np.ptp(np.sign(e)):
            targets = np.unique(np.round(-a[scoring] / e, 6))
            return ONE_SIDED if len(targets) == 2 and targets.prod() >= 0 else None
        if self.data.classes is not None or not y.size:
            return None
        output = 1.0 * (np.arange(y.shape[1]) == abs(y.mean(axis=0)).argmax())
        y = y @ output
        z = (y - y.mean()) / (y.std() or 1)
        f, g, h = (self.scores(X, self.r, output) for X in ({}, self.shifted, self.raised(z)))
        e = (g - f)[at := scoring & rows.differ(f, g)]
        if _is_other_scale(y, -a[at] / e, (h - f)[at] / e, np.sign(e)):
            return CENTRES
        return None


def _raised(X: Matrix, w: np.ndarray, by: np.ndarray) -> Matrix:
    """X plus a matrix of rank one, so that ``Xw`` rises ``by`` so much."""
    kind: Any = sparse.csr_array if sparse.issparse(X) else np.asarray
    j, row = np.flatnonzero(w), np.zeros(len(w))
    j = j[:: len(j) // WIDTH + 1] if sparse.issparse(X) else j
    row[j] = (2 + np.cos(j)) / w[j]
    return X + kind(1.0 * by[:, None]) @ kind(row[None] / (row @ w))


def _is_other_scale(y: np.ndarray, targets: np.ndarray, z: np.ndarray, side: np.ndarray) -> bool:
    """Whether the targets are y on another scale or origin. z is y standardized, row by row."""
    terms = np.column_stack([z, np.ones(len(z)), side][: 2 + (len(set(side)) > 1)])
    fit, _, rank, _ = np.linalg.lstsq(terms, targets, rcond=CLOSE)
    scale, origin, tube = np.append(fit, 0)[:3]
    if not len(fit) == rank < len(z) or abs(terms @ fit - targets).max() >= CLOSE * abs(scale):
        return False
    offset, room = abs(origin - y.mean()), 1e-3 * y.std()
    # The two edges of a tube may lie at different distances from y.
    is_moved = offset > room + abs(tube) or offset > room + 10 * abs(origin)
    return bool(is_moved or abs(scale - y.std()) > room)
