"""The reader of delimited text. pyarrow parses the rows, since pandas takes three times as long."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv

from speedirt.data.arrays import Mask, find_trailing, make_categorical
from speedirt.data.layout import is_id_name
from speedirt.data.limits import check_size
from speedirt.data.messages import FIELDS_HINT, format_count, format_list
from speedirt.data.readers.base import Reader, find_empty_cells
from speedirt.data.readers.header import align_header, find_header
from speedirt.data.readers.text import SNIFF_ROW_COUNT, TextFile, drop_empty_cells, split_rows
from speedirt.data.tokens import to_token
from speedirt.errors import DataError

# pyarrow accepts an unclosed quote. It would absorb a final row of this character, which no input contains.
_SENTINEL = "\0"
_CHUNK_SIZE = 1 << 20  # bytes that pyarrow parses at a time; larger chunks miss the cache


class DelimitedReader(Reader):
    def __init__(self, text: TextFile) -> None:
        self.text, self.separator, self.encoding = text, text.separator, text.encoding
        head = list(islice(text.read_rows(), SNIFF_ROW_COUNT))
        if not head:
            raise DataError("The file is empty.")
        rows = [row for _, row in head]
        title_count, has_header = find_header(rows)
        if not (body := rows[title_count + has_header :]):
            raise DataError("The file has a header but no examinees.")
        width = Counter(map(len, body)).most_common(1)[0][0]
        self.header = align_header(rows[title_count], body, width) if has_header else None
        self.column_count = len(self.header or ()) or width
        check_size(1, self.column_count)
        # Empty rows after a title are skipped, whereas those after a header can be absent examinees.
        self.line_offset = head[title_count][0] - (not has_header) if title_count or has_header else text.skip
        # Mostly unique columns, such as IDs, are slow to build as categoricals.
        self.unique_columns = {
            j for j, cells in enumerate(zip_longest(*body)) if 2 * len(set(cells)) > len(body)
        }
        first_column = next(filter(drop_empty_cells, zip_longest(*body, fillvalue="")))
        self.has_ids = any(map(is_id_name, self.header or ())) or (
            len(set(first_column)) == len(first_column) and any(len(to_token(x)) > 1 for x in first_column)
        )
        self.notes = self.header_notes = (
            *([f"Read the sheet {text.sheet}."] if text.sheet else []),
            *([f"Skipped {format_count(title_count, 'title line')}."] if title_count else []),
            *([] if has_header else ["The file has no header, so its first row is an examinee."]),
        )

    def parse_blocks(self, block_size: int) -> Iterator[pd.DataFrame]:
        """Drop empty rows. Without IDs drop only the trailing ones, so that row indices stay valid."""
        skipped_count = 0
        trailing_rows: list[pd.DataFrame] = []
        for frame in self._read_frames(block_size):
            is_skipped = _find_empty_rows(frame)
            if not self.has_ids:
                is_skipped = find_trailing(is_skipped)
                if not is_skipped.all():
                    yield from trailing_rows
                    skipped_count, trailing_rows = 0, []
                if is_skipped.any():
                    trailing_rows.append(frame[is_skipped])
            skipped_count += int(is_skipped.sum())
            yield frame[~is_skipped] if is_skipped.any() else frame
        if skipped_count:
            self.notes = (*self.header_notes, f"Skipped {format_count(skipped_count, 'empty row')}.")

    def _read_frames(self, block_size: int) -> Iterator[pd.DataFrame]:
        with self.text.file.open_text() as stream:
            line_offset = sum(1 for _ in islice(stream, self.line_offset))
            block = "".join(islice(stream, block_size))
            character_count = len(block)  # reading later blocks by size avoids a string for each line
            while block:
                if '"' in block and block.count('"') % 2:  # extend to the end of a multi-line cell
                    lines = [block]
                    for line in stream:
                        lines.append(line)
                        if line.count('"') % 2:
                            break
                    block = "".join(lines)
                if _SENTINEL in block:
                    raise self.text.file.make_encoding_error()
                if len(frame := self._parse_block(block, line_offset)):
                    yield frame
                line_offset += block.count("\n")
                block = stream.read(character_count - 1) + stream.readline()

    def _parse_block(self, block: str, line_offset: int) -> pd.DataFrame:
        separator, width = self.text.separator, self.column_count
        text = _strip_padding(f"\n{block}\n{separator.join(_SENTINEL * width)}", separator)
        try:
            columns = _parse_columns(text, separator, width, _CHUNK_SIZE)
        except pa.ArrowInvalid:  # a ragged row, or one that is longer than a chunk
            self._check_widths(block, line_offset)
            text = _resize_rows(text, separator, width)
            columns = _parse_columns(text, separator, width, 4 * len(text))
        if columns[-1][-1].as_py() != _SENTINEL:
            raise DataError("The file cannot be read as a table (a quote is never closed).")
        columns = [column[:-1] for column in columns]
        if line_offset == self.line_offset:
            # In long format sorted by item, IDs repeat only after the rows that the constructor saw.
            candidates = self.unique_columns.intersection(range(width))
            self.unique_columns = {j for j in candidates if 2 * len(columns[j].unique()) >= len(columns[j])}
        arrays = (
            pd.Series(column.to_numpy(False), dtype=object)
            if j in self.unique_columns
            else _encode_column(column)
            for j, column in enumerate(columns)
        )
        return pd.DataFrame(dict(enumerate(arrays)), copy=False)

    def _check_widths(self, block: str, line_offset: int) -> None:
        """Reject a row with missing or extra values, since resizing it could shift answers to other items."""
        for line_number, row in split_rows(io.StringIO(block), self.text.separator, line_offset):
            if len(row) < self.column_count or drop_empty_cells(row[self.column_count :]):
                raise DataError(
                    f"Line {line_number} has {format_count(len(row), 'cell')} ({format_list(row, 4)}), but "
                    f"the table has {self.column_count} columns. Give it one cell for each column, empty "
                    "where there is no answer, or remove it."
                    + (f" Or is it fixed-width text? {FIELDS_HINT}" if self.text.may_be_fixed_width else "")
                )


def _parse_columns(text: str, separator: str, width: int, chunk_size: int) -> list[Any]:
    """Parse CSV into an Arrow string array for each column."""
    names = list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        pa.scalar(text, pa.large_string()).as_buffer(),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=chunk_size, column_names=names),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values='"' in text),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
    )
    return [pa.concat_arrays(column.chunks) for column in table.columns]


def _encode_column(strings: Any) -> "pd.Categorical[Any]":
    lengths = pyarrow.compute.binary_length(strings).to_numpy()
    if lengths.max(initial=0) > 1:
        encoded = strings.dictionary_encode()
        return make_categorical(encoded.indices.to_numpy(), encoded.dictionary.to_pylist())
    # Most items have one ASCII character in each cell. Encoding those as integers avoids hashing strings.
    characters = np.zeros(len(lengths), np.uint8)
    characters[lengths == 1] = np.frombuffer(strings.buffers()[2], np.uint8, np.count_nonzero(lengths))
    encoded = pa.array(characters).dictionary_encode()
    categories = [chr(code) if code else "" for code in encoded.dictionary.to_pylist()]
    return make_categorical(encoded.indices.to_numpy(), categories)


def _strip_padding(text: str, separator: str) -> str:
    """Remove the white space that pyarrow would take for data. `text` starts with a newline.

    That is blank lines, spaces before an opening quote and, if spaces separate, repeated and leading ones.
    Other spaces stay, since they can be the blanks of an answer string.
    """
    blank_line = f"[{' \t'.replace(separator, '')}]+$"
    padding, is_padded = "", '"' in text and ' "' in text
    if separator == " ":
        if '"' not in text:  # ten times as fast as the general pattern
            while "  " in text:
                text = text.replace("  ", " ")
            text = re.sub("\n (?=.)", "\n", text)
        padding, is_padded = r"|(?<= ) +|^ +(?=[^ \n])", "  " in text or "\n " in text
    if not (is_padded or re.search(f"\n{blank_line}", text, re.MULTILINE)):
        return text
    quoted_cell = f'(?<![^\n{separator}]) *("(?:[^"]++|"")*+"?)'  # matched whole, so that its contents stay
    return re.sub(f"{quoted_cell}|^{blank_line}{padding}", r"\1", text, flags=re.MULTILINE)


def _resize_rows(text: str, separator: str, width: int) -> str:
    """Pad or truncate every row to `width` cells."""
    rows = filter(None, csv.reader(io.StringIO(text), delimiter=separator))
    output = io.StringIO()
    csv.writer(output, delimiter=separator).writerows(row[:width] + [""] * (width - len(row)) for row in rows)
    return output.getvalue()


def _find_empty_rows(frame: pd.DataFrame) -> Mask:
    is_empty = np.ones(len(frame), np.bool_)
    for name in reversed(frame.columns):  # the ID is the slowest column to test, and is usually first
        is_empty[is_empty] = find_empty_cells(frame[name].array[is_empty])
        if not is_empty.any():
            break
    return is_empty
