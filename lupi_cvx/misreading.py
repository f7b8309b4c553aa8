"""Whether a problem scores the training rows by ``Xw + b``, as its own rows must show.

A row that holds s times a score moves by ``s·x'r`` as w moves along a random r, and by s as the
intercept moves by 1. Their ratio is an entry of ``Xr``, whatever s is and wherever the row stands.
With no intercept, the moves along two random directions tell which x the row holds.
"""

import numpy as np

from lupi_cvx.convex.atoms import LinearConstraint
from lupi_cvx.convex.form import BlockForm
from lupi_cvx.training import TrainingData

EQUAL = 1e-12  # numbers that differ by less than this share of the largest are the same
SAMPLE = 15  # rows tried as differences of scores, at one sort each


def misreading(data: TrainingData, form: BlockForm) -> str | None:
    """Say why ``Xw + b`` may not be the problem's scores, or None if its rows show that it is."""
    probe = _Probe(data, form)
    if not probe.scores.any():
        return None  # no reading of w could matter
    by_b = probe.moves("b") if "b" in form.variables else np.zeros(len(form.a))
    added, subtracted = probe.signs(by_b)
    if subtracted.sum() > 1:  # one such row may be a mean that happens to equal some −x
        return "subtracts 'b' from scores"
    if not (added.sum() >= probe.enough if probe.is_common(by_b) else probe.holds_X()):
        return "does not score the rows of X as they are"
    others = {name: at for name, at in form.variables.items() if name not in ("w", "b")}
    for name, at in others.items():
        is_on_Z = name == "v" and any(at.shape[:1] == Z.shape[1:] for Z in data.Z_blocks)
        is_scalar = at.size in (1, probe.w[0].size) and not is_on_Z
        if is_scalar and probe.is_intercept(name, added & probe.remains):
            return f"has an intercept named {name!r}"
        if at.shape == probe.w.shape and probe.adds_to_w(name):
            return f"has further weights on X, named {name!r}"
    return None


