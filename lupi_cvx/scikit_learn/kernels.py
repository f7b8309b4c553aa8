"""A support vector machine as a linear model, on a factor of its Gram matrix."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from lupi_cvx.features.gram import check_symmetric, spectrum
from lupi_cvx.scikit_learn.training import Training
from lupi_cvx.validation import Matrix, as_matrix, dense, stack

ROUNDING = 1e-12  # of the largest eigenvalue
MOST_ROWS = 10_000
MOST_ENTRIES = 2 * MOST_ROWS**2  # enough for any number of classes of equal size


class Machine(NamedTuple):
    """One of libsvm's problems, and its answer ``Σ dual_k K(·, support_vectors_[support_k])``."""

    rows: np.ndarray
    support: np.ndarray
    dual: np.ndarray
    suffix: str  # of the names of its variables and terms


def coordinates(
    estimator: Any, training: Training, machines: list[Machine]
) -> Iterator[tuple[Matrix, np.ndarray]]:
    """For each machine, its rows Φ with ``ΦΦ' = K``, and its function in those coordinates."""
    if estimator.kernel == "linear":
        X = training.rows()
        yield from zip((X[m.rows] for m in machines), dense(estimator.coef_), strict=True)
        return
    _check_size(len(training.y), MOST_ROWS, "rows")
    is_given = estimator.kernel == "precomputed" or callable(estimator.kernel)
    X, support = (_given_gram if is_given else _with_support_vectors)(estimator, training)
    blocks = [np.union1d(m.rows, support[m.support]) for m in machines]
    _check_size(sum(len(block) ** 2 for block in blocks), MOST_ENTRIES, "Gram entries")
    for machine, block in zip(machines, blocks, strict=True):
        gram = X[np.ix_(block, block)] if is_given else _named_gram(estimator, X[block])
        factor = _factor(estimator, gram)
        vectors = factor[block.searchsorted(support[machine.support])]
        yield factor[block.searchsorted(machine.rows)], vectors.T @ machine.dual


def _check_size(size: int, most: int, unit: str) -> None:
    if size > most:
        raise ValueError(
            f"X gives {size:,} {unit}, and a kernel machine is checked on at most {most:,}, since "
            "its Gram matrices are factored whole. Fit and verify it on fewer rows."
        )


def _with_support_vectors(estimator: Any, training: Training) -> tuple[Matrix, np.ndarray]:
    """X, followed by the support vectors unless it holds them, and their row numbers."""
    X, vectors, support = training.rows(), estimator.support_vectors_, estimator.support_
    kept = np.flatnonzero(training.weights)  # support_ counts only these rows
    if (support < len(kept)).all():
        difference = sparse.csr_array(X[kept[support]]) - sparse.csr_array(vectors)
        if not difference.count_nonzero():
            return X, kept[support]
    return stack([X, vectors]), X.shape[0] + np.arange(len(support))


def _named_gram(estimator: Any, rows: Matrix) -> np.ndarray:
    gamma = estimator._gamma  # what "scale" or "auto" came to when it was fitted
    if estimator.kernel == "rbf":
        if not isinstance(rows, np.ndarray):
            rows = rows[:, np.unique(rows.indices)].toarray()
        # Distances from inner products would cancel far from the origin.
        return np.exp(-gamma * squareform(pdist(rows, "sqeuclidean")))
    inner = gamma * dense(rows @ rows.T) + estimator.coef0
    return inner**estimator.degree if estimator.kernel == "poly" else np.tanh(inner)


def _given_gram(estimator: Any, training: Training) -> tuple[Matrix, np.ndarray]:
    """The Gram matrix, and the columns that ``predict`` takes for the support vectors."""
    X, n = training.given_X, estimator.shape_fit_[0]
    gram = dense(as_matrix("X", estimator.kernel(X, X) if callable(estimator.kernel) else X))
    if gram.shape != (n, n) or len(training.y) != n:
        raise ValueError(
            f"X gives a Gram matrix of shape {gram.shape} and y has {len(training.y)} rows, but "
            f"the estimator was fitted on {n} rows. Pass the X and y that it was fitted on."
        )
    if callable(estimator.kernel):
        error = gram - estimator._compute_kernel(X)  # between X and the rows that fit kept
        if np.abs(error).max() > 1e-9 * np.abs(gram).max():
            raise ValueError(
                "X is not the data that the estimator was fitted on, and with a callable kernel "
                "no other can be judged. Pass the training rows, in their order."
            )
    return gram, estimator.support_


def _factor(estimator: Any, gram: np.ndarray) -> np.ndarray:
    name = f"estimator's kernel={estimator.kernel!r}"
    values, vectors = spectrum(name, (gram + gram.T) / 2, ROUNDING)
    check_symmetric(name, gram, ROUNDING * values[-1])
    # The negative eigenvalues show how large the rounding error is.
    real = values > max(-values[0], 0.0)
    return vectors[:, real] * np.sqrt(values[real]) if real.any() else np.zeros((len(gram), 1))
