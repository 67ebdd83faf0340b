"""The common representation of every kind of input table."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speedirt.data.arrays import ByteArray, RowIndices
from speedirt.data.item_column import ItemColumn, pack_matrix
from speedirt.data.limits import check_size
from speedirt.data.messages import format_list
from speedirt.data.tokens import is_list
from speedirt.errors import DataError

DEFAULT_ENCODING = "utf-8-sig"
HEAD_ROW_COUNT = 1000  # the rows from which a column's role is inferred
MAX_ANSWER_VALUES = 12  # distinct options and missing-value codes in a typical item's column
_EXPECTED_SHAPE = "The responses must be a table with a row for each examinee and a column for each item"


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    header: list[str] | None
    array: NDArray[Any] | None = None  # the matrix that `frame` views, with its mask
    notes: tuple[str, ...] = ()  # for the summary
    encoding: str = DEFAULT_ENCODING  # of the key and order files
    separator: str | None = None  # None unless the source is text
    file_rows: RowIndices | None = None  # each row's index in the file, which may have more rows
    is_fixed_width: bool = False  # if so, answer strings start at the first item
    is_from_file: bool = False  # if so, an unordered categorical is only a compact encoding
    has_default_names: bool = False  # whether the header's item names were generated
    user_missing: Mapping[int, dict[str, str]] = field(default_factory=dict)  # by column, as in `ItemColumn`

    def __post_init__(self) -> None:
        if self.frame.empty:
            missing = "columns" if len(self.frame) else "examinees"
            raise DataError(f"{_EXPECTED_SHAPE}, but it has no {missing}.")

    @property
    def headings(self) -> list[str]:
        """The header, or an empty name for each column if there is none."""
        return self.header or [""] * self.frame.shape[1]

    @cached_property
    def names(self) -> list[str]:
        """The headings, with default item names for the empty ones."""
        defaults = make_item_names(self.frame.shape[1])
        return [name or default for name, default in zip(self.headings, defaults, strict=True)]

    def describe_column(self, column: int) -> str:
        return (self.header[column] if self.header else "") or f"column {column + 1}"

    def replace_columns(
        self, kept: list[int], items: "dict[str, pd.Series[Any]]", consumed: list[int], notes: list[str]
    ) -> Table:
        """Return the `kept` columns, then `items`, which take their values from column `consumed[0]`."""
        if unused := [self.describe_column(j) for j in range(len(self.names)) if j not in kept + consumed]:
            notes = [*notes, f"Columns not used: {format_list(unused)}."]
        columns = [*map(self.get_series, kept), *items.values()]
        sources = kept + consumed[:1] * len(items)
        return replace(
            self,
            frame=pd.DataFrame(dict(enumerate(columns)), copy=False),
            header=[*map(self.describe_column, kept), *items],
            array=None,
            notes=(*self.notes, *notes),
            is_fixed_width=False,
            user_missing={k: self.user_missing[j] for k, j in enumerate(sources) if j in self.user_missing},
        )

    def get_series(self, column: int) -> "pd.Series[Any]":
        series = self.frame.iloc[:, column]
        if isinstance(self.array, np.ma.MaskedArray):
            return series.astype(object).mask(np.ma.getmaskarray(self.array[:, column]))
        return series

    def decode_series(self, column: int) -> "pd.Series[Any]":
        """Return a column that is categorical only if the user's own data were."""
        series = self.get_series(column)
        is_encoded = self.is_from_file and not getattr(series.dtype, "ordered", True)
        return series.astype(object) if is_encoded else series

    def encode_item(self, column: int, name: str) -> ItemColumn:
        if self._packed is not None:
            return ItemColumn.from_packed(name, self._packed[column])
        item = ItemColumn.from_series(name, self.get_series(column))
        return replace(item, user_missing=self.user_missing.get(column, {}))

    @cached_property
    def _packed(self) -> ByteArray | None:
        # One pass over a row-major matrix is several times faster than one pass for each column.
        return None if self.array is None else pack_matrix(self.array)


def make_item_names(count: int) -> list[str]:
    return [f"item{position}" for position in range(1, count + 1)]


def as_pandas(table: Any) -> Any:
    """Convert a polars or Arrow object for pandas, and return any other object unchanged."""
    library = type(table).__module__.partition(".")[0]
    if library == "polars" and hasattr(table, "collect_schema"):
        # Column by column, so that only an Enum becomes a categorical and sets the order of groups.
        frame = table.lazy().collect()
        check_size(*frame.shape)
        return pd.DataFrame({column.name: as_pandas(column) for column in frame}, copy=False)
    if library == "polars":
        order = table.dtype.categories.to_list() if type(table.dtype).__name__ == "Enum" else None
        return table.to_numpy() if order is None else pd.Categorical(table.to_numpy(), order)
    return table.to_pandas() if library == "pyarrow" else table


def as_table(table: object) -> Table:
    if isinstance(table, Table):
        return table
    table = as_pandas(table)
    if isinstance(table, str | os.PathLike):
        raise DataError(f"{_EXPECTED_SHAPE}. To read a file, use read({str(table)!r}).")
    if isinstance(table, Mapping) or (isinstance(table, np.ndarray) and table.dtype.names):
        try:
            table = pd.DataFrame(table)
        except ValueError as error:
            raise DataError(f"{_EXPECTED_SHAPE} ({error}).") from None
    elif isinstance(table, list | tuple):
        table = _convert_rows(table)
    if len(shape := getattr(table, "shape", ())) == 2:
        check_size(*shape)
    if isinstance(table, pd.DataFrame):
        has_header = not table.columns.equals(pd.RangeIndex(table.shape[1]))
        return Table(table, list(map(_format_heading, table.columns)) if has_header else None)
    array = np.asanyarray(table)
    if array.ndim != 2:
        raise DataError(f"{_EXPECTED_SHAPE}, not a {type(table).__name__} of shape {array.shape}.")
    if array.dtype.kind == "c" and not array.imag.any():
        array = array.real
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    return Table(pd.DataFrame(np.asarray(array), copy=False), None, array)


def _convert_rows(rows: list[Any] | tuple[Any, ...]) -> pd.DataFrame:
    for number, row in enumerate(rows, 1):
        if not is_list(row):
            raise DataError(f"{_EXPECTED_SHAPE}, but row {number} is the single value {row!r}.")
        if len(row) != len(rows[0]):
            raise DataError(f"Row {number} has {len(row)} cells, but row 1 has {len(rows[0])}.")
    return pd.DataFrame(list(rows))


def _format_heading(name: object) -> str:
    text = "_".join(map(str, name)) if isinstance(name, tuple) else str(name).strip()
    return "" if text.startswith("Unnamed: ") else text  # pandas' name for an empty header cell
