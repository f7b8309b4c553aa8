"""One call to read a model file of any kind."""

import os
import re
from collections.abc import Callable

import cvxpy as cp

from lupi_cvx.convex.reading.squares import as_squares
from lupi_cvx.convex.wording import listed

from . import lp, mps, sdpa
from .program import Program
from .text import Fault, opened, quoted

READERS: dict[str, Callable[[str], Program]] = {
    ".mps": mps.read,
    ".qps": mps.read,
    ".lp": lp.read,
    ".dat-s": sdpa.read,
}


def read_problem(path: str | os.PathLike[str], relax: bool = False) -> cp.Problem:
    """Read ``min x'Qx/2 + c'x`` with ``l ≤ Ax ≤ u``, or with ``Σ x_k F_k ⪰ F_0``, from a file.

    The problem has one vector variable, in the file's order of columns. Results and verdicts for
    it go by the file's own names of rows and columns.

    Parameters
    ----------
    path : str or path-like
        An MPS file (``.mps``, ``.qps``), a CPLEX LP file (``.lp``) or a sparse SDPA file
        (``.dat-s``), perhaps with ``.gz`` added. Its text may be up to 256 MiB long.
    relax : bool, default False
        Whether to let integer and semi-continuous columns take any value in their range.

    Returns
    -------
    cvxpy.Problem

    Raises
    ------
    ValueError
        If the file is cut short, invalid, ambiguous or too large, or its problem is not convex.
    OSError
        If it cannot be opened.
    """
    return read_program(path, relax).problem()


def read_program(path: str | os.PathLike[str], relax: bool = False) -> Program:
    with opened(path) as text:
        extension = os.path.splitext(re.sub(r"\.gz$", "", os.fsdecode(path).lower()))[1]
        if extension not in READERS:
            raise Fault(f"its name must end in one of {', '.join(READERS)}, to tell its format.")
        program = READERS[extension](text)
        if not len(program.c):
            raise Fault("it has no columns.")
        if program.integers and not relax:
            names = listed(list(map(quoted, program.integers)), ", ", most=5)
            raise Fault(
                f"it has integer or semi-continuous columns ({names}), and duality certifies only "
                "continuous problems. For the relaxation, pass --relax, or relax=True in Python."
            )
        try:
            as_squares(cp.Variable(len(program.c)), program.sign * program.Q)
        except ValueError:
            need = "positive" if program.sign == 1 else "negative"
            raise Fault(
                f"its quadratic objective is not {need} semidefinite, so the problem is not convex."
            ) from None
        return program
