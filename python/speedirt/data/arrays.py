"""Array types, and array operations optimised for one-byte elements."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

ByteArray = NDArray[np.uint8]
Indices = NDArray[np.int32]
Mask = NDArray[np.bool_]
RowIndices = NDArray[np.intp]

TILE_SIZE = 1 << 15  # elements: a tile of doubles fits in the L2 cache
_SMALL_CATEGORY_COUNT = 16


def map_codes(lookup: NDArray[Any], codes: NDArray[Any]) -> NDArray[Any]:
    """Return `lookup[codes]`. For bytes this is three times as fast as NumPy, which widens each index."""
    if codes.itemsize > 1 or lookup.itemsize > 1:
        return np.asarray(lookup.take(codes))
    byte_lookup = lookup.take(np.arange(256, dtype=np.uint8).view(codes.dtype), mode="wrap")
    translated = bytearray(np.ascontiguousarray(codes).data).translate(byte_lookup.tobytes())
    return np.frombuffer(translated, lookup.dtype).reshape(codes.shape)


def transpose_matrix(matrix: NDArray[Any]) -> NDArray[Any]:
    """Return the transpose in row-major order, copied in cache-sized tiles."""
    if matrix.T.flags.c_contiguous:
        return matrix.T
    result = np.empty(matrix.shape[::-1], matrix.dtype)
    long_axis = int(np.argmax(matrix.shape))
    step = max(64, TILE_SIZE // min(matrix.shape))
    for start in range(0, matrix.shape[long_axis], step):
        tile = (slice(None),) * long_axis + (slice(start, start + step),)
        result.T[tile] = matrix[tile]
    return result


def make_categorical(codes: NDArray[Any], categories: Sequence[Any]) -> "pd.Categorical[Any]":
    """Return `categories[codes]`, in which the code -1 is a blank. The categories must be distinct."""
    is_cacheable = len(categories) <= _SMALL_CATEGORY_COUNT and all(type(each) is str for each in categories)
    dtype = (_make_dtype if is_cacheable else _make_dtype.__wrapped__)(tuple(categories))
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)


@lru_cache(1024)
def _make_dtype(categories: tuple[Any, ...]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(categories, dtype=object, tupleize_cols=False))


def count_codes(codes: NDArray[Any], category_count: int) -> NDArray[np.intp]:
    if category_count > _SMALL_CATEGORY_COUNT or len(codes) < 10_000:
        return np.bincount(codes, minlength=category_count)
    # Comparisons use SIMD, and bincount does not.
    return np.array([np.count_nonzero(codes == code) for code in range(category_count)])


def find_trailing(mask: Mask) -> Mask:
    """Keep the run of true values that ends the last axis."""
    return np.logical_and.accumulate(mask[..., ::-1], axis=-1)[..., ::-1]
