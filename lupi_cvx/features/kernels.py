"""Kernel models, as linear models on a factor of the Gram matrix."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from sklearn.metrics.pairwise import polynomial_kernel
from sklearn.utils.extmath import row_norms

from lupi_cvx.features.gram import (
    RANK_CUTOFF,
    check_gram,
    is_nearly_singular,
    leading_directions,
    pivoted_cholesky,
    principal_axes,
)
from lupi_cvx.features.stage import FeatureMap, Stage, identity
from lupi_cvx.validation import (
    Matrix,
    as_matrix,
    batches,
    check_choice,
    check_count,
    check_positive,
    dense,
    stack,
)

KernelFunction: TypeAlias = Callable[[Any, Any], Any]

KERNELS = ("linear", "rbf", "polynomial", "poly")
RESIDUE = 1e-9  # rows that together move a score by less than this share of ‖w‖ are not kept
CHEAP = 500  # columns whose principal axes cost little beside a fit; so do half as many as rows
FAR = 1000  # γ‖x‖² beyond which a distance from inner products has lost three digits
FILLED = 0.1  # a sparse column with this share of nonzeros is multiplied faster as a dense one


class Kernel(Stage):
    """Features ``Φ`` with ``ΦΦ' = K``, the Gram matrix of all of a view's training rows.

    Parameters
    ----------
    kernel : "rbf", "linear", "polynomial" (or "poly"), or a function
        ``exp(−γ‖a − b‖²)``, ``a'b``, ``(γ a'b + coef0)^degree``, or ``k(A, B)``, which returns
        the matrix of kernel values between the rows of two arrays.
    gamma : float or "scale"
        γ for X. "scale" is ``1 / (columns · variance of all entries)``, as in scikit-learn.
    degree : int
    coef0 : float
    privileged_kernel, privileged_degree, privileged_coef0 : optional
        The same for Z. Each defaults to the choice for X.
    privileged_gamma : float or "scale"
        γ for Z. It does not follow ``gamma``, since the views have different units.
    landmarks : int, optional
        Nyström features: use the Gram matrix of only this many rows, drawn at random. The model is
        then a kernel expansion on those rows, and time and memory grow linearly with the data.
    random_state : int
        The seed for drawing the landmarks.
    max_rows : int
        Refuse to form a Gram matrix on more rows than this, or Nyström features with more than
        ``20 · max_rows²`` entries.
    """

    def __init__(
        self,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        *,
        privileged_kernel: str | KernelFunction | None = None,
        privileged_gamma: float | str = "scale",
        privileged_degree: int | None = None,
        privileged_coef0: float | None = None,
        landmarks: int | None = None,
        random_state: int = 0,
        max_rows: int = 5000,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.privileged_kernel = privileged_kernel
        self.privileged_gamma = privileged_gamma
        self.privileged_degree = privileged_degree
        self.privileged_coef0 = privileged_coef0
        self.landmarks = landmarks
        self.random_state = random_state
        self.max_rows = max_rows
        self._choices()

    def _choices(self) -> tuple["_Choice", "_Choice"]:
        check_count("max_rows", self.max_rows)
        if self.landmarks is not None:
            check_count("landmarks", self.landmarks)
        return _Choice("", self.kernel, self.gamma, self.degree, self.coef0), _Choice(
            "privileged_",
            self.kernel if self.privileged_kernel is None else self.privileged_kernel,
            self.privileged_gamma,
            self.degree if self.privileged_degree is None else self.privileged_degree,
            self.coef0 if self.privileged_coef0 is None else self.privileged_coef0,
        )

    def _fit(self, X: Matrix, Z: Matrix | None) -> None:
        for_X, for_Z = self._choices()
        for name, rows, choice in ("X", X, for_X), ("Z", Z, for_Z):
            if rows is not None and choice.kernel != "linear":
                self._check_size(name, rows.shape[0])
        self.X_map_ = for_X.feature_map(X, self._chosen(X.shape[0]))
        self.Z_map_ = None if Z is None else for_Z.feature_map(Z, self._chosen(Z.shape[0]))

    def _chosen(self, count: int) -> np.ndarray:
        if self.landmarks is None or self.landmarks >= count:
            return np.arange(count)
        return np.sort(
            np.random.default_rng(self.random_state).permutation(count)[: self.landmarks]
        )

    def _check_size(self, name: str, count: int) -> None:
        width = min(count, self.landmarks or count)
        if width <= self.max_rows and count * width <= 20 * self.max_rows**2:
            return
        remedy = (
            "fewer Nyström landmarks" if self.landmarks else "Nyström features (landmarks=1000)"
        )
        raise ValueError(
            f"{name} has {count} rows, unlabelled ones included, and max_rows is {self.max_rows}: "
            f"its kernel features would take {8e-9 * count * width:.3g} GB, and the fit many times "
            f"that. Use {remedy}, or raise max_rows."
        )

    @property
    def kernel_views(self) -> str:
        return "".join(v for v in "XZ" if isinstance(getattr(self, f"{v}_map_"), KernelMap))


@dataclass(frozen=True)
class _Choice:
    """The kernel of one view. ``prefix`` completes the names of its arguments in errors."""

    prefix: str
    kernel: str | KernelFunction
    gamma: float | str
    degree: int
    coef0: float

    def __post_init__(self) -> None:
        if not callable(self.kernel):
            check_choice(f"{self.prefix}kernel (unless a function)", self.kernel, KERNELS)
        if not (isinstance(self.gamma, str) and self.gamma == "scale"):
            check_positive(f"{self.prefix}gamma (unless 'scale')", self.gamma)
        check_count(f"{self.prefix}degree", self.degree)
        check_positive(f"{self.prefix}coef0", self.coef0, zero=True)

    def feature_map(self, rows: Matrix, chosen: np.ndarray) -> FeatureMap:
        if self.kernel == "linear":
            return identity  # the rows are already a factor of their Gram matrix
        name, function = f"{self.prefix}kernel", self._function(rows)
        is_nystrom, rows = len(chosen) < rows.shape[0], rows[chosen]
        if callable(self.kernel):  # the user's own is promised arrays
            rows = dense(rows, "Z" if self.prefix else "X")
        gram = _gram(name, function, rows, rows)
        if callable(self.kernel):
            check_gram(name, gram)
        # What counts as rounding must follow each row's own size, or one outlier hides the rest.
        size = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
        if size.max() > 2 * size.min():
            gram = gram / size / size[:, None]
        else:
            size[:] = 1
        pivots, L = pivoted_cholesky(gram)
        if not len(pivots):  # a kernel that is zero keeps one column, of zeros
            return KernelMap(name, function, rows[:1], projection=np.zeros((1, 1)))
        T, scale = L[: len(pivots)], size[pivots, None]
        r = np.count_nonzero(T.diagonal() ** 2 > RANK_CUTOFF * T[0, 0] ** 2)
        is_cheap = r <= max(CHEAP, len(gram) / 2)
        if not ((is_nystrom or is_cheap) and is_nearly_singular(T[:r, :r], gram)):
            T *= scale
            return KernelMap(name, function, rows[pivots[:r]], triangle=T[:r, :r])
        if is_nystrom:
            # A direction that the landmarks barely span can be large on other rows, so the model
            # depends on which are dropped. Pivots would leave that to rounding.
            return KernelMap(name, function, rows, leading_directions(name, gram) / size[:, None])
        # Directions that are only rounding would cost the solver its last digits at a large C.
        projection = solve_triangular(T, principal_axes(L), "T", lower=True)
        return KernelMap(name, function, rows[pivots], projection / scale)

    def _function(self, rows: Matrix) -> KernelFunction:
        if callable(self.kernel):
            return self.kernel
        gamma = scale_gamma(rows) if self.gamma == "scale" else self.gamma
        if self.kernel == "rbf":
            return partial(_rbf, gamma=float(gamma))
        return partial(
            polynomial_kernel, gamma=float(gamma), degree=int(self.degree), coef0=float(self.coef0)
        )


@dataclass(frozen=True, eq=False)
class KernelMap:
    """``x ↦ k(x, rows)``, times ``projection`` or ``triangle⁻ᵀ`` if it has one of them.

    The triangle is the Cholesky factor of the Gram matrix of ``rows``.
    """

    name: str
    function: KernelFunction
    rows: Matrix
    projection: np.ndarray | None = None
    triangle: np.ndarray | None = None

    def __call__(self, new: Matrix) -> Matrix:
        if self.triangle is None:
            return stack([self._evaluated(new[batch]) for batch in batches_for([self], new)])
        # The features of its own rows are the rows of the triangle.
        places = np.array([self._places.get(key, -1) for key in row_keys(new)])
        features, others = self.triangle[places], np.flatnonzero(places < 0)
        for batch in batches_for([self], new[others]) if len(others) else ():
            features[others[batch]] = self._evaluated(new[others[batch]])
        return features

    @cached_property
    def _places(self) -> dict[bytes, int]:
        return {key: place for place, key in enumerate(row_keys(self.rows))}

    def _evaluated(self, new: Matrix) -> np.ndarray:
        new = dense(new) if isinstance(self.rows, np.ndarray) else sparse.csr_array(new)
        values = _gram(self.name, self.function, new, self.rows)
        if self.triangle is not None:
            return solve_triangular(self.triangle, values.T, lower=True, check_finite=False).T
        return values if self.projection is None else values @ self.projection

    def expansion(self, w: np.ndarray) -> tuple["KernelMap", np.ndarray]:
        """Return the map to kernel values, and the α with ``k(x, rows) @ α = φ(x) @ w``."""
        if self.triangle is not None:
            alpha = solve_triangular(self.triangle, w, "T", lower=True, check_finite=False)
        elif self.projection is not None:
            alpha = self.projection @ w
        else:
            return self, w
        kept = np.ones(len(alpha), dtype=bool)
        if getattr(self.function, "func", None) is _rbf:
            # Its values are at most 1, so leaving out a row moves no score by more than its |α|.
            sizes = np.abs(alpha).reshape(len(alpha), -1).max(axis=1)
            least = np.argsort(sizes)[:-1]
            kept[least] = np.cumsum(sizes[least]) > RESIDUE * np.linalg.norm(w)
        return KernelMap(self.name, self.function, self.rows[kept]), alpha[kept]


def batches_for(maps: Sequence[FeatureMap], rows: Matrix) -> Iterator[slice]:
    """As `batches`, but rows that stay sparse through ``maps`` need no room for a dense form."""
    stay_sparse = any(isinstance(step, KernelMap) and sparse.issparse(step.rows) for step in maps)
    return batches(rows[:, :1] if stay_sparse else rows)


def row_keys(rows: Matrix) -> Iterator[bytes]:
    """Bytes for each row. Rows with equal keys are equal."""
    if isinstance(rows, np.ndarray):
        return (b"dense" + row.tobytes() for row in rows)
    entries = np.column_stack([rows.indices, rows.data])
    return (entries[start:stop].tobytes() for start, stop in pairwise(rows.indptr))


def scale_gamma(rows: Matrix, weights: np.ndarray | None = None) -> float:
    """``1 / (columns · variance of all entries)``, with each row counted by its weight."""
    mean = np.average(rows.mean(axis=1), weights=weights)
    if isinstance(rows, np.ndarray):
        squares = np.sum((rows - mean) ** 2, axis=1)
    else:
        deviations = sparse.csr_array(rows, copy=True)
        deviations.sum_duplicates()
        deviations.data = (deviations.data - mean) ** 2
        squares = deviations.sum(axis=1) + (rows.shape[1] - np.diff(deviations.indptr)) * mean**2
    return float(1 / (np.average(squares, weights=weights) or 1))


def _rbf(A: Any, B: Any, gamma: float) -> np.ndarray:
    """``exp(2γa'b − γ‖a‖² − γ‖b‖²)``, for rows that are both dense or both sparse."""
    given, A_rest, B_rest = (A, B), None, None
    a, b = np.zeros(A.shape[0]), np.zeros(B.shape[0])
    if sparse.issparse(B):
        filled = np.bincount(B.indices, minlength=B.shape[1]) > FILLED * B.shape[0]
        A_rest, B_rest = A[:, ~filled], B[:, ~filled]
        A, B = A[:, filled].toarray(), B[:, filled].toarray()
        a, b = (rest.multiply(rest).sum(axis=1) for rest in (A_rest, B_rest))
    centre = B.mean(axis=0)  # distances come from inner products, which cancel far from zero
    A, B = A - centre, B - centre
    a, b = a + row_norms(A, squared=True), b + row_norms(B, squared=True)
    left = np.column_stack([2 * A, -a, -np.ones(len(A))])
    exponent = gamma * left @ np.column_stack([B, np.ones(len(B)), b]).T
    if A_rest is not None and B_rest is not None:
        exponent += (2 * gamma * A_rest @ B_rest.T).toarray()
    if gamma * (a.max(initial=0.0) + b.max()) > FAR:
        _remeasure(exponent, gamma * (a[:, None] + b), *given, gamma)
    return np.exp(np.minimum(exponent, 0, out=exponent), out=exponent)


def _remeasure(exponent: np.ndarray, size: np.ndarray, A: Any, B: Any, gamma: float) -> None:
    """Take differences for the pairs that may be near each other, and are far from the center."""
    i, j = np.nonzero((size > FAR) & ~(exponent + 1e-12 * size < -40))
    step = 1 + 2**20 // (1 + B.size // B.shape[0])
    for at in (slice(start, start + step) for start in range(0, len(i), step)):
        exponent[i[at], j[at]] = -gamma * row_norms(A[i[at]] - B[j[at]], squared=True)


NAMED: dict[str, Callable[..., Any]] = {"rbf": _rbf, "polynomial": polynomial_kernel}


def _gram(name: str, function: KernelFunction, A: Matrix, B: Matrix) -> np.ndarray:
    values, shape = function(A, B), (A.shape[0], B.shape[0])
    if np.shape(values) != shape:
        raise ValueError(
            f"{name}(A, B) must return one value for each pair of rows, of shape "
            f"{shape}, but returned shape {np.shape(values)}."
        )
    return dense(as_matrix(f"The Gram matrix of {name}", values))
