"""A name that results pickled by 8cbb019 hold. Nothing reads its content."""

from collections import namedtuple

Charge = namedtuple("Charge", "rows amounts paid")
