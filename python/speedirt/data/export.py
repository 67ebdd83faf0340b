"""Atomic file output, and CSV that a spreadsheet opens without evaluating the user's text."""

import csv
import io
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv

from speedirt.data.arrays import ByteArray
from speedirt.data.design import Design
from speedirt.data.labels import Labels
from speedirt.data.metadata import ExamineeMetadata
from speedirt.data.readers.base import FilePath
from speedirt.parallel import map_in_order

# The text of each `ResponseStatus`, by the option `unanswered`.
_STATUS_TEXTS = {
    "wrong": ["0", "1", "0", "", "0"],
    "skip": ["0", "1", "", "", ""],
    "model": ["0", "1", "9", "", "6"],
}
_FORMULA_PREFIXES = "=", "+", "-", "@"
_BATCH_CELL_COUNT = 200_000
_MIN_BATCH_SIZE = 1000  # rows; pyarrow has a fixed cost for each column of each batch


@contextmanager
def replace_atomically(path: FilePath) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block raises no exception.

    A device, pipe or file descriptor cannot be replaced, so its own path is yielded.
    """
    expanded = temporary = Path(path).expanduser()
    try:
        if (expanded.exists() and not expanded.is_file()) or _is_descriptor(expanded):
            yield expanded
            return
        target = Path(os.path.realpath(expanded))
        if target.exists():
            os.close(os.open(target, os.O_WRONLY))  # raises if the file is read-only
        temporary = target.with_name(f".{secrets.token_hex(8)}{expanded.suffix}")
        temporary.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        try:
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        if error.errno is None or str(error.filename or temporary) != str(temporary):
            raise
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None


def _is_descriptor(path: Path) -> bool:
    """Test for a path such as /dev/stdout, which resolves to a regular file under shell redirection."""
    return path.parent.name == "fd" or (path.is_symlink() and path.readlink().parent.name == "fd")


def write_table(
    table: pd.DataFrame | Iterable[pd.DataFrame], path: FilePath, threads: int | None = 1
) -> None:
    """Write a table with its index, or consecutive blocks of one, as CSV."""
    with replace_atomically(path) as temporary, open(temporary, "wb") as file:
        for number, block in enumerate([table] if isinstance(table, pd.DataFrame) else table):
            levels = range(block.index.nlevels)
            if not number:
                header = [block.index.names[k] or (f"row_{k + 1}" if levels[1:] else "row") for k in levels]
                # Two column levels, as in plausible values, become theta_1, theta_2 and so on.
                header += ["_".join(map(str, name)) if isinstance(name, tuple) else name for name in block]
                file.write(_format_quoted_rows([map(_escape_formula, header)]))
            columns = [*map(block.index.get_level_values, levels), *(column for _, column in block.items())]
            _write_rows(file, [column.array for column in columns], threads)


def write_responses(
    path: FilePath, statuses: ByteArray, design: Design, metadata: ExamineeMetadata, unanswered: str
) -> None:
    index = metadata.index
    has_ids = index.name is not None or not index.equals(pd.RangeIndex(len(index)))
    levels = [index.get_level_values(k) for k in range(index.nlevels)] if has_ids else []
    header, columns = [level.name or "id" for level in levels], [level.array for level in levels]
    forms = Labels(tuple(form.name for form in design.forms), metadata.form_of)
    labels = {"form": forms, "group": Labels(design.groups, metadata.group_of)}
    extras: dict[str, Any] = {name: each.to_numpy() for name, each in labels.items() if any(each.names)}
    if metadata.weights is not None:
        extras["weight"] = metadata.weights
    for heading, values in extras.items():
        while heading in header or heading in design.items:
            heading += "_"
        header.append(heading)
        columns.append(pd.Index(values).array)
    texts = pa.array(_STATUS_TEXTS[unanswered])
    items = [pa.DictionaryArray.from_arrays(item, texts, safe=False) for item in statuses]
    with replace_atomically(path) as temporary, open(temporary, "wb") as file:
        file.write(_format_quoted_rows([map(_escape_formula, [*header, *design.items])]))
        _write_rows(file, columns + items)


def _write_rows(file: BinaryIO, columns: list[Any], threads: int | None = 1) -> None:
    batch_size = max(_MIN_BATCH_SIZE, _BATCH_CELL_COUNT // len(columns))

    def format_batch(start: int) -> bytes:
        return _format_rows([_format_column(column[start : start + batch_size]) for column in columns])

    starts = range(0, len(columns[0]), batch_size)
    file.writelines(
        map(format_batch, starts) if threads == 1 else map_in_order(format_batch, starts, None, threads)
    )


def _format_rows(columns: Sequence[Any]) -> bytes:
    """Join Arrow string arrays into lines of CSV, quoting only the cells that need it.

    pyarrow is several times as fast as the csv module, but quotes either every string or none.
    """
    if len(columns) > 1:  # in a single column, an empty cell needs quotes
        with suppress(pa.ArrowInvalid):  # a cell needs quotes
            options = pyarrow.csv.WriteOptions(include_header=False, eol=os.linesep, quoting_style="none")
            pyarrow.csv.write_csv(pa.table(columns, [""] * len(columns)), output := io.BytesIO(), options)
            return output.getvalue()
    return _format_quoted_rows(zip(*(column.to_pylist() for column in columns), strict=True))


def _format_quoted_rows(rows: Iterable[Iterable[str]]) -> bytes:
    csv.writer(output := io.StringIO(), lineterminator=os.linesep).writerows(rows)
    return output.getvalue().encode()


def _format_column(column: Any) -> Any:
    """Convert a pandas or Arrow array to Arrow strings. A float is written as by `repr`, and NaN as empty."""
    if isinstance(column, pa.DictionaryArray):
        return column.dictionary_decode()
    if column.dtype.kind == "f":
        values = column.to_numpy(float, na_value=np.nan)
        # pyarrow writes the same digits as `repr`, but drops ".0" and switches to exponents at other sizes.
        differs = (values == np.floor(values)) | (np.abs(values) < 1e-4) | (np.abs(values) >= 1e10)
        texts = pa.array(values, from_pandas=True).cast(pa.string())
        corrections = pa.array(map(repr, values[differs].tolist()), pa.string())
        return pyarrow.compute.replace_with_mask(texts, pa.array(differs), corrections)
    is_text = isinstance(column.dtype, pd.StringDtype)
    if is_text and not pd.Series(column).str.lstrip().str.startswith(_FORMULA_PREFIXES).any():
        return pa.array(column)
    cells = np.where(column.isna(), "", column.to_numpy(object)).tolist()
    return pa.array(list(map(str if column.dtype.kind in "biumM" else _escape_formula, cells)), pa.string())


def _escape_formula(value: object) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_PREFIXES)
    return f"'{value}" if is_formula else str(value)
