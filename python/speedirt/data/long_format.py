"""Conversion of long format, with a row for each response, to a row for each examinee."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from speedirt.data.arrays import Indices, Mask, RowIndices
from speedirt.data.labels import Labels, encode_labels
from speedirt.data.layout import Roles, find_role_columns, is_id_name
from speedirt.data.limits import check_size
from speedirt.data.messages import RowError, format_count, format_list, format_option
from speedirt.data.order import HEADING_PATTERNS, parse_positions
from speedirt.data.selection import find_column
from speedirt.data.table import Table
from speedirt.data.tokens import BLANK, is_list, normalize_name, to_label, to_token
from speedirt.errors import DataError

_RESPONSE_PATTERN = r"resp|responses?|answers?|scored?|correct|value"
_LONG_EXAMPLE = format_option("long", "id,item,resp")
_LONG_HINT = f"Name the columns of examinee, item, response and any position, as in {_LONG_EXAMPLE}."
_NO_ROW = -2  # the code of an examinee and item that have no row; -1 is a blank response


def find_long_columns(header: list[str] | None, names: list[str], long: Any, id: object) -> list[int] | None:
    """Return the columns of examinee, item, response and optionally position; None for a wide table."""
    if long is not None:
        terms = [str(term).strip() for term in (long if is_list(long) else str(long).split(","))]
        if len(terms) not in (3, 4) or len(set(terms)) < len(terms):
            raise DataError(_LONG_HINT)
        return [find_column(term, names, "long") for term in terms]
    normalized = list(map(normalize_name, header or ()))
    item, response, position = (
        [j for j, name in enumerate(normalized) if re.fullmatch(pattern, name)]
        for pattern in (HEADING_PATTERNS["item"], _RESPONSE_PATTERN, HEADING_PATTERNS["position"])
    )
    if not (item and response):
        return None
    examinee = [j for j, name in enumerate(names) if (is_id_name(name) if id is None else name == str(id))]
    if any(len(matches) != 1 for matches in (examinee, item, response)) or len(position) > 1:
        raise DataError(f"The table may have a row for each response ({format_list(names)}). {_LONG_HINT}")
    return examinee + item + response + position


def pivot_responses(
    table: Table, columns: list[int], roles: Roles, has_order: bool
) -> tuple[Table, pd.DataFrame | None, RowIndices | None]:
    """Return the wide table, then any order table and examinees' forms that the positions imply."""
    if has_order:
        columns = columns[:3]
    ids = _encode_keys(table, columns[0], lambda value: str(value).strip())
    items = _encode_keys(table, columns[1], to_label)
    examinees = ids.indices
    check_size(len(ids.names), len(items.names))
    flat_indices = items.indices.astype(np.int64) * len(ids.names) + examinees
    response_codes, values = pd.factorize(table.get_series(columns[2]))
    codes = np.full((len(items.names), len(ids.names)), _NO_ROW, np.min_scalar_type(-len(values) - 2))
    codes.ravel()[flat_indices] = response_codes
    missing_count = int(np.count_nonzero(codes == _NO_ROW))
    if codes.size - missing_count < len(examinees):
        duplicates = np.flatnonzero(pd.Series(flat_indices).duplicated())[:1000]
        pairs = dict.fromkeys(
            f"{ids.names[examinees[k]]} and {items.names[items.indices[k]]}" for k in duplicates
        )
        raise RowError(duplicates[0], f" is a duplicate. Keep one row for each of: {format_list(pairs, 3)}.")

    first_rows = np.flatnonzero(~pd.Series(examinees).duplicated())
    role_columns = find_role_columns(table, roles)
    labels = {
        role: encode_labels(table.decode_series(j), format_option(role)) for role, j in role_columns.items()
    }
    for role, each in labels.items():
        if (differs := each.indices != each.indices[first_rows][examinees]).any():
            raise RowError(
                differs.argmax(),
                f" gives examinee {ids.names[examinees[differs.argmax()]]} a second value of "
                f"{table.names[role_columns[role]]}. Each examinee has one in {format_option(role)}.",
            )
    order = forms = None
    if len(columns) == 4:
        is_answered = np.array([*(to_token(value) != BLANK for value in values), False])[response_codes]
        order, forms = _infer_forms(
            table, columns[3], is_answered, examinees, items, labels.get("form"), roles
        )
        item_indices = {name: k for k, name in enumerate(items.names)}
        item_order = [item_indices[name] for name in dict.fromkeys([*order["item"], *items.names])]
        basis = f"the positions in {table.names[columns[3]]}"
    else:
        item_order, basis = _infer_item_order(examinees, items)
    basis = "" if has_order else f", with items by {basis}"
    notes = [f"Long format: {format_count(len(examinees), 'row')}{basis}."]
    if missing_count and forms is None:
        notes.append(
            f"{format_count(missing_count, 'pair')} of examinee and item without a row, taken as blank."
        )

    dtype = pd.CategoricalDtype(pd.Index(values.tolist(), dtype=object))
    item_columns = {
        items.names[k]: pd.Series(pd.Categorical.from_codes(np.maximum(codes[k], -1), dtype=dtype))
        for k in item_order
    }
    if len(values) > np.iinfo(np.int8).max:
        item_columns = {name: column.cat.remove_unused_categories() for name, column in item_columns.items()}
    table = replace(
        table, frame=table.frame.iloc[first_rows].reset_index(drop=True), array=None, file_rows=None
    )
    kept = list(dict.fromkeys([columns[0], *role_columns.values()]))
    return table.replace_columns(kept, item_columns, [columns[2], *columns[1:]], notes), order, forms


