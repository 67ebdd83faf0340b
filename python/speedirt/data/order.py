"""The order table: the item at each position of each form."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from speedirt.data.arrays import Indices, Mask
from speedirt.data.labels import Labels, encode_labels
from speedirt.data.limits import MAX_POSITION
from speedirt.data.messages import format_list, format_option
from speedirt.data.readers.detection import read_order_table
from speedirt.data.table import Table, as_pandas, as_table
from speedirt.data.tokens import match_spelling, normalize_name, parse_number, to_label, to_token
from speedirt.errors import DataError

HEADING_PATTERNS = {
    "position": "(item)?(position|pos|order|sequence|seq)",
    "item": "(item|question)s?(id|name)?",
    "section": "sections?(id|name|no|number)?",
    "key": "(correct|answer)?(key|answer)|correct",
    "form": "(test)?(form|booklet|book|version)s?(id|name|no|number)?",
}
_SHAPE_HINT = "It needs a row for each item of each booklet, under the headings position and item."


class ItemPlacement(NamedTuple):
    position: int
    item: str
    section: str = ""
    key: str = ""


@dataclass(frozen=True)
class Order:
    forms: dict[str, list[ItemPlacement]]  # each sorted by position
    sections: tuple[str, ...] = ()  # empty without a section column
    is_explicit: bool = False  # False if it is only the order of the columns

    @property
    def items(self) -> list[str]:
        return list(dict.fromkeys(each.item for placements in self.forms.values() for each in placements))


def make_column_order(forms: dict[str, Sequence[str]]) -> Order:
    return Order({name: [ItemPlacement(*p) for p in enumerate(items, 1)] for name, items in forms.items()})


def read_order(order: object, item_names: Sequence[str], form: str | bool | None, encoding: str) -> Order:
    """Read an order table or file, spelling its items as in `item_names`.

    `form` is the name of the responses' form column, True if they have forms but no such column, False if
    they have no forms, and None if there are no responses.
    """
    is_file = isinstance(order, str | os.PathLike)
    try:
        table = read_order_table(str(order), encoding) if is_file else _convert_table(order)
        return _parse_order(table, item_names, form)
    except DataError as error:
        raise DataError(f"{format_option('order')}{f' {order}' if is_file else ''}: {error}") from None


def _convert_table(order: object) -> Table:
    try:
        frame = pd.DataFrame(as_pandas(order))
        return as_table(frame.reset_index() if any(frame.index.names) else frame)
    except TypeError, ValueError:
        raise DataError(f"This is not a table or the path of a file. {_SHAPE_HINT}") from None


def _find_columns(header: list[str], form: str | bool | None) -> dict[str, int]:
    """Return the column index of each role of `HEADING_PATTERNS` that the header has."""
    unassigned = {j: normalize_name(name) for j, name in enumerate(header) if name}
    columns = {}
    for role, pattern in HEADING_PATTERNS.items():
        exact_name = normalize_name(form) if role == "form" and isinstance(form, str) else role
        matches = [j for j, name in unassigned.items() if name == exact_name]
        if matches := matches or [j for j, name in unassigned.items() if re.fullmatch(pattern, name)]:
            columns[role] = matches[0]
            del unassigned[matches[0]]
    if missing := [role for role in ("position", "item") if role not in columns]:
        headings = f" Its headings are {format_list(filter(None, header))}." if any(header) else ""
        raise DataError(f"It has no column named {' or '.join(missing)}. {_SHAPE_HINT}{headings}")
    if "form" not in columns and (form or (form is None and unassigned)):
        if len(unassigned) != 1:
            raise DataError(
                f"None of its columns ({format_list(header)}) can be identified as the booklet. "
                f"Give it one named {form if isinstance(form, str) else 'form'}."
            )
        (columns["form"],) = unassigned
    return columns


def parse_positions(labels: Labels, is_used: Mask) -> Indices:
    """Validate the positions in the used rows. The other rows get 0."""
    positions = np.array([parse_number(to_token(name)) or 0 for name in labels.names])[labels.indices]
    if (is_invalid := is_used & ((positions < 1) | (positions > MAX_POSITION) | (positions % 1 != 0))).any():
        row = is_invalid.argmax()
        raise DataError(
            f"Row {row + 1} has the position {labels.names[labels.indices[row]] or 'blank'}. "
            f"Positions must be integers from 1 to {MAX_POSITION:,}."
        )
    return np.where(is_used, positions, 0).astype(np.int32)


def _parse_order(table: Table, item_names: Sequence[str], form: str | bool | None) -> Order:
    columns = _find_columns(table.header or [], form)
    labels = {role: encode_labels(table.decode_series(j), f"Column {role}") for role, j in columns.items()}
    cells = {role: column.to_numpy() for role, column in labels.items()}
    # Items bypass `encode_labels`, which would merge two names that differ only in case.
    items = match_spelling(map(to_label, table.get_series(columns["item"])), item_names)
    cells["item"] = np.array(items, object)
    keys = cells.pop("key", np.full(len(items), "", object))
    is_blank = np.array([column == "" for column in cells.values()])
    is_used = ~np.asarray(is_blank.all(axis=0))
    if not is_used.any():
        raise DataError(f"It is empty. {_SHAPE_HINT}")
    for role, is_missing in zip(cells, is_blank & is_used, strict=True):
        if is_missing.any():
            raise DataError(f"Row {is_missing.argmax() + 1} has no {role}. Fill it in, or remove the row.")

    positions = parse_positions(labels["position"], is_used)
    unnamed = Labels.make_blank(len(items))
    forms, sections = labels.get("form", unnamed), labels.get("section", unnamed)
    if form is False:
        if len(names := list(filter(None, forms.names))) > 1:
            raise DataError(
                f"It has several booklets ({format_list(names)}). "
                f"Give each examinee's booklet with {format_option('form')}."
            )
        forms = unnamed

    by_form: dict[str, list[ItemPlacement]] = {forms.names[k]: [] for k in np.unique(forms.indices[is_used])}
    rows = [row for row in np.lexsort((sections.indices, positions)).tolist() if is_used[row]]
    row_sections = sections.to_numpy()
    for row in rows:
        placement = ItemPlacement(int(positions[row]), items[row], row_sections[row], keys[row])
        by_form[forms.names[forms.indices[row]]].append(placement)
    section_names = tuple(dict.fromkeys(row_sections[rows])) if "section" in columns else ()
    return Order(by_form, section_names, is_explicit=True)
