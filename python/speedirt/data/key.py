"""Parsing of answer keys and cut scores into one scoring rule for each item."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import pandas as pd

from speedirt.data.item_column import ItemColumn
from speedirt.data.layout import Layout
from speedirt.data.messages import ITEMS_HINT, format_count, format_list, format_option
from speedirt.data.order import Order
from speedirt.data.readers.base import FilePath
from speedirt.data.readers.detection import read_key_rows
from speedirt.data.selection import select_names
from speedirt.data.table import as_pandas
from speedirt.data.tokens import BLANK, find_duplicates, is_list, match_spelling, parse_number, to_token
from speedirt.errors import DataError

Key = frozenset[str]  # the tokens of an item's right answers

_ITEM_HEADING = re.compile(r"(item|question)s?[ _]?(id|name)?|name|id", re.IGNORECASE)
_KEY_HEADING = re.compile(r"(correct|answer)?[ _]?(key|answer)s?|correct", re.IGNORECASE)


@dataclass(frozen=True)
class _ItemValues:
    """Keys or cuts as the user gave them: in test order, unless they have names."""

    values: list[Any]
    names: list[str] | None = None


@dataclass(frozen=True)
class ScoringRules:
    """An item with neither a key nor a cut is already scored 0 or 1."""

    keys: dict[str, Key]  # the union over the forms
    cuts: dict[str, float]
    keyed_names: set[str]  # the item names in the options `key` and `cut`, case-folded
    form_keys: dict[str, dict[str, Key]]  # by item, then by form, for the items whose key differs by form


def parse_rules(
    key: object, cut: object, layout: Layout, columns: list[ItemColumn], order: Order | None, encoding: str
) -> ScoringRules:
    cuts: dict[str, float] = {}
    keyed_names: set[str] = set()
    if isinstance(cut, str):
        cut = _parse_cut_string(cut, len(columns))
    if is_list(cut):
        entries = _expand_ranges(_convert_collection(cut), layout)
        cuts = {item: _parse_cut(value) for item, value in _match_items(entries, layout, "cut").items()}
        keyed_names.update(entries.names or ())
    order_keys = _collect_order_keys(order, columns) if order else {}
    if key is None:
        keys = {item: Key().union(*by_form.values()) for item, by_form in order_keys.items()}
    else:
        entries = _parse_key_option(key, columns, encoding)
        keys = {item: _parse_key(item, value) for item, value in _match_items(entries, layout, "key").items()}
        keyed_names.update(entries.names or ())
        if conflicts := [
            item for item, by_form in order_keys.items() if {*by_form.values()} != {keys.get(item)}
        ]:
            raise DataError(
                f"{format_option('key')} and the key column of {format_option('order')} differ on "
                f"{format_list(conflicts)}. Give only one of them."
            )
    unkeyed = [item for item in layout.items if item not in keys and item not in cuts]
    if cut is not None and not is_list(cut):
        if not unkeyed:
            raise DataError(f"Every item has a key, so {format_option('cut')} applies to none. Remove it.")
        cuts = dict.fromkeys(unkeyed, _parse_cut(cut))
    elif key is not None and unkeyed:
        raise DataError(
            f"The key has no entry for {format_list(unkeyed)}. Add any that are items. {ITEMS_HINT}"
        )
    if conflicts := [item for item in keys if item in cuts]:
        raise DataError(f"Give either a key or a cut, not both, for {format_list(conflicts)}.")
    form_keys = {item: by_form for item, by_form in order_keys.items() if len(set(by_form.values())) > 1}
    return ScoringRules(keys, cuts, {name.casefold() for name in keyed_names}, form_keys)


def _collect_order_keys(order: Order, columns: list[ItemColumn]) -> dict[str, dict[str, Key]]:
    """Return each item's key in each form, or nothing if the responses are already scored."""
    tokens = {column.name: column.tokens for column in columns}
    keys: dict[str, dict[str, Key]] = {}
    for form, placements in order.forms.items():
        for _, item, _, key in placements:
            if key and item in tokens:
                keys.setdefault(item, {})[to_token(form)] = _parse_key(item, key)
    options = {answer for forms in keys.values() for each in forms.values() for answer in each} - {"0", "1"}
    observed = set().union(*(tokens[item] for item in keys))
    return {} if options and options.isdisjoint(observed) and not observed.isdisjoint("01") else keys


def _parse_cut_string(text: str, item_count: int) -> object:
    """Parse one number, a number for each item, or terms such as q1:q5=7.5."""
    if "=" in text:
        terms = re.findall(r"\s*([^=]+?)\s*=\s*([^,;=]*(?:,\d+(?=\s*(?:[,;]|$)))?)\s*(?:[,;]|$)", text)
        if len(terms) != text.count("="):
            raise DataError(f"{text!r} is not ITEMS=CUT, as in {format_option('cut', 'q1:q5=7.5,q6=1')}.")
        return pd.Series([cut for _, cut in terms], [name for name, _ in terms])
    cuts = re.split(";" if ";" in text else ",", text)
    return text if len(cuts) == 1 or (parse_number(text.strip()) is not None and item_count != 2) else cuts


def _expand_ranges(entries: _ItemValues, layout: Layout) -> _ItemValues:
    """Repeat a cut for each item of a range or pattern."""
    if not entries.names:
        return entries
    pairs = [
        (item, value)
        for name, value in zip(entries.names, entries.values, strict=True)
        for item in (select_names(name, layout.names, "cut") if re.search(r"[:*?\[,]", name) else [name])
    ]
    return _ItemValues([value for _, value in pairs], [item for item, _ in pairs])


