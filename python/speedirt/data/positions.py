"""Conversion of columns that are positions, whose item depends on the form, to a column for each item."""

import re
from dataclasses import replace

import numpy as np

from speedirt.data.codes import WRONG, ResponseStatus
from speedirt.data.design import build_design
from speedirt.data.item_column import ItemColumn
from speedirt.data.labels import Labels
from speedirt.data.layout import Layout
from speedirt.data.limits import check_size
from speedirt.data.messages import RowError, format_count, format_list, format_option
from speedirt.data.order import Order
from speedirt.data.tokens import BLANK, normalize_name, to_token
from speedirt.errors import DataError

_POSITION_PREFIX = "(p|pos|position|col|column|slot|r|resp|response|a|answer)?0*"


def _locate_items(order: Order) -> tuple[dict[str, dict[str, int]], int]:
    """Return each form's column index for each item, continuing across sections, and the column count."""
    items = order.items
    locations: dict[str, dict[str, int]] = {}
    for form in build_design(items, items, order, None).forms:
        placements = order.forms[form.name]
        locations[form.name], offset = {}, 0
        if len({each.position for each in placements}) == len(placements):
            locations[form.name] = {each.item: each.position - 1 for each in placements}
            continue
        for section in form.sections:  # positions restart in each
            for item, position in zip(section.items, section.positions, strict=True):
                locations[form.name][items[item]] = offset + position - 1
            offset += section.length
    return locations, 1 + max(max(columns.values()) for columns in locations.values())


def has_position_columns(layout: Layout, order: Order) -> bool:
    """Test whether the columns match the order's positions, and cannot be its items."""
    if not set(order.items).isdisjoint(layout.items) or _locate_items(order)[1] != len(layout.items):
        return False
    names = map(normalize_name, layout.items)
    is_numbered = all(re.fullmatch(f"{_POSITION_PREFIX}{k}", name) for k, name in enumerate(names, 1))
    return is_numbered or not layout.has_item_names or len(order.items) > len(layout.items)


def convert_positions(
    layout: Layout,
    columns: list[ItemColumn],
    order: Order,
    forms: Labels | None,
    declared: dict[str, ResponseStatus],
) -> tuple[Layout, list[ItemColumn]]:
    (locations, width), row_count = _locate_items(order), len(layout.index)
    if width > len(columns):
        raise DataError(
            f"{format_option('order')} has {width} positions, but the responses have "
            f"{format_count(len(columns), 'column')} ({format_list(layout.items, 3)})."
        )
    check_size(row_count, len(order.items))
    # Re-encode every column with one dictionary, in which the blank is 0.
    tokens = [BLANK, *sorted(set().union(*(column.tokens for column in columns)) - {BLANK})]
    code_by_token = {token: code for code, token in enumerate(tokens)}
    dtype = np.min_scalar_type(-len(tokens))
    position_codes = np.empty((len(columns), row_count), dtype)
    for codes, column in zip(position_codes, columns, strict=True):
        lookup = np.zeros(len(column.counts), dtype)
        lookup[list(column.token_by_code)] = [code_by_token[t] for t in column.token_by_code.values()]
        lookup.take(column.codes, out=codes)
    user_missing = {token: label for column in columns for token, label in column.user_missing.items()}
    is_answer = np.array(
        [t != BLANK and declared.get(t, WRONG) == WRONG and t not in user_missing for t in tokens]
    )

    items = {item: j for j, item in enumerate(order.items)}
    item_codes = np.zeros((len(items), row_count), dtype)
    locations = {to_token(name): location for name, location in locations.items()}
    for name, rows in (forms or Labels.make_blank(row_count)).group_rows():
        location, codes = locations.get(to_token(name), {}), position_codes[:, rows]
        sources, targets = list(location.values()), np.array([items[item] for item in location], np.intp)
        item_codes[np.ix_(targets, rows)] = codes[sources]
        codes[sources] = 0
        if (is_invalid := is_answer[codes]).any():
            row, position = np.argwhere(is_invalid.T)[0]
            raise RowError(
                rows[row],
                f" has an answer in {columns[position].name}, but {format_option('order')} has no item there "
                f"for booklet {name or '(blank)'}. Correct one of them, or declare that value with "
                f"{format_option('not_presented')}.",
            )
    item_columns = []
    for item, codes in zip(items, item_codes, strict=True):
        counts = np.bincount(codes)
        token_by_code = {code: tokens[code] for code in np.flatnonzero(counts).tolist()}
        item_columns.append(ItemColumn(item, codes, token_by_code, counts, user_missing))
    layout = replace(layout, items=items, names=list(items), has_item_names=True, has_explicit_items=True)
    return layout, item_columns
