"""Reading responses from a file: all at once, or in blocks with the same inferences.

Blocks take two passes. The first collects the context rows, on which every inference depends: the head of the
file, the sample that `check_blank_pattern` uses, and the first row with each value of each column in each
form. Each block is then scored together with the context rows, by the same code as any table.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speedirt.data.answer_strings import find_string_column, to_code_points
from speedirt.data.arrays import RowIndices, count_codes, transpose_matrix
from speedirt.data.layout import Roles, find_id_column, find_role_columns, make_duplicate_id_error
from speedirt.data.limits import MAX_DISTINCT_VALUES
from speedirt.data.long_format import find_long_columns
from speedirt.data.messages import RowError
from speedirt.data.missing import sample_rows
from speedirt.data.readers.base import FilePath, Reader, concat_blocks
from speedirt.data.readers.detection import open_reader
from speedirt.data.responses import Responses
from speedirt.data.table import HEAD_ROW_COUNT, Table
from speedirt.data.tokens import is_list
from speedirt.errors import DataError

Options = dict[str, Any]  # the keyword arguments of `Responses`


def read(path: FilePath, **options: Any) -> Responses:
    r"""Read responses from delimited or fixed-width text, an Excel workbook, an SPSS file or a Parquet file.

    Args:
        path: The file. Its format is detected from its contents.
        **options: The options of `Responses`, and four more. `encoding`: the text encoding, if it is not
            UTF-8. `sheet`: a worksheet's name, or its number from 1. `fields`: the character ranges of
            fixed-width text, as in "id=1-5,answers=7-46". `skip`: the number of leading lines to skip.

    Returns:
        The scored responses. Print them to see how the file was interpreted.

    Raises:
        DataError: If the file is unreadable, invalid or ambiguous. The message names the file and the cause.

    Examples:
        >>> import pathlib, tempfile
        >>> import speedirt as si
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     path = pathlib.Path(directory, "exam.csv")
        ...     _ = path.write_text("id,q1,q2\n007,A,C\n010,B,C\n")
        ...     data = si.read(path, key="AC")
        >>> data.index.tolist(), data.codes.tolist()
        (['007', '010'], [[1, 1], [0, 1]])
    """
    with _open_file(path, options) as reader:
        return Responses(reader.read_table(), **options)


def read_in_blocks(path: FilePath, *, rows: int = 50_000, **options: Any) -> Iterator[Responses]:
    r"""Read a large file in blocks of examinees. Together the blocks equal the result of `read`.

    Text and Parquet files are streamed twice. Excel, SPSS, long format and pipes are held in memory.

    Args:
        path: The file.
        rows: The maximum number of examinees in a block.
        **options: The options of `read`.

    Yields:
        The responses of consecutive examinees. Every block has the design of the entire file.

    Raises:
        DataError: As `read` does. Some errors, such as a duplicate ID, can follow earlier blocks.
        ValueError: If `rows` is less than 1.

    Examples:
        >>> import pathlib, tempfile
        >>> from speedirt.data import read_in_blocks
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     path = pathlib.Path(directory, "exam.csv")
        ...     _ = path.write_text("q1,q2\n1,0\n0,1\n1,1\n")
        ...     [block.n_examinees for block in read_in_blocks(path, rows=2)]
        [2, 1]
    """
    if rows < 1:
        raise ValueError(f"rows must be at least 1, not {rows}.")
    with _open_file(path, options) as reader:
        if _can_stream(reader, options):
            blocks = _score_blocks(reader, max(rows, HEAD_ROW_COUNT), options)
        else:
            data = Responses(reader.read_table(), **options)
            blocks = iter([(data, np.arange(data.n_examinees))])
        for data, block_rows in blocks:
            for start in range(0, len(block_rows), rows):
                yield data.take(block_rows[start : start + rows])


@contextmanager
def _open_file(path: FilePath, options: dict[str, Any]) -> Iterator[Reader]:
    """Pop the reader's options from `options`, open the file, and prefix error messages with `path`."""
    reader_options = {key: options.pop(key) for key in signature(open_reader).parameters if key in options}
    try:
        yield open_reader(path, **reader_options)
    except DataError as error:
        raise DataError(f"{os.fspath(path)}: {error}") from None


def _can_stream(reader: Reader, options: Options) -> bool:
    """Test whether each row of the file holds all the data of one examinee."""
    is_long = options.get("long") is not None or find_long_columns(
        reader.header, reader.header or [], None, options.get("id")
    )
    return not (is_long or any(map(is_list, _get_roles(options).values())))


