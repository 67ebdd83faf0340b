"""Line access and separator detection, shared by the delimited and fixed-width readers."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from speedirt.data.readers.base import InputFile
from speedirt.data.table import HEAD_ROW_COUNT
from speedirt.errors import DataError

Row = list[str]

SNIFF_ROW_COUNT = 100  # the rows from which the separator and the header are inferred


class TextFile:
    """The lines of a file after the first `skip`. `sheet` names the worksheet that it holds, if any."""

    def __init__(self, file: InputFile, skip: int, sheet: str | None, encoding: str) -> None:
        self.file, self.skip, self.sheet, self.encoding = file, skip, sheet, encoding
        with file.open_text() as stream:
            self.head = list(islice(stream, skip, skip + HEAD_ROW_COUNT))
        if any("\0" in line for line in self.head):
            raise file.make_encoding_error()
        # Ties go to the earlier separator. The comma is late because it is also a decimal mark.
        counts = {separator: self._count_regular_rows(separator) for separator in ("," if sheet else "\t;,|")}
        self.separator = max(counts, key=counts.__getitem__)
        self.may_be_fixed_width = not (sheet or counts[self.separator])
        if self.may_be_fixed_width and self._count_regular_rows(" "):
            self.separator = " "

    def read_rows(self) -> Iterator[tuple[int, Row]]:
        with self.file.open_text() as stream:
            yield from split_rows(islice(stream, self.skip, None), self.separator, self.skip)

    def _count_regular_rows(self, separator: str) -> int:
        """Count the first rows that have the modal number of cells, or return 0 if that number is 1."""
        widths = Counter(len(row) for _, row in islice(split_rows(self.head, separator), SNIFF_ROW_COUNT))
        width, row_count = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
        return row_count if width > 1 else 0


def split_rows(lines: Iterable[str], separator: str, line_offset: int = 0) -> Iterator[tuple[int, Row]]:
    """Yield each non-empty row with the number of its last line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield line_offset + reader.line_num, row
    except csv.Error as error:
        line_number = line_offset + reader.line_num
        raise DataError(f"Line {line_number} cannot be read ({error}). Is a quote unclosed?") from None


def drop_empty_cells(row: Iterable[str]) -> Row:
    return [cell.strip() for cell in row if cell.strip()]
