"""Normalisation of cell values and column names.

A token is the canonical text of a value: 9, 9.0 and " 9" have one token, as do "a" and "A".
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

BLANK = ""
_SYNONYMS = {"NA": BLANK, "NAN": BLANK, "<NA>": BLANK, "TRUE": "1", "FALSE": "0"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(E[+-]?\d{1,2})?")


def parse_number(text: str) -> float | None:
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def to_token(value: object) -> str:
    if value is None or value is np.ma.masked:
        return BLANK
    text = _to_text(value).upper()
    number = parse_number(text)
    return _SYNONYMS.get(text, text) if number is None else f"{number + 0.0:.15g}"


def to_label(value: object) -> str:
    """Convert a value to a name: 3.0 becomes "3", and an apostrophe that escapes a formula is removed."""
    return BLANK if to_token(value) == BLANK else re.sub(r"^'(?=[=+@-])|(?<=\d)\.0$", "", _to_text(value))


def _to_text(value: object) -> str:
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value)).strip()


def sort_tokens(tokens: Iterable[str]) -> list[str]:
    """Sort the distinct non-blank tokens: numbers by value, then text."""
    return sorted(set(tokens) - {BLANK}, key=lambda t: (math.inf if (x := parse_number(t)) is None else x, t))


def normalize_name(name: str) -> str:
    """Remove case, spaces and word separators, so that "Student ID" matches "student_id"."""
    return re.sub(r"[\s_.-]", "", name.lower())


def match_spelling(names: Iterable[str], known_names: Collection[str]) -> list[str]:
    """Replace each name with the known name that has the same token, if there is one."""
    exact, by_token = set(known_names), {to_token(name) or name: name for name in sorted(known_names)}
    return [name if name in exact else by_token.get(to_token(name), name) for name in names]


def find_duplicates(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def is_list(value: object) -> bool:
    return bool(pd.api.types.is_list_like(value))
