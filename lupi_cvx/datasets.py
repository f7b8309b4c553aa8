"""Seeded made-up problems whose best predictor is known.

Each generator draws the problem (its true weights, say) and then ``n`` rows of it. For training
and test rows of one problem, draw once and slice the `Sample`. ``random_state`` is whatever
``numpy.random.default_rng`` takes. "Signs" are independent uniform ±1 features, which are white.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lupi_cvx.validation import check_choice, check_count, check_positive

__all__ = [
    "Sample",
    "make_basis_vectors",
    "make_clean_features",
    "make_clean_labels",
    "make_oracle_slacks",
    "make_privileged_signs",
    "make_relevant_features",
    "make_rowwise_features",
    "make_signs",
    "make_two_views",
]


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows ``(x, y, z)`` of a known distribution. ``sample[rows]`` keeps some of them.

    Attributes
    ----------
    X : ndarray of shape (n, d)
    y : ndarray of shape (n,)
        Regression targets, or labels ±1.
    Z : ndarray of shape (n, e), or None
    coef : ndarray of shape (d,)
        In regression, the weights on X of least expected loss. In classification, the weights
        that generated the labels.
    risk : float or None
        In regression, the expected loss ``E (coef'x − y)²/2``.
    """

    X: np.ndarray
    y: np.ndarray
    Z: np.ndarray | None
    coef: np.ndarray
    risk: float | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> Sample:
        if np.ndim(self.y[rows]) != 1:
            raise ValueError(f"rows must be a slice, a mask or a list of positions, got {rows!r}.")
        Z = None if self.Z is None else self.Z[rows]
        return replace(self, X=self.X[rows], y=self.y[rows], Z=Z)


def make_basis_vectors(
    n: int = 100, d: int = 10, *, noise: float = 0.5, random_state: Any = None
) -> Sample:
    """``y = 1/√d + noise·ε``, with x a random one of d basis vectors and ε standard normal.

    Both x and the best weights have norm 1 whatever d is, which makes this the hard case for
    bounds that ignore the dimension. The excess risk of w is ``‖w − coef‖²/2d``. There is no Z.
    """
    rng = _start(random_state, n, d, noise=noise)
    X, coef = np.zeros((n, d)), np.full(d, d**-0.5)
    X[np.arange(n), rng.integers(d, size=n)] = 1
    return Sample(X, X @ coef + noise * rng.standard_normal(n), None, coef, noise**2 / 2)


def make_signs(
    n: int = 100, d: int = 50, *, noise: float = 0.5, random_state: Any = None
) -> Sample:
    """``y = coef'x + noise·ε``, with x being d signs and ``coef`` a random unit vector.

    The excess risk of w is ``‖w − coef‖²/2``. There is no Z.
    """
    rng = _start(random_state, n, d, noise=noise)
    coef = rng.standard_normal(d)
    coef /= np.linalg.norm(coef)
    X = _signs(rng, n, d)
    return Sample(X, X @ coef + noise * rng.standard_normal(n), None, coef, noise**2 / 2)


def make_privileged_signs(
    n: int = 100,
    d: int = 50,
    *,
    flip: float = 0.1,
    noise: float = 0.1,
    unseen: float = 0.0,
    random_state: Any = None,
) -> Sample:
    """``y = (z₁ + z₂ + z₃)/√3 + unseen·x₄ + noise·ε``, with x being d ≥ 4 signs.

    z is the first three of them, each flipped with probability ``flip``. A positive ``unseen``
    is signal that a teacher on Z cannot see. The excess risk of w is ``‖w − coef‖²/2``.
    """
    rng = _start(random_state, n, d, least_d=4, noise=noise, unseen=unseen)
    _check_fraction("flip", flip)
    X, kept = _signs(rng, n, d), 1 - 2 * flip
    Z = _flipped(rng, X[:, :3], flip)
    y = Z.sum(axis=1) / np.sqrt(3) + unseen * X[:, 3] + noise * rng.standard_normal(n)
    coef = np.r_[np.full(3, kept / np.sqrt(3)), unseen, np.zeros(d - 4)]
    return Sample(X, y, Z, coef, (1 - kept**2 + noise**2) / 2)


def make_two_views(
    n: int = 100,
    d: int = 30,
    *,
    correlation: float = 0.95,
    noise: float = 0.3,
    random_state: Any = None,
) -> Sample:
    """``y = (h₁ + h₂)/√2 + noise·ε``, for two hidden signs h and two views of d ≥ 2 signs each.

    The first two columns of each view are noisy copies of h, so two canonical correlations equal
    ``correlation`` and the rest are zero. ``coef`` and ``risk`` hold for either view, and the
    excess risk of w is ``‖w − coef‖²/2``.
    """
    rng = _start(random_state, n, d, least_d=2, noise=noise)
    _check_fraction("correlation", correlation)
    hidden, kept = _signs(rng, n, 2), np.sqrt(correlation)
    X, Z = (np.c_[_flipped(rng, hidden, (1 - kept) / 2), _signs(rng, n, d - 2)] for _ in "XZ")
    y = hidden.sum(axis=1) / np.sqrt(2) + noise * rng.standard_normal(n)
    coef = np.r_[np.full(2, kept / np.sqrt(2)), np.zeros(d - 2)]
    return Sample(X, y, Z, coef, (1 - correlation + noise**2) / 2)


