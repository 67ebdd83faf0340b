"""A generating model and a fitted one: their common scale, and the true value of each estimate."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from speedirt import _core
from speedirt._bindings import list_parameters
from speedirt._types import FloatArray, ParameterValues
from speedirt.data import Design
from speedirt.model import Model
from speedirt.models import Logistic
from speedirt.results.calibration import STANDARD_SCALE, Calibration

_MOMENT_SAMPLE_SIZE = 200_000  # the standard error of the mean ability is about 0.002 SD
_SCALE_EXPONENTS = {"difficulty": 1, "discrimination": -1, "theta_mean": 1, "theta_var": 2}


class Target(NamedTuple):
    """One estimated number. `kind` is its parameter's name, and `parameter` adds its label."""

    kind: str
    parameter: str
    label_index: int
    true: float  # NaN if the generating model has no such value
    divisor: float  # converts an estimate to the generating model's scale


@dataclass(frozen=True)
class Pairing:
    """A generating model, `truth`, and a model that is fitted to its data.

    Attributes:
        model: The fitted model, with the ability scale of `truth` instead of the standard one.
        unit: The number of the fit's logits in one logit of `truth`.
        shares_traits: Whether the speed traits of the two mean the same.
    """

    truth: Calibration
    model: Model
    targets: tuple[Target, ...]
    unit: float
    shares_traits: bool


def make_pairing(truth: Calibration, model: Model, sampled: bool) -> Pairing:
    design = truth.design
    list_parameters(model.to_native(design), design, sampled)  # validates the model against the design
    layout = model.get_layout(design)
    values = dict(truth.parameter_values)
    if not values.keys() <= layout.keys():
        values |= _estimate_ability_moments(truth)
    constrained = _find_scale_constraints(model, design)
    discrimination = abs(values["discrimination"])
    is_rescaled = "theta_mean" in constrained and not layout["discrimination"].estimated
    unit = float(np.exp(np.log(discrimination[discrimination > 0]).mean())) if is_rescaled else 1.0

    # Fixing the ability distribution also puts the speed parameters on that scale.
    scale = {name: values[name][0] * unit ** _SCALE_EXPONENTS[name] for name in constrained}
    first_group = {name: {layout[name].labels[0]: v} if design.groups[1:] else v for name, v in scale.items()}
    scaled_model = replace(model, fixed={**(model.fixed or {}), **first_group})
    shares_traits = model.family == truth.model.family and (unit == 1 or _is_scale_invariant(truth))
    if not shares_traits:
        values = {name: values[name] for name in values.keys() & Logistic().get_layout(design)}
    labels = {p.name: p.labels for p in truth.parameter_layout}
    fixed = scaled_model.expand_values(scaled_model.get_fixed_values(), design)
    targets: list[Target] = []
    for p in list_parameters(scaled_model.to_native(design), design, False):
        if p.estimated:
            true, divisor = _match_true_values(values, labels, p), unit ** _SCALE_EXPONENTS.get(p.name, 0)
            elements = _iterate_free_elements(p, fixed.get(p.name, np.nan), true, design)
            targets += [Target(p.name, *element, divisor) for element in elements]
    is_standard = all(value == STANDARD_SCALE[name] for name, value in scale.items())
    return Pairing(truth, model if is_standard else scaled_model, tuple(targets), unit, shares_traits)


def _find_scale_constraints(model: Model, design: Design) -> list[str]:
    """Find which of the first group's mean and variance the model fixes only to identify the scale."""
    fixed = model.fixed or {}
    anchors = {name: fixed[name] for name in ("difficulty", "discrimination") if name in fixed}
    design = replace(design, groups=("",))
    parameters = list_parameters(replace(model, fixed=anchors, priors={}).to_native(design), design, False)
    return [p.name for p in parameters if p.name in STANDARD_SCALE.keys() - fixed and not p.estimated]


def _estimate_ability_moments(truth: Calibration) -> ParameterValues:
    """Estimate each group's mean and variance over all latent classes, which a simpler model pools."""
    data, traits = truth.simulate_with_traits(_MOMENT_SAMPLE_SIZE, seed=0, threads=1, progress=False)
    groups = traits["theta"].groupby(data.group_of).agg(["mean", "var", "size"])
    mean, var, size = groups.reindex(range(len(truth.design.groups))).to_numpy().T
    moments = {"theta_mean": (mean, np.sqrt(var / size)), "theta_var": (var, var * np.sqrt(2 / size))}
    # The exact parameter is preferred wherever it agrees with the simulated moment.
    exact = truth.parameter_values
    return {k: np.where(abs(m - exact[k]) > 4 * se, m, exact[k]) for k, (m, se) in moments.items()}


def _is_scale_invariant(truth: Calibration) -> bool:
    """Test whether the speed parameters keep their values when the unit of ability changes."""
    halved = {name: v / 2 ** _SCALE_EXPONENTS.get(name, 0) for name, v in truth.parameter_values.items()}
    unfixed = replace(truth.model, fixed=None)
    rescaled = Calibration(unfixed, truth.design, halved, truth.named_items, truth.stratum_proportions)
    return np.allclose(rescaled.speed_loss, truth.implied_speed_loss, rtol=1e-3, atol=1e-6, equal_nan=True)


def _match_true_values(
    values: ParameterValues, labels: dict[str, list[str]], p: _core.ParameterInfo
) -> FloatArray:
    """Find the true value for each label of the fitted parameter `p`."""
    if p.name not in values:
        return np.full(len(p.labels), np.nan)
    by_label = dict(zip(labels[p.name], values[p.name], strict=True))
    # If only the fitted model has a speed distribution for each group, its labels start with the group.
    keys = [label if label in by_label else label.partition(", ")[2] for label in p.labels]
    return np.array([by_label.get(label, _get_unique_value(values[p.name])) for label in keys])


def _get_unique_value(values: FloatArray) -> float:
    distinct = np.unique(values[~np.isnan(values)])
    return float(distinct[0]) if len(distinct) == 1 else np.nan


def _iterate_free_elements(
    p: _core.ParameterInfo, fixed: list[float] | float, true: FloatArray, design: Design
) -> Iterator[tuple[str, int, float]]:
    free = np.isnan(np.broadcast_to(fixed, true.shape))
    if p.of_item:
        unguessable = design.constructed if p.name in ("guessing", "chance") else ()
        free &= ~np.isin(p.labels, [*design.unscored, *unguessable])
    if p.common and free.any():
        yield p.name, -1, _get_unique_value(true[free])
    elif not p.common:
        for k in np.flatnonzero(free).tolist():
            yield f"{p.name}[{p.labels[k]}]" if p.labels[k] else p.name, k, float(true[k])
