"""The sentences of `Responses.summary`."""

from collections.abc import Sequence

import numpy as np

from speedirt.data.arrays import ByteArray, Indices
from speedirt.data.codes import NOT_PRESENTED, NOT_REACHED, OMITTED, RIGHT, ResponseStatus
from speedirt.data.design import Design
from speedirt.data.layout import Layout
from speedirt.data.messages import format_count, format_list
from speedirt.data.metadata import ExamineeMetadata

_UNANSWERED_TEXT = {"wrong": "scored wrong", "skip": "skipped", "model": "modelled as a third outcome"}


def describe_layout(layout: Layout) -> list[str]:
    lines, index = [], layout.index
    if layout.id_name:
        lines.append(f"IDs are from {layout.id_name}.")
    elif not index.is_unique:
        lines.append(f"Duplicate row labels: {format_list(index[index.duplicated()].unique())}.")
    if layout.unused_names:
        lines.append(f"Columns not used: {format_list(layout.unused_names)}.")
    return lines


def describe_design(design: Design, metadata: ExamineeMetadata) -> list[str]:
    lines = []
    if design.forms[0].name:
        lengths = sorted({len(form.items) for form in design.forms})
        length = f"{lengths[0]} to " * (len(lengths) > 1) + format_count(lengths[-1], "scored item")
        lines.append(
            f"{format_count(len(design.forms), 'booklet')} of {length}, in "
            f"{'the order given' if design.order_given else 'column order'}: "
            f"{_format_sizes([form.name for form in design.forms], metadata.form_of)}."
        )
    elif design.order_given:
        lines.append("Positions are from the order given.")
    for noun, names in (
        ("separately timed section", design.sections if any(design.sections) else ()),
        ("unscored item", design.unscored),
        ("constructed-response item", design.constructed),
    ):
        if names:
            lines.append(f"{format_count(len(names), noun)}: {format_list(names)}.")
    if any(design.groups):
        sizes = _format_sizes(design.groups, metadata.group_of)
        lines.append(f"{format_count(len(design.groups), 'group')}, the reference first: {sizes}.")
    if metadata.weights is not None:
        zero_count = int(np.count_nonzero(metadata.weights == 0))
        lines.append(
            f"The {metadata.weight_kind} weights sum to {round(metadata.weights.sum(), 2):,.15g}"
            + (f", and are 0 in {format_count(zero_count, 'row')}." if zero_count else ".")
        )
    return lines


def describe_statuses(statuses: ByteArray, design: Design, absent_count: int, unanswered: str) -> list[str]:
    counts = np.array([[np.count_nonzero(item == s.value) for item in statuses] for s in ResponseStatus])
    is_scored = ~np.isin(design.items, design.unscored)
    omitted, not_reached = (int(counts[status, is_scored].sum()) for status in (OMITTED, NOT_REACHED))
    lines = []
    if omitted + not_reached:
        lines.append(
            f"{format_count(omitted + not_reached, 'blank')} {_UNANSWERED_TEXT[unanswered]}: "
            f"{omitted:,} omitted, {not_reached:,} not reached."
        )
    if not_presented := int(counts[NOT_PRESENTED].sum()) - absent_count * len(statuses):
        lines.append(f"{format_count(not_presented, 'cell')} not presented.")
    if absent_count:
        lines.append(f"{format_count(absent_count, 'examinee')} with no answers, treated as absent.")
    if never_right := [design.items[j] for j in np.flatnonzero(is_scored & (counts[RIGHT] == 0))]:
        lines.append(f"Nobody has the right answer to {format_list(never_right)}.")
    return lines


def _format_sizes(names: Sequence[str], indices: Indices) -> str:
    counts = np.bincount(indices, minlength=len(names))
    return format_list(f"{name or 'blank'} ({count:,})" for name, count in zip(names, counts, strict=True))
