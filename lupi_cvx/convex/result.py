"""What a solve returns."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from .arrays import Array, Name
from .atoms import Constraint, Linear
from .certificates.bounds import Bounds, Certificate, Outcome
from .certificates.check import DEPENDENT_COLUMNS, Checker
from .form import BlockForm, gather
from .names import Entries, by_entry
from .reports import prices, views
from .reports import rows as by_row
from .reports.activity import binding
from .reports.table import Table, html_fields, text_fields
from .storage import files, pickling
from .storage.decoding import Claim, decode
from .storage.encoding import encode
from .wording import listed, rows_by_name

Status = Literal["optimal", "infeasible", "unbounded", "uncertified"]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A point, multipliers, and checked bounds ``lower ≤ optimum ≤ upper``.

    It holds only plain arrays, so it pickles and does not change when the problem does.

    Attributes
    ----------
    status : {"optimal", "infeasible", "unbounded", "uncertified"}
        What our checker established. For anything but ``"optimal"``, see :attr:`reason`.
    value : float
        The objective at the point; infinite if the problem is infeasible or unbounded.
    tol : float
        The relative gap that passed as optimal.
    form : BlockForm
        The problem that the bounds are for.
    atol : float or None
        The absolute gap that passed as well; None stands for ``certificate.floor``.
    """

    status: Status
    value: float
    tol: float
    form: BlockForm
    outcome: Outcome = field(repr=False)
    atol: float | None = None

    @classmethod
    def of(
        cls,
        form: BlockForm,
        outcome: Outcome,
        tol: float,
        value: float | None = None,
        atol: float | None = None,
    ) -> Result:
        """Give checked bounds their status."""
        bounds = outcome.bounds
        status: Status = "optimal" if bounds.certificate.closes(tol, atol) else "uncertified"
        if outcome.ray is not None:
            status, value = "infeasible" if bounds.lower == np.inf else "unbounded", bounds.upper
        elif value is None:
            value = form.objective(form.arguments(bounds.theta))
        # A fresh copy of the form drops what was cached for the solve.
        form = replace(form, A=replace(form.A))
        return cls(status, form.sign * value + 0.0, tol, form, outcome, atol)

    @property
    def solver(self) -> str:
        """The solver that found the point."""
        return self.outcome.solver

    @property
    def certificate(self) -> Certificate:
        """The bounds, in the sign of the problem as written."""
        return self.outcome.bounds.certificate.signed(self.form.sign)

    @cached_property
    def values(self) -> dict[str, Array]:
        """The point, by variable name; empty if none was found."""
        return self._by_variable(self.outcome.bounds.theta)

    @cached_property
    def multipliers(self) -> dict[Name, Array]:
        """The multipliers, keyed by label or else by position; the Farkas ray if infeasible."""
        return by_entry(by_row.multipliers(self.form, self.outcome.bounds.u), self._entries)

    @cached_property
    def terms(self) -> dict[Name, float]:
        """The value of each addend of the objective."""
        if not self.values or self.outcome.ray is not None:
            return {}
        return self._by_term(self.form, self.outcome.bounds.theta)

    @cached_property
    def active(self) -> dict[Name, Array]:
        """For each constraint, the (flat) indices of the rows that bind, by complementarity."""
        return _indices(by_entry(self._binding, self._entries))

    @cached_property
    def conflicts(self) -> dict[Name, Array]:
        """If infeasible, the (flat) indices of the rows that cannot hold together."""
        if self.status != "infeasible":
            return {}
        marked = self._by_constraint(self.form.pooled(self.outcome.bounds.u != 0))
        return _indices({k: x for k, x in by_entry(marked, self._entries).items() if x.any()})

    @cached_property
    def ray(self) -> dict[Any, Array]:
        """The checked ray: multipliers if infeasible, a direction by variable if unbounded."""
        if self.outcome.ray is None:
            return {}
        if self.status == "infeasible":
            return self.multipliers
        return self._by_variable(self.outcome.ray)

    @property
    def reason(self) -> str:
        """Why the status is not ``"optimal"``."""
        bounds = self.outcome.bounds
        if self.status == "optimal":
            return ""
        if self.status == "infeasible":
            owners = [b.owner for b, rows in self.form if bounds.u[rows].any()]
            others = (o for o in dict.fromkeys(owners) if o not in self._entries)
            domains = [f"the domain of {o!r}" for o in others if o not in self.conflicts]
            rows = rows_by_name(self.conflicts, self.form.names.rows)
            return f"these cannot hold together: {listed(rows + domains)}"
        if self.status == "unbounded":
            return self._unbounded_reason()
        if bounds.reason == DEPENDENT_COLUMNS and not self.form.mask(Constraint | Linear).all():
            return f"{bounds.reason}; drop one of them or add a ridge term"
        if bounds.reason:
            return bounds.reason
        if np.isnan(bounds.theta).any():
            return (
                f"{self.solver} gave no point (it said {self.outcome.claim!r}), and no ray checks"
            )
        if not 0 < bounds.gap < np.inf:
            return f"the bounds are {bounds.upper - bounds.lower:.1e} apart, which is above atol"
        return f"the relative gap {bounds.gap:.1e} is above tol={self.tol:g}"

    @np.errstate(all="ignore")
    def at(self, values: Mapping[str, Any]) -> Result:
        """Certify another point, exactly as given, against the same multipliers.

        Parameters
        ----------
        values : mapping
            New values by variable name. Variables left out keep theirs.
        """
        before = self.outcome.bounds
        theta = self.form.assigned(values, before.theta)
        bounds = Bounds.at(Checker(self.form), theta, before.u, self.tol)
        if self.outcome.doubted:  # the user's expressions are gone, so the audit cannot be redone
            reason = before.reason or "another point cannot certify this result; use verify"
            bounds = replace(bounds, lower=min(before.lower, bounds.lower), upper=np.inf)
            bounds = replace(bounds, reason=reason)
        outcome = replace(self.outcome, bounds=replace(bounds, u=before.u), ray=None)
        return Result.of(self.form, outcome, self.tol, atol=self.atol)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the problem, the point and the multipliers to one portable ``.npz`` file.

        ``lupi_cvx.load`` and ``lupi-cvx check`` read it and recompute the bounds. The file holds
        the problem's data. An existing file is replaced whole, or else left as it was.

        Parameters
        ----------
        path : str or path-like
            Used exactly as given; no suffix is added.

        Raises
        ------
        ValueError
            If the problem is beyond the limits that ``load`` accepts.
        """
        outcome, bounds = self.outcome, self.outcome.bounds
        if bounds.lower > bounds.upper:
            bounds = replace(bounds, reason=self.reason)
        numbers = self.form.sign * self.value, self.tol, self.atol
        claim = Claim(
            self.form, self.status, bounds, outcome.ray, *numbers, outcome.solver, outcome.claim
        )
        files.write(path, lambda: encode(claim), decode)

    def __getstate__(self) -> dict[str, Any]:
        numbers = {name: getattr(self, name) for name in ("status", "value", "tol", "atol")}
        return {**numbers, **pickling.plain(self.form, self.outcome)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "version" in state:  # 0.1.0 pickled the attributes as they were
            numbers = {name: state[name] for name in ("status", "value", "tol", "atol")}
            state = numbers | dict(zip(("form", "outcome"), pickling.restored(state), strict=True))
        vars(self).update(state)

    @property
    def gaps(self) -> dict[Name, float]:
        """``f(t) + f*(u) − u't`` by term and constraint; they add up to the absolute gap."""
        return by_row.gaps_by_owner(self.form, *self._solution())

    def kkt(self, name: Name) -> Table:
        """Tabulate a constraint or term by row: slack or argument, multiplier, gap and role.

        The role is ``"active"`` or ``"inactive"`` for a constraint, and ``"inactive"``, ``"kink"``
        or ``"sloped"`` for a hinge or an absolute value. It is found by complementarity.
        """
        return by_row.kkt_table(self.form, *self._solution(), name)

    def shadow_price(self, name: Name, by: Any = 1.0) -> prices.ShadowPrice:
        """Estimate ``p*(ε) − p* ≈ −u'ε``, the effect on the optimum of loosening a constraint.

        Parameters
        ----------
        name : str or int
            An inequality, a ball or an equality.
        by : float or array
            ε, for all rows or for each: ``lhs ≤ rhs + ε``, ``lhs ≥ rhs − ε`` or ``lhs = rhs + ε``.
        """
        is_active = bool(np.any(self._binding.get(name))) or len(self.active.get(name, ())) > 0
        return prices.shadow_price(self.form, self._solution()[1], name, by, is_active)

    def share(self, name: Name, variables: Sequence[str]) -> Array:
        """What these variables contribute to each row of a constraint's or term's argument."""
        own = self.form.assigned({v: self.values[v] for v in variables}, 0 * self._solution()[0])
        return self.form.A.matvec(own)[by_row.named_block(self.form, name)[1]]

    def section(self, variable: str, points: Any) -> dict[Name, Array]:
        """Each term's value and each constraint's excess at ``points`` for one variable."""
        return views.section(self.form, self._solution()[0], variable, np.asarray(points, float))

    def history(self) -> Table:
        """Solve again by the Newton method, and tabulate the checked bounds after each step."""
        return views.bounds_by_step(replace(self.form))

    def _solution(self) -> tuple[Array, Array]:
        if not self.values or self.outcome.ray is not None:
            raise ValueError(f"This result has no solution to read: it is {self.status}.")
        return self.outcome.bounds.theta, self.outcome.bounds.u

    def _by_variable(self, theta: Array) -> dict[str, Array]:
        return {} if np.isnan(theta).any() else self.form.values(theta)

    @property
    def _entries(self) -> Entries:
        return self.form.names.constraints

    @cached_property
    def _binding(self) -> dict[Name, Array]:
        theta, u = self.outcome.bounds.theta, self.outcome.bounds.u
        if np.isnan(theta).any() or np.isnan(u).any():
            return {}
        slack = self.form.pooled_slack(self.form.arguments(theta))
        return self._by_constraint(binding(self.form, theta, u, slack, u))

    def _by_term(self, form: BlockForm, theta: Array) -> dict[Name, float]:
        t, terms = form.arguments(theta), dict[Name, float]()
        for block, rows in form:
            if not isinstance(block.atom, Constraint):
                value = form.sign * float(block.atom.value(t[rows]).sum())
                terms[block.owner] = terms.get(block.owner, 0.0) + value
        return terms

    def _by_constraint(self, marked: Array) -> dict[Name, Array]:
        found = {}
        for block, rows in self.form:
            if isinstance(block.atom, Constraint) and block.name is not None:
                units = marked[rows][:: block.atom.dim]
                if block.atom.dim == 1 and block.layout is not None:
                    units = gather(units, block.layout)
                found[block.name] = units != 0
        return found

    def _unbounded_reason(self) -> str:
        ray = self.outcome.ray[: self.form.A.shape[1]]  # type: ignore[index]
        moves = self.form.A.abs_matvec(ray) > 0
        touched = {
            (b.owner, isinstance(b.atom, Constraint)): 0 for b, r in self.form if moves[r].any()
        }
        variables = listed([repr(name) for name, d in self.ray.items() if d.any()])
        terms = listed([repr(owner) for owner, is_constraint in touched if not is_constraint])
        marks = by_entry(self._by_constraint(moves), self._entries)
        owners = [o for o, is_constraint in touched if is_constraint and o not in self._entries]
        owners += [name for name in self.form.names.rows if marks[name]]
        limits = listed(list(map(repr, owners)))
        stopped = f"constraint {limits} does not stop it" if limits else "no constraint touches it"
        return f"{terms} improves without end along a ray in {variables}, and {stopped}"

    def __repr__(self) -> str:
        return f"<Result {self.status}: value {self.value:.10g}, gap {self.certificate.gap:.1e}>"

    def __str__(self) -> str:
        return text_fields(self.summary())

    def _repr_html_(self) -> str:
        return html_fields(self.summary())

    def summary(self) -> dict[str, str]:
        """The lines that printing shows."""
        certificate = self.certificate
        lines = {"status": f"{self.status} (solver {self.solver})", "reason": self.reason}
        if self.outcome.ray is None:
            lines["optimum"] = f"in [{certificate.lower:.12g}, {certificate.upper:.12g}]"
            lines["gap"] = f"{certificate.gap:.1e} relative (tol {self.tol:g})"
            lines["terms"] = listed([f"{name} = {x:.6g}" for name, x in self.terms.items()], ", ")
            sizes = {block.name: block.atom.units for block in self.form.blocks}
            counts = [
                f"{name} ({len(rows)} of {sizes[name]})" if sizes[name] > 1 else str(name)
                for name, rows in _indices(self._binding).items()
                if len(rows)
            ]
            lines["active"] = listed(counts, ", ") or ("none" if self._binding else "")
        return lines


def _indices(marks: Mapping[Name, Array]) -> dict[Name, Array]:
    return {name: np.flatnonzero(marked) for name, marked in marks.items()}
