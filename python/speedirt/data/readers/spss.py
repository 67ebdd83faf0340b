"""The reader of SPSS files."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from speedirt.data.arrays import make_categorical
from speedirt.data.limits import check_size
from speedirt.data.readers.base import InputFile, Reader, use_library
from speedirt.data.table import HEAD_ROW_COUNT
from speedirt.data.tokens import to_token


class SpssReader(Reader):
    def __init__(self, file: InputFile) -> None:
        self.encoding = file.encoding
        with use_library("pyreadstat", "an SPSS file") as pyreadstat:
            with file.open_binary() as stream:
                _, metadata = pyreadstat.read_sav(stream, metadataonly=True)
            check_size(metadata.number_rows or 0, metadata.number_columns)
            with file.open_binary() as stream:
                values, metadata = pyreadstat.read_sav(stream, user_missing=True, output_format="dict")
        self.header, self.column_count = list(values), len(values)
        self.user_missing, columns = {}, {}
        for j, name in enumerate(self.header):
            is_text = metadata.readstat_variable_types[name] == "string"
            cells = _convert_text(values.pop(name)) if is_text else pd.Series(values.pop(name))
            labels = metadata.variable_value_labels.get(name, {})
            self.user_missing[j] = {
                to_token(value): labels.get(value, "")
                for bounds in metadata.missing_ranges.get(name, ())
                for value in [*cells.dropna().unique(), *labels]
                if bounds["lo"] <= value <= bounds["hi"] and to_token(value)
            }
            columns[j] = _apply_format(cells, metadata.original_variable_types[name])
        self.frame = pd.DataFrame(columns, copy=False)

    def parse_blocks(self, block_size: int) -> Iterator[pd.DataFrame]:
        return (self.frame.iloc[k : k + block_size] for k in range(0, len(self.frame), block_size))


def _convert_text(cells: list[str]) -> "pd.Series[Any]":
    """Dictionary-encode the column unless its values are mostly unique."""
    series = pd.Series(cells, dtype=object)
    if 2 * len(set(head := cells[:HEAD_ROW_COUNT])) > len(head):
        return series
    codes, values = pd.factorize(series)
    return pd.Series(make_categorical(codes, values.tolist()))


def _apply_format(cells: "pd.Series[Any]", print_format: str) -> "pd.Series[Any]":
    """Restore integers, which SPSS stores as doubles, and the leading zeros of a format such as N5."""
    if cells.dtype.kind != "f" or not ((cells == np.floor(cells)) & (cells.abs() < 2**53)).all():
        return cells
    integers = cells.astype(np.int64)
    if print_format.startswith("N") and (width := print_format[1:].partition(".")[0]).isdigit():
        return integers.astype(str).str.zfill(int(width))
    return integers
