"""Detection of each column's role: examinee ID, form, group, weight or item."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import pandas as pd

from speedirt.data.messages import (
    ITEMS_HINT,
    TRANSPOSE_HINT,
    RowError,
    format_items_hint,
    format_list,
    format_option,
)
from speedirt.data.selection import Items, find_column, is_exclusion, select_indices, split_terms
from speedirt.data.table import HEAD_ROW_COUNT, MAX_ANSWER_VALUES, Table, make_item_names
from speedirt.data.tokens import BLANK, find_duplicates, is_list, normalize_name, to_token
from speedirt.errors import DataError

Roles = dict[str, object]  # the options form, group and weights, each a column name or a value for each row

_PERSON = "examinee|student|stud|person|candidate|subject|respondent|participant|pupil|case|user"
_ID_NAME = re.compile(rf"id({_PERSON})?|({_PERSON})(id|no|nr|number|code)?")
_ID_HINT = f"Give each examinee a unique ID, or choose another column with {format_option('id')}."
_BACKGROUND_NAME = re.compile(
    "name|gender|sex|female|male|age|group|grade|class|school|country|language|form|booklet|version"
    "|weight|time|flag|flagged|pass|passed|total|sum|(total|raw|sum)?score"
)


@dataclass(frozen=True)
class Layout:
    index: pd.Index
    id_name: str | None
    role_columns: dict[str, int]  # by the keys of `Roles`
    items: dict[str, int]  # each item's column, in test order
    unused_names: list[str]
    names: list[str]  # of the items and the unused columns, in table order
    has_item_names: bool  # False if the names were generated
    has_explicit_items: bool  # whether the user listed the items


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(normalize_name(name)))


def find_role_columns(table: Table, roles: Roles) -> dict[str, int]:
    """Return the column index of each role that names a column."""
    return {
        role: find_column(str(name).strip(), table.names, role)
        for role, name in roles.items()
        if not (name is None or is_list(name) or _is_index_level(table, name))
    }


def _is_index_level(table: Table, name: object) -> bool:
    return name in table.frame.index.names and name not in table.names


def find_id_column(table: Table, id: object, items: Items, roles: Roles) -> int | None:
    role_columns = find_role_columns(table, roles).values()
    if id is not None:
        return None if _is_index_level(table, id) else find_column(str(id).strip(), table.names, "id")
    header, terms = table.headings, split_terms(items, table.names)
    item_names = {end.strip() for term in terms for end in (term, *term.removeprefix("-").split(":"))}
    candidates = [j for j, name in enumerate(header) if name not in item_names and j not in role_columns]
    if named := [j for j in candidates if is_id_name(header[j])]:
        return next((j for j in named if _is_unique(table.get_series(j))), named[0])
    likely = [j for j in candidates if re.search("^id|id$|^name$", normalize_name(header[j]))]
    # A first column with the same stem as the second, such as q1 and q2, is an item whatever its values.
    stems = [re.sub(r"\d+", "", name) for name in header[:2]]
    if 0 in candidates and len(header) > 1 and not (stems[0] and stems[0] == stems[1]):
        likely.append(0)
    return next((j for j in likely if _has_id_values(table, j)), None)


def list_metadata_columns(table: Table, id_column: int | None, roles: Roles) -> list[int]:
    """Return the ID column, if any, then the columns of the roles."""
    columns = id_column, *find_role_columns(table, roles).values()
    return list(dict.fromkeys(j for j in columns if j is not None))


def find_layout(table: Table, id: object, items: Items, roles: Roles) -> Layout:
    header, terms = table.headings, split_terms(items, table.names)
    id_column = find_id_column(table, id, terms, roles)
    metadata_columns = list_metadata_columns(table, id_column, roles)
    columns = [j for j in range(len(header)) if j not in metadata_columns]

    index, id_name = table.frame.index, None
    if id_column is not None:
        id_name = table.describe_column(id_column)
        index = _make_id_index(table.get_series(id_column), id_name).rename(header[id_column] or None)
    has_names = table.header is not None and not table.has_default_names
    names = (
        [table.names[j] for j in columns] if has_names or id is not None else make_item_names(len(columns))
    )
    # R and pandas write row numbers under an empty heading, even when there is an ID column.
    may_number_rows = table.header is not None and not header[0] and id_column is not None
    selected = [
        k for k, j in enumerate(columns) if j or not (may_number_rows and _is_unique(table.get_series(0)))
    ]
    is_explicit = items is not None and not (terms and is_exclusion(terms[0], names))
    can_rename = is_explicit and not (has_names or isinstance(items, str))
    if can_rename and 0 < len(terms) == len(names) and set(terms).isdisjoint(names):
        names, has_names, selected = terms, True, list(range(len(terms)))
    elif items is not None:
        selected = select_indices(terms, names, "items", selected)
    if duplicates := find_duplicates(names[k] for k in selected):
        raise DataError(f"Duplicate item names: {format_list(duplicates)}. Each item needs a unique name.")
    if not selected:
        raise DataError("The table has no item columns.")
    _check_row_labels(index, len(selected))
    unused = sorted(set(range(len(names))) - set(selected))
    unused_names = [names[k] if header[columns[k]] else f"column {columns[k] + 1}" for k in unused]
    role_columns, item_columns = find_role_columns(table, roles), {names[k]: columns[k] for k in selected}
    return Layout(index, id_name, role_columns, item_columns, unused_names, names, has_names, is_explicit)


def _check_row_labels(index: pd.Index, item_count: int) -> None:
    labels = [normalize_name(str(label)) for label in (index if len(index) < item_count else index[:1])]
    if re.fullmatch("(answer|correct)?key", labels[0]):
        raise DataError(
            f"The first row, {index[0]}, is a key and no examinee. Give it as {format_option('key')}, and "
            f"remove the row or, in a file without a header, skip it with {format_option('skip')}."
        )
    if len(labels) > 1 and all(re.fullmatch(r"(q|item|question)\d+", label) for label in labels):
        raise DataError(f"The rows are labelled like items ({format_list(index, 3)}). {TRANSPOSE_HINT}")


def check_item_names(names: Collection[str], keyed_names: Collection[str]) -> None:
    """Reject background variables. A 0/1 column such as `female` differs from an item only in its name."""
    numbered = [name for name in names if re.search(r"\d", name)]
    is_series = len(numbered) >= 5 and 2 * len(numbered) > len(names)
    background = [
        name
        for name in names
        if name.casefold() not in keyed_names
        and (_BACKGROUND_NAME.fullmatch(normalize_name(name)) or (is_series and name not in numbered))
    ]
    if background:
        hint = format_items_hint(f"{numbered[0]}:{numbered[-1]}") if is_series else ITEMS_HINT
        raise DataError(f"By their names, these columns are not items: {format_list(background)}. {hint}")


def _is_unique(values: "pd.Series[Any]") -> bool:
    try:
        return values.iloc[:HEAD_ROW_COUNT].is_unique
    except TypeError:  # unhashable values
        return False


def _has_id_values(table: Table, column: int) -> bool:
    """Test whether the values are unique, and are neither answers nor measurements."""
    if not _is_unique(values := table.get_series(column)):
        return False
    texts = [str(value).strip() for value in values.iloc[:100]]
    if any(re.fullmatch(r"-?\d*[.,]\d+", to_token(text)) for text in texts):
        return False
    if len(values) > MAX_ANSWER_VALUES or (
        table.header and normalize_name(table.header[column]) in ("", "name")
    ):
        return True
    return all(re.fullmatch(r"\d{3,}|.*[A-Za-z].*\d", text) for text in texts) and len(texts) > 1


def _make_id_index(values: "pd.Series[Any]", id_name: str) -> pd.Index:
    if pd.api.types.infer_dtype(values, skipna=False) == "string" and not values.hasnans:
        index = pd.Index(list(map(str.strip, values.tolist())))
    else:
        index = pd.Index([label.strip() if isinstance(label, str) else label for label in values.tolist()])
    if (is_blank := index.isna() | index.isin([BLANK])).any():
        raise RowError(is_blank.argmax(), f" has no ID in {id_name}. {_ID_HINT}")
    if not index.is_unique:
        raise make_duplicate_id_error(id_name, index[index.duplicated()])
    return index


def make_duplicate_id_error(id_name: str, ids: pd.Index) -> DataError:
    return DataError(f"Duplicate IDs in {id_name}: {format_list(ids.unique())}. {_ID_HINT}")
