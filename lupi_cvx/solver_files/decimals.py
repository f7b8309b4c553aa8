"""Hold a file's decimal rows in floats with no rounding.

Rows such as ``0.1x = y``, ``0.2x = z`` and ``0.3x = y + z`` agree as written. Rounded one number
at a time they allow only x = 0, and a checker would prove things of that other problem. But a row
is whole numbers times a unit ``10⁻ᵏ``. Rounding that unit, to so few bits that the products are
exact, only multiplies the row by a number very near one.
"""

import numpy as np
import scipy.sparse as sp

from lupi_cvx.convex.arrays import Array

MOST_PLACES = 22  # the largest power of ten that is a float
MOST_BITS = 33  # of a whole number, which leaves 20 for the unit: a factor within 1e-6 of one


def exact_rows(A: sp.csr_array, b: Array) -> tuple[sp.csr_array, Array]:
    """``A`` and ``b``, with each row that has few enough digits scaled to be exact.

    If only its constant is too long, the coefficients are exact and the constant is rounded.
    """
    row = np.repeat(np.arange(len(b)), np.diff(A.indptr))
    of_A, of_b = _places(A.data), _places(b)
    places, largest = np.zeros(len(b)), np.zeros(len(b))
    np.maximum.at(places, row, of_A)
    np.maximum.at(largest, row, np.abs(A.data))
    whole_row = np.maximum(places, of_b), np.maximum(largest, np.abs(b))
    has_constant = _bits(*whole_row) <= MOST_BITS
    places, largest = np.where(has_constant, whole_row, (places, largest))

    bits = _bits(places, largest)
    is_rounded = np.bincount(row, ~_is_binary(A.data, of_A), len(b)) > 0
    is_rounded |= has_constant & ~_is_binary(b, of_b)
    is_scaled = is_rounded & (bits <= MOST_BITS)
    ten = np.where(is_scaled, 10.0**places, 1.0)
    mantissa, exponent = np.frexp(1 / ten)
    kept = np.where(is_scaled, 53 - bits, 1).astype(int)
    unit = np.ldexp(np.round(np.ldexp(mantissa, kept)), exponent - kept)

    data = np.where(is_scaled[row], np.round(A.data * ten[row]) * unit[row], A.data)
    b = np.where(is_scaled & has_constant, np.round(b * ten), b * ten) * unit
    return sp.csr_array((data, A.indices, A.indptr), shape=A.shape), b


@np.errstate(all="ignore")
def _places(x: Array) -> Array:
    """The decimal places that it takes to write each number, or infinity if it takes too many."""
    places = np.full(len(x), np.inf)
    for k in range(MOST_PLACES + 1):
        at = np.flatnonzero(np.isinf(places))
        places[at[np.round(x[at] * 10.0**k) / 10.0**k == x[at]]] = k
    return places


@np.errstate(all="ignore")
def _bits(places: Array, largest: Array) -> Array:
    return np.ceil(np.log2(largest * 10.0**places + 1))


def _is_binary(x: Array, places: Array) -> Array:
    """Whether each is exact as it stands, as 0.25 is and 0.1 is not."""
    return np.ldexp(x, np.minimum(places, MOST_PLACES).astype(int)) % 1 == 0
