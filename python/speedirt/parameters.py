"""Parameter values as users give them: a scalar, a sequence in label order, or a mapping by label."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from speedirt.data.messages import format_list
from speedirt.errors import DataError


def normalize_values(name: str, value: Any) -> Any:
    """Copy the argument `name` to its normal form: a scalar, a tuple, or a dict by label."""
    if isinstance(value, pd.Series) and not isinstance(value.index, pd.RangeIndex):
        if not value.index.is_unique:
            duplicates = value.index[value.index.duplicated()]
            raise ValueError(f"{name} has duplicate labels: {format_list(duplicates)}.")
        value = value.to_dict()
    if isinstance(value, Mapping):
        return {", ".join(map(str, k)) if isinstance(k, tuple) else str(k): v for k, v in value.items()}
    if isinstance(value, np.ndarray):
        value = value.tolist()
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else value


def list_values(normalized: Any) -> list[Any]:
    """List the scalars in a result of `normalize_values`."""
    if isinstance(normalized, dict):
        return list(normalized.values())
    return list(normalized) if isinstance(normalized, tuple) else [normalized]


def normalize_numbers(name: str, value: object) -> Any:
    """Like `normalize_values`, and require real numbers."""
    scalars = list_values(normalized := normalize_values(name, value))
    for scalar in scalars:
        if not isinstance(scalar, numbers.Real):
            raise ValueError(f"{name} has the value {scalar!r}. Give a number, or numbers by item.")
    # A NaN among numbers leaves that element unspecified, as in a column of `items`.
    if scalars and all(map(math.isnan, scalars)):
        raise ValueError(f"{name} has no value but NaN. Give a number, or omit it.")
    return normalized


def order_by_label[T](name: str, normalized: Any, labels: Sequence[str], default: T) -> list[T]:
    """Convert a result of `normalize_values` to a list of one value for all `labels`, or one for each."""
    if list(labels) == [""] and (isinstance(normalized, dict) or len(list_values(normalized)) != 1):
        raise DataError(f"{name} is a scalar parameter of the population. Give it one value.")
    if isinstance(normalized, dict):
        if unknown := normalized.keys() - set(labels):
            raise DataError(
                f"{name} names {format_list(sorted(unknown))}, but its labels are {format_list(labels)}. "
                "Correct or remove the names."
            )
        return [normalized.get(label, default) for label in labels]
    if isinstance(normalized, tuple) and len(normalized) != len(labels):
        raise DataError(
            f"{name} has {len(normalized)} values, where there are {len(labels)} labels: "
            f"{format_list(labels)}. Give one value, or one for each label."
        )
    return list_values(normalized)


def infer_item_names(values: Iterable[Any]) -> tuple[tuple[str, ...], bool]:
    """Return the items that the normalized `values` describe, and whether they were named explicitly."""
    by_item = (value for value in values if isinstance(value, dict | tuple))
    longest = max(by_item, key=lambda value: (len(value), isinstance(value, dict)), default=None)
    if not longest:
        raise ValueError("Give difficulty as a list or a mapping, with a value for each item.")
    if isinstance(longest, dict):
        return tuple(longest), True
    return tuple(f"item{k + 1}" for k in range(len(longest))), False
