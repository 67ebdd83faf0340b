"""Detection of title rows and the header in delimited text."""

from itertools import pairwise, zip_longest

from speedirt.data.answer_strings import are_answer_strings
from speedirt.data.layout import is_id_name
from speedirt.data.messages import format_list
from speedirt.data.readers.text import Row, drop_empty_cells
from speedirt.data.table import MAX_ANSWER_VALUES
from speedirt.data.tokens import BLANK, normalize_name, parse_number, to_token
from speedirt.errors import DataError

_MAX_TITLE_ROWS = 20


def find_header(rows: list[Row]) -> tuple[int, bool]:
    """Return the number of title rows, and whether a header follows them."""
    used_count = sum(
        any(map(str.strip, cells)) for cells in zip_longest(*rows[len(rows) // 2 :], fillvalue="")
    )
    width = len(rows[-1])
    for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        if 2 * len(drop_empty_cells(row)) > used_count and len(row) >= min(width, used_count) - 1:
            if _is_header(row, rows[index + 1 :]):
                return index + _is_grouping_header(row, rows[index + 1 :]), True
            break
    for index, row in enumerate(rows):
        cells = drop_empty_cells(row)
        is_prose = " " in cells[0] or len(row) == 1 or row[0].startswith("sep=")
        if not (width > 1 and len(cells) == 1 and is_prose):
            return index, False
    return 0, False


def align_header(row: Row, body: list[Row], width: int) -> Row:
    """Trim or pad the header to the `width` of the body."""
    names = [cell.strip() for cell in row]
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) == width - 1:
        # Either every row ends in a separator, or R wrote row names, which have no heading.
        return ["", *names] if any(cells[-1].strip() for cells in body) else [*names, ""]
    return names


def _is_grouping_header(row: Row, body: list[Row]) -> bool:
    """Test whether the real header is the next row, because that row has the ID column's name."""
    if len(body) < 2 or any(map(is_id_name, row)):
        return False
    columns = zip_longest(*body, fillvalue="")
    return any(is_id_name(top) and "id" in normalize_name(top) and top not in rest for top, *rest in columns)


def _is_header(row: Row, body: list[Row]) -> bool:
    """Test whether most of the row's values do not recur as answers in the body."""
    if any(map(is_id_name, drop_empty_cells(row))):
        return True
    columns = list(zip_longest(*body, fillvalue=""))
    pairs = list(zip(map(str.strip, row), columns, strict=False))
    if all(_resembles_column(*pair) for pair in pairs) and any(_is_answer_string(*pair) for pair in pairs):
        return False
    answers = {"0", "1"}
    for cells in columns:
        if len(distinct := set(cells)) <= MAX_ANSWER_VALUES:
            answers.update(map(to_token, distinct))
    names = [name for name in map(to_token, row) if name != BLANK]
    novel = [name for name in names if name not in answers]
    ranks = [ord(name) if len(name) == 1 and name.isalpha() else parse_number(name) for name in names]
    if len(names) > 2 and names[0] in "01A" and all(a is not None and b == a + 1 for a, b in pairwise(ranks)):
        if not novel:
            raise DataError(
                f"The first row ({format_list(drop_empty_cells(row))}) could be item names or answers. "
                "Give the file a header with names such as q1, q2, q3."
            )
        return True
    numbers = [name for name in novel if parse_number(name) is not None]
    return 2 * (len(novel) - len(numbers) + len(set(numbers))) > len(names)


def _resembles_column(cell: str, column: tuple[str, ...]) -> bool:
    """Test whether `cell` recurs, or the values are mostly unique and `cell` has digits if they all do."""
    values = [value.strip() for value in column]
    has_digits = [any(map(str.isdigit, value)) for value in (cell, *filter(None, values))]
    return cell in values or (2 * len(set(values)) > len(values) and has_digits[0] >= all(has_digits[1:]))


def _is_answer_string(cell: str, column: tuple[str, ...]) -> bool:
    """Test whether `cell` is another answer string, rather than the name of a column of them."""
    return (
        len(cell) > max(2, max(map(len, column)) // 2)
        and set(cell.upper()) <= set(".* 01ABCDE").union(*map(str.upper, column))
        and any(map(str.isalpha, cell)) == any(map(str.isalpha, "".join(column)))
        and are_answer_strings(list(column))
    )
