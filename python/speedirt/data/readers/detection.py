"""Detection of a file's format from its contents."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from speedirt.data.messages import format_option
from speedirt.data.readers.base import FilePath, InputFile, Reader
from speedirt.data.readers.delimited import DelimitedReader
from speedirt.data.readers.excel import convert_sheet
from speedirt.data.readers.fixed_width import Fields, FixedWidthReader, detect_fixed_width
from speedirt.data.readers.parquet import ParquetReader
from speedirt.data.readers.spss import SpssReader
from speedirt.data.readers.text import TextFile
from speedirt.data.table import DEFAULT_ENCODING, Table
from speedirt.errors import DataError

# A signature is the first four bytes of a file.
_WORKBOOK_SIGNATURES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_READER_BY_SIGNATURE: dict[bytes, Callable[[InputFile], Reader]] = {
    b"PAR1": ParquetReader,
    b"$FL2": SpssReader,
    b"$FL3": SpssReader,
}


def open_reader(
    path: FilePath,
    encoding: str = DEFAULT_ENCODING,
    sheet: str | int | None = None,
    fields: Fields | None = None,
    skip: int = 0,
) -> Reader:
    """Open a file of responses. The options are those of `read`."""
    if not isinstance(skip, int) or skip < 0:
        raise DataError(f"{format_option('skip')} must be a number of lines, not {skip!r}.")
    source = _open_file(path, encoding, "responses", sheet, skip)
    if isinstance(source, TextFile) and not source.sheet:
        if fields is not None:
            return FixedWidthReader.from_fields(source, fields)
        return detect_fixed_width(source) or DelimitedReader(source)
    if fields is not None:
        raise DataError(f"{format_option('fields')} is for fixed-width text, which this file is not.")
    if skip and not isinstance(source, TextFile):
        raise DataError(f"{format_option('skip')} is for text and Excel files, which this file is not.")
    return DelimitedReader(source) if isinstance(source, TextFile) else source


def read_order_table(path: FilePath, encoding: str) -> Table:
    source = _open_file(path, encoding, "order")
    return (DelimitedReader(source) if isinstance(source, TextFile) else source).read_table()


def read_key_rows(path: FilePath, encoding: str) -> list[list[Any]]:
    """Read every row, with no header detection, since keys have their own layouts."""
    source = _open_file(path, encoding, "key")
    if isinstance(source, TextFile):
        return [row for _, row in source.read_rows()]
    return [source.header or [], *source.read_table().frame.to_numpy(object).tolist()]


def _open_file(
    path: FilePath, encoding: str, content: str, sheet: str | int | None = None, skip: int = 0
) -> TextFile | Reader:
    file = InputFile(Path(path).expanduser(), encoding)
    with file.open_binary() as stream:
        signature = stream.read(4)
    if signature in _WORKBOOK_SIGNATURES:
        sheet_name, csv_bytes = convert_sheet(file, sheet, content)
        return TextFile(InputFile(csv_bytes), skip, sheet_name, encoding)
    if sheet is not None:
        raise DataError(f"{format_option('sheet')} is for Excel workbooks, which this file is not.")
    reader = _READER_BY_SIGNATURE.get(signature)
    return reader(file) if reader else TextFile(file, skip, None, encoding)
