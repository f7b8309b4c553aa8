"""A claim as the named arrays of a certificate file."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import astuple
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Name
from ..form import Block
from ..linalg.maps import LinearMap
from .catalogue import ATOMS, NAMES
from .decoding import Claim
from .errors import CertificateFileError

FLOAT, INDEX = "<f8", "<i4"


def encode(claim: Claim) -> dict[str, Array]:
    """Everything that the file holds, apart from its seal."""
    form, bounds = claim.form, claim.bounds
    panels, matrices = _encode_map(form.A)
    header: dict[str, Any] = {
        "sense": "minimize" if form.sign == 1 else "maximize",
        "blocks": [_describe(block) for block in form.blocks],
        "panels": panels,
        "variables": [{"name": name, "shape": at.shape} for name, at in form.variables.items()],
        "status": claim.status,
        "reason": bounds.reason,
        "solver": claim.solver,
        "solver_status": claim.solver_status,
    }
    parts = (ATOMS[NAMES[type(block.atom)]].parts(block.atom) for block in form.blocks)
    claimed = *astuple(bounds.certificate), claim.value
    # The oldest version that can say it, so that older releases read it too.
    versions = [ATOMS[NAMES[type(block.atom)]].version for block in form.blocks]
    if form.names:
        versions.append(4)
        header["entries"] = {"variables": form.names.variables, "blocks": form.names.constraints}
    arrays = {
        "version": np.array(max([1 if claim.atol is None else 2, *versions]), "<i8"),
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "tol": np.array(claim.tol, FLOAT),
        "claimed": np.array(claimed, FLOAT),
        "point": np.asarray(bounds.theta, FLOAT),
        "multipliers": np.asarray(bounds.u, FLOAT),
        "offset": np.asarray(form.a, FLOAT),
        "parameters": _joined((x for part in parts for x in part), FLOAT),
        "layouts": _joined((b.layout for b in form.blocks if b.layout is not None), INDEX),
        "positions": _joined(form.variables.values(), INDEX),
        **matrices,
    }
    if claim.status == "unbounded":
        arrays["direction"] = np.asarray(claim.direction, FLOAT)
    if claim.atol is not None:
        arrays["atol"] = np.array(claim.atol, FLOAT)
    return arrays


def _describe(block: Block) -> dict[str, Any]:
    if type(block.atom) not in NAMES:
        raise CertificateFileError(
            f"the file format has no name for the atom {type(block.atom).__name__} in "
            f"{block.owner!r}. Pickle the result instead."
        )
    return {
        "atom": NAMES[type(block.atom)],
        "units": int(block.atom.units),
        "dim": int(block.atom.dim),
        "owner": _plain(block.owner),
        "name": _plain(block.name),
        "shape": None if block.layout is None else block.layout.shape,
    }


def _plain(name: Name | None) -> Name | None:
    return int(name) if isinstance(name, np.integer) else name


def _joined(parts: Iterable[Any], dtype: str) -> Array:
    return np.concatenate([np.empty(0, dtype), *map(np.ravel, parts)]).astype(dtype)


def _encode_map(A: LinearMap) -> tuple[list[int], dict[str, Array]]:
    """The number of each panel's matrix, and the arrays. A shared matrix is written once."""
    arrays, numbers = _encode_sparse("sparse", A.sparse), dict[int, int]()
    for k, panel in enumerate(A.panels):
        number = numbers.setdefault(id(panel.matrix), len(numbers))
        arrays[f"matrix{number}"] = np.asarray(panel.matrix, FLOAT)
        arrays[f"panel{k}_columns"] = np.asarray(panel.columns, INDEX)
        arrays |= _encode_sparse(f"panel{k}", panel.left)
    return [numbers[id(panel.matrix)] for panel in A.panels], arrays


def _encode_sparse(prefix: str, matrix: sp.csr_array) -> dict[str, Array]:
    matrix = sp.csr_array(matrix, copy=True)
    matrix.sum_duplicates()
    return {
        f"{prefix}_data": np.asarray(matrix.data, FLOAT),
        f"{prefix}_indices": np.asarray(matrix.indices, INDEX),
        f"{prefix}_indptr": np.asarray(matrix.indptr, INDEX),
    }
