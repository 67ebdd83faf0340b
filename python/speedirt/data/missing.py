"""Cells without an answer: absent examinees, items not reached, and blanks that suggest a booklet design."""

from collections import Counter

import numpy as np
import pandas as pd

from speedirt.data.arrays import ByteArray, Indices, Mask, RowIndices, find_trailing
from speedirt.data.codes import NOT_PRESENTED, NOT_REACHED, OMITTED, RIGHT
from speedirt.data.design import Design
from speedirt.data.item_column import ItemColumn
from speedirt.data.messages import format_list, format_option
from speedirt.data.tokens import BLANK
from speedirt.errors import DataError

_SAMPLE_SIZE = 2000
_MIN_SAMPLE_SIZE = 10


def find_absent(statuses: ByteArray) -> Mask:
    """Find examinees with no answer and no cell coded not reached. `statuses` is items x examinees."""
    is_absent = np.ones(statuses.shape[1], np.bool_)
    for item in statuses:
        is_absent &= (item == OMITTED) | (item == NOT_PRESENTED)
        if not is_absent.any():
            break
    return is_absent


def infer_not_reached(statuses: ByteArray, design: Design, form_indices: Indices) -> None:
    """Mark each section's trailing omissions as not reached, except the first, which the examinee reached."""
    for k, form in enumerate(design.forms):
        rows = np.flatnonzero(form_indices == k) if len(design.forms) > 1 else slice(None)
        for section in form.sections:
            _mark_trailing_omissions(statuses, section.items, rows)


def _mark_trailing_omissions(statuses: ByteArray, items: tuple[int, ...], rows: RowIndices | slice) -> None:
    is_trailing = np.ones_like(statuses[0, rows], np.bool_)
    trailing_items = []
    for j in reversed(items):
        item = statuses[j, rows]
        is_trailing &= item > RIGHT
        if not is_trailing.any():
            break
        trailing_items.append((j, item, is_trailing & (item == OMITTED)))
    has_stopped = np.zeros_like(is_trailing)
    for j, item, is_omitted in reversed(trailing_items):
        np.putmask(item, is_omitted & has_stopped, NOT_REACHED)
        statuses[j, rows] = item
        has_stopped |= is_omitted


def sample_rows(file_rows: RowIndices) -> RowIndices:
    """Return indices into `file_rows`. Every subset of the file that contains this sample selects it too."""
    if len(file_rows) <= _SAMPLE_SIZE:
        return np.arange(len(file_rows))
    # By hash, since a fixed stride could coincide with the rotation of the forms.
    return np.sort(pd.util.hash_array(file_rows).argpartition(_SAMPLE_SIZE)[:_SAMPLE_SIZE])


def check_blank_pattern(
    columns: list[ItemColumn], is_absent: Mask, design: Design, file_rows: RowIndices | None
) -> None:
    """Reject an undeclared booklet design, since scoring unpresented items as wrong would bias the fit."""
    if not any(BLANK in column.tokens for column in columns):
        return
    rows = sample_rows(np.arange(len(is_absent)) if file_rows is None else file_rows)
    if len(rows := rows[~is_absent[rows]]) < _MIN_SAMPLE_SIZE:
        return
    is_blank = np.column_stack([column.match_tokens({BLANK}, rows) for column in columns])
    if is_blank.mean() > 0.5:
        evidence = f"about {is_blank.mean():.0%} of the cells are blank"
    elif common_gap := _find_common_gap(is_blank, design):
        gap, proportion = common_gap
        names = format_list((columns[j].name for j in np.flatnonzero(gap)), 5)
        evidence = (
            f"about {proportion:.0%} of the examinees have blanks for all of {names} and answer later items"
        )
    else:
        return
    raise DataError(
        f"The blanks look like a booklet design: {evidence}. If so, name the booklet column with "
        f"{format_option('form')} and give each booklet's positions with {format_option('order')}, or mark "
        f"those items with {format_option('not_presented', '')}. If they were left unanswered, give "
        f'{format_option("unanswered", "wrong")}, "skip" or "model".'
    )


def _find_common_gap(is_blank: Mask, design: Design) -> tuple[Mask, float] | None:
    """Find non-trailing items that many examinees all leave blank, and the proportion who do."""
    is_trailing = find_trailing(is_blank)
    for section in design.forms[0].sections:  # time can run out in any section that was started
        run = find_trailing(is_blank[:, section.items])
        is_trailing[:, section.items] |= run & ~run[:, :1]
    is_interior = is_blank & ~is_trailing & ~is_blank.all(axis=0)
    patterns = Counter(row.tobytes() for row in is_interior[is_interior.sum(axis=1) >= 2])
    for pattern, _ in patterns.most_common(5):
        gap = np.frombuffer(pattern, np.bool_)
        mismatches = gap.sum() - is_interior[:, gap].sum(axis=1)
        match_count, near_match_count = int((mismatches == 0).sum()), int((mismatches == 1).sum())
        # Examinees who skip hard items often skip all but one of them, whereas a form lacks all or none.
        if match_count >= max(5, 0.1 * len(is_blank), 3 * near_match_count):
            return gap, match_count / len(is_blank)
    return None
