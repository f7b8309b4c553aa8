"""What :func:`verify` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..arrays import Array, Name
from ..certificates.bounds import Certificate
from ..form import Block, gather
from ..reports.table import html_fields, text_fields
from ..result import Result
from ..wording import listed

Kind = Literal["constraint", "domain", "sign", "complementarity", "stationarity"]


@dataclass(frozen=True, eq=False)
class Violation:
    """One constraint or KKT condition that fails, and where.

    Attributes
    ----------
    kind : str
        ``"constraint"``; ``"domain"`` (an atom's argument, such as that of a log); ``"sign"`` (a
        multiplier outside its range); ``"complementarity"``; or ``"stationarity"``.
    name : str or int
        The constraint, term or variable.
    rows, amounts : ndarray
        Flat indices, and by how much each fails.
    """

    kind: Kind
    name: Name
    rows: Array
    amounts: Array

    @classmethod
    def among(cls, kind: Kind, name: Name, amounts: Array) -> list[Violation]:
        """The violation made of the nonzero ``amounts``, if there are any."""
        rows = np.flatnonzero(amounts)
        return [cls(kind, name, rows, np.ravel(amounts)[rows])] if len(rows) else []

    @classmethod
    def in_block(cls, kind: Kind, block: Block, amounts: Array) -> list[Violation]:
        """The same for one amount on each unit of a block, numbered as the user wrote them."""
        if block.atom.dim == 1 and block.layout is not None:
            amounts = gather(amounts, block.layout)
        return cls.among(kind, block.owner if block.name is None else block.name, amounts)

    def __str__(self) -> str:
        worst = np.argsort(-self.amounts)
        rows = listed([f"{self.rows[k]} (by {self.amounts[k]:.2g})" for k in worst], ", ", most=5)
        # Stationarity is a condition on the entries of a variable, or of a term's argument.
        nouns = ("entry", "entries") if self.kind == "stationarity" else ("row", "rows")
        return f"{self.kind} {self.name!r} fails at {nouns[len(worst) > 1]} {rows}"


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """``excess[0] ≤ value − optimum ≤ excess[1]`` for someone else's point.

    Attributes
    ----------
    status : {"optimal", "suboptimal", "infeasible", "undecided"}
        ``"suboptimal"`` means that we hold a point better by more than the tolerance; a wide gap
        alone is ``"undecided"``.
    value : float
        The objective at the point.
    excess : tuple of float
        Bounds on how much worse than the optimum it is, for ``Maximize`` too. A point that breaks
        a constraint can have a negative excess.
    violations : list of Violation
    values : dict
        The point, with the variables that were left out filled in.
    result : Result
        Our own solution, on which the verdict rests.
    """

    status: Literal["optimal", "suboptimal", "infeasible", "undecided"]
    reason: str
    value: float
    excess: tuple[float, float]
    violations: list[Violation]
    values: dict[str, Array]
    result: Result

    @property
    def certificate(self) -> Certificate:
        """The bounds on the optimum."""
        return self.result.certificate

    def _summary(self) -> dict[str, str]:
        return {
            "verdict": f"{self.status}: {self.reason}",
            "value": f"{self.value:.12g}",
            "optimum": f"in [{self.certificate.lower:.12g}, {self.certificate.upper:.12g}]",
            "excess": f"in [{self.excess[0]:.3g}, {self.excess[1]:.3g}]",
            **{f"fault {k + 1}": str(fault) for k, fault in enumerate(self.violations[:9])},
            "and": f"{len(self.violations) - 9} more" * (len(self.violations) > 9),
        }

    def __repr__(self) -> str:
        return text_fields(self._summary())

    def _repr_html_(self) -> str:
        return html_fields(self._summary())
