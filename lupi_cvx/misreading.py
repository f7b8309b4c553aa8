"""Evidence, in a problem's own rows, that it scores the training rows by something but ``Xw + b``.

A row that holds s times a score moves by ``s·x'r`` as w moves along a random r, and by s as the
intercept moves by 1. Their ratio is an entry of ``Xr``, whatever s is and wherever the row stands.
Rows that hold no score are no evidence either way.
"""

from functools import lru_cache

import numpy as np

from lupi_cvx.convex.form import BlockForm
from lupi_cvx.training import TrainingData
from lupi_cvx.validation import dense

SAME = 1e-9  # numbers that differ by less than this share of the largest are the same
EQUAL = 1e-12  # a stricter share, for finding a number among many


def misreading(data: TrainingData, form: BlockForm) -> str | None:
    """Say how the problem's scores differ from ``Xw + b``, where its rows show that they do."""
    probe = _Probe(data, form)
    for name, positions in form.variables.items():
        if name != "w" and positions.size == probe.outputs.size:
            fault = probe.fault_of_b() if name == "b" else probe.fault_of_scalar(name)
            if fault:
                return fault
        if name != "w" and positions.shape == probe.shape and probe.adds_to_w(name):
            return f"has further weights on X, named {name!r}"
    if probe.by_b is None and probe.rescales_without_b():
        return "centres or scales X in its scores"
    return None


