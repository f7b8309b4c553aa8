"""Let HiGHS read a model, and take every complaint of its reader for an error."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import Any

import highspy
import numpy as np
import scipy.sparse as sp

from .program import Limits, Program
from .text import Fault

INFINITE = 1e20  # a limit of this size is none
SMALLEST = 1e-12  # HiGHS drops coefficients up to this, whatever its options


def read(text: str, extension: str) -> Program:
    """The program in ``text``, which is plain ASCII."""
    highs: Any = highspy.Highs()
    options = {
        "log_to_console": False,
        "small_matrix_value": SMALLEST,
        "large_matrix_value": np.inf,
        "infinite_cost": np.inf,
    }
    for name, value in options.items():
        highs.setOptionValue(name, value)
    log: list[str] = []
    highs.cbLogging.subscribe(lambda event: log.append(event.message))
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, f"model{extension}")).write_text(text, encoding="ascii")
        status = highs.readModel(str(copy))
    for message in log:
        # Bounds that cross are no fault of the file: its problem is infeasible.
        if message.startswith(("WARNING", "ERROR")) and "inconsistent bounds" not in message:
            raise _fault(message)
    if status == highspy.HighsStatus.kError:
        raise Fault("HiGHS could not read it.")
    return _program(highs.getModel())


def _fault(message: str) -> Fault:
    """One line from several, which point at the place and may offer help."""
    cause = " ".join(message.splitlines()[0].split()[1:])
    line, remedy = re.search(r"--> .*:(\d+):\d+\n", message), re.search("= help: (.*)", message)
    cause += f"; {remedy[1]}" if remedy else ""
    return Fault(f"HiGHS objects: {cause}.", int(line[1]) if line else None)


def _program(model: Any) -> Program:
    lp, n = model.lp_, model.lp_.num_col_
    names, c = lp.col_names_, np.array(lp.col_cost_)
    if not np.isfinite([*c, lp.offset_]).all():
        raise Fault("its objective has a number that is not finite.")
    lower, upper = np.array(lp.col_lower_), np.array(lp.col_upper_)
    kinds = np.array([kind.name for kind in lp.integrality_] or ["kContinuous"] * n, str)
    may_be_zero = np.char.startswith(kinds, "kSemi")
    lower[may_be_zero], upper[may_be_zero] = (
        np.minimum(lower[may_be_zero], 0),
        np.maximum(upper[may_be_zero], 0),
    )
    triangle = _matrix(model.hessian_, n, n) if model.hessian_.dim_ else sp.csr_array((n, n))
    return Program(
        c,
        Limits("bounds", names, lower, upper),
        _matrix(lp.a_matrix_, lp.num_row_, n),
        Limits("rows", lp.row_names_, np.array(lp.row_lower_), np.array(lp.row_upper_)),
        sp.csr_array(triangle + sp.tril(triangle, -1).T),
        lp.offset_,
        -1 if lp.sense_ == highspy.ObjSense.kMaximize else 1,
        [names[k] for k in np.flatnonzero(kinds != "kContinuous")],
    )


def _matrix(M: Any, m: int, n: int) -> sp.csr_array:
    return sp.csc_array((M.value_, M.index_, M.start_), shape=(m, n), dtype=float).tocsr()
