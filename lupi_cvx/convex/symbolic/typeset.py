"""Formulas that are built once and shown as text or as LaTeX."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from ..wording import printable

# How tightly a formula holds together: a + b, a∘b, ab, aᵀ, a.
SUM, ENTRYWISE, PRODUCT, POWER, WHOLE = range(5)

_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi "
    "psi omega Gamma Delta Theta Lambda Xi Pi Phi Psi Omega"
)
GREEK = dict(zip(_NAMES.split(), "αβγδεζηθκλμνξπρστφχψωΓΔΘΛΞΠΦΨΩ", strict=True))
# How the signs in a template are written in LaTeX.
SIGNS = {
    **{"−": "-", "≥": r"\geq ", "≤": r"\leq ", "∘": r"\circ ", "·": r"\cdot ", "∈": r"\in "},
    **{"ᵀ": r"^{\top}", "²": "^{2}", "⁻¹": "^{-1}", "⟨": r"\langle ", "⟩": r"\rangle "},
    **{"‖": r"\|", "Σ": r"\textstyle\sum ", "⪰": r"\succeq ", "⪯": r"\preceq ", "_F": "_{F}"},
    **{"₁": "_{1}", "₂": "_{2}", "∞": r"_{\infty}", "_*": "_{*}", "*": "^{*}"},
    **{": ": r"{:}\ ", ":": "{:}", "𝟏": r"\mathbf{1}", "𝟎": r"\mathbf{0}", ",  ": r",\quad "},
}
ESCAPES = {
    **{c: "\\" + c for c in "_$%&#{} "},
    **{
        "\\": r"\backslash{}",
        "^": r"{\wedge}",
        "~": r"{\sim}",
        "<": "{<}",
        ">": "{>}",
        "-": r"\text{-}",
    },
    **{"`": "'", "*": r"{\ast}", "[": "{[}", "]": "{]}"},
    **{letter: rf"{{\{name}}}" for name, letter in GREEK.items()},
}
SUBSCRIPTS = str.maketrans("0123456789x", "₀₁₂₃₄₅₆₇₈₉ₓ")
SUPERSCRIPTS = str.maketrans("0123456789−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


@dataclass(frozen=True)
class Formula:
    """One formula, twice, and how tightly it holds together."""

    text: str
    latex: str
    level: int = WHOLE

    def at(self, level: int) -> Formula:
        """The formula, in brackets unless it holds together at ``level``."""
        return self if self.level >= level else Formula(f"({self.text})", f"({self.latex})")


def formula(template: str, *parts: Formula, level: int = WHOLE) -> Formula:
    """Fill each ``{}`` of a template that is written in Unicode."""
    text = latex = ""
    for piece, part in zip(template.split("{}"), [*parts, Formula("", "")], strict=True):
        text += piece.replace("𝟏", "1").replace("𝟎", "0") + part.text
        piece = re.sub("|".join(map(re.escape, SIGNS)) + "|[A-Za-z]{2,}", _in_latex, piece)
        latex += piece + part.latex
    return Formula(text, latex, level)


def _in_latex(match: re.Match[str]) -> str:
    if match[0] in ("exp", "log", "det", "max", "min"):
        return rf"\{match[0]} "
    return SIGNS.get(match[0], rf"\operatorname{{{match[0]}}}")


def joined(separator: str, parts: Iterable[Formula]) -> Formula:
    parts = list(parts)
    return formula(separator.join(["{}"] * len(parts)), *parts)


def words(text: str) -> Formula:
    """Text, such as a user's label, which stays text whatever is in it."""
    text = printable(text)
    return Formula(text, r"\mathrm{" + "".join(ESCAPES.get(c, c) for c in text) + "}")


def prose(text: str) -> Formula:
    """A template in which what stands between single quotes is words."""
    parts = text.split("'")
    return joined("", (words(part) if k % 2 else formula(part) for k, part in enumerate(parts)))


def letter(name: str) -> Formula:
    """A name: ``xi`` becomes ξ, ``w1`` becomes w₁, and ``gamma_v`` becomes γ_v."""
    if name == "Sigma":  # in text, Σ is a sum
        return Formula(name, r"{\mathrm{\Sigma}}")
    if sliced := re.fullmatch(r"(\w+)(\[[0-9:, ]+\])", name):
        return formula("{}" + sliced[2], letter(sliced[1]))
    match = re.fullmatch(r"([^\W\d_]+)(?:_?([0-9]+)|_([A-Za-z]+))?", name)
    stem = GREEK.get(match[1], match[1]) if match else ""
    if not match or len(stem) > 1 or not (stem.isascii() or stem in ESCAPES):
        return words(name if name.isidentifier() else f'"{name}"')  # lest it pass for a formula
    shown = Formula(stem, ESCAPES.get(stem, stem))
    if match[2]:
        shown = subscripted(shown, match[2])
    elif match[3]:
        below = match[3] if len(match[3]) == 1 else words(match[3]).latex
        shown = Formula(f"{stem}_{match[3]}", f"{shown.latex}_{{{below}}}")
    return Formula(shown.text, f"{{{shown.latex}}}")


