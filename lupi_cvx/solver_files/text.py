"""A file's text, its numbers, and errors that name the file and the line."""

from __future__ import annotations

import codecs
import gzip
import io
import math
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

MOST_BYTES = 1 << 28
NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?|inf|infinity)", re.I | re.A)
FRESH_COPY = "so it may be cut short. Get a fresh copy."


class Fault(ValueError):
    """What is wrong with a file, and on which line."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[str]:
    """The text of a file, gzipped or not. A `Fault` becomes one line that names the file."""
    name = os.fsdecode(path)
    try:
        yield _text(name)
    except Fault as fault:
        place = "" if fault.line is None else f", line {fault.line}"
        raise ValueError(f"cannot read {name!r}{place}: {fault}") from None


@contextmanager
def each_line(text: str) -> Iterator[Iterator[str]]:
    """The lines that are not blank. A `Fault` is placed on the one that was read last."""
    place = None

    def lines() -> Iterator[str]:
        nonlocal place
        for k, line in enumerate(io.StringIO(text), start=1):
            if line := line.rstrip():
                place = k
                yield line

    try:
        yield lines()
    except Fault as fault:
        fault.line = fault.line or place
        raise


def require_end(text: str, word: str) -> None:
    """Say first that a file is cut short, since its last line may be wrong in any way."""
    # Indented and with no line end, it may be the start of a longer name.
    if not re.search(rf"^{word} *\Z|^[^\S\n]*{word}[^\S\n]*\n", text, re.I | re.M):
        last = text.rstrip().count("\n") + 1
        raise Fault(f"the file stops here with no {word}, {FRESH_COPY}", last)


def require_line_end(text: str) -> None:
    """For a file that could be cut inside its last number."""
    if text.rpartition("\n")[2].strip():
        raise Fault(
            "the file stops inside this line, so it may be cut short. Get a fresh copy; or if it "
            "is whole, end the line."
        )


def number(word: str, infinite: bool = False) -> float:
    """A decimal number, with E or Fortran's D before its exponent."""
    if not NUMBER.fullmatch(word):
        raise Fault(f"{quoted(word)} is not a number. Write one like -2.5 or 1e-3.")
    value = float(word.replace("d", "e").replace("D", "e"))
    if math.isinf(value) and not infinite:
        raise Fault(f"{quoted(word)} is not a finite number, which it must be here.")
    return value


def quoted(word: str) -> str:
    return repr(word if len(word) <= 80 else f"{word[:77]}...")


def _text(path: str) -> str:
    if os.path.exists(path) and not os.path.isfile(path):
        raise Fault("it is not a regular file. Give the name of a file.")
    with open(path, "rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        try:
            file.seek(MOST_BYTES)  # which unpacks a piece at a time, and keeps none
            if file.read(1):
                raise Fault(f"its text is longer than the limit of {MOST_BYTES >> 20} MiB.")
            file.seek(0)
            data = file.read()
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise Fault(f"its compressed data is damaged, {FRESH_COPY}") from None
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Bytes that are not UTF-8 stay distinct, so names in any 8-bit encoding still match.
    encoding = ("utf-16", "replace") if is_wide else ("utf-8-sig", "surrogateescape")
    text = io.TextIOWrapper(io.BytesIO(data), *encoding).read()
    if "\0" in text:
        raise Fault("it is not text. Save it as UTF-8, plain or gzipped.")
    if not text or text.isspace():
        raise Fault(f"it is empty, {FRESH_COPY}")
    return text
