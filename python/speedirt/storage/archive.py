"""The container: a zip of one JSON document and the .npy arrays to which it refers."""

import io
import json
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from speedirt import _core
from speedirt._version import __version__
from speedirt.data.export import replace_atomically
from speedirt.data.readers.base import FilePath
from speedirt.errors import DataError

JsonObject = dict[str, Any]  # its NumPy arrays are written as references to .npy members

# Increment it with any change that an older release would misread or ignore.
VERSION = 2
_DOCUMENT = "speedirt.json"
_WRONG_FORMAT = "is not a saved speedirt result. Give a file that save() or --save wrote."
# What the zip, JSON and array readers and the results' constructors raise on corrupt input.
_CORRUPTION_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError),
    *(ValueError, TypeError, LookupError, ArithmeticError, RuntimeError),
)


class UnsupportedFileError(Exception):
    """The file is not corrupt, but cannot be loaded. The message is appended to its path."""


def make_unknown_error(description: str) -> UnsupportedFileError:
    """Make the error for a feature that a later release may have written."""
    return UnsupportedFileError(f"has {description}, unknown to speedirt {__version__}. Upgrade speedirt.")


def write_archive(record: JsonObject, path: FilePath) -> None:
    """Write `record` atomically, with each of its arrays as a member of the zip."""
    arrays: dict[str, NDArray[Any]] = {}

    def store_array(array: NDArray[Any]) -> str:
        name = f"arrays/{len(arrays)}.npy"
        arrays[name] = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        return name

    header = {"format": "speedirt", "version": VERSION, "written_by": __version__}
    document = json.dumps(header | record, default=store_array, allow_nan=False).encode()
    if excess := _describe_excess(len(document) + sum(array.nbytes for array in arrays.values())):
        raise DataError(f"{os.fspath(path)} would hold {excess} Save without_responses().")
    with (
        replace_atomically(path) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with archive.open(_DOCUMENT, "w", force_zip64=len(document) > 2**30) as member:
            member.write(document)
        for name, array in arrays.items():
            with archive.open(name, "w", force_zip64=array.nbytes > 2**30) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)


def _describe_excess(size: int) -> str | None:
    limit = _core.LIMITS["bytes"]
    return f"{size / 1e9:,.1f} GB, and the limit is {limit / 1e9:.0f} GB." if size > limit else None


@dataclass(frozen=True)
class Record:
    """A JSON object of the document. Each getter raises a ValueError for a missing or mistyped field."""

    fields: Mapping[str, Any]
    archive: zipfile.ZipFile

    def get[T](self, name: str, expected_type: type[T]) -> T:
        if name not in self.fields:
            raise ValueError(f"{name} is missing")
        return _check_type(name, self.fields[name], expected_type)

    def has(self, name: str) -> bool:
        return self.fields.get(name) is not None

    def get_list[T](self, name: str, expected_type: type[T]) -> list[T]:
        return [_check_type(name, value, expected_type) for value in self.get(name, list)]

    def get_record(self, name: str) -> Record:
        return Record(self.get(name, dict), self.archive)

    def get_records(self, name: str) -> list[Record]:
        return [Record(fields, self.archive) for fields in self.get_list(name, dict)]

    def get_array(self, name: str, dtype: DTypeLike, *shape: int | None) -> NDArray[Any]:
        """Return a view, so that a corrupt header allocates nothing. None in `shape` is any length."""
        content = self.archive.read(self.get(name, str))
        stream = io.BytesIO(content)
        np.lib.format.read_magic(stream)
        actual, is_fortran_order, actual_dtype = np.lib.format.read_array_header_1_0(stream)
        if actual_dtype != np.dtype(dtype).newbyteorder("<") or is_fortran_order:
            raise ValueError(f"{name} is not an array of {np.dtype(dtype)} in C order")
        if len(actual) != len(shape) or any(n not in (None, m) for n, m in zip(shape, actual, strict=True)):
            raise ValueError(f"{name} has the wrong shape, {actual}")
        return np.frombuffer(content, actual_dtype, offset=stream.tell()).reshape(actual)


def _check_type[T](name: str, value: Any, expected_type: type[T]) -> T:
    if not isinstance(value, expected_type):
        raise ValueError(f"{name} is not of type {expected_type.__name__}")
    return value


@contextmanager
def open_archive(path: FilePath) -> Iterator[Record]:
    """Yield the document. Any error in reading it becomes a `DataError` that names `path`."""
    with open(path, "rb") as file:
        try:
            if file.read(2) != b"PK":
                raise UnsupportedFileError(_WRONG_FORMAT)
            with zipfile.ZipFile(file) as archive:
                if _DOCUMENT not in archive.namelist():
                    raise UnsupportedFileError(_WRONG_FORMAT)
                if excess := _describe_excess(sum(member.file_size for member in archive.infolist())):
                    raise UnsupportedFileError(f"would unpack to {excess} It is probably damaged.")
                record = Record(_check_type(_DOCUMENT, json.loads(archive.read(_DOCUMENT)), dict), archive)
                if record.fields.get("format") != "speedirt":
                    raise UnsupportedFileError(_WRONG_FORMAT)
                if (version := record.get("version", int)) > VERSION:
                    raise make_unknown_error(f"format version {version}")
                yield record
        except UnsupportedFileError as reason:
            raise DataError(f"{os.fspath(path)} {reason}") from None
        except _CORRUPTION_ERRORS as error:
            raise DataError(
                f"{os.fspath(path)} is damaged ({str(error).rstrip('.') or 'it ends early'}). "
                "Restore it from a copy, or save the result again."
            ) from error
