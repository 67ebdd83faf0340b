"""Each examinee's ID, form, group and weight: parsing, and the round trip through `Responses.outcomes`."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from speedirt.data.arrays import ByteArray, Indices, Mask, RowIndices
from speedirt.data.codes import RIGHT
from speedirt.data.design import Design
from speedirt.data.labels import Labels, encode_labels
from speedirt.data.layout import Layout
from speedirt.data.messages import RowError, format_count, format_option
from speedirt.data.table import Table, as_pandas
from speedirt.data.tokens import is_list, to_label, to_token
from speedirt.errors import DataError

Weights = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class ExamineeMetadata:
    """The attributes of `Responses` with these names."""

    index: pd.Index
    form_of: Indices
    group_of: Indices
    weights: Weights | None = None
    weight_kind: str | None = None

    def take(self, rows: RowIndices) -> Self:
        return replace(
            self,
            index=self.index[rows],
            form_of=self.form_of[rows],
            group_of=self.group_of[rows],
            weights=None if self.weights is None else self.weights[rows],
        )


@dataclass(frozen=True, eq=False)
class OutcomeSource:
    """The data from which a table of outcomes was made, stored in its `attrs`."""

    design: Design
    metadata: ExamineeMetadata
    statuses: ByteArray

    def __deepcopy__(self, memo: object) -> Self:
        return self  # pandas copies `attrs` at every operation

    def align_with(self, layout: Layout, statuses: ByteArray) -> tuple[Design, ExamineeMetadata]:
        """Return the design and metadata of the rows and items that the table still has."""
        design, index = self.design.on(list(layout.items)), self.metadata.index
        if len(design.forms) == len(design.groups) == 1 and self.metadata.weights is None:
            zeros = np.zeros(len(layout.index), np.int32)
            return design, ExamineeMetadata(layout.index, zeros, zeros)
        rows = np.arange(len(layout.index))
        if not layout.index.equals(index):
            rows = index.get_indexer(layout.index) if index.is_unique else np.full_like(rows, -1)
        # After sorting and `reset_index`, the labels are valid but belong to other examinees.
        original = dict(zip(self.design.items, self.statuses, strict=True))
        if (rows < 0).any() or any(
            ((original[name][rows] == RIGHT) != (item == RIGHT)).any()
            for name, item in zip(design.items, statuses, strict=True)
        ):
            raise DataError(
                "The row labels or right answers of these outcomes have changed, so their booklets, groups "
                "and weights cannot be matched to them. Select rows with Responses.take, or call "
                ".attrs.clear() on the table and give the design again."
            )
        return design, self.metadata.take(rows)


def get_role_values(table: Table, layout: Layout, role: str, option: Any) -> "pd.Series[Any] | None":
    """Resolve the option `form`, `group` or `weights`: a column name, or a value for each row."""
    if option is None:
        return None
    if (column := layout.role_columns.get(role)) is not None:
        values = table.decode_series(column)
        if role == "weights" and (user_missing := table.user_missing.get(column)):
            return values.mask(values.map(to_token).isin(user_missing))
        return values
    if not is_list(option):
        return pd.Series(table.frame.index.get_level_values(option))
    if isinstance(option, dict | set | frozenset) or getattr(option, "ndim", 1) != 1:
        raise DataError(f"{format_option(role)} must be a column name, or a sequence of row values.")
    values = pd.Series(as_pandas(option))
    if isinstance(option, pd.Series) and option.index.is_unique:
        for index in table.frame.index, layout.index:
            # Default row numbers can be among the labels of a series of another length by coincidence.
            is_coincidence = isinstance(index, pd.RangeIndex) and len(index) != len(option)
            if index.equals(option.index) or (index.isin(option.index).all() and not is_coincidence):
                return values.reindex(index)
    if len(values) != len(layout.index):
        raise DataError(
            f"{format_option(role)} has {format_count(len(values), 'value')}, but there are "
            f"{format_count(len(layout.index), 'examinee')}. Give one for each row, or name a column."
        )
    return values


def get_role_labels(table: Table, layout: Layout, role: str, option: object) -> Labels | None:
    values = get_role_values(table, layout, role, option)
    return None if values is None else encode_labels(values, format_option(role))


def as_indices(values: ArrayLike | None, row_count: int, stop: int, name: str) -> Indices:
    """Validate the argument `name`: an integer in `range(stop)` for each row. None means all 0."""
    indices = np.zeros(row_count, np.int32) if values is None else np.asarray(values)
    is_vector = indices.shape == (row_count,) and indices.dtype.kind in "iu"
    if not is_vector or indices.min() < 0 or indices.max() >= stop:
        raise DataError(
            f"{name} needs an integer from 0 to {stop - 1} for each of {format_count(row_count, 'row')}."
        )
    return indices.astype(np.int32)


def parse_weights(
    values: "pd.Series[Any] | None", weight_kind: str | None, separator: str | None
) -> tuple[Weights | None, str | None]:
    """Return the weights and their kind. `separator` is that of the source file, if any."""
    kind_option, option = format_option("weight_kind"), format_option("weights")
    if weight_kind not in (None, "frequency", "sampling"):
        raise DataError(f'{kind_option} must be "frequency" or "sampling", not {weight_kind!r}.')
    if values is None:
        if weight_kind:
            raise DataError(f"{kind_option} needs weights. Name them with {option}.")
        return None, None

    def check_rows(is_invalid: Mask, hint: str) -> None:
        if is_invalid.any():
            row = int(is_invalid.argmax())
            raise RowError(
                row, f" is {to_label(values.iloc[row]) or 'blank'}. {hint}", prefix="The weight in"
            )

    if values.dtype.kind in "biuf":
        weights = values.to_numpy(np.float64, copy=True, na_value=np.nan)
    else:
        text = values.astype(str).fillna("").str.strip()
        has_comma = text.str.contains(",", regex=False).to_numpy(np.bool_)
        if separator != ";" and text[has_comma].str.fullmatch(r"[1-9]\d{0,2},\d{3}").all():
            check_rows(has_comma, "The comma could mark decimals or thousands. Write weights without commas.")
        text = text.str.replace(",", ".", regex=False)
        # `to_numeric` only identifies the numbers, since its conversion can be wrong in the last digit.
        weights = text.where(pd.to_numeric(text, errors="coerce").notna(), "nan").to_numpy().astype(float)
    is_valid = np.isfinite(weights) & (weights >= 0)
    check_rows(~is_valid, f"Each row needs a number of 0 or more in {option}; 0 excludes the row.")
    if not weights.any():
        raise DataError(f"Every weight is 0, which leaves no examinees. Check {option}.")
    is_fractional = weights != np.floor(weights)
    if weight_kind == "frequency":
        sampling = format_option("weight_kind", "sampling")
        check_rows(is_fractional, f"Frequency weights must be integers. Correct it, or give {sampling}.")
    return weights, weight_kind or ("sampling" if is_fractional.any() else "frequency")
