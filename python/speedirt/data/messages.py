"""Formatting for error messages and summaries."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from speedirt.errors import DataError


class RowError(DataError):
    """An error in one row. It keeps the row index, so that a block's error can name the row of the file."""

    def __init__(self, row: int | np.integer[Any], suffix: str, prefix: str = "") -> None:
        super().__init__(row, suffix, prefix)
        self.row, self.suffix, self.prefix = int(row), suffix, prefix

    def __str__(self) -> str:
        return f"{self.prefix}{' row' if self.prefix else 'Row'} {self.row + 1} of the responses{self.suffix}"


def format_option(name: str, value: str | None = None) -> str:
    """Format an option as both a Python keyword and a command-line flag."""
    flag = "--" + name.replace("_", "-")
    if value is None:
        return f"{name}= ({flag})"
    if value.isdigit():
        return f"{name}={value} ({flag} {value})"
    return f'{name}="{value}" ({flag} "{value}")'


def format_list(values: Iterable[object], limit: int = 8) -> str:
    """Join the first `limit` values with commas, and count the rest."""
    texts = [str(value) for value in values]
    joined = ", ".join(text if len(text) <= 40 else text[:37] + "..." for text in texts[:limit])
    return joined if len(texts) <= limit else f"{joined} and {len(texts) - limit:,} more"


def format_count(count: int, noun: str) -> str:
    """Format a count with its noun, as in "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_items_hint(example: str = "first:last") -> str:
    return f"Name the item columns, as in {format_option('items', example)}."


BY_POSITION = "by_position=True (--by-position)"
ITEMS_HINT = format_items_hint()
FIELDS_HINT = f"Give each field's character range, as in {format_option('fields', 'id=1-5,answers=7-46')}."
TRANSPOSE_HINT = "If the rows are the items, transpose the table."
