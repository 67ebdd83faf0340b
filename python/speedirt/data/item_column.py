"""Dictionary encoding of an item's column, so that Python code visits only its distinct values."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speedirt.data.arrays import TILE_SIZE, ByteArray, Mask, RowIndices, count_codes, map_codes
from speedirt.data.limits import MAX_DISTINCT_VALUES
from speedirt.data.messages import ITEMS_HINT, format_option
from speedirt.data.tokens import BLANK, to_token
from speedirt.errors import DataError

_PACKED_BLANK = -128


@dataclass(frozen=True)
class ItemColumn:
    name: str
    codes: NDArray[np.integer[Any]]  # one for each examinee; -1 indexes the last element of `counts`
    token_by_code: dict[int, str]  # only the codes that occur
    counts: NDArray[np.intp]  # the frequency of each code
    user_missing: dict[str, str] = field(default_factory=dict)  # the label of each SPSS user-missing token

    @classmethod
    def from_packed(cls, name: str, codes: ByteArray) -> Self:
        """Wrap one row of the result of `pack_matrix`."""
        counts = count_codes(codes, int(codes.max()) + 1)
        used = np.flatnonzero(counts)
        signed = zip(used.tolist(), used.astype(np.int8).tolist(), strict=True)
        return cls(name, codes, {code: BLANK if x == _PACKED_BLANK else str(x) for code, x in signed}, counts)

    @classmethod
    def from_series(cls, name: str, series: "pd.Series[Any]") -> Self:
        packed = pack_matrix(series.to_numpy()[:, None]) if isinstance(series.dtype, np.dtype) else None
        if packed is not None:
            return cls.from_packed(name, packed[0])
        if isinstance(series.dtype, pd.CategoricalDtype):
            codes, distinct = series.cat.codes.to_numpy(), series.cat.categories
        else:
            try:
                codes, distinct = pd.factorize(series)
            except TypeError as error:
                raise DataError(f"Column {name} must hold one value in each cell ({error}).") from None
        if len(distinct) > MAX_DISTINCT_VALUES:
            raise DataError(
                f"Column {name} has {len(distinct):,} different values, too many for an item. {ITEMS_HINT} "
                f"If it holds answer strings, name it with {format_option('answers')}."
            )
        codes = codes.astype(np.min_scalar_type(-len(distinct) - 2), copy=False)
        counts = np.roll(count_codes(codes + 1, len(distinct) + 1), -1)
        values = [*distinct.to_numpy(), None]
        return cls(name, codes, {k: to_token(values[k]) for k in np.flatnonzero(counts).tolist()}, counts)

    @property
    def tokens(self) -> set[str]:
        return set(self.token_by_code.values())

    def count_tokens(self, tokens: set[str]) -> int:
        return sum(int(self.counts[code]) for code, token in self.token_by_code.items() if token in tokens)

    def map_tokens(self, mapping: dict[str, int], rows: RowIndices | slice = slice(None)) -> ByteArray:
        """Return `mapping[token]` for each of `rows`, and 0 where the token is not in `mapping`."""
        lookup = np.zeros(len(self.counts), np.uint8)
        for code, token in self.token_by_code.items():
            lookup[code] = mapping.get(token, 0)
        if self.codes.dtype == np.uint8 and all(lookup[code] == code for code in self.token_by_code):
            return self.codes[rows].view(np.uint8)
        return map_codes(lookup, self.codes[rows])

    def match_tokens(self, tokens: set[str], rows: RowIndices | slice = slice(None)) -> Mask:
        return self.map_tokens(dict.fromkeys(tokens, 1), rows).view(np.bool_)


def pack_matrix(array: NDArray[Any]) -> ByteArray | None:
    """Transpose a matrix of small integers and blanks into one byte for each cell; None for other values."""
    if array.dtype.kind not in "biuf":
        return None
    values, mask = np.asarray(array), np.ma.getmask(array)
    packed = np.empty(values.shape[::-1], np.int8)
    step = max(64, TILE_SIZE // values.shape[1])
    for start in range(0, len(values), step):
        rows = slice(start, start + step)
        tile = values[rows]
        with np.errstate(invalid="ignore"):
            narrowed = tile.astype(np.int8)
        is_exact = (narrowed == tile) & (narrowed != _PACKED_BLANK)
        if mask is not np.ma.nomask or not is_exact.all():
            is_blank = np.isnan(tile) | np.ma.getmaskarray(array[rows])
            if not (is_exact | is_blank).all():
                return None
            np.putmask(narrowed, is_blank, _PACKED_BLANK)
        packed[:, rows] = narrowed.T
    return packed.view(np.uint8)
