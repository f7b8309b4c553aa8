"""Typed access to the untrusted contents of a file."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..arrays import Array
from .errors import require


class Members:
    """The arrays of a file. Each is handed out once, and only with the type and shape asked for."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        self.unused = dict(arrays)

    def take(self, name: str, dtype: str, *shape: int | None) -> Array:
        """The array ``name``; None in ``shape`` stands for any length."""
        require(name in self.unused, f"member {name!r} is missing")
        array = self.unused.pop(name)
        require(array.dtype == dtype, f"member {name!r} has type {array.dtype.str}, not {dtype}")
        require(
            array.ndim == len(shape)
            and all(k in (None, length) for k, length in zip(shape, array.shape, strict=True)),
            f"member {name!r} has shape {array.shape}, which does not fit the rest",
        )
        return array

    def finite(self, name: str, *shape: int | None) -> Array:
        array = self.take(name, "<f8", *shape)
        require(np.isfinite(array).all(), f"member {name!r} has NaN or infinity")
        return array

    def indices(self, name: str, length: int | None, stop: int) -> Array:
        array = self.take(name, "<i4", length)
        require(in_range(array, 0, stop), f"member {name!r} has an index out of range")
        return array

    def finish(self) -> None:
        require(not self.unused, f"member {next(iter(self.unused), '')[:40]!r} is not expected")


class Pool:
    """A member that holds many small arrays end to end."""

    def __init__(self, name: str, array: Array) -> None:
        self.name, self.rest = name, array

    def take(self, shape: list[Any]) -> Array:
        require(
            len(shape) <= 32
            and all(type(k) is int and k >= 0 for k in shape)
            and math.prod(k or 1 for k in shape) < 2**31,
            f"the header has an impossible shape for a part of {self.name!r}",
        )
        size = math.prod(shape)
        require(size <= len(self.rest), f"member {self.name!r} is shorter than the header says")
        part, self.rest = self.rest[:size], self.rest[size:]
        return part.reshape(shape)

    def finish(self) -> None:
        require(not len(self.rest), f"member {self.name!r} is longer than the header says")


def record(given: Any, what: str, **types: tuple[type, ...]) -> dict[str, Any]:
    """A JSON object with exactly these keys, each holding one of its types."""
    require(
        type(given) is dict and given.keys() == types.keys(),
        f"{what} does not have exactly the keys {', '.join(types)}",
    )
    for key, allowed in types.items():
        require(type(given[key]) in allowed, f"{key!r} of {what} has the wrong type")
    return given


def in_range(indices: Array, start: int, stop: int) -> bool:
    return not indices.size or (start <= int(indices.min()) and int(indices.max()) < stop)
