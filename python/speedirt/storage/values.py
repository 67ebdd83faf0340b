"""Numbers, labels and options as JSON. Any other type is an object whose one key names it."""

import math
import numbers
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from speedirt import priors
from speedirt._types import FloatArray
from speedirt.storage.archive import Record, make_unknown_error

# By tag: the type, its formatter and its parser. A datetime is also a date, so it comes first.
_TEXT_TYPES: dict[str, tuple[type, Callable[[Any], str], Callable[[str], object]]] = {
    "datetime": (datetime, lambda value: value.isoformat(), pd.Timestamp),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "duration": (timedelta, lambda value: pd.Timedelta(value).isoformat(), pd.Timedelta),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
}
_DECODERS: dict[str, Callable[[Any], object]] = {
    **{tag: parse for tag, (_, _, parse) in _TEXT_TYPES.items()},
    "float": float,
    "missing": {"NA": pd.NA, "NaT": pd.NaT}.__getitem__,
    "map": lambda content: {key: decode_value(element) for key, element in dict(content).items()},
    "period": lambda content: pd.Period(ordinal=content[0], freq=content[1]),
    "interval": lambda content: pd.Interval(*decode_value(content)),
    "prior": lambda content: priors.DISTRIBUTIONS[content[0]](*decode_value(content[1:])),
}


def encode_value(value: Any) -> Any:
    if value is None or isinstance(value, str | bool):
        return value
    if value is pd.NA or value is pd.NaT:
        return {"missing": "NA" if value is pd.NA else "NaT"}
    if isinstance(value, np.datetime64 | np.timedelta64):
        return encode_value(pd.Index([value])[0])
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value) if math.isfinite(value) else {"float": str(float(value))}
    if isinstance(value, tuple | list):
        return [encode_value(element) for element in value]
    if isinstance(value, Mapping):
        return {"map": {key: encode_value(element) for key, element in value.items()}}
    if isinstance(value, pd.Period):
        return {"period": [value.ordinal, value.freqstr]}
    if isinstance(value, pd.Interval):
        return {"interval": encode_value((value.left, value.right, value.closed))}
    if isinstance(value, priors.Prior):
        return {"prior": [type(value).__name__.lower(), *encode_value(astuple(value))]}
    for tag, (cls, to_text, _) in _TEXT_TYPES.items():
        if isinstance(value, cls):
            return {tag: to_text(value)}
    warnings.warn(
        f"Labels of type {type(value).__name__} are saved as text, since loading runs no code.", stacklevel=1
    )
    return str(value)


def decode_value(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(decode_value, value))
    if isinstance(value, dict):
        ((tag, content),) = value.items()
        if tag not in _DECODERS:
            raise make_unknown_error(f"a value of type {tag!r}")
        return _DECODERS[tag](content)
    return value


def encode_numbers(values: Iterable[float]) -> list[float | str | None]:
    """Encode NaN as null, and the infinities as text."""
    return [
        float(x) if math.isfinite(x) else None if math.isnan(x) else "Infinity" if x > 0 else "-Infinity"
        for x in values
    ]


def decode_numbers(record: Record, name: str, count: int) -> FloatArray:
    values = np.array(record.get(name, list), np.float64)
    if values.shape != (count,):
        raise ValueError(f"{name} does not have {count} numbers")
    return values


def decode_number(record: Record, name: str) -> float:
    return float(decode_value(record.get(name, object)))
