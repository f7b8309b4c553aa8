"""Kernel models, as linear models on a factor of the Gram matrix."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from lupi_cvx.features.stage import D, FeatureMap, Stage, identity
from lupi_cvx.validation import (
    Matrix,
    as_matrix,
    batches,
    check_choice,
    check_count,
    check_positive,
    dense,
)

KernelFunction: TypeAlias = Callable[[np.ndarray, np.ndarray], Any]

KERNELS = ("linear", "rbf", "polynomial", "poly")
RANK_CUTOFF = 1e-12
RESIDUE = 1e-9  # rows that together move a score by less than this share of ‖w‖ are not kept
ROUNDING = 1e-5  # a Gram matrix rounded to float32 is indefinite by less than this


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

    def fit_data(self, data: D, same_units: str = "") -> D:
        """As for any stage, and then let go of the training rows' features."""
        data = super().fit_data(data)
        for name in (f"{view}_map_" for view in self.kernel_views):
            setattr(self, name, replace(getattr(self, name), factor=None))
        return data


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
        landmarks = dense(rows[chosen], "Z" if self.prefix else "X")
        function, rows = self._function(rows), landmarks
        name = f"{self.prefix}kernel"
        return KernelMap(
            name, function, rows, *_projection(name, _gram(name, function, rows, rows))
        )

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
    """``x ↦ k(x, rows) @ projection``, or the kernel values themselves if there is none."""

    name: str
    function: KernelFunction
    rows: np.ndarray
    projection: np.ndarray | None
    factor: np.ndarray | None = None  # the features of ``rows``, kept only while fitting

    def __call__(self, new: Matrix) -> np.ndarray:
        if self.factor is not None and np.array_equal(new, self.rows):
            return self.factor.copy()
        width = len(self.rows) if self.projection is None else self.projection.shape[1]
        features = np.empty((new.shape[0], width))
        for batch in batches(new):
            gram = _gram(self.name, self.function, dense(new[batch]), self.rows)
            features[batch] = gram if self.projection is None else gram @ self.projection
        return features

    def expansion(self, w: np.ndarray) -> tuple["KernelMap", np.ndarray]:
        """Return the map to kernel values, and the α with ``k(x, rows) @ α = φ(x) @ w``."""
        alpha, kept = np.asarray(self.projection) @ w, np.ones(len(self.rows), dtype=bool)
        if getattr(self.function, "func", None) is _rbf:
            # Its values are at most 1, so leaving out a row moves no score by more than its |α|.
            sizes = np.abs(alpha).reshape(len(alpha), -1).max(axis=1)
            least = np.argsort(sizes)[:-1]
            kept[least] = np.cumsum(sizes[least]) > RESIDUE * np.linalg.norm(w)
        return KernelMap(self.name, self.function, self.rows[kept], None), alpha[kept]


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


def _rbf(A: np.ndarray, B: np.ndarray, gamma: float) -> np.ndarray:
    centre = B.mean(axis=0)  # distances come from inner products, which cancel far from zero
    return rbf_kernel(A - centre, B - centre, gamma=gamma)


NAMED: dict[str, Callable[..., Any]] = {"rbf": _rbf, "polynomial": polynomial_kernel}


def _gram(name: str, function: KernelFunction, A: np.ndarray, B: np.ndarray) -> np.ndarray:
    values = function(A, B)
    if np.shape(values) != (len(A), len(B)):
        raise ValueError(
            f"{name}(A, B) must return one value for each pair of rows, of shape "
            f"{(len(A), len(B))}, but returned shape {np.shape(values)}."
        )
    return dense(as_matrix(f"The Gram matrix of {name}", values))


def _projection(name: str, gram: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Return ``(Φ⁺)'`` for the factor ``ΦΦ' = gram``, and Φ if it comes free."""
    check_symmetric(name, gram, ROUNDING * np.abs(gram).max())
    # Where no eigenvalue would be dropped, Cholesky gives the same model ten times as fast.
    factor, failed = lapack.dpotrf(gram.T, lower=False)
    if not failed and lapack.dpocon(factor, np.abs(gram).sum(axis=0).max(), uplo="U")[0] > 1e-8:
        return lapack.dtrtri(factor)[0], factor.T
    values, vectors = spectrum(name, gram, ROUNDING)
    # A negative eigenvalue shows how large the rounding error is.
    real = values > max(RANK_CUTOFF * values[-1], -2 * values[0])
    projection = vectors[:, real] / np.sqrt(values[real])
    return projection if real.any() else np.zeros((len(gram), 1)), None


def spectrum(name: str, gram: np.ndarray, rounding: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a Gram matrix's eigenvalues and vectors. It may be indefinite by ``rounding``."""
    values, vectors = np.linalg.eigh(gram)
    if values[0] < -rounding * values[-1]:
        raise ValueError(
            f"{name} is indefinite: its Gram matrix has eigenvalues from {values[0]:.3g} to "
            f"{values[-1]:.3g}. Use a positive semidefinite kernel, computed in float64."
        )
    return values, vectors


def check_symmetric(name: str, gram: np.ndarray, allowed: float) -> None:
    """Check that no entry of a Gram matrix differs from its mirror by more than ``allowed``."""
    if np.abs(gram - gram.T).max() > allowed:
        raise ValueError(f"{name} is not symmetric: k(a, b) must equal k(b, a).")
