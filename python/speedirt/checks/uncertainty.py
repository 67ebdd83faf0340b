"""The uncertainty of an expensive function of the parameters, from few evaluations."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from speedirt import _core
from speedirt._types import FloatArray
from speedirt.checks.strata import make_point_calibration
from speedirt.results.calibration import Calibration
from speedirt.results.fit import Z95, Fit

ParameterFunction = Callable[[_core.Calibration], FloatArray]
_STEP_SCALE = 0.1  # times the fit's perturbations, so that any unit combination of them is valid too


class Uncertainty(NamedTuple):
    """A standard error, and the distances from the estimate to a 95% interval's bounds. NaN if unknown."""

    se: FloatArray
    lower_margin: FloatArray
    upper_margin: FloatArray


def select_draws(result: Calibration, max_draws: int) -> list[_core.Calibration]:
    """Return evenly spaced draws of a posterior, or the estimates of any other result."""
    draws = result.scoring_draws
    if not draws:
        return [make_point_calibration(result)]
    total = len(draws["difficulty"])
    rows = np.linspace(0, total - 1, min(max_draws, total)).astype(int)
    return [result.make_native_calibration({name: v[k] for name, v in draws.items()}) for k in rows]


def average_over_draws(result: Calibration, function: ParameterFunction, max_draws: int) -> FloatArray:
    """Return the mean of `function` over `select_draws`."""
    return np.asarray(np.mean([function(draw) for draw in select_draws(result, max_draws)], axis=0))


def estimate_uncertainty(
    result: Calibration, function: ParameterFunction, *, probe_count: int, max_draws: int
) -> Uncertainty:
    """Use up to `max_draws` draws of a posterior, or the delta method for a fit.

    The delta method is exact for the parameters that items share, and for joint shifts of a third of the
    items. The remaining variance is estimated from `probe_count` random directions, and is exact if it has
    no more dimensions than that. With no probes, `function` must not depend on item-specific parameters.
    """
    if result.scoring_draws:
        draws = np.array([function(draw) for draw in select_draws(result, max_draws)])
        lower, upper = np.quantile(draws, [0.025, 0.975], axis=0) - draws.mean(0)
        return Uncertainty(draws.std(0, ddof=1), -lower, upper)
    native, values = make_point_calibration(result), result.parameter_values
    estimate = function(native)
    if not isinstance(result, Fit) or not (perturbed := result.perturbed_parameters):
        return Uncertainty(*np.full((3, *estimate.shape), np.nan))

    steps = {name: np.nan_to_num(perturbed[name].reshape(-1, len(v)) - v) for name, v in values.items()}
    columns = []
    for p in result.parameter_layout:
        if p.common or not p.of_item:
            columns.append(steps[p.name])
        elif probe_count:
            scaled = steps[p.name] / (np.linalg.norm(steps[p.name], axis=0) + 1e-300)
            columns += [third.sum(1, keepdims=True) for third in np.array_split(scaled, 3, axis=1)]
    shared = np.hstack(columns)
    axes, singular_values, _ = np.linalg.svd(shared / (np.linalg.norm(shared, axis=0) + 1e-300))
    rank = int((singular_values > 1e-6).sum())
    nullity = len(axes) - rank
    probes = np.linalg.qr(np.random.default_rng(0).normal(size=(nullity, min(probe_count, nullity))))[0]
    variance = np.zeros_like(estimate)
    for k, axis in enumerate(np.hstack([axes[:, :rank], axes[:, rank:] @ probes]).T):
        draw = native.with_draws({name: v + _STEP_SCALE * axis @ steps[name] for name, v in values.items()})
        variance += (function(draw) - estimate) ** 2 * (1 if k < rank else nullity / probes.shape[1])
    se = np.sqrt(variance) / (_STEP_SCALE * result.perturbation_step)
    return Uncertainty(se, Z95 * se, Z95 * se)
