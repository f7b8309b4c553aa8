"""``check``: recompute a saved certificate, and say whether it holds."""

from argparse import Namespace
from collections.abc import Iterator

from lupi_cvx.convex import Result, load
from lupi_cvx.convex.proof import prove, proved

from .reports import FAILS, HOLDS, Report, result_lines, result_record


def check(arguments: Namespace) -> Iterator[Report]:
    result, tol, atol = load(arguments.file), arguments.tol, arguments.atol
    if tol is not None or atol is not None:  # the reader's own pass mark replaces all of the file's
        value = result.form.sign * result.value
        result = Result.of(result.form, result.outcome, tol or result.tol, value, atol)
    proof = prove(result) if arguments.exact else None
    status = proved(result, proof).status
    lines = result_lines(result, proof) | {"problem": proof.statement if proof else ""}
    code = FAILS if status == "uncertified" else HOLDS
    yield Report.of(code, lines, result_record(result, proof), result)