def _parse_cut(value: object) -> float:
    if (cut := parse_number(to_token(value))) is None:
        raise DataError(f"{format_option('cut')} must be a number, not {value!r}.")
    return cut


def _parse_key(item: str, value: Any) -> Key:
    alternatives = value if is_list(value) else value.split("|") if isinstance(value, str) else [value]
    key = Key(map(to_token, alternatives))
    if not key or BLANK in key:
        raise DataError(f"The key for {item} is blank. Add it, or exclude it with {format_option('items')}.")
    return key


def _match_items(entries: _ItemValues, layout: Layout, option: str) -> dict[str, Any]:
    """Match the entries to the items by name or, if either side has no names, in order."""
    items = list(layout.items)
    if entries.names and any(entries.names):
        known_names = {*items, *layout.unused_names}
        names = match_spelling(entries.names, known_names)
        if duplicates := find_duplicates(filter(None, names)):
            hint = f" Keys that differ by booklet go in a key column of {format_option('order')}."
            raise DataError(
                f"The {option} names {format_list(duplicates)} more than once.{hint * (option == 'key')}"
            )
        unknown = [name or "(no name)" for name in names if name not in known_names]
        if not unknown:
            return {n: v for n, v in zip(names, entries.values, strict=True) if n in layout.items}
        if layout.has_item_names:
            missing = [item for item in items if item not in names]
            raise DataError(
                f"The {option} names items that the responses do not have: {format_list(unknown)}."
                + (f" It has no entry for {format_list(missing)}." if missing else "")
            )
    if len(entries.values) != len(items):
        raise DataError(
            f"The {option} has {format_count(len(entries.values), 'value')}, but there are "
            f"{format_count(len(items), 'item')} ({items[0]} to {items[-1]}). "
            f"Correct the {option}, or name the item columns with {format_option('items')}."
        )
    return dict(zip(items, entries.values, strict=True))


def _convert_collection(collection: Any) -> _ItemValues:
    values = as_pandas(collection)
    if isinstance(values, pd.DataFrame):
        values = values.reset_index() if any(values.index.names) else values
        return _parse_key_table([[str(name) for name in values.columns], *values.to_numpy(object).tolist()])
    if isinstance(values, Mapping) or (isinstance(values, pd.Series) and values.index.dtype.kind not in "iu"):
        pairs = list(values.items())
        return _ItemValues([value for _, value in pairs], [str(name).strip() for name, _ in pairs])
    if isinstance(values, set | frozenset):
        raise DataError("A set has no order. Give a list in test order, or a mapping from item names.")
    return _ItemValues(list(values))


def _parse_key_option(key: Any, columns: list[ItemColumn], encoding: str) -> _ItemValues:
    if is_list(key):
        return _convert_collection(key)
    if isinstance(key, os.PathLike):
        return _read_key_file(key, encoding)
    text = str(key).strip()
    # "10" or "TRUE" is one answer if it occurs in most columns, and otherwise a character for each item.
    is_answer = 2 * sum(to_token(text) in column.tokens for column in columns) > len(columns)
    if is_answer or len(text) == 1 or re.fullmatch(r"\w+(\|\w+)+", text):
        return _ItemValues([text] * len(columns))
    if os.path.isfile(text) or re.search(r"[/\\]|\.[A-Za-z]+$", text):
        return _read_key_file(text, encoding)
    return _split_key_string(text)


def _split_key_string(text: str) -> _ItemValues:
    answers = re.split(r"\s*[,;]\s*|\s+", text)
    return _ItemValues(answers if len(answers) > 1 else list(text))


def _read_key_file(path: FilePath, encoding: str) -> _ItemValues:
    try:
        rows = [[str(x).strip() if to_token(x) else "" for x in row] for row in read_key_rows(path, encoding)]
        columns = filter(any, zip_longest(*rows, fillvalue=""))
        return _parse_key_table([list(row) for row in zip(*columns, strict=True)])
    except DataError as error:
        raise DataError(f"Key {os.fspath(path)}: {error}") from None


def _find_heading(row: list[Any], pattern: re.Pattern[str]) -> int | None:
    return next((j for j, cell in enumerate(row) if pattern.fullmatch(str(cell))), None)


def _parse_key_table(rows: list[list[Any]]) -> _ItemValues:
    """Parse rows of equal length, with a row or a column for each item, with or without item names."""
    width = len(rows[0]) if rows else 0
    for index, row in enumerate(rows):
        item, key = _find_heading(row, _ITEM_HEADING), _find_heading(row, _KEY_HEADING)
        if key is not None and (item is not None or width == 1):
            body = rows[index + 1 :]
            return _ItemValues([r[key] for r in body], None if item is None else [str(r[item]) for r in body])
    lengths = [len(str(row[-1])) for row in rows if row]
    if len(lengths) > 2 and width <= 2 and lengths[0] > 4 and set(lengths[1:]) == {1}:
        rows = rows[1:]  # an unrecognised heading above one-character keys
    if width == 1:
        return _split_key_string(rows[0][0]) if len(rows) == 1 else _ItemValues([row[0] for row in rows])
    if len(rows) == 1:
        return _ItemValues(rows[0])
    if width == 2:
        return _ItemValues([row[1] for row in rows], [str(row[0]) for row in rows])
    if len(rows) == 2:
        return _ItemValues(rows[1], rows[0])
    raise DataError("A key table needs the columns item and key, with a row for each item.")
