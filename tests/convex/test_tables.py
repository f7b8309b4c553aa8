"""Every atom is in every table, or in a list here of those that are left out on purpose."""

import inspect
from pathlib import Path

import pytest

from lupi_cvx.convex import atoms
from lupi_cvx.convex.proof.atoms import _EXACT
from lupi_cvx.convex.solvers.newton.table import PARTS
from lupi_cvx.convex.storage.catalogue import NAMES
from tests.convex.test_atoms import ATOMS

SPECIFICATION = (Path(__file__).parents[2] / "docs/file-format.md").read_text()


def descendants(kind):
    return {kind}.union(*map(descendants, kind.__subclasses__()))


CONCRETE = {
    kind
    for kind in descendants(atoms.Atom)
    if not inspect.isabstract(kind) and kind.__module__.startswith("lupi_cvx")
}

# The atoms that each table has, and the names of those that it lacks.
TABLES = {
    "exports": ({getattr(atoms, name) for name in atoms.__all__}, set()),
    "file": (NAMES, set()),
    "specification": ({f for f, name in NAMES.items() if f"| `{name}`" in SPECIFICATION}, set()),
    "tests": ({type(atom) for atom in ATOMS}, set()),
    "newton": (
        {*PARTS, *descendants(atoms.MatrixNorm)},
        {"ExponentialCone", "PowerCone"},
    ),
    "proof": (_EXACT, set()),
}


@pytest.mark.parametrize("table", TABLES)
def test_every_atom_is_in_the_table(table):
    held, exceptions = TABLES[table]
    assert {kind.__name__ for kind in CONCRETE - set(held)} == exceptions
