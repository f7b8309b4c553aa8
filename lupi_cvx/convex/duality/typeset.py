"""Formulas that are built once and shown as text or as LaTeX."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

from ..wording import printable

_NAMES = "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi"
GREEK = dict(zip(f"{_NAMES} chi psi omega".split(), "αβγδεζηθκλμνξπρστφχψω", strict=True))
# How the signs in a template are written in LaTeX.
SIGNS = {
    **{"−": "-", "≥": r"\geq ", "≤": r"\leq ", "∘": r"\circ ", "·": r"\cdot ", "∈": r"\in "},
    **{"ᵀ": r"^{\top}", "²": "^{2}", "₁": "_{1}", "⟨": r"\langle ", "⟩": r"\rangle "},
    **{"‖": r"\|", "Σ": r"\textstyle\sum ", "⪰": r"\succeq ", "∂": r"\partial ", "∞": r"_{\infty}"},
    **{"𝟏": r"\mathbf{1}", ",  ": r",\quad ", "*": "^{*}"},
}
ESCAPES = {
    **{c: "\\" + c for c in "_$%&#{} "},
    **{"\\": r"\backslash{}", "^": r"{\wedge}", "~": r"{\sim}", "<": "{<}", ">": "{>}", "-": "{-}"},
    **{"`": "'", "*": r"{\ast}", "[": "{[}", "]": "{]}"},
}
SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


@dataclass(frozen=True)
class Formula:
    """One formula, twice. ``is_sum`` says that it needs brackets as a factor."""

    text: str
    latex: str
    is_sum: bool = False

    @property
    def tight(self) -> Formula:
        return Formula(f"({self.text})", f"({self.latex})") if self.is_sum else self


def formula(template: str, *parts: Formula, is_sum: bool = False) -> Formula:
    """Fill each ``{}`` of a template that is written in Unicode."""
    texts = template.split("{}")
    latexes = []
    for text in texts:
        text = re.sub(r"[A-Za-z]{2,}", lambda word: rf"\operatorname{{{word[0]}}}", text)
        latexes.append(re.sub("|".join(map(re.escape, SIGNS)), lambda m: SIGNS[m[0]], text))
    filled = [*parts, Formula("", "")]
    return Formula(
        "".join(
            text.replace("𝟏", "1") + part.text for text, part in zip(texts, filled, strict=True)
        ),
        "".join(text + part.latex for text, part in zip(latexes, filled, strict=True)),
        is_sum,
    )


def joined(separator: str, parts: Iterable[Formula]) -> Formula:
    parts = list(parts)
    return formula(separator.join(["{}"] * len(parts)), *parts)


def words(text: str) -> Formula:
    """Text, such as a user's label, which stays text whatever is in it."""
    text = printable(text)
    return Formula(text, r"\mathrm{" + "".join(ESCAPES.get(c, c) for c in text) + "}")


def symbol(name: str, index: int | None = None) -> Formula:
    """A variable's name: ``xi`` becomes ξ, and ``w1`` becomes w₁."""
    match = re.fullmatch(r"([A-Za-z]+)_?([0-9]*)", name)
    if match is None or not (match[1] in GREEK or len(match[1]) == 1):
        return words(name)
    stem, digits = match[1], match[2] if index is None else str(index)
    latex = f"\\{stem} " if stem in GREEK else stem
    text = GREEK.get(stem, stem) + digits.translate(SUBSCRIPTS)
    return Formula(text, f"{{{latex}_{{{digits}}}}}" if digits else f"{{{latex}}}")


def number(x: float) -> Formula:
    """A positive number, as a fraction if it is one over an integer that decimals would hide."""
    short = f"{x:.6g}"
    fraction = Fraction(x).limit_denominator(10**7)
    if x == 0.5:
        return Formula("½", r"\tfrac{1}{2}")
    is_unit_fraction = fraction.numerator == 1 and abs(fraction - x) < 1e-12 * x
    if is_unit_fraction and len(short) > 5 and "e" not in short:
        return Formula(f"1/{fraction.denominator}", rf"\tfrac{{1}}{{{fraction.denominator}}}")
    mantissa, _, exponent = short.partition("e")
    power = rf"{mantissa}{{\times}}10^{{{int(exponent)}}}" if exponent else short
    return Formula(short, power.removeprefix(r"1{\times}"))


def times(x: float, factor: Formula) -> Formula:
    """``x · factor`` for a positive ``x``."""
    if abs(x - 1) < 1e-12:
        return factor
    scale, factor = number(x), factor.tight
    text = f"({scale.text})" if "/" in scale.text else scale.text
    needs_dot = (
        factor.text[0].isdigit()
        or "e" in text
        or (factor.text[:2].isascii() and factor.text[:3].isalpha())
    )
    space = r"\cdot " if factor.text[0].isdigit() else r"\,"
    return Formula(text + "·" * needs_dot + factor.text, scale.latex + space + factor.latex)


def signed_sum(parts: Iterable[tuple[int, Formula]]) -> Formula:
    """Add and subtract formulas; the empty sum is 0."""
    parts = list(parts)
    if not parts:
        return formula("0")
    if len(parts) == 1 and parts[0][0] > 0:
        return parts[0][1]
    template = "".join(" + {}" if sign > 0 else " − {}" for sign, _ in parts)
    template = template[3:] if parts[0][0] > 0 else "−" + template[3:]
    total = formula(template, *(p if sign > 0 else p.tight for sign, p in parts))
    return Formula(total.text.replace(" + −", " − "), total.latex.replace(" + -", " - "), True)
