"""The content blocks of a report. Their strings are plain text, which the template escapes."""

import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str
    note: bool = False


@dataclass(frozen=True)
class Bullets:
    sentences: Sequence[str]


@dataclass(frozen=True)
class Fact:
    value: str
    text: str


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    svg: bytes


@dataclass(frozen=True)
class Table:
    """The first `label_count` columns hold text, and the rest numbers. `highlighted` flags rows to shade."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    label_count: int = 1
    highlighted: Sequence[bool] = ()


@dataclass(frozen=True)
class Download:
    name: str
    media_type: str
    content: bytes


@dataclass(frozen=True)
class Failure:
    text: str


Block = Heading | Text | Bullets | Fact | Figure | Table | Download | Failure


def collect_blocks(description: str, build: Callable[[], Iterable[Block]]) -> list[Block]:
    """Return the blocks from `build`. On an exception, append a `Failure` that names `description`."""
    blocks: list[Block] = []
    try:
        blocks.extend(build())
    except Exception as error:
        text = f"{description} could not be shown. {type(error).__name__}: {error}"
        logging.getLogger("speedirt").warning("In the report: %s", text)
        blocks.append(Failure(text))
    return blocks


def format_number(value: Any, spec: str = ".2f") -> str:
    """Format with a typographic minus, no sign on zero, and a dash for a non-finite value."""
    if not math.isfinite(value):
        return "\N{EN DASH}"
    text = format(value, spec)
    return (text if text.strip("+-0.%") else text.lstrip("+-")).replace("-", "\N{MINUS SIGN}")


def format_interval(interval: "pd.Series[float]", spec: str = ".2f") -> str:
    """Format (estimate, lower, upper), with the interval on a second line."""
    value, lower, upper = interval
    if not math.isfinite(lower) or lower == upper:
        return format_number(value, spec)
    return f"{format_number(value, spec)}\n({format_number(lower, spec)} to {format_number(upper, spec)})"


def make_table(
    title: str,
    index_heading: str,
    frame: pd.DataFrame,
    columns: Mapping[str, tuple[str, str]],
    **options: Any,
) -> Table:
    """Tabulate the `columns` that `frame` has. Each maps to (heading, format spec), with "" for text."""
    present = {name: column for name, column in columns.items() if name in frame}
    names = [", ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.index]
    cells = [
        [format_number(value, spec) if spec else str(value) for value in frame[name]]
        for name, (_, spec) in present.items()
    ]
    header = [index_heading, *(heading for heading, _ in present.values())]
    return Table(title, header, list(zip(names, *cells, strict=True)), **options)
