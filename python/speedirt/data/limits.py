"""Size limits. Each is checked before the memory that it guards is allocated."""

from speedirt._core import LIMITS
from speedirt.data.messages import TRANSPOSE_HINT
from speedirt.errors import DataError

MAX_EXAMINEES = LIMITS["examinees"]
MAX_CELLS = LIMITS["cells"]
MAX_FORM_ITEMS = LIMITS["items_on_form"]
MAX_POSITION = LIMITS["positions"]
MAX_COLUMNS = 100_000
MAX_DISTINCT_VALUES = 10_000  # in one item's column


def check_size(row_count: int, column_count: int) -> None:
    if column_count > MAX_COLUMNS:
        raise DataError(
            f"The table has {column_count:,} columns, and the limit is {MAX_COLUMNS:,}. {TRANSPOSE_HINT}"
        )
    cell_count = int(row_count) * column_count
    for count, limit, unit in (row_count, MAX_EXAMINEES, "rows"), (cell_count, MAX_CELLS, "cells"):
        if count > limit:
            raise DataError(
                f"The table has at least {count:,} {unit}, and the limit is {limit:,}. Fit a sample of the "
                "examinees, and apply that calibration to the whole file with `speedirt score`."
            )
