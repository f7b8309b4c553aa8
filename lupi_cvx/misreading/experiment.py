"""Build the problem again on other data, and see whether its rows move as the scores do.

A row that scores depends on X and w only through ``Xw``, so it stays as it is when both change and
``Xw`` does not. When X changes so that every score rises by 1, the row moves by some e. Then b must
move it by e, and whatever else moves such rows as a function of x would is part of the prediction.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from lupi_cvx.convex.reading.internals import dense
from lupi_cvx.misreading.rows import CLOSE, Rows, Values, fingerprints, looked_up, rebuilt
from lupi_cvx.training import TrainingData
from lupi_cvx.validation import Matrix

CHANGED = "does not score the rows of X as they are"
SEED = 0x5C02E5  # one that X is not drawn from
STEP = 0.1  # of a column's size
WIDTH = 32  # columns that a shift fills in a sparse X


@np.errstate(all="ignore")
def misreading(
    build: Callable[[TrainingData], cp.Problem | None], data: TrainingData, problem: cp.Problem
) -> str | None:
    """Say why ``Xw + b`` may not be the scores, or None if the experiment shows that they are."""

    def on(X: list[Matrix]) -> cp.Problem | None:
        return build(data.replace(**dict(zip(("X", "X_unlabelled"), X, strict=False))))

    if not any(abs(X).max() for X in data.X_blocks):
        return None  # no reading of w could matter
    problem = build(data) or problem  # with the random draws that each later build repeats
    shuffled = build(data.replace(y=np.random.default_rng(SEED).permutation(data.y)))
    rows, given = Rows(problem, shuffled), data.X_blocks
    if (fault := _Experiment(rows, data, lambda X: rebuilt(problem, on(X))).fault()) != CHANGED:
        return fault

    # A builder may choose its rows by their values, or at random, or not take them from the data.
    # Then we move the rows that it holds, unless other units show them to be X's only by chance.
    units = sparse.diags_array(2 + np.cos(np.arange(data.X.shape[1])), format="csr")
    scaled, own = [X @ units for X in given], fingerprints(problem)
    other, move = on(scaled), partial(looked_up, problem, given)
    if not other or fingerprints(other) == own or looked_up(other, scaled, scaled):
        fault = _Experiment(rows, data, move).fault()
    is_random = fault == CHANGED and fingerprints(build(data)) != own
    return f"{CHANGED}, or mixes them at random with no seed" if is_random else fault


class _Experiment:
    """``move`` gives the problem's constants on other blocks of X."""

    def __init__(self, rows: Rows, data: TrainingData, move: Callable[..., Values]) -> None:
        self.rows, self.data, self.move, self.rng = rows, data, move, np.random.default_rng(SEED)
        self.w, self.b, d = rows.variables["w"], rows.variables.get("b"), data.X.shape[1]
        size = np.max([dense(abs(X).max(axis=0)).ravel() for X in data.X_blocks], axis=0)
        size[size == 0] = 1
        self.r = r = self.rng.uniform(0.5, 1, d) * self.rng.choice([-1, 1], d) / size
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

    def is_alike(self, moves: np.ndarray, at: np.ndarray) -> bool:
        """Whether these rows move as they would if one number were added to every score."""
        k = moves[at] @ self.e[at] / (self.e[at] @ self.e[at])
        return bool(abs(k) > 0) and not self.rows.differ(moves, k * self.e)[at].any()

    def fault(self) -> str | None:
        rows, e, b, n = self.rows, self.e, self.b, len(self.data.y)
        # The rows that meet y decide, if there are some. A lone sum does not, beside other rows.
        is_deaf = (self.f != 0) & ~rows.any(self.on_X)  # it holds w, but not by these rows of X
        judged = rows.without_sums((self.on_X | is_deaf) & rows.meets_y)
        judged = judged if judged.sum() > 2 else rows.without_sums(self.on_X)
        by_b = e if b is None else rows.moves({}, b, self.outputs[: b.size])
        is_right, is_opposed = (self.of_scores & ~rows.differ(e, s * by_b) for s in (1, -1))
        scoring, wrong = judged & is_right, judged & ~is_right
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
            is_owned = any(np.count_nonzero(shifts[k][away]) > 2 for k in vectors if k != name)
            if at.sum() >= min(3, scoring.sum()) and self.is_alike(moves, at) and not is_owned:
                return f"has an intercept named {name!r}"
        return None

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
        if self.data.classes is not None or not y.size:
            return None
        output = 1.0 * (np.arange(y.shape[1]) == abs(y.mean(axis=0)).argmax())
        y = y @ output
        z = (y - y.mean()) / (y.std() or 1)
        f, g, h = (self.scores(X, self.r, output) for X in ({}, self.shifted, self.raised(z)))
        e = (g - f)[at := scoring & rows.differ(f, g)]
        if _is_other_scale(y, -a[at] / e, (h - f)[at] / e, np.sign(e)):
            return "centres y, rescales it, or adds a constant to the scores"
        return None


def _raised(X: Matrix, w: np.ndarray, by: np.ndarray) -> Matrix:
    """X plus a matrix of rank one, so that ``Xw`` rises ``by`` so much."""
    kind: Any = sparse.csr_array if sparse.issparse(X) else np.asarray
    j = np.arange(len(w))
    row = (2 + np.cos(j)) / w * (j % (len(w) // WIDTH + 1) == 0 if sparse.issparse(X) else 1)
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
