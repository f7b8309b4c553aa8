"""The ``check`` command: recompute a saved certificate, and say whether it holds."""

import json
import math
import multiprocessing
import sys
from fractions import Fraction
from typing import Any

from lupi_cvx.convex import Certificate, Result, load
from lupi_cvx.convex.proof import Proof, prove
from lupi_cvx.convex.reports.table import text_fields
from lupi_cvx.convex.solve import checked_amount, checked_tolerance
from lupi_cvx.convex.wording import printable

HOLDS, FAILS, ERROR = 0, 1, 2


def run(
    path: str,
    exact: bool = False,
    as_json: bool = False,
    tol: float | None = None,
    atol: float | None = None,
    time_limit: float | None = None,
) -> int:
    """Print the findings on the file at ``path``, and return the exit status."""
    try:
        tol, atol = None if tol is None else checked_tolerance(tol), checked_amount("atol", atol)
        if checked_amount("time_limit", time_limit) in (None, math.inf):
            result, proof = _examine(path, exact, tol, atol)
        else:
            # Only a process can be stopped in the middle of a factorization.
            with multiprocessing.Pool(1) as pool:
                pool.apply(_started)
                result, proof = pool.apply_async(_examine, (path, exact, tol, atol)).get(time_limit)
    except multiprocessing.TimeoutError:
        found = {"status": "uncertified", "reason": "the time limit ran out"}
        print(
            json.dumps({"holds": False, **found})
            if as_json
            else text_fields(found | {"holds": "no"})
        )
        return FAILS
    except (ValueError, OSError) as error:
        return _refuse(str(error), as_json)
    except MemoryError:
        return _refuse(f"{path!r} is too large to check in this machine's memory.", as_json)

    holds = result.status != "uncertified" and (proof is None or _bears_out(proof, result))
    if as_json:
        print(json.dumps(_record(result, proof, holds), allow_nan=False))
    else:
        print(text_fields(_lines(result, proof, holds)))
    return HOLDS if holds else FAILS


def _started() -> None:
    """Loading the package in the new process does not count against the limit."""


def _examine(
    path: str, exact: bool, tol: float | None, atol: float | None
) -> tuple[Result, Proof | None]:
    result = load(path)
    if tol is not None or atol is not None:  # the reader's own pass mark replaces all of the file's
        value = result.form.sign * result.value
        result = Result.of(result.form, result.outcome, tol or result.tol, value, atol)
    return result, prove(result) if exact else None


def _refuse(message: str, as_json: bool) -> int:
    print(f"lupi-cvx: {printable(message)}", file=sys.stderr)
    if as_json:
        print(json.dumps({"holds": False, "error": message}))
    return ERROR


def _bears_out(proof: Proof, result: Result) -> bool:
    if result.status != "optimal":
        return proof.lower == proof.upper == result.value
    proved = Certificate(proof.lower, proof.upper, result.certificate.floor)  # type: ignore[arg-type]
    return proved.closes(result.tol, result.atol)


def _lines(result: Result, proof: Proof | None, holds: bool) -> dict[str, str]:
    certificate = result.certificate
    lines = {"status": result.status, "reason": result.reason}
    if result.outcome.ray is None:
        lines["optimum"] = f"in [{certificate.lower!r}, {certificate.upper!r}]"
        lines["gap"] = f"{certificate.gap:.1e} relative (tol {result.tol:g})"
        if result.atol is not None:
            lines["gap"] += f"; the file or the command allows atol {result.atol:g}"
        elif certificate.is_zero:
            lines["gap"] += f"; the optimum is zero to within {certificate.floor:.1e}"
    if proof is not None:
        lines["proved"] = f"optimum in {proof.interval}, gap {proof.gap:.1e}"
        lines |= {"unproved": proof.reason, "problem": proof.statement}
    lines["holds"] = "yes" if holds else "no"
    return lines


def _record(result: Result, proof: Proof | None, holds: bool) -> dict[str, Any]:
    certificate = result.certificate
    record: dict[str, Any] = {
        "holds": bool(holds),
        "status": result.status,
        "reason": result.reason,
        "value": _number(result.value),
        "lower": _number(certificate.lower),
        "upper": _number(certificate.upper),
        "gap": _number(certificate.gap),
        "floor": _number(certificate.floor),
        "tol": result.tol,
        "atol": result.atol,
    }
    if proof is not None:
        record["proof"] = {
            "lower": _number(proof.lower),
            "upper": _number(proof.upper),
            "gap": _number(proof.gap),
            "reason": proof.reason,
            "statement": proof.statement,
        }
    return record


def _number(x: Fraction | float) -> str | float | None:
    """JSON has neither fractions nor infinities."""
    if isinstance(x, Fraction):
        return str(x)
    return float(x) if math.isfinite(x) else None
