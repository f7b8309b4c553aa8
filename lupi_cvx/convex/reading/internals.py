"""Every use of CVXPY beyond its stable interface."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import clarabel
import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression, multiply
from cvxpy.atoms.affine.broadcast_to import broadcast_to
from cvxpy.atoms.affine.concatenate import Concatenate
from cvxpy.atoms.affine.diag import diag_mat, diag_vec
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.reshape import reshape
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.trace import Trace
from cvxpy.atoms.affine.transpose import transpose
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.upper_tri import upper_tri
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.affine.wraps import Wrap
from cvxpy.atoms.atom import Atom
from cvxpy.atoms.elementwise.elementwise import Elementwise
from cvxpy.atoms.elementwise.huber import HuberAtom
from cvxpy.atoms.elementwise.power import Power, PowerApprox
from cvxpy.atoms.geo_mean import GeoMean
from cvxpy.atoms.perspective import PerspectiveAtom
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.atoms.quad_form import QuadForm
from cvxpy.atoms.suppfunc import SuppFuncAtom
from cvxpy.constraints.nonpos import Inequality, NonPos
from cvxpy.constraints.second_order import RSOC
from cvxpy.constraints.zero import Equality
from cvxpy.reductions.cone2cone.exact import PowNDConversion, RSocConversion
from cvxpy.reductions.dcp2cone.canonicalizers import CANON_METHODS
from cvxpy.reductions.dcp2cone.dcp2cone import Dcp2Cone
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import CLARABEL, dims_to_solver_cones
from cvxpy.utilities.solver_context import SolverInfo

from ..arrays import EPS, Array

__all__ = [
    "AddExpression",
    "AffAtom",
    "DivExpression",
    "Elementwise",
    "Equality",
    "GeoMean",
    "HuberAtom",
    "Inequality",
    "MulExpression",
    "NegExpression",
    "NonPos",
    "Pnorm",
    "Power",
    "QuadForm",
    "Sum",
    "Trace",
    "index",
    "multiply",
    "reshape",
    "special_index",
    "transpose",
]

# Atoms that only move entries, so that applying them to positions tells where each one goes.
REARRANGING = (
    *(Concatenate, Hstack, Promote, Vstack, Wrap, broadcast_to, diag_mat, diag_vec),
    *(index, reshape, special_index, transpose, upper_tri, cp.conj, cp.real),
)
REPEATING = (Promote, Wrap, broadcast_to, cp.conj, cp.real)  # which at most broadcast
STACKING = (Concatenate, Hstack, Vstack)
DIAGONAL = (Trace, diag_mat, diag_vec)


def dense(value: Any) -> Array:
    return np.asarray(value.toarray() if hasattr(value, "toarray") else value, dtype=float)


def constant_value(constant: cp.Expression) -> Any:
    """The value of a constant expression, without a search for Parameters that have none."""
    return constant._value_impl()


def label(item: cp.Expression | cp.Constraint) -> str | None:
    """The user's label; a few of CVXPY's atoms never set the attribute."""
    return getattr(item, "label", None)


def given_name(leaf: cp.Expression) -> str | None:
    """The name that the user gave a Parameter or a Constant, if any."""
    return None if leaf._name == f"param{getattr(leaf, 'id', '')}" else leaf._name


def is_opaque(node: cp.Expression) -> bool:
    """Whether CVXPY can evaluate the node only from its variables, or by running a solver."""
    return not isinstance(node, Atom) or isinstance(node, PerspectiveAtom | SuppFuncAtom)


def jacobians(node: cp.Expression, values: Sequence[Any]) -> list[tuple[Array, Array, Array]]:
    """For each argument of an affine atom: output entries, input entries and coefficients."""
    entries = []
    for arg, gradient in zip(node.args, node._grad(list(values)), strict=True):
        J = sp.coo_array(gradient if sp.issparse(gradient) else np.atleast_2d(gradient))
        entries.append((_row_major(node.shape)[J.col], _row_major(arg.shape)[J.row], J.data))
    return entries


def _row_major(shape: tuple[int, ...]) -> Array:
    return np.arange(int(np.prod(shape))).reshape(shape).ravel(order="F")


def as_typed(node: cp.Expression) -> cp.Expression:
    """The node with the exponents that were typed. CVXPY rounds them, so that 1.0004 becomes 1."""
    if isinstance(node, Power):
        p = float(node.p.value)
        rounded = cp.power(node.args[0], p)
        is_exact = rounded.approx_error <= EPS * abs(p)
        return rounded if is_exact else cp.power(node.args[0], p, approx=False)
    if isinstance(node, Pnorm) and node.approx_error > EPS * abs(node.p):
        return Pnorm(node.args[0], *node.get_data())
    if isinstance(node, GeoMean) and node.approx_error > 4 * EPS:
        return GeoMean(node.args[0], *node.get_data())
    return node


def is_even(node: cp.Expression) -> bool:
    """Whether CVXPY solves for a power on both sides of zero: ``t**4``, but not ``t**6``."""
    p = float(node.p.value)
    return p > 1 and (np.frexp(p)[0] == 0.5 if isinstance(node, PowerApprox) else p % 2 == 0)


def conic(node: cp.Expression, args: Sequence[Any]) -> tuple[cp.Expression, list[cp.Constraint]]:
    """CVXPY's conic form of one nonlinear node applied to affine ``args``."""
    if is_opaque(node):
        context = SolverInfo(
            cp.CLARABEL, {cp.NonNeg, cp.Zero, cp.SOC, cp.ExpCone, cp.PowCone3D, cp.PSD}
        )
        return Dcp2Cone(solver_context=context).canonicalize_tree(node, False)
    node = as_typed(node)
    if type(node) not in CANON_METHODS or getattr(node, "quad_approx", None):
        raise ValueError(
            f"problem uses {type(node).__name__}, which has no exact conic form, so no bound on "
            "it could be trusted. Write that term with other atoms."
        )
    return CANON_METHODS[type(node)](node, list(args), solver_context=None)