def _encode_keys(table: Table, column: int, to_name: Callable[[object], str]) -> Labels:
    """Encode the examinee or item column, in order of first occurrence."""
    codes, values = pd.factorize(table.get_series(column))
    merged_codes, names = pd.factorize(np.array([*map(to_name, values.tolist()), BLANK], object))
    indices = merged_codes.astype(np.int32)[codes]
    if (is_blank := indices == merged_codes[-1]).any():
        raise RowError(is_blank.argmax(), f" has no {table.names[column]}. Fill it in, or remove the row.")
    return Labels(tuple(names[:-1]), indices)


def _infer_item_order(examinees: Indices, items: Labels) -> tuple[list[int], str]:
    """Sort the items topologically by each examinee's row order, or else naturally (q2 before q10)."""

    def get_natural_key(k: int) -> list[int | str]:
        return [int(text) if n % 2 else text for n, text in enumerate(re.split(r"(\d+)", items.names[k]))]

    count = len(items.names)
    rows = np.argsort(examinees, kind="stable")
    sequence, is_same_examinee = items.indices[rows].astype(np.int64), np.diff(examinees[rows]) == 0
    successors: dict[int, list[int]] = defaultdict(list)
    in_degrees: Counter[int] = Counter()
    for edge in pd.unique((sequence[:-1] * count + sequence[1:])[is_same_examinee]).tolist():
        successors[edge // count].append(edge % count)
        in_degrees[edge % count] += 1
    heap = sorted((get_natural_key(k), k) for k in range(count) if not in_degrees[k])
    item_order = []
    while heap:
        item_order.append(heapq.heappop(heap)[1])
        for k in successors[item_order[-1]]:
            in_degrees[k] -= 1
            if not in_degrees[k]:
                heapq.heappush(heap, (get_natural_key(k), k))
    # An alphabetical order probably comes from a database, and not from the test.
    if len(item_order) < count or item_order == sorted(item_order, key=items.names.__getitem__):
        return sorted(range(count), key=get_natural_key), "their names"
    return item_order, "the order of the rows"


def _infer_forms(
    table: Table,
    position_column: int,
    is_answered: Mask,
    examinees: Indices,
    items: Labels,
    forms: Labels | None,
    roles: Roles,
) -> tuple[pd.DataFrame, RowIndices | None]:
    """Return the order table and, if `forms` is None, a form number for each examinee's set of positions."""
    labels = encode_labels(table.decode_series(position_column), f"Column {table.names[position_column]}")
    is_used = is_answered | (np.array(labels.names) != BLANK)[labels.indices]
    order = pd.DataFrame({"position": parse_positions(labels, is_used), "item": items.indices})[is_used]
    form_numbers = None
    if forms is not None:
        order["form"] = forms.to_numpy()[is_used]
    elif roles["form"] is not None:
        raise DataError(f"In long format with positions, {format_option('form')} must name a column.")
    elif (pairs := order.drop_duplicates()).nunique().min() < len(pairs):
        positions = np.zeros((examinees.max() + 1, len(items.names)), np.int16)
        positions[examinees[is_used], order["item"]] = order["position"]
        lengths = np.count_nonzero(positions, axis=1)
        if (is_short := (lengths > 0) & (lengths < lengths.max())).any():
            raise RowError(
                (examinees == is_short.argmax()).argmax(),
                f" has {format_count(lengths[is_short.argmax()], 'position')} and others have "
                f"{lengths.max()}, in several orders. Name the booklet column with {format_option('form')}, "
                "or add the unanswered items as rows with a blank response.",
                prefix="The examinee in",
            )
        form_numbers = pd.factorize(np.array([row.tobytes() for row in positions], object))[0] + 1
        order["form"] = form_numbers[examinees[is_used]]
    order = order.drop_duplicates().sort_values("position", kind="stable")
    return order.assign(item=np.array(items.names, object)[order["item"]]), form_numbers
