"""Evaluate the text that ``explain`` prints, as a reader would: from the characters alone."""

import re

import cvxpy as cp
import numpy as np
from scipy.special import expit, logsumexp, softmax

PLAIN = str.maketrans("₀₁₂₃₄₅₆₇₈₉ₓ⁰¹²³⁴⁵⁶⁷⁸⁹⁻−", "0123456789x0123456789--")
ONES = object()  # the row 1ᵀ, as long as what follows it


def log(x):
    return np.log(np.maximum(x, 1e-300))  # so that 0 log 0 is 0


def rownorms(x, p=2):
    return np.linalg.norm(x, np.squeeze(p), axis=1, keepdims=True)


FUNCTIONS = {
    "exp": np.exp,
    "log": log,
    "log det": lambda x: np.log(np.linalg.eigvalsh(x)).sum(),
    "sign": np.sign,
    "sigmoid": expit,
    "clip": np.clip,
    "huber": lambda t, d: np.where(abs(t) <= d, t**2, 2 * d * abs(t) - d**2),
    "softmax": softmax,
    "rowsoftmax": lambda x: softmax(x, axis=1),
    "rowlogsumexp": lambda x: logsumexp(x, axis=1, keepdims=True),
    "rownorms": rownorms,
    "tr": np.trace,
    "diag": lambda x: np.diag(x[:, 0]) if x.shape[1] == 1 else np.diag(x),
    "vec": lambda x: x.ravel("F"),
    "mat": lambda x, m, n: x.reshape(int(m.item()), int(n.item()), order="F"),
}


class Unreadable(Exception):
    """A function that has no conjugate, and is printed under CVXPY's name."""


def matrix(x):
    x = np.asarray(x.toarray() if hasattr(x, "toarray") else x, dtype=float)
    return x if x.ndim == 2 else x.reshape((-1, 1), order="F")


def alike(a, b):
    """Only a scalar is ever broadcast."""
    assert a.shape == b.shape or 1 in (a.size, b.size), (a.shape, b.shape)
    return a, b


