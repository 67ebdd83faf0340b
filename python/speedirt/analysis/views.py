"""Transformations of the responses before an analysis fits them."""

from dataclasses import replace

import numpy as np

from speedirt.data import Form, Responses
from speedirt.data.codes import NOT_PRESENTED, NOT_REACHED, RIGHT, WRONG


def score_not_reached_as_wrong(data: Responses) -> Responses:
    """Score the items not reached as wrong even if blanks are skipped, since they are the loss to time."""
    not_reached = data.statuses == NOT_REACHED
    if data.unanswered != "skip" or not not_reached.any():
        return data
    statuses = np.where(not_reached, np.uint8(WRONG), data.statuses)
    notes = [*data.notes, "Items that were not reached are scored wrong, to measure what time costs."]
    return Responses.from_statuses(statuses, data.design, data.metadata, "skip", data.named_items, notes)


def extract_section(data: Responses, section_index: int) -> Responses | None:
    """Return a timed section as a separate test, with the examinees who answered in it. None if none did."""
    if len(data.design.sections) == 1:
        return data
    sections = {  # by form index
        k: s for k, form in enumerate(data.design.forms) for s in form.sections if s.part == section_index
    }
    columns = sorted({item for section in sections.values() for item in section.items})
    statuses = np.full_like(data.statuses, NOT_PRESENTED)
    for form_index, section in sections.items():
        index = np.ix_(section.items, data.form_of == form_index)
        statuses[index] = data.statuses[index]
    rows = np.flatnonzero((statuses <= RIGHT).any(0))
    if not rows.size:
        return None
    forms = tuple(Form(data.design.forms[k].name, (replace(s, part=0),)) for k, s in sections.items())
    metadata = data.metadata.take(rows)
    groups, group_of = np.unique(metadata.group_of, return_inverse=True)
    design = replace(
        data.design, forms=forms, sections=("",), groups=tuple(data.design.groups[g] for g in groups)
    )
    metadata = replace(
        metadata,
        form_of=np.searchsorted(list(sections), metadata.form_of).astype(np.int32),
        group_of=group_of.astype(np.int32),
    )
    design = design.on([data.items[j] for j in columns])
    return Responses.from_statuses(statuses[columns].take(rows, axis=1), design, metadata, data.unanswered)
