"""From the arrays of a file to a valid convex problem and an unchecked claim."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from types import NoneType
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array
from ..atoms import Atom, LinearConstraint
from ..certificates.bounds import Bounds
from ..form import Block, BlockForm
from ..linalg.maps import LinearMap, Panel
from ..names import Names
from ..wording import printable
from .catalogue import ATOMS
from .cost import check_cost
from .errors import CertificateFileError, require, within
from .fields import Members, Pool, in_range, record

MOST_HEADER_BYTES = 1 << 26
SIGNS = {"minimize": 1, "maximize": -1}
STATUSES = ("optimal", "infeasible", "unbounded", "uncertified")


@dataclass(frozen=True, eq=False)
class Claim:
    """What a file says about its form, taken as a minimisation. None of it is checked yet."""

    form: BlockForm
    status: str
    bounds: Bounds
    direction: Array | None
    value: float
    tol: float
    atol: float | None
    solver: str
    solver_status: str


def decode(arrays: dict[str, Array]) -> Claim:
    """Validate every field, so that no later step meets a bad index or a nonconvex atom."""
    if "model" in arrays:
        raise CertificateFileError("it holds a model, not a certificate. Open it with lc.load.")
    members = Members(arrays)
    version = members.take("version", "<i8").item()
    header = _header(members.take("header", "|u1", None), version)
    status = header["status"]
    # Only a result that is not optimal may lack its point or its multipliers.
    if status == "optimal":
        theta, u = members.finite("point", None), members.finite("multipliers", None)
    else:
        theta, u = members.take("point", "<f8", None), members.take("multipliers", "<f8", None)
    m, n = len(u), len(theta)
    form = BlockForm(
        _map(members, header["panels"], m, n),
        members.finite("offset", m),
        _blocks(members, header["blocks"], m),
        _variables(members, header["variables"], n),
        SIGNS[header["sense"]],
    )
    if "entries" in header:
        form = replace(form, names=_names(form, header["entries"]))
    for name in (block["atom"] for block in header["blocks"]):
        require(ATOMS[name].version <= version, f"version {version} has no atom {name!r}")
    check_cost(form, sum(array.size for name, array in arrays.items() if name != "header"))

    direction = None
    if status == "unbounded":
        direction = members.finite("direction", n + len(form.totals))
    tol = members.finite("tol").item()
    require(0 < tol < 1, f"tol={tol} is not between 0 and 1")
    atol = None
    if version == 2 or (version > 2 and "atol" in arrays):
        atol = members.finite("atol").item()
        require(atol >= 0, f"atol={atol} is negative")
    lower, upper, floor, value = members.take("claimed", "<f8", 4).tolist()
    members.finish()
    bounds = Bounds(theta, u, lower, upper, floor, printable(header["reason"]))
    solver, solver_status = printable(header["solver"]), printable(header["solver_status"])
    return Claim(form, status, bounds, direction, value, tol, atol, solver, solver_status)


def parsed_json(text: Array) -> Any:
    """The value of a header's bytes."""
    within(len(text), MOST_HEADER_BYTES, "bytes in its header")
    try:
        parsed = json.loads(text.tobytes().decode(), object_pairs_hook=_distinct_keys)
    except (ValueError, RecursionError):
        parsed = None
    require(parsed is not None, "the header is not valid JSON")
    return parsed


