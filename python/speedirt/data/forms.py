"""Forms: which one each examinee took, which cells were presented, and whether the forms are linked."""

from collections.abc import Sequence

import numpy as np

from speedirt.data.arrays import ByteArray, Indices
from speedirt.data.codes import NOT_PRESENTED, NOT_REACHED, RIGHT
from speedirt.data.design import Design
from speedirt.data.labels import Labels
from speedirt.data.messages import BY_POSITION, RowError, format_list, format_option
from speedirt.data.missing import find_absent
from speedirt.data.order import Order, make_column_order
from speedirt.data.tokens import to_token


def infer_order(statuses: ByteArray, items: Sequence[str], forms: Labels | None) -> Order:
    """Give each form, in column order, the items that any of its examinees answered or did not reach."""
    if forms is None:
        return make_column_order({"": items})
    is_on_form = np.zeros((len(items), len(forms.names)), np.bool_)
    for j, item in enumerate(statuses):
        is_on_form[j, forms.indices[(item <= RIGHT) | (item == NOT_REACHED)]] = True
    items_by_form: dict[str, Sequence[str]] = {
        name: [items[j] for j in np.flatnonzero(mask).tolist()]
        for name, mask in zip(forms.names, is_on_form.T, strict=True)
        if name and mask.any()
    }
    return make_column_order(items_by_form or {"": items})


def match_forms(statuses: ByteArray, design: Design, forms: Labels | None) -> Indices:
    """Return each examinee's index in `design.forms`. An absent examinee with no known form gets 0."""
    if forms is None:
        return np.zeros(statuses.shape[1], np.int32)
    lookup = {to_token(form.name): k for k, form in enumerate(design.forms) if form.name}
    form_indices = np.array([lookup.get(to_token(name), -1) for name in forms.names], np.int32)[forms.indices]
    unmatched = np.flatnonzero(form_indices < 0)
    if len(invalid := unmatched[~find_absent(statuses[:, unmatched])]):
        if not (name := forms.names[forms.indices[invalid[0]]]):
            raise RowError(invalid[0], f" has answers but no booklet in {format_option('form')}. Fill it in.")
        raise RowError(
            invalid[0],
            f" has booklet {name}, but {format_option('order')} has only "
            f"{format_list(form.name for form in design.forms)}. Add it there, or correct the row.",
        )
    form_indices[unmatched] = 0
    return form_indices


def mark_not_presented(statuses: ByteArray, design: Design, form_indices: Indices) -> None:
    """Mark the cells outside each examinee's form as not presented, and reject answers in them."""
    is_off_form = np.ones((len(design.forms), len(design.items)), np.bool_)
    for k, form in enumerate(design.forms):
        is_off_form[k, form.items] = False
    is_off_form[:, np.isin(design.items, design.unscored)] = False  # the design does not record their forms
    for j in np.flatnonzero(is_off_form.any(axis=0)):
        is_outside = is_off_form[:, j].take(form_indices)
        if (is_invalid := is_outside & (statuses[j] <= RIGHT)).any():
            row = int(is_invalid.argmax())
            raise RowError(
                row,
                f" has an answer to {design.items[j]}, which is not in its booklet, "
                f"{design.forms[form_indices[row]].name}. Correct the row or {format_option('order')}. If "
                f"that value means that the item was not presented, declare it with "
                f"{format_option('not_presented')}. If the columns are positions, give {BY_POSITION}.",
            )
        np.putmask(statuses[j], is_outside, NOT_PRESENTED)


def describe_unlinked_forms(design: Design, form_indices: Indices) -> tuple[str, ...]:
    """Return a warning for each set of forms in use that shares no scored item with the others."""
    components: list[tuple[set[int], list[int]]] = []  # the items and forms of each connected component
    for k in np.flatnonzero(np.bincount(form_indices)).tolist():
        items, forms = set(design.forms[k].items), [k]
        for other in [other for other in components if not items.isdisjoint(other[0])]:
            components.remove(other)
            items, forms = items | other[0], forms + other[1]
        if items:
            components.append((items, sorted(forms)))
    form_sets = sorted((forms for _, forms in components), key=lambda forms: (-len(forms), forms))
    warnings = []
    for forms in form_sets[1:]:
        names = format_list(design.forms[k].name for k in forms)
        rest = format_list(design.forms[k].name for other in form_sets if other != forms for k in other)
        warnings.append(
            (f"Booklets {names} share" if len(forms) > 1 else f"Booklet {names} shares")
            + f" no scored item with the rest ({rest}). Unless fixed items link them, they are on one scale "
            "only if their examinees are equally able."
        )
    return tuple(warnings)
