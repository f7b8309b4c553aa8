"""Short lists for messages."""

from collections.abc import Container, Mapping, Sequence

from .arrays import Array, Name


def listed(items: Sequence[str], separator: str = "; ", most: int = 8) -> str:
    """Join the first few items, and count the rest."""
    rest = [f"and {len(items) - most} more"] if len(items) > most else []
    return separator.join([*items[:most], *rest])


def rows_by_name(rows: Mapping[Name, Array], single: Container[Name]) -> list[str]:
    """Describe some rows of each of several constraints. A ``single`` row needs only its name."""
    return [
        repr(name)
        if name in single
        else f"constraint {name!r}, {'row' if len(index) == 1 else 'rows'} "
        + listed([str(i) for i in index], ", ", most=20)
        for name, index in rows.items()
    ]


def printable(text: str) -> str:
    """Escape control codes, which a name read from a file could carry to the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