def make_oracle_slacks(
    n: int = 100, d: int = 10, *, noise: float = 0.5, random_state: Any = None
) -> Sample:
    """``y = sign(x₁ + noise·ε)`` and ``z = max(0, 1 − 2y·x₁)``, with x standard normal.

    z is the slack of the best classifier, ``coef = (2, 0, …)``. It is built from the label, so
    it is a best case for SVM+.
    """
    rng = _start(random_state, n, d, noise=noise)
    X, coef = rng.standard_normal((n, d)), np.r_[2.0, np.zeros(d - 1)]
    y = _labels(X[:, 0] + noise * rng.standard_normal(n))
    return Sample(X, y, np.maximum(0, 1 - y * (X @ coef))[:, None], coef)


def make_clean_labels(n: int = 200, d: int = 50, *, random_state: Any = None) -> Sample:
    """``z = α'x`` and ``y = sign(z + ε)``, with x, α and ε standard normal.

    The first experiment of Lopez-Paz, Bottou, Schölkopf and Vapnik (2016).
    """
    rng = _start(random_state, n, d)
    alpha, X = rng.standard_normal(d), rng.standard_normal((n, d))
    z = X @ alpha
    return Sample(X, _labels(z + rng.standard_normal(n)), z[:, None], alpha)


def make_clean_features(n: int = 200, d: int = 50, *, random_state: Any = None) -> Sample:
    """``x = z + ε`` and ``y = sign(α'z)``, with z, α and ε standard normal in d dimensions.

    The second experiment of Lopez-Paz et al. (2016).
    """
    rng = _start(random_state, n, d)
    alpha, Z = rng.standard_normal(d), rng.standard_normal((n, d))
    return Sample(Z + rng.standard_normal((n, d)), _labels(Z @ alpha), Z, alpha)


def make_relevant_features(n: int = 200, d: int = 50, *, random_state: Any = None) -> Sample:
    """``z = x_J`` and ``y = sign(α_J'z)``, for three of the d coordinates, J, drawn once.

    The third experiment of Lopez-Paz et al. (2016). x and α are standard normal.
    """
    rng = _start(random_state, n, d, least_d=3)
    J, coef = rng.choice(d, 3, replace=False), np.zeros(d)
    coef[J] = rng.standard_normal(3)
    X = rng.standard_normal((n, d))
    return Sample(X, _labels(X @ coef), X[:, J], coef)


def make_rowwise_features(
    n: int = 200, d: int = 50, *, privileged: str = "masked", random_state: Any = None
) -> Sample:
    """``y = sign(α_J'x_J)``, for three of the d coordinates, J, drawn afresh for each row.

    The fourth experiment of Lopez-Paz et al. (2016). x and α are standard normal.

    Parameters
    ----------
    privileged : {"masked", "values", "terms"}
        How Z holds ``x_J``: as x with zeros outside J, as the three values with no record of J,
        or as the three products ``α_j x_j``.
    """
    rng = _start(random_state, n, d, least_d=3)
    check_choice("privileged", privileged, ("masked", "values", "terms"))
    alpha, X = rng.standard_normal(d), rng.standard_normal((n, d))
    J = rng.random((n, d)).argsort(axis=1)[:, :3]
    values, masked = np.take_along_axis(X, J, axis=1), np.zeros((n, d))
    np.put_along_axis(masked, J, values, axis=1)
    Z = {"masked": masked, "values": values, "terms": alpha[J] * values}[privileged]
    return Sample(X, _labels(masked @ alpha), Z, alpha)


def _start(seed: Any, n: int, d: int, least_d: int = 1, **sizes: float) -> np.random.Generator:
    check_count("n", n)
    check_count("d", d)
    if d < least_d:
        raise ValueError(f"d must be at least {least_d} for this problem, got {d}.")
    for name, value in sizes.items():
        check_positive(name, value, zero=True)
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"random_state must be None, an integer >= 0 or a Generator, got {seed!r}."
        ) from error


def _check_fraction(name: str, value: float) -> None:
    check_positive(name, value, zero=True)
    if value > 1:
        raise ValueError(f"{name} must lie between 0 and 1, got {value!r}.")


def _signs(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    return 2.0 * rng.integers(2, size=(n, d)) - 1


def _flipped(rng: np.random.Generator, signs: np.ndarray, probability: float) -> np.ndarray:
    return np.where(rng.random(signs.shape) < probability, -signs, signs)


def _labels(scores: np.ndarray) -> np.ndarray:
    return np.where(scores > 0, 1, -1)
