"""Refusing a file."""


class CertificateFileError(ValueError):
    """A file is not a whole, valid certificate within the limits of this release."""


def require(condition: object, fault: str) -> None:
    """Refuse the file, for the given fault, unless ``condition`` holds."""
    if not condition:
        raise CertificateFileError(f"{fault}. Get a fresh copy, or save it again.")


def within(size: float, limit: float, what: str) -> None:
    """Refuse the file if ``size`` is over ``limit``."""
    if size > limit:
        raise CertificateFileError(
            f"it is too large, with {size:,.0f} {what} where the limit is {limit:,.0f}. "
            "Certify a smaller problem, or pickle a result that you trust."
        )