class _Probe:
    """How the rows of a problem move as each variable does, in the last of any several outputs."""

    def __init__(self, data: TrainingData, form: BlockForm) -> None:
        self.data, self.form, self.w = data, form, form.variables["w"]
        width = max(blocks[0].shape[1] for blocks in (data.X_blocks, data.Z_blocks) if blocks)
        self.r = np.random.default_rng(0).standard_normal((width, 2))
        r = self.r[: len(self.w)]
        self.scores = np.vstack([X @ r for X in data.X_blocks])
        self.pivots: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self.remains = np.ones(len(form.a), dtype=bool)
        while self._eliminate():
            pass
        self.by_w = np.column_stack([self.moves("w", along) for along in r.T])
        self.rows = _on_data(self.by_w, r)
        self.enough = min(len(data.y), self.rows.sum() or np.inf) / 2

    def _eliminate(self) -> bool:
        """Solve each constraint on w for any unknown of its own, as in ``f == X @ w``."""
        form = self.form
        is_free = np.zeros(form.A.shape[1] + 1, dtype=bool)
        for name, at in form.variables.items():
            is_free[at] = name != "w" and at.size not in (1, self.w[0].size)
        if not (is_open := form.mask(LinearConstraint) & self.remains).any():
            return False
        rows = np.flatnonzero(is_open & (self.moves("w", self.r[: len(self.w), 0]) != 0))
        for _, columns, _ in self.pivots:
            is_free[columns] = False
        S = form.A.sparse[rows].tocoo()
        is_own = is_free[S.col] & (np.bincount(S.col)[S.col] == 1) & (S.data != 0)
        first = np.flatnonzero(is_own)[np.unique(S.row[is_own], return_index=True)[1]]
        if len(first):
            self.pivots.append((rows[S.row[first]], S.col[first], S.data[first]))
            self.remains[rows[S.row[first]]] = False
        return bool(len(first))

    def moves(self, name: str, along: np.ndarray | float = 1.0) -> np.ndarray:
        """The move of each row as weights move ``along`` a vector, or an intercept moves by 1."""
        A, at = self.form.A, self.form.variables[name]
        theta = np.zeros(A.shape[1] + 1)  # the last entry takes the positions of fixed zeros
        theta[at.reshape(np.size(along), -1)[:, -1]] = along
        moves = A.matvec(theta[:-1])
        for rows, columns, coefficients in self.pivots:
            theta[:], held = 0, moves[rows]
            theta[columns] = -held / coefficients
            moves += A.matvec(theta[:-1])
            moves[rows] = held
        return moves

    def is_common(self, shift: np.ndarray) -> bool:
        return bool(np.count_nonzero(shift) >= max(self.enough, 2))

    def signs(self, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows in which ``shift`` is added to a score, and those in which it is subtracted."""
        ratios = _ratios(self.by_w[:, 0], shift)
        added = _find(ratios, self.scores[:, 0]) >= 0
        return added, _find(np.where(added, np.nan, -ratios), self.scores[:, 0]) >= 0

    def holds_X(self) -> bool:
        """Whether enough rows hold scores with no intercept, or differences of scores."""
        known = np.flatnonzero(_on_data(self.scores, self.r[: len(self.w)]))
        if not len(known):  # rows with one entry each look like a penalty on w
            return bool(self.by_w.any())
        rows = np.flatnonzero(self.rows)
        found = _find(_angles(self.by_w[rows]), _angles(self.scores[known]))
        if np.sum(found >= 0) >= min(self.enough, len(known) / 2):
            return self._has_one_unit(rows[found >= 0], known[found[found >= 0]])
        sample = self.by_w[rows[:: len(rows) // SAMPLE + 1]]
        hits = sum(_is_difference(move, self.scores) for move in sample)
        return bool(hits and hits / len(sample) * len(rows) >= self.enough)

    def _has_one_unit(self, rows: np.ndarray, held: np.ndarray) -> bool:
        """Whether ``rows`` scale the scores ``held`` alike, or each just as it scales its label."""
        s = np.abs(self.by_w[rows, 1] / self.scores[held, 1])
        if _is_mostly_one(s):
            return True
        # Which of two parallel rows of X is held cannot be told, so they are no evidence.
        angles = _angles(self.scores)
        _, kind, counts = np.unique(angles.round(9), return_inverse=True, return_counts=True)
        held, first = np.unique(held, return_index=True)
        held, first = (each[counts[kind[held]] == 1] for each in (held, first))
        y = self.data.y.reshape(len(self.data.y), -1)[:, -1:].sum(axis=1)
        labels = np.pad(y, (0, len(angles) - len(y)))[held]
        by_label = np.abs(_ratios(s[first] * labels, self.form.a[rows[first]] * (labels != 0)))
        return not len(held) or _is_mostly_one(s[first]) or _is_mostly_one(by_label)

    def is_intercept(self, name: str, with_b: np.ndarray) -> bool:
        """Whether this shifts scores all one way, and so is no slack, margin or other model's."""
        shift = self.moves(name)
        if not self.is_common(shift) or not shift[with_b].all():
            return False
        for blocks in filter(None, (self.data.Z_blocks, self.data.X_blocks)):
            r = self.r[: blocks[0].shape[1], 0]
            for other, at in self.form.variables.items():
                if other != "w" and at.shape == (len(r), *self.w.shape[1:]):
                    scores = np.concatenate([block @ r for block in blocks])
                    shift[_find(_ratios(self.moves(other, r), shift), scores) >= 0] = 0
        if not self.is_common(shift[self.by_w[:, 0] != 0]):
            return False
        ratios = np.abs(_ratios(self.by_w[:, 0], shift))
        peak = np.nanmax(ratios, initial=0.0) / np.abs(self.scores[: len(self.data.y), 0]).max()
        ways = (self.signs(unit * shift) for unit in (1, -1, peak, -peak))
        return any(self.is_common(one) and not rest.any() for one, rest in ways)

    def adds_to_w(self, name: str) -> bool:
        """Whether these weights meet the data just where w does, and in one proportion."""
        r = self.r[: len(self.w)]
        by_other = np.column_stack([self.moves(name, along) for along in r.T])
        rows = _on_data(by_other, r) | self.rows
        if not (rows.any() or self.data.Z_blocks):  # one entry a row, and no view to confuse with X
            rows = (by_other[:, 0] != 0) & (self.by_w[:, 0] != 0)
        ratios = _ratios(by_other[rows, 0], self.by_w[rows, 0])
        return self.is_common(ratios) and bool(np.allclose(ratios, ratios[0], 1e-6, 0))


def _ratios(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.divide(a, b, out=np.full(len(a), np.nan), where=b != 0)


def _angles(moves: np.ndarray) -> np.ndarray:
    """A number for each pair of moves, which its multiples share."""
    return np.arctan(_ratios(moves[:, 0], moves[:, 1]))


def _on_data(moves: np.ndarray, r: np.ndarray) -> np.ndarray:
    """The rows that move with several weights, unlike those of a penalty."""
    return (moves[:, 1] != 0) & (_find(_angles(moves), _angles(r)) < 0)


def _find(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Where each of ``values`` is in ``known``, or −1."""
    found, error = np.full(len(values), -1), EQUAL * np.nanmax(np.abs(known))
    rest = np.flatnonzero(~np.isnan(values))
    for is_sorted in False, True:  # most problems keep the rows in order, which spares a sort
        if is_sorted and len(rest):
            order = np.argsort(known)
            at = order.take(np.searchsorted(known[order], values[rest] - error), mode="clip")
        else:
            at = np.resize(np.arange(len(known)), len(rest))
        is_hit = np.abs(values[rest] - known[at]) <= error
        found[rest[is_hit]], rest = at[is_hit], rest[~is_hit]
    return found


def _is_mostly_one(values: np.ndarray) -> bool:
    values = np.sort(values[~np.isnan(values)])
    half = len(values) // 2
    return bool(len(values) and np.isclose(values, values[half], 1e-9, 0).sum() > half)


def _is_difference(move: np.ndarray, scores: np.ndarray) -> bool:
    """Whether two distinct ``scores`` differ by a multiple of ``move``."""
    across, along = (scores @ [[move[1], move[0]], [-move[0], move[1]]]).T
    order, error = np.argsort(across), EQUAL * np.abs(along).max()
    return bool(
        np.any((np.diff(across[order]) < error) & (abs(np.diff(along[order])) > 1e3 * error))
    )
