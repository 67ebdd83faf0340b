"""Names of forms, sections and groups, in an order that does not depend on the order of the rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speedirt.data.arrays import Indices, RowIndices
from speedirt.data.tokens import BLANK, sort_tokens, to_label, to_token
from speedirt.errors import DataError


@dataclass(frozen=True)
class Labels:
    names: tuple[str, ...]
    indices: Indices  # into `names`, one for each row

    @classmethod
    def make_blank(cls, row_count: int) -> Self:
        return cls((BLANK,), np.zeros(row_count, np.int32))

    def to_numpy(self) -> NDArray[np.object_]:
        return np.asarray(np.array(self.names, object)[self.indices])

    def group_rows(self) -> Iterator[tuple[str, RowIndices]]:
        """Yield each name with the indices of its rows."""
        ends = np.bincount(self.indices, minlength=len(self.names)).cumsum()
        return zip(self.names, np.split(np.argsort(self.indices, kind="stable"), ends[:-1]), strict=True)


def encode_labels(values: "pd.Series[Any]", description: str) -> Labels:
    """Encode the labels that occur, in a categorical's order or else sorted, with the blank last."""
    is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
    try:
        codes, distinct = pd.factorize(values, sort=is_categorical)
    except TypeError as error:
        raise DataError(f"{description} must hold one value in each row ({error}).") from None
    labels = [to_label(value) for value in distinct] + [BLANK] * bool((codes < 0).any())
    tokens = [to_token(label) for label in labels]
    ordered = list(filter(None, dict.fromkeys(tokens))) if is_categorical else sort_tokens(tokens)
    ranks = {token: rank for rank, token in enumerate(ordered + [BLANK] * (BLANK in tokens))}
    spelling = dict(sorted(zip(tokens, labels, strict=True), reverse=True))
    return Labels(tuple(spelling[t] for t in ranks), np.array([ranks[t] for t in tokens], np.int32)[codes])
