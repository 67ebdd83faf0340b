"""Splitting a column of answer strings, one character for each item, into item columns."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speedirt.data.arrays import Mask, make_categorical, map_codes, transpose_matrix
from speedirt.data.layout import Roles, find_id_column, list_metadata_columns
from speedirt.data.limits import check_size
from speedirt.data.messages import RowError, format_count, format_option
from speedirt.data.selection import Items, find_column
from speedirt.data.table import HEAD_ROW_COUNT, MAX_ANSWER_VALUES, Table, make_item_names
from speedirt.data.tokens import BLANK, normalize_name, to_token
from speedirt.errors import DataError

_NAME = re.compile(r"(raw|item|scored)?(answers?|responses?|resps?|pattern|string)(string|pattern|vector)?")
_SINGLE_VALUE = re.compile(r"-?\d{1,2}([.,]\d+)?|TRUE|FALSE|YES|NO|RIGHT|WRONG|OMITTED")
_EXPORT_HINT = "Export the file again, with the column as text."


def are_answer_strings(cells: list[Any]) -> bool:
    """Test whether the cells could have one character for each item, and are not words or measurements."""
    texts = [cell.strip().upper() for cell in cells if isinstance(cell, str) and to_token(cell) != BLANK]
    return (
        max(map(len, texts), default=0) >= 3
        and len(set().union(*texts) - set(" .*-_?")) <= MAX_ANSWER_VALUES + 4
        and not all(map(_SINGLE_VALUE.fullmatch, texts))
    )


def find_string_column(table: Table, answers: object, id: object, items: Items, roles: Roles) -> int | None:
    """Find the column that `answers` names, or that has a conventional name, or is the only candidate."""
    names = table.names
    if answers is not None:
        return find_column(str(answers), names, "answers")
    if table.is_fixed_width:
        return names.index("answers")
    if table.array is not None and table.array.dtype.kind in "biuf":
        return None
    candidates = [j for j, name in enumerate(names) if _NAME.fullmatch(normalize_name(name))]
    if not candidates and len(names) <= len(roles) + 2:
        metadata_columns = list_metadata_columns(table, find_id_column(table, id, items, roles), roles)
        candidates = [j for j in range(len(names)) if j not in metadata_columns]
        if len(candidates) == 1 and re.search(r"\d", table.headings[candidates[0]]):
            return None
    if len(candidates) != 1 or names[candidates[0]] in (
        items if isinstance(items, list | tuple) else [items]
    ):
        return None
    # Next to q1 and q2, a column named "answer" is another item.
    if sum(bool(re.search(r"\d", name)) for name in table.headings) > 1:
        return None
    head = table.get_series(candidates[0]).iloc[:HEAD_ROW_COUNT]
    return candidates[0] if are_answer_strings(head.tolist()) else None


def to_code_points(strings: "pd.Series[Any]") -> NDArray[Any]:
    """Return Unicode code points (examinees x characters), padded with 0."""
    texts = [cell if isinstance(cell, str) and cell.strip() != "NA" else "" for cell in strings.tolist()]
    check_size(len(texts), width := max(1, max(map(len, texts))))
    points = np.array(texts, f"U{width}").view(np.uint32).reshape(len(texts), width)
    return points.astype(np.min_scalar_type(points.max()))


def split_strings(table: Table, column: int, kept_columns: list[int], is_explicit: bool) -> Table:
    """Split `column`. If the user named it (`is_explicit`), short strings lack only their end."""
    name, strings = table.names[column], table.get_series(column)
    if pd.api.types.infer_dtype(strings.astype(object)) not in ("string", "empty"):
        raise DataError(f"Column {name} must hold text, since numbers lose their leading zeros.")
    step = max(1, 1_000_000 // max(1, len(str(strings.iloc[0]))))
    blocks = [to_code_points(strings.iloc[start : start + step]) for start in range(0, len(strings), step)]
    codes, symbols = _encode_characters(blocks)
    is_answer = ~np.isin(symbols, ["", " "])
    answered = np.flatnonzero([map_codes(is_answer, item).any() for item in codes])
    if not len(answered):
        raise DataError(f"Column {name} holds no answers.")
    if not table.is_fixed_width:
        codes = codes[answered[0] : answered[-1] + 1]
    elif (codes[-1] == 0).any():  # the field extends to the end of the line
        codes = codes[: answered[-1] + 1]
    is_short = codes[-1] == 0
    is_short[is_short] = is_answer.take(codes[:, is_short]).any(axis=0)

    if "+" in symbols and ("." in symbols or "," in symbols):
        is_rounded = table.decode_series(column).astype(str).str.contains(r"\d[eE]\+\d").to_numpy(bool)
        if is_rounded.any():
            raise RowError(is_rounded.argmax(), f" has a rounded number in {name}. {_EXPORT_HINT}")
    notes = [f"Split {name} into {format_count(len(codes), 'item')}, a character each."]
    if is_short.any():
        _check_lengths(table, name, codes, symbols, is_short, is_explicit)
        short_count = format_count(int(is_short.sum()), "string")
        notes.append(f"{short_count} ended early, and the rest of each is blank.")
    columns = (pd.Series(make_categorical(item, symbols), table.frame.index) for item in codes)
    items = dict(zip(make_item_names(len(codes)), columns, strict=True))
    return replace(table.replace_columns(kept_columns, items, [column], notes), has_default_names=True)


def _encode_characters(blocks: list[NDArray[Any]]) -> tuple[NDArray[np.int16], list[str]]:
    """Return codes (characters x examinees) and the symbols that they index. Code 0 is the padding."""
    points = np.unique(np.concatenate([[0], *(np.flatnonzero(np.bincount(b.ravel())) for b in blocks)]))
    if len(points) > np.iinfo(np.int16).max:
        raise DataError("The strings have too many different characters to be answers.")
    lookup = np.zeros(points[-1] + 1, np.min_scalar_type(-len(points)))
    lookup[points] = range(len(points))
    shape = max(block.shape[1] for block in blocks), sum(map(len, blocks))
    check_size(*shape[::-1])
    codes, start = np.zeros(shape, lookup.dtype), 0
    for block in blocks:
        codes[: block.shape[1], start : start + len(block)] = transpose_matrix(map_codes(lookup, block))
        start += len(block)
    return codes, ["", *map(chr, points[1:])]


def _check_lengths(
    table: Table, name: str, codes: NDArray[np.int16], symbols: list[str], is_short: Mask, is_explicit: bool
) -> None:
    """Reject a string that may have lost or gained a character, which would shift answers to other items."""
    longest_rows, lengths = np.flatnonzero(codes[-1]), np.count_nonzero(codes[:, :HEAD_ROW_COUNT], axis=0)
    if len(longest_rows) == 1 and is_short.sum() >= 5 and np.bincount(lengths).max() > 0.75 * len(lengths):
        raise RowError(longest_rows[0], f" is longer than all others in {name}. Correct it.")
    if table.is_fixed_width:
        return
    message = f" has a string shorter than the {len(codes)} characters of the longest in {name}."
    if "0" in symbols and not (any(map(str.isalpha, symbols)) or (codes[0] == symbols.index("0")).any()):
        raise RowError(is_short.argmax(), f"{message} Leading zeros seem to be lost. {_EXPORT_HINT}")
    if not is_explicit:
        raise RowError(
            is_short.argmax(),
            f"{message} If strings lack only their last answers, give {format_option('answers', name)}. "
            "Otherwise give every item a character.",
        )
