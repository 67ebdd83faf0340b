"""Conversion of a worksheet to CSV, so that titles, empty rows and numbers follow the rules for text."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, BinaryIO
from xml.etree import ElementTree

from speedirt.data.limits import check_size
from speedirt.data.messages import format_list, format_option
from speedirt.data.readers.base import InputFile, use_library
from speedirt.errors import DataError

_SHEET_NAME_BY_CONTENT = {"key": r"(answer)?[ _]?keys?", "order": r"(item)?[ _]?order"}


def convert_sheet(file: InputFile, sheet: str | int | None, content: str) -> tuple[str, bytes]:
    """Return the name and CSV of `sheet`, or else of the sheet with `content`: responses, key or order."""
    with (
        use_library("python_calamine", "an Excel workbook (.xlsx, without a password)") as calamine,
        file.open_binary() as stream,
    ):
        book = calamine.CalamineWorkbook.from_filelike(stream)
        sheets = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
        if sheet is None:
            names = [each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible]
        else:
            names = [_resolve_sheet_name([each.name for each in sheets], str(sheet))]
        loaded = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        selected = _find_sheet(loaded, content) if sheet is None else loaded[0]
        check_size(*(last + 1 for last in selected.end or (0, 0)))
        rows = [
            [cell if type(cell) is str else _format_cell(cell) for cell in row]
            for row in selected.to_python(skip_empty_area=False, preserve_errors=True)
        ]
        for row, column, digit_count in _find_zero_padded_cells(stream, selected.name):
            rows[row][column] = text.zfill(digit_count) if (text := rows[row][column]).isdigit() else text
    while rows and not any(rows[-1]):
        rows.pop()
    width = len(rows[0]) if rows else 0
    while width and not any(row[width - 1] for row in rows):
        width -= 1
    output = io.StringIO()
    csv.writer(output).writerows(row[:width] for row in rows)
    return selected.name, output.getvalue().encode()


def _format_cell(cell: Any) -> str:
    # An error such as #N/A has its text in the attribute `value`.
    return _format_number(cell) if type(cell) is float else str(getattr(cell, "value", cell))


@lru_cache(256)
def _format_number(value: float) -> str:
    return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{value:.15g}"


def _find_zero_padded_cells(stream: BinaryIO, sheet_name: str) -> Iterator[tuple[int, int, int]]:
    """Yield the row, column and digit count of numbers such as 007, stored as 7 with the format 000.

    calamine does not expose number formats, so this reads the XML.
    """
    with zipfile.ZipFile(stream) as archive:

        def read_attributes(member: str, path: str) -> list[dict[str, str]]:
            return [each.attrib for each in ElementTree.fromstring(archive.read(member)).iterfind(path)]

        links = read_attributes("xl/_rels/workbook.xml.rels", "*")
        members = {link["Id"]: "xl/" + link["Target"].removeprefix("/xl/") for link in links}
        digit_counts = {}  # by style index
        for member in (members[link["Id"]] for link in links if link["Type"].endswith("/styles")):
            formats = {f["numFmtId"]: f["formatCode"] for f in read_attributes(member, "{*}numFmts/*")}
            for index, style in enumerate(read_attributes(member, "{*}cellXfs/*")):
                if re.fullmatch("00+", code := formats.get(style.get("numFmtId", ""), "")):
                    digit_counts[str(index)] = len(code)
        if not digit_counts:
            return
        sheet = next(s for s in read_attributes("xl/workbook.xml", "{*}sheets/*") if s["name"] == sheet_name)
        member = next(members[link] for attribute, link in sheet.items() if attribute.endswith("}id"))
        row = column = -1  # a row or cell without a reference follows the previous one
        for _, element in ElementTree.iterparse(archive.open(member)):
            if not element.tag.endswith("}row"):
                continue
            row, column = int(element.get("r", row + 2)) - 1, -1
            for cell in element:
                reference = cell.get("r")
                column = _parse_column_letters(reference.rstrip("0123456789")) if reference else column + 1
                if cell.get("s") in digit_counts and cell.get("t", "n") == "n" and cell.findtext("{*}v"):
                    yield row, column, digit_counts[cell.attrib["s"]]
            element.clear()


@lru_cache(4096)
def _parse_column_letters(letters: str) -> int:
    """Return the column index: 0 for A, and 26 for AA."""
    return sum((ord(letter) - ord("A") + 1) * 26**k for k, letter in enumerate(reversed(letters))) - 1


def _resolve_sheet_name(names: list[str], sheet: str) -> str:
    lookup = {str(k): name for k, name in enumerate(names, 1)} | {name.casefold(): name for name in names}
    if sheet.casefold() not in lookup:
        raise DataError(
            f"{format_option('sheet')} names {sheet}, but the sheets are {format_list(names)}. "
            "Give a name, or a number counted from 1."
        )
    return lookup[sheet.casefold()]


def _find_sheet(sheets: list[Any], content: str) -> Any:
    def infer_content(name: str) -> str:
        matches = (key for key, pattern in _SHEET_NAME_BY_CONTENT.items() if re.fullmatch(pattern, name))
        return next(matches, "responses")

    if not (used := [sheet for sheet in sheets if any(_count_cells_by_row(sheet))]):
        raise DataError("The workbook is empty.")
    candidates = [sheet for sheet in used if infer_content(sheet.name.lower()) == content] or used
    # A sheet with one column is taken for notes.
    tables = [sheet for sheet in candidates if any(n > 1 for n in _count_cells_by_row(sheet))]
    candidates = tables or candidates
    if len(candidates) > 1:
        hint = f"Choose one with {format_option('sheet', candidates[0].name)}."
        raise DataError(
            f"The workbook has the sheets {format_list(sheet.name for sheet in used)}. "
            + (hint if content == "responses" else f"Rename the one that holds the {content} to {content}.")
        )
    return candidates[0]


def _count_cells_by_row(sheet: Any) -> Iterator[int]:
    rows = sheet.iter_rows(preserve_errors=True) if sheet.end else ()
    return (len(row) - row.count("") for row in rows)
