"""The portable certificate file, as ``docs/file-format.md`` describes it."""

from .errors import CertificateFileError

__all__ = ["CertificateFileError"]
