"""Conversion between the five response statuses and the four codes of the likelihood."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speedirt.data.arrays import ByteArray, Mask, transpose_matrix
from speedirt.errors import DataError

# Plain integers, since NumPy widens a byte array to compare it with an enum member.
WRONG, RIGHT, OMITTED, NOT_PRESENTED, NOT_REACHED = range(5)
MODELLED_BLANK = OMITTED  # the likelihood's code for both omitted and not reached


class ResponseStatus(IntEnum):
    """The outcome of one examinee on one item. Wrong, right and not presented equal their codes."""

    WRONG = WRONG
    RIGHT = RIGHT
    OMITTED = OMITTED
    NOT_PRESENTED = NOT_PRESENTED
    NOT_REACHED = NOT_REACHED


def to_codes(statuses: ByteArray, unanswered: str, is_unscored: Mask) -> ByteArray:
    """Convert statuses (items x examinees) to likelihood codes (examinees x items)."""
    codes = statuses
    if is_unscored.any() or statuses.max() > RIGHT:
        is_excluded = statuses > RIGHT if unanswered == "skip" else statuses == NOT_PRESENTED
        is_excluded[is_unscored] = True
        codes = is_excluded.view(np.uint8) * np.uint8(NOT_PRESENTED)
        codes |= statuses == RIGHT
        if unanswered == "model":
            codes |= (statuses > RIGHT).view(np.uint8) * np.uint8(MODELLED_BLANK)
    return transpose_matrix(codes)


def to_statuses(codes: NDArray[Any], item_count: int, models_blanks: bool) -> ByteArray:
    """Convert likelihood codes to statuses (items x examinees). Every modelled blank becomes omitted."""
    if codes.ndim != 2 or codes.shape[1] != item_count or not codes.size:
        raise DataError(f"Codes of shape {codes.shape} need at least one row, and a column for each item.")
    is_valid = (codes == WRONG) | (codes == RIGHT) | (codes == NOT_PRESENTED)
    if not (is_valid | (codes == MODELLED_BLANK) if models_blanks else is_valid).all():
        raise DataError(
            "Codes must be 0 (wrong), 1 (right) or 3 (not presented), or 2 (blank) in a design with "
            'unanswered="model".'
        )
    return codes.astype(np.uint8, "C").T
