"""What a command finds, as lines for people and as a record for programs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from lupi_cvx.convex import Result, Verdict
from lupi_cvx.convex.proof import Proof
from lupi_cvx.convex.reports.table import text_fields
from lupi_cvx.convex.wording import listed, rows_by_name

HOLDS, FAILS, ERROR, UNDECIDED = 0, 1, 2, 3
MOST_FAULTS = 100  # in a record


class Report(NamedTuple):
    """An exit status, what to print with and without ``--json``, and the result to save."""

    code: int
    text: str
    record: dict[str, Any]
    result: Result | None = None

    @classmethod
    def of(
        cls, code: int, lines: Mapping[str, str], record: dict[str, Any], result: Result | None
    ) -> Report:
        holds = {HOLDS: "yes", FAILS: "no", UNDECIDED: "undecided"}[code]
        text = text_fields({**lines, "holds": holds})
        return cls(code, text, {"holds": code == HOLDS, **record}, result)

    @classmethod
    def refusal(cls, message: str) -> Report:
        return cls(ERROR, "", {"holds": False, "error": message})

    @classmethod
    def unfinished(cls, code: int, status: str, reason: str) -> Report:
        found = {"status": status, "reason": reason}
        return cls.of(code, found, found, None)


def result_lines(result: Result, proof: Proof | None) -> dict[str, str]:
    certificate = result.certificate
    lines = {"status": result.status, "reason": result.reason, **conflict_line(result)}
    if result.outcome.ray is None:
        lines["optimum"] = f"in [{certificate.lower!r}, {certificate.upper!r}]"
        lines["gap"] = f"{certificate.gap:.1e} relative (tol {result.tol:g})"
        if result.atol is not None:
            lines["gap"] += f"; the file or the command allows atol {result.atol:g}"
        elif certificate.is_zero:
            lines["gap"] += f"; the optimum is zero to within {certificate.floor:.1e}"
    return lines | ({} if proof is None else proof.summary())


def conflict_line(result: Result) -> dict[str, str]:
    """All the rows in conflict, where the reason has room for only the first few."""
    rows = rows_by_name(result.conflicts, result.form.names.rows)
    return {"conflict": "; ".join(rows) * (listed(rows) != "; ".join(rows))}


def result_record(result: Result, proof: Proof | None) -> dict[str, Any]:
    certificate = result.certificate
    record: dict[str, Any] = {
        "status": result.status,
        "reason": result.reason,
        "value": number(result.value),
        "lower": number(certificate.lower),
        "upper": number(certificate.upper),
        "gap": number(certificate.gap),
        "floor": number(certificate.floor),
        "tol": result.tol,
        "atol": None if result.atol is None else number(result.atol),
    }
    if result.conflicts:
        record["conflicts"] = list(result.conflicts)
    if proof is not None:
        record["proof"] = {
            "lower": number(proof.lower),
            "upper": number(proof.upper),
            "gap": number(proof.gap),
            "reason": proof.reason,
            "statement": proof.statement,
        }
    return record


def verdict_record(verdict: Verdict) -> dict[str, Any]:
    return {
        "status": verdict.status,
        "reason": verdict.reason,
        "value": number(verdict.value),
        "excess": list(map(number, verdict.excess)),
        "violations": [
            {"kind": fault.kind, "name": fault.name, "amount": number(fault.amounts.max())}
            for fault in verdict.violations[:MOST_FAULTS]
        ],
    }


def number(x: Fraction | float) -> str | float | None:
    """JSON has neither fractions nor infinities."""
    if isinstance(x, Fraction):
        return str(x)
    return float(x) if math.isfinite(x) else None