def _header(text: Array, version: int) -> dict[str, Any]:
    header = record(
        parsed_json(text),
        "the header",
        sense=(str,),
        blocks=(list,),
        panels=(list,),
        variables=(list,),
        status=(str,),
        reason=(str,),
        solver=(str,),
        solver_status=(str,),
        **({"entries": (dict,)} if version >= 4 else {}),
    )
    require(header["sense"] in SIGNS, f"the sense {header['sense'][:40]!r} is unknown")
    require(header["status"] in STATUSES, f"the status {header['status'][:40]!r} is unknown")
    return header


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # Parsers differ on which of two equal keys wins, so checkers would see different problems.
    if len(unique := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return unique


def _map(members: Members, numbers: list[Any], m: int, n: int) -> LinearMap:
    panels, matrices = [], dict[int, Array]()
    for k, number in enumerate(numbers):
        require(type(number) is int and 0 <= number <= k, f"panel {k} names no matrix")
        if number not in matrices:
            matrices[number] = members.finite(f"matrix{number}", None, None)
            require(matrices[number].size, f"member 'matrix{number}' is empty")
        height, width = matrices[number].shape
        columns = members.indices(f"panel{k}_columns", width, n).astype(np.intp)
        require(len(np.unique(columns)) == width, f"panel {k} has a column twice")
        panels.append(Panel(_sparse(members, f"panel{k}", m, height), matrices[number], columns))
    return LinearMap(_sparse(members, "sparse", m, n), tuple(panels))


def _sparse(members: Members, prefix: str, m: int, n: int) -> sp.csr_array:
    data = members.finite(f"{prefix}_data", None)
    indices = members.indices(f"{prefix}_indices", len(data), n)
    indptr = members.indices(f"{prefix}_indptr", m + 1, len(data) + 1)
    require(
        indptr[0] == 0 and indptr[-1] == len(data) and (np.diff(indptr) >= 0).all(),
        f"member '{prefix}_indptr' does not rise from 0 to the number of entries",
    )
    matrix = sp.csr_array((data, indices, indptr), shape=(m, n))
    require(matrix.has_canonical_format, f"member '{prefix}_indices' does not rise within a row")
    return matrix


def _blocks(members: Members, described: list[Any], m: int) -> tuple[Block, ...]:
    parameters = Pool("parameters", members.finite("parameters", None))
    layouts = Pool("layouts", members.take("layouts", "<i4", None))
    blocks = []
    for k, given in enumerate(described):
        block = record(
            given,
            f"block {k}",
            atom=(str,),
            units=(int,),
            dim=(int,),
            owner=(str, int),
            name=(str, int, NoneType),
            shape=(list, NoneType),
        )
        atom, layout = _atom(block, f"block {k}", parameters, m), None
        if block["shape"] is not None:
            layout = layouts.take(block["shape"])
            require(in_range(layout, -1, atom.multiplier_size), f"block {k} has a bad layout")
        blocks.append(Block(atom, block["owner"], block["name"], layout))
    require(sum(b.atom.size for b in blocks) == m, f"the blocks do not have {m} rows in all")
    parameters.finish()
    layouts.finish()
    return tuple(blocks)


def _atom(block: dict[str, Any], what: str, pool: Pool, m: int) -> Atom:
    name, units, dim = block["atom"], block["units"], block["dim"]
    require(name in ATOMS, f"{what} has the unknown atom {name[:40]!r}")
    entry = ATOMS[name]
    require(
        0 <= units <= m and 1 <= dim < 2**31 and entry.allows(units, dim),
        f"{what} has impossible sizes for the atom {name!r}",
    )
    values = [pool.take([units]) for _ in entry.parameters]
    for parameter, value in zip(entry.parameters, values, strict=True):
        fault = f"the {parameter.name} of {what} ({name}) is not {parameter.range}"
        require(parameter.holds(value).all(), fault)
    return entry.build(units, dim, *values)


def _names(form: BlockForm, given: Any) -> Names:
    record(given, "'entries' of the header", variables=(dict,), blocks=(dict,))
    blocks = {
        name: (block.atom.size,)
        for name, (block, _) in form.named.items()
        if isinstance(block.atom, LinearConstraint)
        and np.array_equal(block.layout, np.arange(block.atom.size))  # type: ignore[arg-type]
    }
    variables = {name: at.shape for name, at in form.variables.items() if (at >= 0).all()}
    for entries, shapes in ((given["variables"], variables), (given["blocks"], blocks)):
        for key, names in entries.items():
            is_text = type(names) is list and all(type(name) is str for name in names)
            require(is_text and shapes.get(key) == (len(names),), f"{key[:40]!r} has bad entries")
    return Names(given["variables"], given["blocks"])


def _variables(members: Members, described: list[Any], n: int) -> dict[str, Array]:
    pool, variables = Pool("positions", members.take("positions", "<i4", None)), {}
    require(in_range(pool.rest, -1, n), "member 'positions' has an index out of range")
    for k, given in enumerate(described):
        variable = record(given, f"variable {k}", name=(str,), shape=(list,))
        variables[variable["name"]] = pool.take(variable["shape"]).astype(np.intp)
    require(len(variables) == len(described), "two variables have one name")
    pool.finish()
    return variables