def simpler_cones(constraint: cp.Constraint) -> list[cp.Constraint]:
    """Rewrite a cone that has no atom of its own; the first constraint stands for it."""
    conversions = {cp.PowConeND: PowNDConversion, RSOC: RSocConversion}
    if type(constraint) not in conversions:
        raise ValueError(
            f"problem has a {type(constraint).__name__} constraint, which is not an exact convex "
            "cone, so no bound on it could be trusted. Write it with other constraints."
        )
    main, others = conversions[type(constraint)].canonicalize(constraint, constraint.args)
    return [main, *others]


def record_outcome(problem: cp.Problem, status: str, value: float) -> None:
    """Set ``problem.status`` and ``problem.value``, as ``problem.solve()`` does."""
    problem._status, problem._value = status, value


def value_of(variable: cp.Variable) -> Any:
    """The variable's value, without the warning that a sparse variable gives."""
    is_sparse = variable.sparse_idx is not None and variable._value is not None
    return variable.value_sparse if is_sparse else variable._value


@contextmanager
def values_kept(problem: cp.Problem) -> Iterator[None]:
    """Put the primal and dual values back afterwards."""
    leaves = problem.variables() + [d for c in problem.constraints for d in c.dual_variables]
    values = [leaf._value for leaf in leaves]
    try:
        yield
    finally:
        for leaf, value in zip(leaves, values, strict=True):
            leaf._value = value


def own_domain(node: cp.Expression) -> list[cp.Constraint]:
    """The constraints under which the atom at the top of ``node`` has a value."""
    return [] if is_opaque(node) else node._domain()


def clarabel_solver(data: dict[str, Any], options: dict[str, Any]) -> Any:
    """Clarabel, set up from ``get_problem_data`` as CVXPY would, but not yet run."""
    P = sp.triu(data.get("P", sp.csc_array((data["c"].size,) * 2)), format="csc")
    cones, settings = dims_to_solver_cones(data["dims"]), CLARABEL.parse_solver_opts(False, options)
    return clarabel.DefaultSolver(P, data["c"], data["A"], data["b"], cones, settings)
