"""Ways to address rows that avoid copies and stay in cache."""

from collections.abc import Iterator

from ..arrays import Array

CHUNK = 1 << 16  # entries of a dense matrix worked on at a time


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Cut ``rows`` rows of ``width`` entries into cache-sized runs."""
    step = max(CHUNK // max(width, 1), min(2 * width, 2048), 1)
    return (slice(start, start + step) for start in range(0, rows, step))


def as_slice(index: Array) -> Array | slice:
    """Return a slice for consecutive indices, which NumPy reads without a copy."""
    if len(index) and index[-1] - index[0] == len(index) - 1 and (index[1:] > index[:-1]).all():
        return slice(int(index[0]), int(index[-1]) + 1)
    return index
