"""Migration of the models in the saved results and checkpoints of release 0.1.0."""

from dataclasses import replace
from typing import Any

from speedirt.data import Design
from speedirt.parameters import list_values, order_by_label
from speedirt.specification import Specification

_FLAT_BY_DEFAULT = "theta_mean", "theta_var"


def restore_original_priors[T: Specification](model: T, design: Design) -> T:
    """Return the model with the priors that `model` had in 0.1.0.

    That release had default priors on guessing by item and on `theta_shape` alone, and those are unchanged.
    """
    if model.priors is None:
        return model
    priors: dict[str, Any] = dict(model.priors)
    has_default = False
    for name, parameter in model.get_layout(design).items():
        if not parameter.estimated or name in _FLAT_BY_DEFAULT:
            continue
        if name == "theta_shape" or (name == "guessing" and not parameter.common):
            has_default = True
        elif isinstance(value := priors.setdefault(name, None), dict):
            priors[name] = tuple(order_by_label(f"The prior on {name}", value, parameter.labels, None))
    has_explicit = any(prior is not None for value in priors.values() for prior in list_values(value))
    return replace(model, priors=priors if has_default or has_explicit else None)
