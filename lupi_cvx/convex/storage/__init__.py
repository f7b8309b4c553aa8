"""The portable certificate file, as ``docs/file-format.md`` describes it."""

from .errors import CertificateFileError
from .files import load, save

__all__ = ["CertificateFileError", "load", "save"]