class _Probe:
    """How the rows of a problem move as each variable does."""

    def __init__(self, data: TrainingData, form: BlockForm) -> None:
        self.data, self.form, self.n = data, form, data.X.shape[0]
        self.shape = form.variables["w"].shape
        widths = [blocks[0].shape[1] for blocks in (data.X_blocks, data.Z_blocks) if blocks]
        self.r = _generic(max(widths))
        # Unequal moves for several outputs, since only their differences may appear.
        self.outputs = _generic(self.shape[1]) if self.shape[1:] else np.array(1.0)
        self.by_w, self.scores = self.along_r("w"), data.X @ self.r[: self.shape[0]]
        has_b = "b" in form.variables and form.variables["b"].size == self.outputs.size
        self.by_b = self.moves("b", self.outputs) if has_b else None

    def moves(self, name: str, direction: np.ndarray) -> np.ndarray:
        theta, positions = np.zeros(self.form.A.shape[1] + 1), self.form.variables[name]
        theta[positions] = direction.reshape(positions.shape)
        return self.form.A.matvec(theta[:-1])  # the last entry takes the positions of fixed zeros

    def along_r(self, name: str) -> np.ndarray:
        r = self.r[: len(self.form.variables[name])]
        return self.moves(name, np.multiply.outer(r, self.outputs))

    def fault_of_b(self) -> str | None:
        shift = np.asarray(self.by_b)
        rows = np.flatnonzero((shift != 0) & (self.by_w != 0))
        first = rows[: self.n]
        if len(first) == self.n and _are_close(self.by_w[first] / shift[first], self.scores):
            return None
        plus, minus = self.signs(shift, rows)
        if plus >= self.n / 2 and not minus:
            return None
        if minus >= self.n / 2 and not plus:
            return "subtracts 'b' from its scores"
        if len(rows) >= self.n / 2 and self.of_other_weights(shift)[rows].all():
            return "uses 'b' as the intercept of other weights than w"
        is_unmatched = len(rows) >= self.n > 2 * (plus + minus)
        return (
            "centres or scales X or 'b' in its scores"
            if is_unmatched and self.rescales(shift, rows)
            else None
        )

    def fault_of_scalar(self, name: str) -> str | None:
        shift = self.moves(name, self.outputs)
        if self.by_b is not None:
            scored = (self.by_b != 0) & (self.by_w != 0)
            if scored.any() and not _are_proportional(shift[scored], self.by_b[scored]):
                return None  # it shifts the scores unequally, as a slack or a threshold does
        rows = np.flatnonzero((shift != 0) & (self.by_w != 0) & ~self.of_other_weights(shift))
        plus, minus = self.signs(shift, rows)
        if minus >= self.n / 2 and not plus:
            return f"subtracts {name!r} from its scores"
        is_unmatched = len(rows) >= self.n > 2 * (plus + minus)
        if (plus >= self.n / 2 and not minus) or (is_unmatched and self.rescales(shift, rows)):
            return f"has an intercept named {name!r}"
        return None

    def signs(self, shift: np.ndarray, rows: np.ndarray) -> tuple[int, int]:
        """The numbers of ``rows`` in which ``shift`` is added to a score, and subtracted."""
        ratios = self.by_w[rows] / shift[rows]
        is_plus, is_minus = _among(ratios, self.scores), _among(-ratios, self.scores)
        return int(np.sum(is_plus & ~is_minus)), int(np.sum(is_minus & ~is_plus))

    def of_other_weights(self, shift: np.ndarray) -> np.ndarray:
        """The rows in which ``shift`` is the intercept of a second model, on Z or on X."""
        found, rows = np.zeros(len(shift), dtype=bool), np.flatnonzero(shift)
        for blocks in filter(None, (self.data.Z_blocks, self.data.X_blocks)):
            width = blocks[0].shape[1]
            for name, positions in self.form.variables.items():
                if name != "w" and positions.shape == (width, *self.shape[1:]):
                    scores = np.concatenate([block @ self.r[:width] for block in blocks])
                    found[rows] |= _among(self.along_r(name)[rows] / shift[rows], scores)
        return found

    def adds_to_w(self, name: str) -> bool:
        """Whether these weights stand beside w, in one proportion, in every score."""
        is_score = (
            _among(np.abs(self.by_w), np.abs(self.scores)) if self.by_b is None else self.by_b != 0
        )
        rows = np.flatnonzero(is_score & (self.by_w != 0))
        by_other = self.along_r(name)
        if len(rows) < self.n / 2 or not _are_proportional(by_other[rows], self.by_w[rows]):
            return False
        # Weights that also score the rows on their own are a second model.
        return _among(np.abs(by_other[self.by_w == 0]), np.abs(self.scores)).sum() < self.n / 2

    def column(self) -> tuple[np.ndarray, np.ndarray]:
        """The widest column of X, and how the rows move with its weight."""
        X = self.data.X
        j = int(np.argmax(np.ravel(dense(X.max(axis=0) - X.min(axis=0)))))
        unit = np.multiply.outer(np.arange(X.shape[1]) == j, self.outputs)
        return np.ravel(dense(X[:, [j]])), self.moves("w", unit)

    def rescales(self, shift: np.ndarray, rows: np.ndarray) -> bool:
        """Whether ``rows`` hold the values of a column of X, but for their origin and unit."""
        column, by_weight = self.column()
        values = by_weight[rows] / shift[rows]
        if not (np.ptp(values) and np.ptp(column)):
            return False
        values, column = ((x - x.min()) / np.ptp(x) for x in (values, column))
        return bool(np.mean(_among(values, column)) > 0.9)

    def rescales_without_b(self) -> bool:
        """The same where no intercept gives s: a block of n rows must be the scores, in order."""
        blocks = [rows for _, rows in self.form if len(self.by_w[rows]) == self.n]
        blocks = [rows for rows in blocks if self.by_w[rows].any() and not self.shape[1:]]
        signs = [1.0, self.data.y] if self.data.task == "binary" else [1.0]
        ways = [(rows, s) for rows in blocks for s in signs]
        if not ways or any(_are_proportional(s * self.by_w[rows], self.scores) for rows, s in ways):
            return False
        column, by_weight = self.column()
        moved = (s * by_weight[rows] for rows, s in ways)
        return any(_are_proportional(x - x.mean(), column - column.mean()) for x in moved)


@lru_cache(8)
def _generic(count: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(1, 2, count)


def _are_close(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(np.abs(a - b).max() <= SAME * np.abs(b).max())


def _are_proportional(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether ``a = κb`` for some κ ≠ 0."""
    k = np.argmax(np.abs(b))
    return bool(a[k] and b[k]) and _are_close(a * (b[k] / a[k]), b)


def _among(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Which ``values`` are entries of ``known``."""
    known, error = np.sort(known), EQUAL * np.abs(known).max()
    return np.searchsorted(known, values - error) < np.searchsorted(known, values + error, "right")