def subscripted(x: Formula, digits: str) -> Formula:
    below = digits.replace("x", r"\times ")
    return Formula(x.text + digits.translate(SUBSCRIPTS), f"{{{x.latex}}}_{{{below}}}")


def brackets(spans: Iterable[tuple[int, int]], shape: Sequence[int]) -> str:
    """A range along each axis, as Python slices it."""
    keys = (
        str(a) if b == a + 1 else f"{a or ''}:{b if b < n else ''}"
        for (a, b), n in zip(spans, shape, strict=False)
    )
    return f"[{', '.join(keys)}]"


def raised(x: Formula, p: float | Fraction) -> Formula:
    if p == 0.5:
        return Formula(f"√{x.at(WHOLE).text}", rf"\sqrt{{{x.latex}}}", POWER)
    above = exponent(p)
    is_whole = above.text.lstrip("−").isdigit()
    text = above.text.translate(SUPERSCRIPTS) if is_whole else f"^({above.text})"
    base = x.at(WHOLE)
    return x if p == 1 else Formula(base.text + text, f"{{{base.latex}}}^{{{above.latex}}}", POWER)


def exponent(p: float | Fraction) -> Formula:
    """A signed number that is small and on one line, as ``−3/2``."""
    ratio = as_fraction(abs(float(p))) if p else None
    return formula("−" * (p < 0) + "{}", formula(str(ratio)) if ratio else number(abs(float(p))))


def as_fraction(x: float) -> Fraction | None:
    """A positive ``x`` as a ratio of small integers, or as one over any."""
    for ratio in Fraction(x).limit_denominator(100), Fraction(1, round(min(1 / x, 1e7)) or 1):
        if abs(ratio - x) < 1e-12 * x and ratio.numerator < 1e6:
            return ratio
    return None


def number(x: float) -> Formula:
    """A number that is not negative, to six digits, or as a fraction that decimals would hide."""
    short = f"{x:.0f}" if x < 1e9 and x % 1 == 0 else f"{x:.6g}"
    if x == 0.5:
        return Formula("½", r"\tfrac{1}{2}")
    if 0 < x < 1e300 and abs(float(short) - x) > 1e-12 * x and (ratio := as_fraction(x)):
        return quotient(formula(str(ratio.numerator)), formula(str(ratio.denominator)))
    mantissa, _, power = short.partition("e")
    latex = (
        rf"{mantissa}{{\times}}10^{{{int(power)}}}" if power else short.replace("inf", r"\infty")
    )
    latex = latex.removeprefix(r"1{\times}")
    return Formula(short.replace("inf", "∞"), latex, ENTRYWISE if power else WHOLE)


def quotient(above: Formula, below: Formula) -> Formula:
    """A fraction of two scalars, which LaTeX stacks."""
    text = f"{above.at(PRODUCT).text}/{below.at(POWER).text}"
    return Formula(text, rf"\tfrac{{{above.latex}}}{{{below.latex}}}", ENTRYWISE)


def product(a: Formula, b: Formula) -> Formula:
    """Two factors side by side, with a dot where they would run together."""
    left, right = a.at(PRODUCT), b.at(PRODUCT)
    is_stacked = (
        a.latex.startswith(r"\tfrac") and a.latex.count(r"\tfrac") == 1 and a.latex[-1] == "}"
    )
    ends_in_word = re.search(r"(_[A-Za-z]+|[^\W\d₀-₉ᵀ]{2,})$", left.text) and "mathrm" in left.latex
    is_word = right.latex.lstrip("{").startswith((r"\mathrm", r"\operatorname"))
    is_number = right.text[0] in "0123456789½" and left.text[-1] not in "ᵀ"
    is_apart = left.text[-1] in ")ᵀ" and not is_number
    dot = (
        ends_in_word
        or is_number
        or (right.text[0] == "[" and left.text[-1] != "ᵀ")
        or (is_word and not is_apart)
    )
    dot = dot or bool(re.search(r"_[A-Za-z]+$", left.text) and right.text[0].isalpha())
    between = r"\cdot " if is_number and not right.latex.startswith(r"\mathbf") else r"\,"
    latex = (a if is_stacked else left).latex + (between if dot else "") + right.latex
    return Formula(left.text + "·" * bool(dot) + right.text, latex, PRODUCT)


def blocks(rows: Sequence[Sequence[Formula]]) -> Formula:
    """A block matrix."""
    text = "; ".join(", ".join(cell.text for cell in row) for row in rows)
    latex = r" \\ ".join(" & ".join(f"{{{cell.latex}}}" for cell in row) for row in rows)
    columns = "c" * len(rows[0])
    return Formula(f"[{text}]", rf"\left[\begin{{array}}{{{columns}}}{latex}\end{{array}}\right]")


def signed_sum(parts: Iterable[tuple[int, Formula]]) -> Formula:
    """Add and subtract formulas; the empty sum is 0."""
    parts = list(parts)
    if not parts:
        return formula("0")
    if len(parts) == 1 and parts[0][0] > 0:
        return parts[0][1]
    template = "".join(" + {}" if sign > 0 else " − {}" for sign, _ in parts)
    template = template[3:] if parts[0][0] > 0 else "−" + template[3:]
    return formula(template, *(part.at(ENTRYWISE) for _, part in parts), level=SUM)
