"""The interface of a reader: a file as blocks of rows, which can be iterated more than once."""

import io
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO, TextIO

import numpy as np
import pandas as pd

from speedirt.data.arrays import Mask, make_categorical, map_codes
from speedirt.data.limits import check_size
from speedirt.data.messages import format_count, format_option
from speedirt.data.table import DEFAULT_ENCODING, Table
from speedirt.errors import DataError

FilePath = str | os.PathLike[str]

_BLOCK_CELL_COUNT = 4_000_000
_MAX_BLOCK_ROW_COUNT = 100_000


class InputFile:
    """A file or buffer that can be reopened. The contents of a pipe are buffered in memory."""

    def __init__(self, source: Path | bytes, encoding: str = "utf-8") -> None:
        self.source, self.encoding = source, encoding
        if isinstance(source, Path) and not source.is_file():
            with self.open_binary() as stream:
                self.source = stream.read()

    @contextmanager
    def open_binary(self) -> Iterator[BinaryIO]:
        source = self.source
        try:
            with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as stream:
                yield stream
        except OSError as error:
            raise DataError(f"The file cannot be read: {error.strerror or error}.") from None

    @contextmanager
    def open_text(self) -> Iterator[TextIO]:
        with self.open_binary() as stream:
            try:
                text = io.TextIOWrapper(stream, self.encoding)
            except LookupError:
                raise DataError(
                    f"{format_option('encoding')} is no known encoding: {self.encoding}."
                ) from None
            try:
                with text:
                    yield text
            except UnicodeError:
                raise self.make_encoding_error() from None

    def make_encoding_error(self) -> DataError:
        return DataError(
            f"The file is not {self.encoding.removesuffix('-sig')} text. Save it as CSV in UTF-8, or name "
            f"its encoding, such as {format_option('encoding', 'cp1252')} or utf-16."
        )


@contextmanager
def use_library(module_name: str, file_type: str) -> Iterator[ModuleType]:
    """Import the library that reads `file_type`, and convert its exceptions to `DataError`."""
    package = module_name.partition(".")[0].replace("_", "-")
    try:
        module = import_module(module_name)
    except ImportError:
        raise DataError(f"Reading {file_type} needs {package}. Install it: pip install {package}") from None
    try:
        yield module
    except DataError, MemoryError:
        raise
    except Exception as error:  # a corrupt file can raise any exception
        message = f"The file cannot be read as {file_type}: {error}. Save it again, or as CSV."
        raise DataError(message) from error


class Reader(ABC):
    """A subclass sets the header in its constructor, and parses the rows on demand."""

    header: list[str] | None
    column_count: int
    row_count = 0  # if the file's metadata give it
    # As in `Table`:
    notes: tuple[str, ...] = ()
    encoding = DEFAULT_ENCODING
    separator: str | None = None
    is_fixed_width = False
    user_missing: Mapping[int, dict[str, str]] = frozendict()

    @abstractmethod
    def parse_blocks(self, block_size: int) -> Iterator[pd.DataFrame]:
        """Yield about `block_size` rows at a time, in columns numbered from 0."""

    def read_blocks(self, block_size: int) -> Iterator[pd.DataFrame]:
        """Yield the non-empty blocks, indexed by row of the file."""
        start = 0
        for block in self.parse_blocks(block_size):
            if len(block):
                yield block.set_axis(pd.RangeIndex(start, start + len(block)))
                start += len(block)
        if not start:
            raise DataError("The file has a header but no examinees.")

    def read_table(self) -> Table:
        check_size(self.row_count, self.column_count)
        block_size = max(1, min(_MAX_BLOCK_ROW_COUNT, _BLOCK_CELL_COUNT // max(1, self.column_count)))
        blocks = []
        for block in self.read_blocks(block_size):
            check_size(block.index[-1] + 1, self.column_count)
            blocks.append(block)
        return self.make_table(concat_blocks(blocks))

    def make_table(self, frame: pd.DataFrame) -> Table:
        """Wrap rows from `read_blocks`. The empty columns of a text file are dropped."""
        header, notes = self.header, self.notes
        if self.separator and len(used := _find_used_columns(frame, header)) < self.column_count:
            notes += (f"Skipped {format_count(self.column_count - len(used), 'empty column')}.",)
            frame, header = frame.iloc[:, used], header and [header[j] for j in used]
        return Table(
            frame,
            header,
            notes=notes,
            encoding=self.encoding,
            separator=self.separator,
            file_rows=frame.index.to_numpy(),
            is_fixed_width=self.is_fixed_width,
            is_from_file=True,
            user_missing=self.user_missing,
        )


def concat_blocks(blocks: list[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate like `pd.concat`, but keep categorical columns categorical."""
    first, *rest = blocks
    if not rest:
        return first
    columns = {}
    for name in first:
        pieces = [block[name] for block in blocks]
        is_categorical = isinstance(pieces[0].dtype, pd.CategoricalDtype)
        columns[name] = _concat_encoded(pieces) if is_categorical else pd.concat(pieces, ignore_index=True)
    return pd.DataFrame(columns, copy=False).set_axis(first.index.append([block.index for block in rest]))


def _concat_encoded(pieces: list[Any]) -> "pd.Categorical[Any]":
    indices: dict[object, int] = {}
    codes = []
    for piece in pieces:
        lookup = [indices.setdefault(value, len(indices)) for value in piece.dtype.categories.tolist()]
        dtype = np.min_scalar_type(-len(indices) - 1)
        codes.append(map_codes(np.array([*lookup, -1], dtype), piece.array.codes))
    result = make_categorical(np.concatenate(codes), list(indices))
    return result.as_ordered() if pieces[0].dtype.ordered else result


def find_empty_cells(texts: Any) -> Mask:
    if isinstance(texts, pd.Categorical):
        return map_codes(find_empty_cells(texts.categories), texts.codes)
    return np.array([not text or text.isspace() for text in texts.tolist()], np.bool_)


def _find_used_columns(frame: pd.DataFrame, header: list[str] | None) -> list[int]:
    """Without a header, an empty column between used ones is an item that nobody answered."""
    used = [
        j
        for j in range(frame.shape[1])
        if (header and header[j]) or not find_empty_cells(frame[j].array).all()
    ]
    return used if header or not used else list(range(used[0], used[-1] + 1))
