"""Read a problem that is much like the last one."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from .arrays import Array
from .linalg.maps import LinearMap, Panel
from .reading import Reading, read


def reread(problem: cp.Problem, last: Reading) -> Reading:
    """Read ``problem``, into the very matrices of ``last`` wherever they are equal."""
    reading = read(problem)
    return replace(reading, form=replace(reading.form, A=_shared(reading.form.A, last.form.A)))


def _shared(new: LinearMap, old: LinearMap) -> LinearMap:
    def held(M: Array | sp.csr_array) -> Array | sp.csr_array:
        return next((known for known in _parts(old) if _is_equal(M, known)), M)

    panels = (Panel(held(p.left), held(p.matrix), held(p.columns)) for p in new.panels)
    new = LinearMap(held(new.sparse), tuple(panels))
    return old if list(map(id, _parts(new))) == list(map(id, _parts(old))) else new


def _parts(A: LinearMap) -> list[Array | sp.csr_array]:
    return [A.sparse, *(part for p in A.panels for part in (p.left, p.matrix, p.columns))]


def _is_equal(M: Array | sp.csr_array, N: Array | sp.csr_array) -> bool:
    if M is N or M.shape != N.shape or sp.issparse(M) != sp.issparse(N):
        return M is N
    return not (M != N).nnz if sp.issparse(M) else np.array_equal(M, N)
