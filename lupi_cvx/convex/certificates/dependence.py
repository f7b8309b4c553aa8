"""Exact linear dependence among floating-point rows.

A float is an integer times a power of two, so it has a value modulo a prime. The rank there is
the rank over the rationals, unless the prime divides a determinant.
"""

from __future__ import annotations

from functools import reduce

import numpy as np
import scipy.sparse as sp

from ..arrays import Array
from ..linalg.modular import eliminate
from .constants import PRIMES
from .matrix import Matrix, Sparse

WORK = 2e9  # the most multiplications spent on one elimination


def are_implied(
    E: Matrix, e: Array, x: Array, moves: Array, count: int, guess: Array, rng: np.random.Generator
) -> bool:
    """Whether the last ``count`` equations of ``Ex + e = 0`` hold wherever the others do.

    Only the unknowns in ``moves`` vary, and the other equations must be independent in them.
    ``guess`` may give each as a combination of those others, which spares an elimination.
    """
    for _ in range(PRIMES):
        p = random_prime(rng)
        M, (k, n) = residues_of(E, p), E.shape
        # The unknowns that move keep their columns, and one more holds the value at x.
        at = np.flatnonzero(x)
        rows, columns = np.r_[moves, at, n], np.r_[np.arange(len(moves)), np.full(len(at) + 1, n)]
        pick = Sparse((n + 1, n + 1), rows, columns, np.r_[np.ones(len(moves)), x[at], 1.0])
        constants = _residues(Sparse((k, n + 1), np.arange(k), np.full(k, n), e), p)
        M = product(_sum([constants, M], p), _residues(pick, p), p)
        if len(product(_residues(np.hstack([guess, -np.eye(count)]), p), M, p).values):
            pivots = pivot_columns(M, p)
            if pivots is None or len(pivots) > k - count:
                return False
    return True


def exact_rank(M: sp.csr_array | Array) -> int | None:
    """The rank of ``M`` over the rationals, or None if it is too large to find."""
    p = random_prime(np.random.default_rng(0))
    pivots = pivot_columns(_residues(Sparse.of(M), p), p)
    return None if pivots is None else len(pivots)


def random_prime(rng: np.random.Generator) -> int:
    """One of the 50 million primes of 31 bits, whose squares fit a machine integer."""
    while True:
        n = 2 * int(rng.integers(2**29, 2**30)) + 1
        if pow(2, n - 1, n) == 1 and (n % np.arange(3, 46_341, 2)).all():
            return n


def residues_of(A: Matrix, p: int) -> Sparse:
    terms = ([_residues(F, p) for F in factors] for factors in A.terms)
    return _sum([reduce(lambda L, R: product(L, R, p), term) for term in terms], p)


def pivot_columns(M: Sparse, p: int) -> Array | None:
    """A basis of the columns modulo ``p``, or None if it is too large to find."""
    (rows, i), (columns, j) = (np.unique(at, return_inverse=True) for at in (M.rows, M.columns))
    if len(rows) * len(columns) * min(len(rows), len(columns)) > WORK:
        return None
    table = np.zeros((len(rows), len(columns)), dtype=np.int64)
    table[i, j] = M.values
    return columns[eliminate(table, p)[1]]


def product(L: Sparse, R: Sparse, p: int) -> Sparse:
    """``LR`` modulo ``p``: each entry (i, k) of L meets every entry in row k of R."""
    order, lengths = np.argsort(R.rows, kind="stable"), np.bincount(R.rows, minlength=L.shape[1])
    counts = lengths[L.columns]
    if counts.sum() > WORK / 50:
        raise np.linalg.LinAlgError("the product is too large to form")
    left = np.repeat(np.arange(len(counts)), counts)
    start = (np.cumsum(lengths) - lengths)[L.columns] - (np.cumsum(counts) - counts)
    right = order[start[left] + np.arange(len(left))]
    terms = L.values[left] * R.values[right] % p
    return _sum([Sparse((L.shape[0], R.shape[1]), L.rows[left], R.columns[right], terms)], p)


def _sum(parts: list[Sparse], p: int) -> Sparse:
    """Add up the entries that share a place, and drop the zeros."""
    shape = parts[0].shape
    places = np.concatenate([part.rows * shape[1] + part.columns for part in parts])
    places, which = np.unique(places, return_inverse=True)
    values = np.zeros(len(places), dtype=np.int64)
    np.add.at(values, which, np.concatenate([part.values for part in parts]))
    kept = np.flatnonzero(values % p)
    return Sparse(shape, *np.divmod(places[kept], shape[1]), values[kept] % p)


def _residues(F: Sparse | Array, p: int) -> Sparse:
    F = F if isinstance(F, Sparse) else Sparse.of(F)
    mantissa, exponent = np.frexp(F.values)
    exponents, which = np.unique(exponent, return_inverse=True)
    powers = np.array([pow(2, k - 53, p) for k in exponents.tolist()], dtype=np.int64)
    values = np.ldexp(mantissa, 53).astype(np.int64) % p * powers[which] % p
    return Sparse(F.shape, F.rows, F.columns, values)
