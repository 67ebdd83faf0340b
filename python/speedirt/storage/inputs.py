"""The saved form of the inputs of a fit: a model, a design and responses."""

from dataclasses import fields

import numpy as np

from speedirt.data import Design, Form, Responses, Section
from speedirt.data.codes import ResponseStatus
from speedirt.data.metadata import ExamineeMetadata, as_indices
from speedirt.models import FAMILIES
from speedirt.specification import Specification
from speedirt.storage.archive import JsonObject, Record, make_unknown_error
from speedirt.storage.labels import decode_index, encode_index
from speedirt.storage.values import decode_value, encode_value

_DESIGN_NAME_LISTS = "items", "sections", "groups", "constructed", "unscored"
_DESIGN_FLAGS = "models_blanks", "order_given"


def encode_model(model: Specification) -> JsonObject:
    """Encode every option, so that a later change of a default cannot change a saved model."""
    options = {f.name: encode_value(getattr(model, f.name)) for f in fields(model) if f.init}
    return {"family": model.family, "options": options}


def decode_model(record: Record) -> Specification:
    if (family := record.get("family", str)) not in FAMILIES:
        raise make_unknown_error(f"the model {family!r}")
    options = record.get("options", dict)
    for name in options.keys() - {field.name for field in fields(FAMILIES[family])}:
        raise make_unknown_error(f"the model option {name!r}")
    return FAMILIES[family](**{name: decode_value(value) for name, value in options.items()})


def encode_design(design: Design) -> JsonObject:
    def encode_section(s: Section) -> JsonObject:
        return {"section": s.part, "items": s.items, "positions": s.positions, "length": s.length}

    forms = [{"name": f.name, "sections": list(map(encode_section, f.sections))} for f in design.forms]
    return {name: getattr(design, name) for name in (*_DESIGN_NAME_LISTS, *_DESIGN_FLAGS)} | {"forms": forms}


def _decode_section(record: Record) -> Section:
    items, positions = (tuple(record.get_list(name, int)) for name in ("items", "positions"))
    return Section(record.get("section", int), items, positions, record.get("length", int))


def decode_design(record: Record) -> Design:
    forms = tuple(
        Form(form.get("name", str), tuple(map(_decode_section, form.get_records("sections"))))
        for form in record.get_records("forms")
    )
    values: JsonObject = {name: tuple(record.get_list(name, str)) for name in _DESIGN_NAME_LISTS}
    values |= {name: record.get(name, bool) for name in _DESIGN_FLAGS}
    return Design(forms=forms, **values)


def encode_responses(data: Responses) -> JsonObject:
    """Encode all but the design, which the caller saves."""
    return {
        "outcomes": data.statuses,
        "labels": encode_index(data.index),
        "form": data.form_of,
        "group": data.group_of,
        "weights": data.weights,
        "weight_kind": data.weight_kind,
        "unanswered": data.unanswered,
        "named_items": data.named_items,
        "notes": data.notes,
    }


def decode_unanswered(record: Record) -> str:
    if (unanswered := record.get("unanswered", str)) not in ("wrong", "skip", "model"):
        raise make_unknown_error(f"unanswered={unanswered!r}")
    return unanswered


def decode_responses(record: Record, design: Design) -> Responses:
    index = decode_index(record.get_record("labels"))
    row_count = len(index)
    statuses = record.get_array("outcomes", np.uint8, len(design.items), row_count)
    if statuses.max() > max(ResponseStatus):
        raise ValueError("an outcome has an unknown code")
    has_weights = record.has("weights")
    metadata = ExamineeMetadata(
        index,
        as_indices(record.get_array("form", np.int32, row_count), row_count, len(design.forms), "form"),
        as_indices(record.get_array("group", np.int32, row_count), row_count, len(design.groups), "group"),
        record.get_array("weights", np.float64, row_count) if has_weights else None,
        record.get("weight_kind", str) if has_weights else None,
    )
    options = decode_unanswered(record), record.get("named_items", bool), record.get_list("notes", str)
    return Responses.from_statuses(statuses, design, metadata, *options)