def _score_blocks(
    reader: Reader, block_size: int, options: Options
) -> Iterator[tuple[Responses, RowIndices]]:
    """Yield the responses of each block with its context, and the indices of the block's rows in them."""
    context = _collect_context(reader, block_size, options)
    _score_rows(reader, context, options)  # raises most errors before any block is yielded
    table = reader.make_table(context)
    id_column = find_id_column(table, options.get("id"), options.get("items"), _get_roles(options))
    id_hashes = np.empty(0, np.uint64)  # sorted
    string_column = _find_string_column(table, options)
    for block in reader.read_blocks(block_size):
        before, after = context[context.index < block.index[0]], context[context.index > block.index[-1]]
        data = _score_rows(reader, concat_blocks([before, block, after]), options)
        rows = np.arange(len(before), len(before) + len(block))
        if id_column is not None and id_column != string_column:
            hashes = pd.util.hash_array(data.index[rows].to_numpy(object), categorize=False)
            # The stable sort merges two sorted runs in linear time.
            previous, id_hashes = id_hashes, np.sort(np.append(id_hashes, np.sort(hashes)), kind="stable")
            if (id_hashes[1:] == id_hashes[:-1]).any():
                duplicates = data.index[rows][np.isin(hashes, previous)]
                raise make_duplicate_id_error(table.describe_column(id_column), duplicates)
        yield data, rows


def _get_roles(options: Options) -> Roles:
    return {role: options.get(role) for role in ("form", "group", "weights")}


def _find_string_column(table: Table, options: Options) -> int | None:
    answers, id, items = map(options.get, ("answers", "id", "items"))
    return find_string_column(table, answers, id, items, _get_roles(options))


def _score_rows(reader: Reader, frame: pd.DataFrame, options: Options) -> Responses:
    try:
        return Responses(reader.make_table(frame), **options)
    except RowError as error:
        raise RowError(frame.index[error.row], error.suffix, error.prefix) from None


def _collect_context(reader: Reader, block_size: int, options: Options) -> pd.DataFrame:
    # For each column, the forms in which each value has occurred.
    seen: dict[int, dict[object, set[object]]] = defaultdict(lambda: defaultdict(set))
    form_column = string_column = None
    kept: list[pd.DataFrame] = []
    sample: list[pd.DataFrame] = []
    for block in reader.read_blocks(block_size):
        if not kept:
            head = reader.make_table(block)
            form_index = find_role_columns(head, {"form": options.get("form")}).get("form")
            form_column, string_column = (
                j if j is None else head.frame.columns[j]
                for j in (form_index, _find_string_column(head, options))
            )
        form_codes, form_names = (
            (np.zeros(len(block), np.intp), [None])
            if form_column is None
            else _encode_column(block[form_column])
        )
        block_forms = {form_names[k] for k in np.flatnonzero(np.bincount(form_codes))}
        is_kept = np.array(block.index < HEAD_ROW_COUNT)
        columns = [column for name, column in block.items() if name != string_column]
        if string_column is not None:
            points = to_code_points(block[string_column])
            # The length counts as a column, since a block's longest string may be shorter than the file's.
            columns += map(pd.Series, [np.count_nonzero(points, axis=1), *transpose_matrix(points)])
        for j, column in enumerate(columns):
            if len(seen[j]) > MAX_DISTINCT_VALUES:  # not an item, so further values change no inference
                continue
            codes, values = _encode_column(column)
            used_codes = np.flatnonzero(count_codes(codes, len(values)))
            if all(block_forms <= seen[j].get(values[code], set()) for code in used_codes):
                continue
            is_repeat = pd.Series(codes.astype(np.intp) * len(form_names) + form_codes).duplicated()
            for row in np.flatnonzero(~is_repeat).tolist():
                if (form := form_names[form_codes[row]]) not in (seen_forms := seen[j][values[codes[row]]]):
                    seen_forms.add(form)
                    is_kept[row] = True
                if len(seen[j]) > MAX_DISTINCT_VALUES:
                    break
        if is_kept.any():
            kept.append(block[is_kept])
        candidates = concat_blocks([*sample, block.iloc[sample_rows(block.index.to_numpy())]])
        sample = [candidates.iloc[sample_rows(candidates.index.to_numpy())]]
    context = concat_blocks(kept + sample)
    return context[~context.index.duplicated()].sort_index()


def _encode_column(column: "pd.Series[Any]") -> tuple[NDArray[Any], list[object]]:
    """Return codes and the distinct values that they index. Code 0 is the blank."""
    if isinstance(column.array, pd.Categorical):
        return column.array.codes + 1, [None, *column.array.categories.tolist()]
    try:
        codes, values = pd.factorize(column)
    except TypeError:  # unhashable values, such as Parquet's lists
        codes, values = pd.factorize(column.astype(str))
    return codes + 1, [None, *values.tolist()]
