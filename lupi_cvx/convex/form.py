"""The block form: minimise ``Σ_k f_k(A_k θ + a_k)``, with constraints as indicator atoms.

Its dual is: maximise ``Σ_k a_k'u_k − f_k*(u_k)`` subject to ``Σ_k A_k'u_k = 0``. A linear term is
a block like any other, whose multiplier is fixed.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from itertools import accumulate, pairwise
from types import UnionType
from typing import Any

import numpy as np
import scipy.sparse as sp

from .arrays import EPS, Array, Name, quotient
from .atoms import Atom, Constraint, Linear, Quadratic
from .linalg.factor import Factor
from .linalg.indexing import as_slice
from .linalg.maps import LinearMap
from .names import Names, by_entry
from .wording import listed

Rows = Array | slice


@dataclass(frozen=True, eq=False)
class Block:
    """One atom, and where it came from.

    Attributes
    ----------
    atom : Atom
    owner : str or int
        The objective term or the constraint that the block belongs to.
    name : str, int or None
        The key of its multiplier, if it has one that means something to the user.
    layout : ndarray or None
        The multiplier's shape, holding positions in ``atom.multiplier(u)``; −1 stands for zero.
    """

    atom: Atom
    owner: Name
    name: Name | None = None
    layout: Array | None = None


@dataclass(frozen=True, eq=False)
class BlockForm:
    """A convex problem as atoms on the consecutive rows of ``t = Aθ + a``.

    ``variables`` maps each of the user's variables to its positions in θ (−1 for an entry that is
    always zero), and ``sign`` is −1 if the user's problem maximises.
    """

    A: LinearMap
    a: Array
    blocks: tuple[Block, ...]
    variables: dict[str, Array] = field(default_factory=dict)
    sign: int = 1
    names: Names = Names()  # noqa: RUF009  (frozen, and a class default serves old pickles)

    def __getstate__(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self)}

    @cached_property
    def rows(self) -> list[slice]:
        """The rows of each block."""
        edges = accumulate((int(block.atom.size) for block in self.blocks), initial=0)
        return [slice(*ends) for ends in pairwise(edges)]

    def __iter__(self) -> Iterator[tuple[Block, slice]]:
        return zip(self.blocks, self.rows, strict=True)

    @cached_property
    def named(self) -> dict[Name, tuple[Block, slice]]:
        """The blocks that have a multiplier to show, with their rows, by its key."""
        return {block.name: (block, rows) for block, rows in self if block.name is not None}

    @cached_property
    def atoms(self) -> list[tuple[Atom, Rows]]:
        """The atoms joined by kind, so that a loop over rows costs no more than one block."""
        kinds = defaultdict(list)
        for block, rows in self:
            kinds[block.atom.kind].append((block.atom, rows))
        joined: list[tuple[Atom, Rows]] = []
        for group in kinds.values():
            atoms, slices = zip(*group, strict=True)
            where = slices[0] if len(slices) == 1 else as_slice(_spanned(slices))
            joined.append((atoms[0].join(atoms), where))
        return joined

    @cached_property
    def constraints(self) -> list[tuple[Constraint, Rows]]:
        return [(atom, rows) for atom, rows in self.atoms if isinstance(atom, Constraint)]

    @cached_property
    def costs(self) -> list[tuple[Atom, Rows]]:
        return [(atom, rows) for atom, rows in self.atoms if not isinstance(atom, Constraint)]

    def mask(self, kind: type | UnionType) -> Array:
        """Mark the rows whose atom is of the given class."""
        marked = np.zeros(len(self.a), dtype=bool)
        for atom, rows in self.atoms:
            marked[rows] = _is_subclass(type(atom), kind)
        return marked

    def where(self, holds: Callable[[Atom], Any]) -> Array:
        """Mark the rows whose atom passes the test."""
        marked = np.zeros(len(self.a), dtype=bool)
        for atom, rows in self.atoms:
            marked[rows] = holds(atom)
        return marked

    @property
    def own_sizes(self) -> Array:
        """The size that each row's atom gives it; zero where only the data do."""
        sizes = np.zeros(len(self.a))
        for atom, rows in self.atoms:
            sizes[rows] = atom.own_size
        return sizes

    @cached_property
    def totals(self) -> Array:
        """What the multipliers must add up to, for each unit that has such a total."""
        totals = (block.atom.totals for block in self.blocks)
        return np.concatenate([np.zeros(0), *(x for x in totals if x is not None)])

    def totalled(self) -> sp.csr_array:
        """One column for each of the :attr:`totals`, with ones in that unit's rows."""
        dims = [np.full(b.atom.units, b.atom.dim) for b in self.blocks if b.atom.totals is not None]
        unit = np.repeat(np.arange(len(self.totals)), np.concatenate(dims))
        at = np.flatnonzero(self.where(lambda atom: atom.totals is not None)), unit
        return sp.csr_array((np.ones(len(unit)), at), shape=(len(self.a), len(self.totals)))

    @cached_property
    def has_domain(self) -> Array:
        """Mark the rows of the costs that are not finite everywhere."""
        return self.where(lambda atom: atom.domain is not None)

    @cached_property
    def limited(self) -> Array:
        """The rows that decide feasibility: those of the constraints, then of the domains."""
        return np.concatenate([np.flatnonzero(x) for x in (self.mask(Constraint), self.has_domain)])

    def with_domains(self) -> BlockForm:
        """The same problem, with each cost's domain as one more constraint after all the rows."""
        if not self.has_domain.any():
            return self
        domains = [Block(b.atom.domain, b.owner) for b in self.blocks if b.atom.domain is not None]
        eye = sp.eye_array(len(self.a), format="csr")
        rows = sp.vstack([eye, -eye[self.has_domain]], format="csr")
        A, a = self.A.premultiplied(rows), rows @ self.a
        return replace(self, A=A, a=a, blocks=(*self.blocks, *domains))

    def arguments(self, theta: Array) -> Array:
        """``t = Aθ + a``."""
        return self.A.matvec(theta) + self.a

    def rounding(self, theta: Array) -> Array:
        """The error to allow in each entry of :meth:`arguments`."""
        error = np.abs(self.a) + self.A.abs_matvec(theta)
        error *= EPS * (2 + np.sqrt(self.A.widths, dtype=np.float32))
        return error

    def objective(self, t: Array) -> float:
        return float(sum(atom.value(t[rows]).sum() for atom, rows in self.costs))

    def magnitude(self, t: Array) -> float:
        """The size of the objective's terms before they cancel."""
        return float(sum(atom.magnitude(t[rows]).sum() for atom, rows in self.costs))

    def typical(self, size: Array) -> float:
        """A guess at the same, for arguments of about this size."""
        return float(sum(atom.typical(size[rows]).sum() for atom, rows in self.costs))

    def nearest(self, t: Array) -> Array:
        """``t`` with each constrained block moved into its set, and each cost into its domain."""
        t = t.copy() if self.constraints or self.has_domain.any() else t
        for atom, rows in self.constraints:
            t[rows] = atom.nearest(t[rows])
        for cost, rows in self.costs:
            if cost.domain is not None:
                t[rows] = 0.0 - cost.domain.nearest(-t[rows])
        return t

    def inward(self, t: Array, margin: Array) -> Array:
        t = t.copy()
        for atom, rows in self.constraints:
            t[rows] = atom.inward(t[rows], margin[rows])
        return t

    def violation(self, t: Array) -> Array:
        return np.abs(self.nearest(t) - t)

    def pooled(self, x: Array) -> Array:
        """The largest entry of each unit, repeated over its rows."""
        x = x.copy()
        for atom, rows in self.atoms:
            if atom.dim > 1:
                x[rows] = atom.pooled(x[rows])
        return x

    def pooled_slack(self, t: Array) -> Array:
        """For each constrained row, the distance from its unit to the boundary."""
        slack = np.zeros(len(t))
        for atom, rows in self.constraints:
            slack[rows] = np.repeat(atom.slack(t[rows]), atom.dim)
        return slack

    def clip(self, u: Array, depth: Array | None = None) -> Array:
        """``u`` moved into the domain of the conjugates."""
        u = u.copy()
        for atom, rows in self.atoms:
            u[rows] = atom.clip(u[rows], 0.0 if depth is None else depth[rows])
        return u

    @cached_property
    def column_norms(self) -> Array:
        """The size of each column of ``A``, leaving out the linear terms."""
        return self.A.abs_rmatvec(~self.mask(Linear))

    @cached_property
    def row_norms(self) -> Array:
        """The size of each row of ``A``, once its columns are brought to one scale."""
        return self.A.abs_matvec(quotient(1.0, self.column_norms))

    @cached_property
    def ridge(self) -> Array:
        """For each unknown, the curvature that it has from squares of itself alone."""
        S, weight = self.A.sparse, np.zeros(len(self.a))
        for atom, rows in self.costs:
            if isinstance(atom, Quadratic):
                weight[rows] = atom.weight
        rows = np.flatnonzero((weight > 0) & (self.A.widths == 1))
        at = S.indptr[rows]
        return np.bincount(S.indices[at], weight[rows] * S.data[at] ** 2, S.shape[1]).astype(float)

    @cached_property
    def reach(self) -> float:
        """How large the constants force θ to be, in the units of :attr:`row_norms`."""
        forcing = self.pooled(self.violation(self.a) > 0) | ~self.mask(Constraint | Linear)
        return float(quotient(np.abs(self.a), self.row_norms)[forcing].max(initial=0.0))

    def levelled(self, weights: Array) -> Array:
        """For each row, the weight that would make it as heavy as the heaviest."""
        heaviest = np.max(np.abs(weights) * self.row_norms, initial=0.0)
        return quotient(heaviest or 1.0, self.row_norms)

    def factor(self, of: Callable[[Any, Rows], Factor], stiffness: float = 1.0) -> Factor:
        """Join one factor for each atom; infinite weights become ``stiffness`` times the rest."""
        F = Factor.join(len(self.a), ((rows, of(atom, rows)) for atom, rows in self.atoms))
        rigid = np.isinf(F.diagonal)
        if rigid.any():
            F.diagonal[rigid] = 0
            F.diagonal[rigid] = stiffness * self.levelled(F.row_norms())[rigid]
        return F

    def reweighted(self, blocks: Sequence[Block]) -> BlockForm:
        """The form with other weights or radii in its atoms. The norms of ``A`` carry over."""
        new = replace(self, blocks=tuple(blocks))
        vars(new).update(column_norms=self.column_norms, row_norms=self.row_norms)
        return new

    def restricted(self, atoms: Sequence[Atom | None]) -> BlockForm:
        """The form with each block's atom replaced, or the block left out for None."""
        kept = [(b, r, atom) for (b, r), atom in zip(self, atoms, strict=True) if atom is not None]
        index = _spanned([rows for _, rows, _ in kept] or [slice(0, 0)])
        blocks = tuple(replace(block, atom=atom) for block, _, atom in kept)
        return replace(self, A=self.A.take(index), a=self.a[index], blocks=blocks)

    def with_rows(self, kept: Array) -> BlockForm:
        """The form on the marked rows. Only a block of linear constraints may be kept in part."""
        blocks = []
        for block, rows in self:
            if (count := int(np.count_nonzero(kept[rows]))) == block.atom.size:
                blocks.append(block)
            elif count:
                blocks.append(Block(type(block.atom)(count), block.owner))  # type: ignore[call-arg]
        return replace(self, A=self.A.take(np.flatnonzero(kept)), a=self.a[kept], blocks=(*blocks,))

    def fixed(self, theta: Array, free: Array) -> BlockForm:
        """The form in the ``free`` unknowns, with the others held at θ."""
        return replace(self, A=self.A.keeping(free), a=self.arguments(np.where(free, 0.0, theta)))

    def extended(self, atom: Atom, A: sp.csr_array, a: Array) -> BlockForm:
        """The form with one more block, ``atom`` applied to ``Aθ + a``."""
        blocks = (*self.blocks, Block(atom, ""))
        return replace(self, A=self.A.stacked(A), a=np.concatenate([self.a, a]), blocks=blocks)

    def values(self, theta: Array) -> dict[str, Array]:
        """θ by the names of the user's variables, or of their entries."""
        whole = {name: gather(theta, positions) for name, positions in self.variables.items()}
        return by_entry(whole, self.names.variables)

    def assigned(self, values: Mapping[str, Any], theta: Array) -> Array:
        """θ with the named variables, or entries, set to ``values``."""
        theta = theta.copy()
        for name, given in values.items():
            if name in self.names.columns:
                variable, k = self.names.columns[name]
                # There may be millions, so a plain number takes the short way.
                is_plain = isinstance(given, float) and math.isfinite(given)
                value = given if is_plain else shaped(given, (), f"values[{name!r}]")
                theta[self.variables[variable][k]] = value
                continue
            if name not in self.variables:
                known = listed(list(map(repr, self.values(theta))), ", ", most=20)
                raise ValueError(f"values has {name!r}, but the problem's variables are {known}.")
            positions = self.variables[name]
            value = shaped(given, positions.shape, f"values[{name!r}]")
            theta[positions[positions >= 0]] = value[positions >= 0]
            if not np.allclose(gather(theta, positions), value, 0, 1e-12 * np.abs(value).max()):
                raise ValueError(
                    f"values[{name!r}] lacks the symmetry or the zeros declared for that variable."
                )
        return theta


def _spanned(slices: Sequence[slice]) -> Array:
    return np.concatenate([np.arange(rows.start, rows.stop) for rows in slices])


_is_subclass = cache(issubclass)  # the test is slow on abstract classes, and a solve makes many


def shaped(given: Any, shape: tuple[int, ...], what: str) -> Array:
    """A user's numbers as a finite array of ``shape``; a row or a column serves as a vector."""
    value = np.asarray(given.toarray() if sp.issparse(given) else given, dtype=float)
    if np.squeeze(value).shape != tuple(k for k in shape if k != 1):
        raise ValueError(f"{what} has shape {value.shape}, but the problem needs {shape}.")
    if not np.isfinite(value).all():
        raise ValueError(f"{what} has NaN or infinity. Give finite numbers, or leave it out.")
    return value.reshape(shape)


def gather(x: Array, positions: Array) -> Array:
    """``x[positions]`` as a fresh array, with zero at position −1."""
    return np.array(np.concatenate([x, [0.0]])[positions])
