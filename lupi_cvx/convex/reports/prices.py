"""Multipliers as prices: ``p*(ε) ≥ p* − u'ε`` when a constraint's bound is raised by ε."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array, Name
from ..atoms import Cone, Constraint, Zero
from ..form import BlockForm, gather, shaped
from .rows import named_block


@dataclass(frozen=True, repr=False)
class ShadowPrice:
    """The first-order ``change`` in the optimum; ``float(price)`` gives it too."""

    change: float
    sentence: str

    def __float__(self) -> float:
        return self.change

    def __repr__(self) -> str:
        return self.sentence


def shadow_price(form: BlockForm, u: Array, name: Name, by: Any, is_active: bool) -> ShadowPrice:
    block, rows = named_block(form, name)
    if (
        not isinstance(block.atom, Constraint)
        or isinstance(block.atom, Cone)
        or block.layout is None
    ):
        raise ValueError(f"{name!r} has no bound to move. Name an inequality or an equality.")
    prices = gather(block.atom.multiplier(u[rows]), block.layout)
    step = shaped(np.full(prices.shape, by) if np.ndim(by) == 0 else by, prices.shape, "by")
    change = -form.sign * float(np.sum(prices * step)) * is_active + 0.0

    if np.ndim(by):
        action = f"Moving the bounds of {name!r} as given"
    elif isinstance(block.atom, Zero):
        action = f"Adding {by:g} to the right side of {name!r}"
    else:
        action = f"{'Loosening' if by >= 0 else 'Tightening'} {name!r} by {abs(by):g}"
    if not change:
        return ShadowPrice(0.0, f"{action} leaves the optimum as it is, to first order.")
    effect = "lowers" if change < 0 else "raises"
    limit = "most" if form.sign * change < 0 else "least"
    return ShadowPrice(
        change, f"{action} {effect} the optimum by about {abs(change):.4g}, and by at {limit} that."
    )
