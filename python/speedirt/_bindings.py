"""Conversion of arguments to the types of the C++ library."""

from collections.abc import Sequence

import numpy as np

from speedirt import _core
from speedirt._types import ParameterValues
from speedirt.data import Design, Responses
from speedirt.data.arrays import ByteArray

DEFAULT_ACCURACY = 0.05
DEFAULT_MAX_ITERATIONS = 500


def to_native_values(values: ParameterValues) -> dict[str, list[float]]:
    """Convert arrays to lists, which the bindings copy faster."""
    return {name: array.tolist() for name, array in values.items()}


def to_native_design(design: Design, proportions: Sequence[float] = ()) -> _core.Design:
    """Convert a design. `proportions` are those of the examinees, by form and then group."""
    forms = [
        [_core.Section(s.items, s.positions, s.length, s.part) for s in f.sections] for f in design.forms
    ]
    constructed = [design.items.index(item) for item in design.constructed]
    return _core.Design(forms, design.sections, design.groups, constructed, design.models_blanks, proportions)


def to_native_responses(
    data: Responses, design: Design | None = None, cells: ByteArray | None = None
) -> _core.Responses:
    """Convert responses. If given, `design` replaces `data.design` and `cells` replaces `data.codes`."""
    inputs = data.items, data.codes if cells is None else cells, to_native_design(design or data.design)
    weights = np.empty(0) if data.weights is None else data.weights
    return _core.Responses(*inputs, data.form_of, data.group_of, weights, data.weight_kind == "sampling")


def list_parameters(model: _core.Model, design: Design, sampled: bool) -> list[_core.ParameterInfo]:
    """Validate `model` against `design`, and describe its parameters. `sampled` adds the hyperparameters."""
    return model.parameters(design.items, to_native_design(design), sampled)
