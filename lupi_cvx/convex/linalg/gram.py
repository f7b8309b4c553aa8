"""The Gram matrix of a structured map, which is most of the cost of a Newton step."""

import numpy as np

from ..arrays import Array
from .maps import LinearMap, as_slice, chunks


def gram(B: LinearMap, columns: Array) -> Array:
    """Return ``B[:, columns].T @ B[:, columns]``; ``columns`` must include every panel's."""
    position = np.full(B.shape[1], -1)
    position[columns] = np.arange(len(columns))
    sparse = B.sparse if len(columns) == B.shape[1] else B.sparse[:, columns]
    is_dense = np.diff(sparse.indptr) > len(columns) // 8 + 8
    for panel in B.panels:
        is_dense |= np.diff(panel.left.indptr) > 0

    rest = sparse[np.flatnonzero(~is_dense)]
    H = (rest.T @ rest).toarray()
    dense_rows = np.flatnonzero(is_dense)
    sparse = sparse[dense_rows]
    lefts = [panel.left[dense_rows] for panel in B.panels]
    for rows in chunks(len(dense_rows), len(columns)):
        pieces = [
            (position[panel.columns], part @ panel.matrix)
            for panel, left in zip(B.panels, lefts, strict=True)
            if (part := left[rows]).nnz
        ]
        if (part := sparse[rows]).nnz:
            used = np.flatnonzero(np.bincount(part.indices))
            pieces.append((used, part[:, used].toarray()))
        for i, (here, left_piece) in enumerate(pieces):
            H[_block(here, here)] += left_piece.T @ left_piece
            for there, right_piece in pieces[:i]:
                product = left_piece.T @ right_piece
                H[_block(here, there)] += product
                H[_block(there, here)] += product.T
    return H


def _block(rows: Array, columns: Array) -> tuple[Array | slice, ...]:
    index = as_slice(rows), as_slice(columns)
    return index if any(isinstance(i, slice) for i in index) else np.ix_(rows, columns)
