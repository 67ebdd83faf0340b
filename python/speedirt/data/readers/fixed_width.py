"""The reader of fixed-width text: a line for each examinee, with one character for each answer."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice, pairwise, repeat, takewhile
from operator import itemgetter
from typing import Self

import pandas as pd

from speedirt.data.answer_strings import are_answer_strings
from speedirt.data.messages import FIELDS_HINT, format_count, format_list, format_option
from speedirt.data.readers.base import Reader
from speedirt.data.readers.text import TextFile
from speedirt.errors import DataError

Fields = str | Mapping[str, object]

_SNIFF_LINE_COUNT = 20


class FixedWidthReader(Reader):
    """Each field is a column that concatenates its character ranges. The range `gap` must be blank."""

    separator = " "
    is_fixed_width = True

    def __init__(self, text: TextFile, fields: dict[str, list[slice]], title_count: int, gap: slice) -> None:
        self.text, self.fields, self.title_count, self.gap = text, fields, title_count, gap
        self.header, self.column_count, self.encoding = list(fields), len(fields), text.encoding
        ranges = (f"{name} in {s.start + 1}-{s.stop or 'end'}" for name in fields for s in fields[name])
        self.notes = (
            *([f"Skipped {format_count(title_count, 'title line')}."] if title_count else []),
            f"Fixed-width text: {', '.join(ranges)}.",
        )

    @classmethod
    def from_fields(cls, text: TextFile, fields: Fields) -> Self:
        if isinstance(fields, Mapping):
            fields = ",".join(f"{name}={span}" for name, span in fields.items())
        spans: dict[str, list[slice]] = {}
        for term in str(fields).split(","):
            match = re.fullmatch(r"([^=]+?) *= *([1-9]\d{0,4})(?: *[-:] *(\d{1,5}|end))?", term.strip())
            last = (match[3] or match[2]) if match else "end"
            if not match or (last != "end" and int(last) < int(match[2])):
                raise DataError(f"{term!r} is not NAME=FIRST-LAST, counted from 1. {FIELDS_HINT}")
            span = slice(int(match[2]) - 1, None if last == "end" else int(last))
            spans.setdefault(match[1], []).append(span)
        option = format_option("fields")
        if "answers" not in spans:
            raise DataError(f"{option} has no field named answers. {FIELDS_HINT}")
        ordered = sorted((span for each in spans.values() for span in each), key=lambda span: span.start)
        for span, next_span in pairwise(ordered):
            if span.stop is None or span.stop > next_span.start:
                raise DataError(f"Two ranges in {option} hold character {next_span.start + 1}.")
        width = max((len(line.rstrip("\n")) for line in text.head), default=0)
        if (start := ordered[-1].start) >= width:
            raise DataError(
                f"A range in {option} starts at character {start + 1}, but the lines have {width}."
            )
        return cls(text, spans, 0, slice(0))

    def parse_blocks(self, block_size: int) -> Iterator[pd.DataFrame]:
        title_count = self.title_count
        with self.text.file.open_text() as stream:
            line_offset = sum(1 for _ in islice(stream, self.text.skip))
            # Files from DOS programs end in Ctrl-Z.
            while lines := list(map(str.rstrip, islice(stream, block_size), repeat("\n\x1a"))):
                non_empty = list(filter(str.strip, lines))
                body, title_count = non_empty[title_count:], max(0, title_count - len(non_empty))
                if "\t" in "".join(body) or "".join(map(itemgetter(self.gap), body)).strip():
                    self._check_alignment(lines, lines.index(body[0]), line_offset)
                line_offset += len(lines)
                columns = [_extract_field(body, spans) for spans in self.fields.values()]
                yield pd.DataFrame(dict(enumerate(columns)), dtype=object)

    def _check_alignment(self, lines: list[str], start: int, line_offset: int) -> None:
        for line_number, line in enumerate(lines[start:], line_offset + start + 1):
            if "\t" in line.rstrip() or line[self.gap].strip():
                raise DataError(
                    f"Line {line_number} ({format_list([line])}) has a tab, or is not aligned with the lines "
                    f"above it. Correct it. {FIELDS_HINT}"
                )


def _extract_field(lines: list[str], spans: list[slice]) -> list[str]:
    def extract_span(span: slice) -> Iterator[str]:
        cells = map(itemgetter(span), lines)
        return map(str.ljust, cells, repeat(span.stop - span.start)) if span.stop else map(str.rstrip, cells)

    pieces = list(map(extract_span, spans))
    return list(map("".join, zip(*pieces, strict=True)) if len(pieces) > 1 else pieces[0])


def detect_fixed_width(text: TextFile) -> FixedWidthReader | None:
    """Return a reader if each line is unambiguously an optional ID followed by an answer string."""
    lines = [line for each in text.head if (line := each.rstrip(" \t\n\x1a"))]
    if not lines or not text.may_be_fixed_width:
        return None
    title_count = _count_titles(lines)
    body = lines[title_count:]
    if any(re.search("[\t;,|]", line) for line in body):
        return None
    width = max(map(len, body))
    occupancy = "".join(" x"[any(line[k : k + 1].strip() for line in body)] for k in range(width))
    runs = [match.span() for match in re.finditer("x+", occupancy)]
    id_span, gap = None, slice(0)
    if len(runs) == 2:
        start = runs[1][0]
        id_span, gap = slice(0, start - 1), slice(start - 1, start)
    elif len(runs) != 1:
        return None
    elif start := _find_id_width(body):
        id_span = slice(0, start)
    elif any(re.search("[2-9]", line) for line in body):
        if width < 5 or any(" " in line.strip() and len(set(map(len, body))) > 1 for line in body):
            return None
        raise DataError(f"The file is fixed-width text whose answers could start anywhere. {FIELDS_HINT}")
    else:
        start = runs[0][0]
        gap = slice(0, start)
    if not are_answer_strings(answers := [line[start:] for line in body]):
        return None
    if id_span and not _are_ids([line[id_span].strip() for line in body], answers):
        raise DataError(f"The file is fixed-width text, but its first field is no ID. {FIELDS_HINT}")
    fields = {"id": [id_span]} if id_span else {}
    return FixedWidthReader(text, fields | {"answers": [slice(start, None)]}, title_count, gap)


def _are_ids(labels: list[str], answers: list[str]) -> bool:
    """Test whether the labels are IDs, rather than a group code or a first block of answers."""
    resembles_answers = max(map(len, labels)) >= 5 and set().union(*labels) <= set().union(*answers)
    return 2 * len(set(labels)) > len(labels) and not resembles_answers


def _find_id_width(lines: list[str]) -> int:
    """Return the width of an ID such as S0042 that letter answers follow with no space, or else 0."""
    ends = {match.end() if (match := re.match(r".*\d", line)) else 0 for line in lines[:_SNIFF_LINE_COUNT]}
    end = max(ends)
    return end if len(ends) == 1 and any(re.search("[A-Za-z]", line[end:]) for line in lines) else 0


def _count_titles(lines: list[str]) -> int:
    """Count leading lines that have words, with letters that are not options, where the body has answers."""
    body = lines[len(lines) // 2 :]
    start = min(len(line) - len(re.sub(r"^\s*\S+\s+|^.*\d(?=\D+$)", "", line)) for line in body)
    options = set("ABCDE").union(*(line[start:].upper() for line in body))
    body_starts = set(map(_starts_like_id, body))

    def is_title(line: str) -> bool:
        words = "".join(re.findall(r"[^\W\d]{3,}", line[start:].upper() or line.upper()))
        return _starts_like_id(line) not in body_starts and not set(words) <= options

    return len(list(takewhile(is_title, lines[: min(len(lines) // 2, _SNIFF_LINE_COUNT)])))


def _starts_like_id(line: str) -> bool:
    """Test whether the first word contains a digit, as most IDs do."""
    return bool(re.match(r"\s*\S*\d", line))
