"""Matching responses to a calibration: items, groups, sections and forms, all by name."""

from dataclasses import replace

import numpy as np

from speedirt import _core
from speedirt._bindings import to_native_design
from speedirt.data import Design, Form, Responses, Section
from speedirt.data.arrays import ByteArray, Indices
from speedirt.data.codes import NOT_PRESENTED
from speedirt.data.limits import check_size
from speedirt.data.messages import format_list, format_option
from speedirt.errors import DataError


def align_responses(data: Responses, design: Design, named_items: bool, uses_order: bool) -> _core.Responses:
    """Express `data` in a calibration's `design`. `named_items` is False if its item names are generated."""
    columns = _match_items(data, design, named_items)
    codes = data.codes
    if data.n_items != len(design.items) or columns != dict(enumerate(range(data.n_items))):
        check_size(data.n_examinees, len(design.items))
        codes = np.full((data.n_examinees, len(design.items)), NOT_PRESENTED, np.uint8)
        codes[:, list(columns.values())] = data.codes[:, list(columns)]
    if data.design.order_given or (not uses_order and len(design.sections) == 1):
        forms, form_indices = _convert_forms(data, design, columns), data.form_of
    else:
        if len(data.design.sections) > 1:
            _match_sections(data, design)  # raises an error for sections that would be ignored
        forms, form_indices = design.forms, _match_forms(data, design, codes)
    native = to_native_design(replace(design, forms=forms, models_blanks=data.design.models_blanks))
    groups = _match_groups(data, design)
    return _core.Responses(design.items, codes, native, form_indices, groups, np.empty(0), False)


def _match_items(data: Responses, design: Design, named_items: bool) -> dict[int, int]:
    """Map each column of `data` to an item of `design`: by name if both have names, or else in order."""
    item_index = {name: k for k, name in enumerate(design.items)}
    unknown = [item for item in data.items if item not in item_index and item not in data.design.unscored]
    # Generated names such as item3 are matched by name if the data uses any of them.
    if not data.named_items or (not named_items and item_index.keys().isdisjoint(data.items)):
        if data.n_items != len(design.items):
            raise DataError(
                f"The responses have {data.n_items} items and the calibration has {len(design.items)}. "
                "To score a subset, name the items on both sides."
            )
        return dict(enumerate(range(data.n_items)))
    if unknown:
        raise DataError(
            f"The calibration has no parameters for {format_list(unknown)}. "
            f"Its items are {format_list(design.items)}. "
            f"Rename the columns, or exclude them with {format_option('items')} or "
            f"{format_option('unscored')}."
        )
    return {j: item_index[item] for j, item in enumerate(data.items) if item in item_index}


def _match_sections(data: Responses, design: Design) -> list[int]:
    """Find the index in `design` of each section of `data`."""
    names = data.design.sections
    if len(design.sections) == len(names) == 1:
        return [0]
    if unknown := [name for name in names if name not in design.sections]:
        expected = format_list(name or "the whole test" for name in design.sections)
        raise DataError(
            f"The calibration's timed sections are {expected}, and the responses have "
            f"{format_list(name or 'none' for name in unknown)}. Match them with {format_option('sections')}."
        )
    return [design.sections.index(name) for name in names]


def _convert_forms(data: Responses, design: Design, columns: dict[int, int]) -> tuple[Form, ...]:
    """Express the forms of `data` in the items and sections of `design`."""
    indices = _match_sections(data, design)

    def convert(section: Section) -> Section:
        return replace(section, part=indices[section.part], items=tuple(columns[j] for j in section.items))

    return tuple(Form(form.name, tuple(map(convert, form.sections))) for form in data.design.forms)


def _match_forms(data: Responses, design: Design, codes: ByteArray) -> Indices:
    """Find each row's form in `design`: by its name, or by the items that were answered."""
    if len(design.forms) == 1:
        return np.zeros(data.n_examinees, np.int32)
    names = [form.name for form in design.forms]
    if all(form.name in names for form in data.design.forms):
        return np.array([names.index(form.name) for form in data.design.forms], np.int32)[data.form_of]
    presented = codes != NOT_PRESENTED
    matches = np.column_stack([~np.delete(presented, form.items, axis=1).any(1) for form in design.forms])
    if (ambiguous := (matches.sum(1) != 1) & presented.any(1)).any():
        raise DataError(
            f"The form of {format_list(data.index[ambiguous])} cannot be told from the items answered, and "
            f"positions depend on it. Name it with {format_option('form')}, or describe a new one with "
            f"{format_option('order')}."
        )
    return np.asarray(matches.argmax(1), np.int32)


def _match_groups(data: Responses, design: Design) -> Indices:
    if len(design.groups) == 1:
        return np.zeros(data.n_examinees, np.int32)
    names = data.design.groups
    if unknown := [names[g] for g in np.unique(data.group_of) if names[g] not in design.groups]:
        raise DataError(
            f"The calibration's groups are {format_list(name or '(blank)' for name in design.groups)}, "
            f"and the responses have {format_list(name or 'rows with none' for name in unknown)}. "
            f"Give each row one with {format_option('group')}."
        )
    indices = [design.groups.index(name) if name in design.groups else 0 for name in names]
    return np.array(indices, np.int32)[data.group_of]