class Reader:
    def __init__(self, text, values):
        self.text, self.at, self.closer = text, 0, None
        self.values = values
        self.names = "|".join(map(re.escape, sorted(values, key=len, reverse=True))) or "$^"

    def take(self, pattern):
        found = re.compile(pattern).match(self.text, self.at)
        self.at = found.end() if found else self.at
        return found and found[0]

    def need(self, pattern):
        found = self.take(pattern)
        assert found, f"{self.text[: self.at]} ⚡ {self.text[self.at :]}"
        return found

    def within(self, closer, read=None):
        outer, self.closer = self.closer, closer
        x = (read or self.sum)()
        self.need(re.escape(closer))
        self.closer = outer
        return x

    def several(self, separator=", ", read=None):
        found = [(read or self.sum)()]
        while self.take(separator):
            found.append((read or self.sum)())
        return found

    def sum(self):
        total = -self.entrywise() if self.take("−") else self.entrywise()
        while sign := self.take(" [+−] "):
            total, x = alike(total, self.entrywise())
            total = total + x if "+" in sign else total - x
        return total

    def entrywise(self):
        x = self.product()
        while sign := self.take("[∘/]"):
            x, y = alike(x, self.power())
            x = x * y if sign == "∘" else np.where(y == 0, 0, x / np.where(y == 0, 1, y))
        return x

    def product(self):
        factors = [self.power()]
        while self.take("·") or not re.match(r"$|[ ,;)\]⟩∘/]", rest := self.text[self.at :]):
            if self.text[self.at - 1] != "·" and self.closer and rest.startswith(self.closer):
                break
            factors.append(self.power())
        x = factors.pop()
        for a in reversed(factors):
            if a is ONES:
                x = x.sum(axis=0, keepdims=True)
            else:
                x = a * x if 1 in (a.size, x.size) else a @ x
        return x

    def power(self):
        if self.take("1ᵀ"):
            return ONES
        x = matrix(self.whole())
        while True:
            if self.take("ᵀ"):
                x = x.T
            elif self.take("⁻¹(?![⁰¹²³⁴⁵⁶⁷⁸⁹])"):
                x = np.linalg.inv(x)
            elif p := self.take("⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+"):
                x = x ** int(p.translate(PLAIN))
            elif self.take(r"\^\("):
                x = np.maximum(x, 0) ** self.within(")")
            elif keys := self.take(r"\[[0-9:]+(, [0-9:]+)?\]"):
                spans = (key.partition(":") for key in keys[1:-1].split(", "))
                x = x[
                    *(slice(int(a or 0), int(b or 1e9) if to else int(a) + 1) for a, to, b in spans)
                ]
            elif self.take("1(?![₀-₉ᵀ])"):
                x = x.sum(axis=1, keepdims=True)
            else:
                return x

    def whole(self):
        if name := self.take(r"(log det|[a-z][A-Za-z_]+[0-9]?)\("):
            if name[:-1] in FUNCTIONS or self.take("(?=0, )") is not None:
                function = FUNCTIONS.get(name[:-1]) or getattr(np, name[:-1] + "imum")
                return function(*self.within(")", self.several))
            if hasattr(cp, name[:-1]) or name[:-1] in (
                "indicator",
                "partialProblem",
                "huber_perspective",
            ):
                raise Unreadable(name)
            self.at -= len(name)
        if name := self.take(self.names):
            return self.values[name]
        if eye := self.take("I[₀-₉]+"):
            return np.eye(int(eye[1:].translate(PLAIN)))
        if filler := self.take("[01][₀-₉ₓ]+"):
            shape = [int(k) for k in filler[1:].translate(PLAIN).split("x")]
            return np.full(shape, float(filler[0]))
        if number := self.take(r"[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?|½|∞"):
            return {"½": 0.5, "∞": np.inf}.get(number) or float(number)
        opener = self.need("[(\\[⟨|‖√]|Σ ")
        if opener == "(":
            return self.within(")")
        if opener == "[":
            return np.block(self.within("]", lambda: self.several("; ", self.several)))
        if opener == "⟨":
            a, b = self.within("⟩", self.several)
            return np.sum(np.multiply(*alike(a, b)))
        if opener in ("√", "Σ "):
            return np.sqrt(self.whole()) if opener == "√" else self.entrywise().sum()
        x = self.within(opener)
        return abs(x) if opener == "|" else self.norm(x)

    def norm(self, x):
        if self.take(r"_\("):
            return rownorms(x.reshape(1, -1), self.within(")"))
        mark = (self.take("_[F*]|∞|[₀-₉]+") or "").translate(PLAIN)
        if 1 not in x.shape or mark in ("_*", "_F"):
            return np.linalg.norm(x, {"_F": "fro", "_*": "nuc", "2": 2}[mark])
        return np.linalg.norm(x.ravel(), np.inf if mark == "∞" else int(mark or 2))

    def violations(self):
        """By how much each condition on a line fails."""
        return self.several(",  ", self.violation)

    def violation(self):
        if re.match(r"\((?:(?!,  ).)*\) ∈ ", self.text[self.at :]):
            self.need(r"\(")
            x, y, z = self.within(")", self.several)
            if self.need(" ∈ (Exp|Pow)").endswith("Exp"):
                x, y = (x - y, -x) if self.need(r"Cone\*?").endswith("*") else (x, y)
                y = np.maximum(y, 1e-300)
                return np.max(np.minimum(x - y * (log(z) - log(y)), y * np.exp(x / y) - z))
            self.need(r"Cone\(")
            a = self.within(")")
            x, y = (x / a, y / (1 - a)) if self.take(r"\*") else (x, y)
            return np.max(abs(z) - np.maximum(x, 0) ** a * np.maximum(y, 0) ** (1 - a))
        left, worst = self.sum(), None
        while sense := self.take(" [=≤≥⪯⪰] "):
            left, right = alike(left, self.sum())
            excess = left - right if sense[1] in "=≤⪯" else right - left
            if sense[1] in "⪯⪰":
                assert np.allclose(excess, excess.T)
                excess = np.linalg.eigvalsh(excess)
            excess = np.max(abs(excess) if sense[1] == "=" else excess)
            left, worst = right, excess if worst is None else np.maximum(worst, excess)
        assert worst is not None, self.text
        return worst


def evaluate(text, values, read=Reader.sum):
    reader = Reader(text, values)
    with np.errstate(all="ignore"):
        found = read(reader)
    assert reader.at == len(text), f"{text[: reader.at]} ⚡ {text[reader.at :]}"
    return found


def section(printed, title):
    """The section's objective as one text, and its lines of conditions."""
    lines = f"\n\n{printed}\n\n".split(f"\n\n{title}\n")[1].split("\n\n")[0].splitlines()
    rows = [(line[:19].strip(), re.sub(r"(?<=\S)   +\S.*", "", line[19:])) for line in lines]
    start = next((k for k, (lead, _) in enumerate(rows) if lead == "subject to"), len(rows))
    start = 0 if title.startswith("KKT") else start
    objective = " ".join(body.strip() for _, body in rows[:start]).removeprefix("L = ")
    return objective, [body for _, body in rows[start:]]


def value(printed, title, values):
    return evaluate(section(printed, title)[0], values).item()


def violation(printed, title, values):
    lines = section(printed, title)[1]
    return np.max([0, *(x for line in lines for x in evaluate(line, values, Reader.violations))])
