"""The default design and parameter values of `simulate` and `demo`."""

from collections.abc import Sequence
from typing import Any

import click
import numpy as np

from speedirt.data import Design
from speedirt.data.limits import MAX_FORM_ITEMS
from speedirt.data.order import read_order
from speedirt.model import Model
from speedirt.parameters import order_by_label
from speedirt.results import Calibration
from speedirt.specification import make_placeholder_design

_DEFAULT_ITEM_COUNT = 40
_CORE_DEFAULTS = {
    "difficulty": -1,
    "discrimination": 1,
    "guessing": 0.2,
    "theta_mean": 0,
    "theta_var": 1,
    "theta_shape": 0,
}
_OMISSION_DEFAULTS = {"omit": 0.1, "omit_speeded": 0.6}


def make_example_design(
    model: Model, item_count: int | None, overrides: dict[str, Any], options: dict[str, Any]
) -> Design:
    """Take the items from the order file, or their count from `item_count` or the lists in `overrides`."""
    layout = model.get_layout(make_placeholder_design(MAX_FORM_ITEMS, options.get("unanswered") == "model"))
    flag_counts = [  # (flag, the item count that it implies)
        ("--set", len(values))
        for name, values in overrides.items()
        if isinstance(values, list) and name in layout and layout[name].of_item
    ]
    if item_count:
        flag_counts.append(("--items", item_count))
    names: Sequence[str] = ()
    if "order" in options:
        names = read_order(options["order"], [], None, "utf-8-sig").items
        flag_counts.append(("--order", len(names)))
    counts = {count for _, count in flag_counts} or {_DEFAULT_ITEM_COUNT}
    if len(counts) > 1:
        conflict = ", ".join(f"{flag} gives {count}" for flag, count in flag_counts)
        raise click.UsageError(f"The item counts conflict: {conflict}.")
    return Design.of(names or make_placeholder_design(counts.pop()).items, **options)


def make_example_calibration(model: Model, design: Design, overrides: dict[str, Any]) -> Calibration:
    """Calibrate `model` at its family's example values, except for those in `overrides`."""
    min_length = min(section.length for form in design.forms for section in form.sections)
    defaults: dict[str, Any] = _CORE_DEFAULTS | _OMISSION_DEFAULTS | model.example(min_length)
    values = dict(overrides)
    for name, parameter in model.get_layout(design).items():
        labels, override = parameter.labels, overrides.get(name)
        if isinstance(override, dict):
            default = np.resize(defaults[name] if parameter.estimated else np.nan, len(labels)).tolist()
            ordered = order_by_label(name, override, labels, None)
            values[name] = [d if value is None else value for value, d in zip(ordered, default, strict=True)]
        elif override is None and parameter.estimated:
            values[name] = np.resize(defaults[name], len(labels)) if parameter.of_item else defaults[name]
    return model.at(design, **values)
