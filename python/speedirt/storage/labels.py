"""The saved form of every type of pandas index, and of tables."""

from contextlib import suppress
from datetime import timezone
from typing import Any, cast

import numpy as np
import pandas as pd

from speedirt.storage.archive import JsonObject, Record, make_unknown_error
from speedirt.storage.values import decode_value, encode_value


def encode_index(index: pd.Index) -> JsonObject:
    if isinstance(index, pd.MultiIndex):
        levels = [encode_index(level) for level in index.levels]
        return {"type": "levels", "levels": levels, "codes": np.array(index.codes, np.int64)}
    return {"name": encode_value(index.name)} | _encode_flat_index(index)


def _encode_flat_index(index: pd.Index) -> JsonObject:
    if isinstance(index, pd.RangeIndex):
        return {"type": "range", "start": index.start, "stop": index.stop, "step": index.step}
    if isinstance(index, pd.CategoricalIndex):
        categories, codes = encode_index(index.categories), index.codes.astype(np.int64)
        return {
            "type": "categories",
            "categories": categories,
            "ordered": bool(index.ordered),
            "codes": codes,
        }
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        ticks = {"unit": index.unit, "ticks": index.asi8, "frequency": index.freqstr}
        if isinstance(index, pd.TimedeltaIndex):
            return {"type": "durations"} | ticks
        return {"type": "datetimes", "zone": index.tz and _get_time_zone(index)} | ticks
    is_json_native = index.dtype.kind in "biu" and isinstance(index.dtype, np.dtype)
    values = index.tolist() if is_json_native else encode_value(index.tolist())
    return {"type": "values", "dtype": str(index.dtype), "values": values}


def _get_time_zone(index: pd.DatetimeIndex) -> str:
    """Return the IANA name of the time zone, or else its offset. The instants are exact either way."""
    name = getattr(index.tz, "key", None) or getattr(index.tz, "zone", None)  # of zoneinfo, and of pytz
    return name or str(timezone(index.max().utcoffset() or pd.Timedelta(0)))


def decode_index(record: Record) -> pd.Index:
    if record.get("type", str) == "levels":
        levels: list[Any] = [decode_index(level) for level in record.get_records("levels")]
        codes = record.get_array("codes", np.int64, len(levels), None)
        return pd.MultiIndex(levels, list(codes), names=[level.name for level in levels])
    index = _decode_flat_index(record)
    index.name = decode_value(record.get("name", object))
    return index


def _decode_flat_index(record: Record) -> pd.Index:
    match record.get("type", str):
        case "range":
            return pd.RangeIndex(record.get("start", int), record.get("stop", int), record.get("step", int))
        case "categories":
            dtype = pd.CategoricalDtype(
                decode_index(record.get_record("categories")), record.get("ordered", bool)
            )
            return pd.Index(pd.Categorical.from_codes(record.get_array("codes", np.int64, None), dtype=dtype))
        case "datetimes" | "durations" as kind:
            dtype_name = f"{'M' if kind == 'datetimes' else 'm'}8[{record.get('unit', str)}]"
            index: Any = pd.Index(record.get_array("ticks", np.int64, None).view(dtype_name))
            if record.has("zone"):
                index = index.tz_localize("UTC").tz_convert(record.get("zone", str))
            with suppress(ValueError):  # the frequency is a hint, whose name depends on the pandas version
                index.freq = record.get("frequency", object)
            return cast("pd.Index", index)
        case "values":
            values = pd.Index(
                list(decode_value(record.get("values", list))), dtype=object, tupleize_cols=False
            )
            try:
                return values.astype(record.get("dtype", str))
            except ImportError, TypeError, NotImplementedError:  # this pandas lacks the type
                return values
        case other:
            raise make_unknown_error(f"labels of type {other!r}")


def encode_table(table: pd.DataFrame) -> JsonObject:
    columns = [encode_index(pd.Index(column)) for _, column in table.items()]
    return {"rows": encode_index(table.index), "columns": columns}


def decode_table(record: Record) -> pd.DataFrame:
    columns = map(decode_index, record.get_records("columns"))
    return pd.DataFrame({column.name: column for column in columns}, decode_index(record.get_record("rows")))
