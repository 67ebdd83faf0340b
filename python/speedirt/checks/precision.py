"""Test information and reliability, with and without time pressure."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from speedirt import _core
from speedirt._types import FloatArray
from speedirt.checks.patterns import count_constant_points
from speedirt.checks.strata import FINE_TOLERANCE, SectionTables, select_strata, tabulate_strata
from speedirt.checks.sum_scores import SCORE_MEASURES, compute_score_measures
from speedirt.checks.uncertainty import average_over_draws
from speedirt.results.calibration import Calibration

_STEP = 1e-4  # of a central difference in ability
_PATTERN_COUNT = 300  # at each ability, divided among the strata


def _compute_information(section: SectionTables, pattern_count: int) -> FloatArray:
    """For a section whose ability nodes are pairs, at -_STEP and +_STEP from each point.

    It is the complete-data information, less the posterior variance of the complete-data score function
    (Louis, 1982). Only the second term is simulated, with common random numbers at every ability.
    """

    def differentiate(table: FloatArray) -> tuple[FloatArray, FloatArray]:
        below, above = table[..., ::2, :], table[..., 1::2, :]
        return (below + above) / 2, (above - below) / (2 * _STEP)

    attempt = np.minimum(section.attempt, 1).T.astype(np.float32)
    weights, weight_derivatives = differentiate(section.weight + 1e-300)
    curves = np.array([differentiate(section.unspeeded), differentiate(section.speeded)], np.float32)
    uniforms = np.random.default_rng(0).random((pattern_count, len(attempt)), np.float32)
    # Speed nodes are sampled systematically, in order of their mean attempt probability.
    order, levels = attempt.sum(0).argsort(), (np.arange(pattern_count) + 0.5) / max(pattern_count, 1)
    result = np.zeros(len(weights))
    for t, weight in enumerate(weights):
        unspeeded, speeded = curves[:, :, :, t, :, None]
        p, derivative = unspeeded * attempt + speeded * (1 - attempt)
        p += 1e-12  # [o, i, s]
        item_score, weight_score = derivative / p, weight_derivatives[t] / weight
        result[t] = weight @ ((derivative * item_score).sum((0, 1)) + weight_score**2)
        if len(weight) > 1:
            nodes = order[weight[order].cumsum()[:-1].searchsorted(levels)]
            codes = (uniforms > p[:-1][:, :, nodes].cumsum(0).transpose(0, 2, 1)).sum(0, dtype=np.uint8)
            tables = np.arange(len(attempt)), weight, attempt.T, *curves[:, 0, :, t].transpose(0, 2, 1)
            posterior = _core.NodePosterior(_core.Nodes(np.ones(1), [tables])).compute(codes)[0][0].T
            score = (weight_score + item_score[0].sum(0)).astype(np.float32)
            for outcome in range(1, len(p)):
                score = score + (codes == outcome).astype(np.float32) @ (item_score[outcome] - item_score[0])
            score -= np.einsum("ps,ps->p", posterior, score)[:, None]
            result[t] -= np.einsum("ps,ps->", posterior, score**2) / pattern_count
    return np.maximum(result, 0)


def information(
    result: Calibration, theta: ArrayLike | None = None, *, group: object = None, form: object = None
) -> pd.DataFrame:
    """Compute the Fisher information about ability, averaged over forms and groups.

    Args:
        result: A fit, a posterior or a calibration.
        theta: The abilities. By default, 29 values within 3.5 standard deviations of the mean.
        group: The name of one group.
        form: The name of one form.

    Returns:
        A row for each `theta`: the information with speed integrated out (`timed`), and with no time
        pressure (`unhurried`).
    """
    proportions = select_strata(result, group, form)
    if theta is None:
        strata = tabulate_strata(result, 0.01, proportions)
        nodes, weight = np.hstack([(s.theta, s.proportion * s.weight) for s in strata])
        mean = weight @ nodes
        theta = np.round(mean + np.sqrt(weight @ (nodes - mean) ** 2) * np.linspace(-3.5, 3.5, 29), 2) + 0.0
    points = np.asarray(theta, float).ravel()
    if not (points.size and np.isfinite(points).all()):
        raise ValueError("theta must have at least one value, and every value must be finite.")
    timed, unspeeded = np.zeros((2, len(points)))
    pairs = np.add.outer(points, [-_STEP, _STEP]).ravel()
    for stratum in tabulate_strata(result, 2e-3, proportions, theta=pairs):
        pattern_count = max(60, round(_PATTERN_COUNT * stratum.proportion))
        for section in stratum.sections:
            timed += stratum.proportion * _compute_information(section, pattern_count)
            unspeeded += stratum.proportion * _compute_information(section.remove_speed(), 0)
    return pd.DataFrame({"theta": points, "timed": timed, "unhurried": unspeeded})


def reliability(result: Calibration, *, group: object = None, form: object = None) -> pd.DataFrame:
    """Describe the sum score as a measure of ability, with and without time pressure.

    Args:
        result: A fit, a posterior or a calibration.
        group: The name of one group. By default, groups are pooled.
        form: The name of one form. By default, variances are pooled within forms.

    Returns:
        The rows `timed` and `unhurried`. `apparent` is the reliability with speed counted as true score, as
        in coefficient alpha. `squared_correlation` is with ability, and `due_to_ability` is the squared
        correlation ratio. `mean` and `sd` describe the score, and `sem` is its SD at equal ability.

    Examples:
        >>> import speedirt as si
        >>> speed = {"eta_alpha": 4, "eta_beta": 2, "log_rate_mean": 1, "log_rate_var": 0.5}
        >>> known = si.GradualChange("1pl").at(difficulty=[-1, 0] * 10, theta_var=1, **speed)
        >>> si.checks.reliability(known)["squared_correlation"].idxmax()
        'unhurried'
    """
    proportions = select_strata(result, group, form)

    def compute_measures(native: _core.Calibration) -> FloatArray:
        timed = tabulate_strata(result, FINE_TOLERANCE, proportions, native)
        unspeeded = [replace(s, sections=[section.remove_speed() for section in s.sections]) for s in timed]
        return np.array([compute_score_measures(timed), compute_score_measures(unspeeded)])

    measures = average_over_draws(result, compute_measures, 50)
    table = pd.DataFrame(measures, ["timed", "unhurried"], SCORE_MEASURES)
    table["mean"] += sum(p * count_constant_points(result, f) for (f, _), p in proportions.items())
    return table
