"""The container: named arrays in an uncompressed ``.npz`` that ends in its own SHA-256."""

from __future__ import annotations

import hashlib
import io
import math
import os
import re
import struct
import zipfile
import zlib
from collections.abc import Mapping
from typing import IO

import numpy as np

from ..arrays import Array
from .errors import CertificateFileError, require, within

VERSION = 4
MOST_BYTES = 1 << 32
PIECE = 1 << 24  # bytes read at a time, and so the largest zip directory
SEAL = 64  # hexadecimal digits

# NumPy's own reader evaluates the header, and allocates whatever it declares.
_NPY_HEADER = re.compile(
    rb"\{'descr': '(<f8|<i4|<i8|\|u1)', 'fortran_order': (True|False), "
    rb"'shape': \((|\d{1,18},|\d{1,18}, \d{1,18})\), \} *\n"
)
_ZIP_FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)


def write(file: IO[bytes], arrays: Mapping[str, Array]) -> None:
    """Write ``arrays`` to an empty file, and seal it."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)
        archive.comment = bytes(SEAL)
    file.write(_digest(file))


def read(path: str) -> dict[str, Array]:
    """The arrays of a sealed file. Together they take no more memory than the file's size."""
    size = os.stat(path).st_size
    require(os.path.isfile(path), "it is not a regular file")
    within(size, MOST_BYTES, "bytes")
    with _Bounded(io.FileIO(path)) as file:
        try:
            return _arrays(file, size)
        except CertificateFileError:
            raise
        except _ZIP_FAULTS as error:
            raise CertificateFileError(
                "it is truncated, altered or not a .npz file. Get a fresh copy."
            ) from error


class _Bounded(io.BufferedReader):
    """A file that stops ``zipfile`` from taking in a directory of any size that it declares."""

    def read(self, size: int | None = -1, /) -> bytes:
        within(size or 0, PIECE, "bytes in its zip directory")
        return super().read(size)


def _arrays(file: IO[bytes], size: int) -> dict[str, Array]:
    with zipfile.ZipFile(file) as archive:
        _check_version(archive, size)
        require(_digest(file) == file.read(SEAL), "it was altered: its checksum does not match")
        members = archive.infolist()
        require(
            all(member.compress_type == zipfile.ZIP_STORED for member in members)
            and sum(member.file_size for member in members) <= size,
            "its members are compressed, or declare more bytes than it holds",
        )
        arrays = {m.filename.removesuffix(".npy"): _array(archive, m) for m in members}
    require(len(arrays) == len(members), "two of its members have one name")
    return arrays


def _check_version(archive: zipfile.ZipFile, size: int) -> None:
    require("version.npy" in archive.namelist(), "it has no version, so it is not a certificate")
    member = archive.getinfo("version.npy")
    is_bounded = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    require(is_bounded and member.file_size <= min(size, 1024), "its version is not a number")
    version = _array(archive, member)
    require(version.shape == () and version.dtype.kind == "i", "its version is not an integer")
    if version > VERSION:
        raise CertificateFileError(
            f"it has format version {version}, which is newer than this release's {VERSION}. "
            "Upgrade lupi-cvx."
        )
    require(version >= 1, f"there is no format version {version}")


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    what = f"member {member.filename[:40]!r}"
    with archive.open(member) as stream:
        require(stream.read(8) == b"\x93NUMPY\x01\x00", f"{what} is not in .npy format 1.0")
        length = int.from_bytes(stream.read(2), "little")
        header = _NPY_HEADER.fullmatch(stream.read(length))
        require(header, f"{what} is not a plain array of a permitted type")
        assert header is not None
        dtype = np.dtype(header[1].decode())
        shape = [int(k) for k in header[3].split(b",") if k]
        size = math.prod(shape) * dtype.itemsize
        require(10 + length + size == member.file_size, f"{what} is not the size that it declares")
        data = np.empty(size, np.uint8)
        for start in range(0, size, PIECE // 2):
            part = data[start : start + PIECE // 2]
            piece = stream.read(len(part))
            require(len(piece) == len(part), f"{what} is truncated")
            part[:] = np.frombuffer(piece, np.uint8)
    return data.view(dtype).reshape(shape, order="F" if header[2] == b"True" else "C")


def _digest(file: IO[bytes]) -> bytes:
    """Hash all that comes before the seal, and leave the file at the seal."""
    length, digest = file.seek(0, os.SEEK_END) - SEAL, hashlib.sha256()
    file.seek(0)
    for start in range(0, length, PIECE):
        digest.update(file.read(min(PIECE, length - start)))
    return digest.hexdigest().encode()
