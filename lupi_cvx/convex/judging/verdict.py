"""What :func:`verify` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from ..arrays import Array, Name
from ..certificates.bounds import Certificate
from ..form import Block, gather
from ..names import Names
from ..proof import Proof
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
        The constraint, term or variable; for a model file, the row or the column.
    rows, amounts : ndarray
        Flat indices, and by how much each fails.
    is_entry : bool
        Whether ``name`` is that of a single row or column.
    """

    kind: Kind
    name: Name
    rows: Array
    amounts: Array
    is_entry: bool = False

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

    @classmethod
    def by_entry(cls, violations: list[Violation], names: Names) -> list[Violation]:
        """The same, split into one for each row that has a name, and of those the worst first."""
        others, single = [], []
        for whole in violations:
            entries = names.variables if whole.kind == "stationarity" else names.constraints
            if whole.name not in entries:
                others.append(whole)
                continue
            for k, amount in zip(whole.rows, whole.amounts[:, None], strict=True):
                name = entries[whole.name][k]
                single.append(cls(whole.kind, name, np.zeros(1, int), amount, True))
        kinds = get_args(Kind)
        return sorted(single, key=lambda v: (kinds.index(v.kind), -v.amounts[0])) + others

    def __str__(self) -> str:
        if self.is_entry:
            return f"{self.kind} {self.name!r} fails by {self.amounts[0]:.3g}"
        worst = np.argsort(-self.amounts)
        rows = listed([f"{self.rows[k]} (by {self.amounts[k]:.2g})" for k in worst], ", ", most=5)
        # Stationarity is a condition on the entries of a variable, or of a term's argument.
        nouns = ("entry", "entries") if self.kind == "stationarity" else ("row", "rows")
        return f"{self.kind} {self.name!r} fails at {nouns[len(worst) > 1]} {rows}"


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """``excess[0] ≤ value − optimum ≤ excess[1]`` for someone else's point, or a claim judged.

    Attributes
    ----------
    status : {"optimal", "suboptimal", "infeasible", "confirmed", "refuted", "undecided"}
        ``"suboptimal"`` means that we hold a point better by more than the tolerance; a wide gap
        alone is ``"undecided"``. A claim is ``"confirmed"``, ``"refuted"`` or ``"undecided"``.
    value : float
        The objective at the point. It and the excess are NaN for a claim.
    excess : tuple of float
        Bounds on how much worse than the optimum it is, for ``Maximize`` too. A point that breaks
        a constraint can have a negative excess.
    violations : list of Violation
    values : dict
        The point, with the variables that were left out filled in. For a claim, our own
        feasible point, if there is one.
    result : Result
        Our own solution, on which the verdict rests.
    proof : Proof or None
        Its exact bounds, if they were asked for.
    """

    status: Literal["optimal", "suboptimal", "infeasible", "confirmed", "refuted", "undecided"]
    reason: str
    value: float
    excess: tuple[float, float]
    violations: list[Violation]
    values: dict[str, Array]
    result: Result
    proof: Proof | None = None

    @property
    def certificate(self) -> Certificate:
        """The bounds on the optimum."""
        return self.result.certificate

    @property
    def conflicts(self) -> dict[Name, Array]:
        """If the problem is infeasible, rows that cannot hold together."""
        return self.result.conflicts

    def summary(self) -> dict[str, str]:
        """The lines that printing shows."""
        has_point, has_ray = not np.isnan(self.value), self.result.outcome.ray is not None
        bounds, (least, most) = self.certificate, self.excess
        return {
            "verdict": f"{self.status}: {self.reason}",
            "value": f"{self.value:.12g}" * has_point,
            "optimum": f"in [{bounds.lower:.12g}, {bounds.upper:.12g}]" * (not has_ray),
            "excess": f"in [{least:.3g}, {most:.3g}]" * (has_point and not has_ray),
            **({} if self.proof is None else self.proof.summary()),
            **{f"fault {k + 1}": str(fault) for k, fault in enumerate(self.violations[:9])},
            "and": f"{len(self.violations) - 9} more" * (len(self.violations) > 9),
        }

    def __repr__(self) -> str:
        return text_fields(self.summary())

    def _repr_html_(self) -> str:
        return html_fields(self.summary())
