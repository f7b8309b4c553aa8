"""The pickled state of a result: plain arrays that name no class, so that classes can move."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ..certificates.bounds import Bounds, Outcome
from ..form import Block, BlockForm
from ..linalg.maps import LinearMap, Panel
from ..names import Names
from .catalogue import ATOMS, NAMES

VERSION = 2
BOUNDS = ("theta", "u", "lower", "upper", "floor", "reason", "value", "widening")
OUTCOME = ("solver", "claim", "ray", "doubted")


def plain(form: BlockForm, outcome: Outcome) -> dict[str, Any]:
    """Unlike a certificate file, this has no size limit and is not checked again."""
    return {
        "version": VERSION,
        "sparse": _plain_matrix(form.A.sparse),
        "panels": [(_plain_matrix(p.left), p.matrix, p.columns) for p in form.A.panels],
        "offset": form.a,
        "blocks": [_plain_block(block) for block in form.blocks],
        "variables": form.variables,
        "sign": form.sign,
        "names": (form.names.variables, form.names.constraints),
        "bounds": {name: getattr(outcome.bounds, name) for name in BOUNDS},
        "outcome": {name: getattr(outcome, name) for name in OUTCOME},
    }


def restored(state: dict[str, Any]) -> tuple[BlockForm, Outcome]:
    """The inverse of `plain`."""
    check_version(state["version"], VERSION)
    panels = tuple(Panel(sp.csr_array(*left), *rest) for left, *rest in state["panels"])
    blocks = tuple(
        Block(ATOMS[atom].build(*arguments), *names) for atom, arguments, *names in state["blocks"]
    )
    A = LinearMap(sp.csr_array(*state["sparse"]), panels)
    names = Names(*state.get("names", ()))  # version 1 has none
    form = BlockForm(A, state["offset"], blocks, state["variables"], state["sign"], names)
    return form, Outcome(Bounds(**state["bounds"]), **state["outcome"])


def check_version(version: int, newest: int) -> None:
    """Refuse a pickle from a later release."""
    if version > newest:
        raise ValueError(
            f"This pickle has state version {version}, which is newer than this release's "
            f"{newest}. Upgrade lupi-cvx."
        )


def _plain_matrix(M: sp.csr_array) -> tuple[Any, ...]:
    M = M.tocsr()
    return (M.data, M.indices, M.indptr), M.shape


def _plain_block(block: Block) -> tuple[Any, ...]:
    atom, name = block.atom, NAMES[type(block.atom)]
    parts = map(np.atleast_1d, ATOMS[name].parts(atom))
    return name, (atom.units, atom.dim, *parts), block.owner, block.name, block.layout
