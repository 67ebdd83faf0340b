"""A test of whether fixed difficulties (anchors) agree with the data.

An item bank's value that was calibrated under time pressure is too high, increasingly so at later positions.
Fixing such values shifts the whole scale, which only a fit with the anchors free can reveal.
"""

from collections.abc import Mapping
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from speedirt._types import FloatArray
from speedirt.data.codes import NOT_PRESENTED
from speedirt.data.messages import format_list
from speedirt.results.fit import Fit
from speedirt.specification import Specification

_ALPHA = 0.01  # the significance level
_MIN_DRIFT = 0.25  # in the bank's logits
_MIN_SPEED_LOSS = 0.03  # a loss in proportion correct
# The parameters that depend on the ability scale, by prefix.
_SCALE_PREFIXES = ("difficulty", "discrimination", "theta", "tau_", "speeded_")


def _get_anchors(fit: Fit) -> FloatArray:
    """Return the fixed difficulty of each item that was presented, and NaN for the others."""
    fixed = fit.model.expand_values(fit.model.fixed or {}, fit.design).get("difficulty", [np.nan])
    return np.where((fit.data.codes != NOT_PRESENTED).any(0), fixed, np.nan)


def make_unanchored_model(fit: Fit) -> Specification | None:
    """Make the model with the anchors free. Return None if there are too few anchors or examinees."""
    model = fit.model
    if not model.fixed or np.isfinite(_get_anchors(fit)).sum() < 3 or fit.n_examinees < 100:
        return None

    def drop_scale_parameters(values: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
        return values and {k: v for k, v in values.items() if not k.startswith(_SCALE_PREFIXES)}

    return replace(
        model, fixed=drop_scale_parameters(model.fixed), priors=drop_scale_parameters(model.priors)
    )


def _compute_positions(fit: Fit) -> FloatArray:
    """Compute each item's mean position, as a fraction of the length of its sections."""
    total, count = np.zeros((2, len(fit.design.items)))
    for section in (section for form in fit.design.forms for section in form.sections):
        total[list(section.items)] += np.divide(section.positions, section.length)
        count[list(section.items)] += 1
    return total / np.maximum(count, 1)


def _estimate_scale_factor(fit: Fit, free: Fit, table: pd.DataFrame) -> float:
    """Estimate the factor that converts the logits of the `free` fit to those of the item bank."""
    discrimination = free.items["discrimination"]
    if discrimination.nunique() == 1:
        return 1.0
    # Drift in the difficulties does not affect the ratio of the discriminations, if the bank has any.
    bank = fit.model.expand_values(fit.model.fixed or {}, fit.design).get("discrimination", [np.nan])
    if (is_fixed := np.isfinite(bank + discrimination.to_numpy())).any():
        return float(discrimination[is_fixed].sum() / fit.items["discrimination"][is_fixed].sum())
    # Equal anchors do not determine the unit, so both fits have the standard one.
    return float(table["fixed"].std() / table["free"].std()) if table["fixed"].nunique() > 1 else 1.0


def add_anchor_drift(fit: Fit, free: Fit) -> None:
    """Set `fit.anchor_drift` from the `free` fit, and add a warning to `fit.problems` if anchors drift."""
    items = free.items
    columns = {"position": _compute_positions(fit), "fixed": _get_anchors(fit), "free": items["difficulty"]}
    table = (
        pd.DataFrame(columns)[items["difficulty_se"].notna()].dropna().sort_values("position", kind="stable")
    )
    if len(table) < 3:
        return
    labels = [f"difficulty[{item}]" for item in table.index]
    scale_factor = _estimate_scale_factor(fit, free, table)
    covariance = scale_factor**2 * free.covariance.loc[labels, labels].to_numpy()
    difference = (table["fixed"] - scale_factor * table["free"]).to_numpy()
    weight = 1 / np.diag(covariance)

    def compute_z(contrast: FloatArray) -> FloatArray:
        variance = np.sum(contrast @ covariance * contrast, -1) + 1e-12
        return np.asarray(contrast @ difference / np.sqrt(variance))

    position = table["position"].to_numpy()
    trend = float(compute_z(weight * (position - np.average(position, weights=weight))))
    has_trend = trend > NormalDist().inv_cdf(1 - _ALPHA)
    # The scale is linked through the earliest anchors if there is a trend, and otherwise the middle half.
    quarter = len(table) // 4
    link = np.arange(max(2, quarter)) if has_trend else np.argsort(difference)[quarter : len(table) - quarter]
    reference = np.zeros(len(table))
    reference[link] = weight[link] / weight[link].sum()
    contrasts = np.eye(len(table)) - reference
    drift, z = contrasts @ difference, compute_z(contrasts)
    critical_value = NormalDist().inv_cdf(1 - (0.05 if has_trend else _ALPHA / len(table)) / 2)
    drifts = (abs(z) > critical_value) & (abs(drift) > _MIN_DRIFT)
    fit.anchor_drift = table.assign(free=table["fixed"] - drift, drift=drift, z=z, drifts=drifts)

    if drifting := list(table.index[drifts]):
        cause = (
            "Anchors drift with position, as bank values do that were calibrated under time pressure"
            if has_trend
            else "Some anchors disagree with these responses"
        )
        fit.problems.append(
            f"{cause}: {format_list(drifting, 20)}. They shift the scale, so free them or anchor on others."
        )
    elif (items.loc[table.index, "speed_loss"] > _MIN_SPEED_LOSS).all():
        fit.problems.append(
            f"Every anchor ({format_list(table.index)}) stands where time pressure acts. If the bank's "
            "values were calibrated under it too, they shift the scale together, which no test can show. "
            "Add early anchors."
        )
