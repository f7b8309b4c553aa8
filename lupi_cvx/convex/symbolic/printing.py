"""Print an expression the way a textbook would, with shared factors outside the brackets."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import reduce
from itertools import pairwise

from .algebra import SCALAR, Call, Expr, Map, Scale, Shape, Symbol
from .typeset import (
    ENTRYWISE,
    POWER,
    PRODUCT,
    WHOLE,
    Formula,
    as_fraction,
    blocks,
    brackets,
    formula,
    number,
    product,
    quotient,
    raised,
    signed_sum,
    subscripted,
)

Addends = list[tuple[int, Formula]]
ONE = formula("𝟏")


def show(x: Expr) -> Formula:
    """``x``, where its shape is clear from what stands beside it."""
    return signed_sum(addends(x))


def sized(x: Expr) -> Formula:
    """``x`` on its own: a scalar in every entry is shown times ones of a stated size."""
    if x.shape == SCALAR or (each := x.uniform) is None:
        return show(x)
    m, n = x.shape
    filler = subscripted(
        ONE if x.terms else formula("𝟎"), f"{m}x{n}" if 1 not in x.shape else str(x.size)
    )
    filler = formula("{}ᵀ", filler, level=POWER) if m == 1 else filler
    if not x.terms or each == Expr.of(1.0):
        return filler
    return product(_scalar(each), filler)


def _scalar(x: Expr) -> Formula:
    """A scalar as a factor. An inner product needs brackets there."""
    has_maps = any(term.maps for term in (x.uniform or x).terms)
    return show(x).at(POWER if has_maps else PRODUCT)


def factored(x: Expr) -> Formula:
    """``x``, with a factor that every term has in front of brackets."""
    common, rest = x.factored()
    is_shared = len(addends(x)) > 1 and all(t.scale.is_as_large(common) for t in x.terms)
    if not is_shared or _factor(common) is None:
        return show(x)
    return signed_sum([_signed(common, show(rest).at(WHOLE))])


def addends(x: Expr) -> Addends:
    """The signed parts of the sum, from the first that is positive."""
    parts: Addends = []
    stacks, groups = _stacks(x), x.grouped()
    if x.shape != SCALAR and len(groups) > 2 and (found := _over_one_divisor(x)):
        divisor, over = found
        whole = show(over.scaled(divisor.power(-1))).at(WHOLE)
        return [_signed(divisor, whole), *addends(x - over)]
    if x.shape != SCALAR:  # a constant in every entry stands first or last
        groups[1:] = sorted(groups[1:], key=lambda g: g[1].shape == SCALAR and g[1].is_constant)
    for m, inner in groups:
        if m is None:
            parts.append(_signed(inner.terms[0].scale, _leaf(inner.terms[0].leaf)))
        elif m.kind == "spread":
            parts += addends(inner)
        elif m.kind == "inner" and m.operand.uniform and inner.uniform:
            parts += addends(inner.total())
        elif m.kind != "embed":
            common, rest = inner.factored()
            parts.append(_signed(common, _applied(m, rest, x.shape)))
    parts += [(1, _stacked(axis, cells)) for axis, cells in stacks]
    first = next((k for k, (sign, _) in enumerate(parts) if sign > 0), 0)
    return parts[first:] + parts[:first]


def _over_one_divisor(x: Expr) -> tuple[Scale, Expr] | None:
    """A divisor that several terms have, as in ``(a + b)/λ − 1``, and those terms."""
    for below in (pair for term in x.terms for pair in term.scale.powers if pair[1] < 0):
        over = Expr(x.shape, tuple(term for term in x.terms if below in term.scale.powers))
        if len(over.grouped()) > 1:
            return Scale(math.copysign(1, over.factored()[0].number), (below,)), over
    return None


def balanced(x: Expr, sense: str) -> Formula:
    """``x sense 0``, with what is subtracted moved across, and the unknowns mostly on the left."""
    sides: dict[bool, list[Expr]] = {True: [], False: []}
    blocks_sign = x.where(lambda term: term.outer == "embed").factored()[0].number
    for m, inner in x.grouped():
        whole = inner.image(m, x.shape) if m else inner
        if m and m.kind == "embed":
            sides[blocks_sign > 0].append(whole)
        elif m and sum(not term.is_constant for term in whole.terms) == 1:
            for term in whole.terms:
                sides[term.scale.number > 0].append(Expr(x.shape, (term,)))
        else:
            sides[inner.factored()[0].number > 0].append(whole)
    left, right = (sum(sides[side], Expr(x.shape)) for side in (True, False))
    if _weight(right) > _weight(left):
        left, right, sense = -right, -left, sense.translate(str.maketrans("≤≥⪯⪰", "≥≤⪰⪯"))
    side = sized if sense in "⪯⪰" else show
    return formula(f"{{}} {sense} {{}}", side(left), side(-right) if right.terms else show(right))


def _weight(side: Expr) -> tuple[int, ...]:
    unknowns = [term for term in side.terms if not term.is_constant]
    calls = sum(isinstance(term.leaf, Call) for term in unknowns)
    return calls, any(term.outer != "spread" for term in unknowns), len(unknowns) > 0


def _leaf(leaf: Symbol | Call | None) -> Formula | None:
    if isinstance(leaf, Call):
        return leaf.function.show(*leaf.args)
    return None if leaf is None else leaf.name


def _signed(scale: Scale, body: Formula | None) -> tuple[int, Formula]:
    sign, factor = 1 if scale.number > 0 else -1, _factor(scale)
    if factor is None or body is None:
        return sign, factor or body or formula("1")
    if body.text.startswith("1/"):
        above = factor.at(PRODUCT)
        return sign, Formula(above.text + body.text[1:], above.latex + body.latex[1:], ENTRYWISE)
    # A scalar may stand before an entrywise product or a series with no brackets.
    shown = product(factor, replace(body, level=max(body.level, PRODUCT)))
    return sign, replace(shown, level=min(body.level, PRODUCT))


def _factor(scale: Scale) -> Formula | None:
    """The size of a scale, or None for 1."""
    x = abs(scale.number)
    ratio = as_fraction(x) if scale.powers and x < 1e300 else None
    above, below = (
        [] if abs(k - 1) < 1e-12 else [number(k)]
        for k in (ratio.as_integer_ratio() if ratio else (x, 1))
    )
    for base, p in scale.powers:
        name = base.name if isinstance(base, Symbol) else show(base).at(POWER)
        (above if p > 0 else below).append(raised(name, abs(p)))
    top = reduce(product, above) if above else None
    return quotient(top or formula("1"), reduce(product, below)) if below else top


def _applied(m: Map, x: Expr, shape: Shape) -> Formula:
    c = m.operand
    match m.kind:
        case "times" if x.uniform is not None and x.shape != SCALAR:
            return show(c) if x.uniform == Expr.of(1.0) else product(_scalar(x), show(c))
        case "times" if c.shape == SCALAR:
            return formula("{}·{}", _scalar(c), show(x).at(PRODUCT), level=PRODUCT)
        case "times":
            return formula("{}∘{}", show(c).at(POWER), show(x).at(POWER), level=ENTRYWISE)
        case "over":
            above = show(x) if c.shape == x.shape else sized(x)
            return formula("{}/{}", above.at(PRODUCT), show(c).at(POWER), level=ENTRYWISE)
        case "left" | "right":
            return _matrix_product(*((c, x) if m.kind == "left" else (x, c)))
        case "inner":
            return _inner(c, x)
        case "transpose":
            return _transposed(x)
        case "reshape":
            return formula("vec({})" if shape[1] == 1 else "mat({}, %d, %d)" % shape, sized(x))  # noqa: UP031
        case "slice":
            spans, ((rows, whole), *others) = [(0, x.shape[0]), c[1:]][1 - c[0] :], x.grouped()
            if c[0] and rows and rows.kind == "slice" and not others:
                x, spans[0] = whole, rows.operand[1:]
            return formula("{}" + brackets(spans, x.shape), sized(x).at(WHOLE))
        case "diag" if x.uniform is not None:
            eye = subscripted(formula("I"), str(x.size))
            return eye if x.uniform == Expr.of(1.0) else product(_scalar(x), eye)
    return formula("diag({})", sized(x))


def _transposed(x: Expr) -> Formula:
    if len(x.terms) == 1 and x.terms[0].outer == "transpose":
        return sized(x.T)
    return formula("{}ᵀ", sized(x).at(WHOLE), level=POWER)


def _matrix_product(a: Expr, b: Expr) -> Formula:
    """Ones that only add up rows or columns need no size."""
    if b.shape[1] == 1 and b.uniform == Expr.of(1.0) and a.uniform is None:
        return formula("{}𝟏", show(a).at(POWER), level=PRODUCT)
    is_total = a.shape[0] == 1 and a.uniform == Expr.of(1.0) and b.uniform is None
    return product(formula("𝟏ᵀ") if is_total else sized(a), sized(b))


def _inner(c: Expr, x: Expr) -> Formula:
    first = x.terms[0]
    if c.uniform is None:
        if c.shape[1] > 1:
            return formula("⟨{}, {}⟩", show(c), show(x))
        return _matrix_product(c.T, x) if x.uniform else product(_transposed(c), show(x))
    if len(x.terms) == 1 and first.outer == "diagonal" and first.scale == Scale():
        return formula("tr({})", sized(first.inner))
    if c.shape[1] > 1 or isinstance(first.leaf, Call) or first.outer == "over":
        return formula("Σ {}", sized(x).at(ENTRYWISE), level=ENTRYWISE)
    return product(formula("𝟏ᵀ"), sized(x))


def _stacks(x: Expr) -> list[tuple[int, list[Expr]]]:
    """The padded terms, gathered into as few rows or columns of blocks as will hold them."""
    stacks: list[tuple[int, dict[tuple[int, int], Expr]]] = []
    for m, inner in x.grouped():
        if m is not None and m.kind == "embed":
            axis, start, stop = m.operand
            for own, cells in stacks:
                if own == axis and all(b <= start or stop <= a for a, b in cells):
                    cells[start, stop] = inner
                    break
            else:
                stacks.append((axis, {(start, stop): inner}))
    filled = []
    for axis, cells in stacks:
        cuts = sorted({0, x.shape[axis], *(end for span in cells for end in span)})
        zeros = {span: Expr(x.shape).sliced(axis, *span) for span in pairwise(cuts)}
        filled.append((axis, list((zeros | cells).values())))
    return filled


def _stacked(axis: int, cells: list[Expr]) -> Formula:
    if axis:
        return blocks([[sized(cell) for cell in cells]])
    # Rows that are all cut into as many blocks share one pair of brackets.
    rows = [_stacks(cell) if all(t.outer == "embed" for t in cell.terms) else [] for cell in cells]
    if all(len(row) == 1 and row[0][0] and len(row[0][1]) == len(rows[0][0][1]) for row in rows):
        return blocks([[sized(cell) for cell in row[0][1]] for row in rows])
    return blocks([[sized(cell)] for cell in cells])
