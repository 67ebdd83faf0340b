"""The distribution of the sum score under a model: its variance components and pass rates."""

import math
from collections.abc import Sequence

import numpy as np

from speedirt._types import FloatArray
from speedirt.checks.strata import SectionTables, Stratum
from speedirt.data.codes import RIGHT

SCORE_MEASURES = ["apparent", "squared_correlation", "due_to_ability", "mean", "sd", "sem"]


def _sum_moments(sections: Sequence[SectionTables], ability_count: int) -> FloatArray:
    """[3, t]: the mean sum score given ability, and its variance due to speed and due to error."""
    total = np.zeros((3, ability_count))
    for section in sections:
        means, variances = section.score_moments
        mean = np.vecdot(section.weight, means)
        total += [mean, *np.vecdot(section.weight, [(means - mean[:, None]) ** 2, variances])]
    return total


def compute_score_measures(strata: Sequence[Stratum]) -> list[float]:
    """Return the `SCORE_MEASURES`. Variances are pooled within forms, whose score scales differ."""
    sums = np.zeros(7)
    for form in {stratum.form for stratum in strata}:
        selected = [stratum for stratum in strata if stratum.form == form]
        weight, theta = np.hstack([(s.proportion * s.weight, s.theta) for s in selected])
        mean, *variances = np.hstack([_sum_moments(s.sections, len(s.theta)) for s in selected])
        theta, score = (x - np.average(x, weights=weight) for x in (theta, mean))
        sums += np.array([np.ones_like(mean), mean, score**2, *variances, theta**2, theta * score]) @ weight
    mean, ability_var, speed_var, error_var, theta_var, covariance = sums[1:] / sums[0]
    total = ability_var + speed_var + error_var
    ratios = [1 - error_var / total, covariance**2 / (total * theta_var), ability_var / total]
    return [*ratios, mean, np.sqrt(total), np.sqrt(total - ability_var)]


def compute_pass_rate(stratum: Stratum, pass_score: float) -> float:
    """Use the recursion of Lord and Wingersky (1984), and interpolate between integer scores."""
    distribution = np.ones((1, len(stratum.theta)))  # [score, t]
    for section in stratum.sections:
        t, s = np.nonzero(stratum.weight[:, None] * section.weight > 1e-10)
        unspeeded, speeded = section.unspeeded[RIGHT, t], section.speeded[RIGHT, t]
        # A row for each failing score. The passing ones are their complement.
        table = np.zeros((max(1, math.ceil(pass_score)), len(t)))
        table[: len(distribution)] = distribution[:, t] * section.weight[t, s]
        for k, p in enumerate((speeded + (unspeeded - speeded) * section.attempt[s]).T.copy()):
            attainable = table[: len(distribution) + k + 1]
            correct = attainable * p
            attainable -= correct
            attainable[1:] += correct[:-1]
        distribution = table @ (t[:, None] == np.arange(len(stratum.theta)))
    return float(1 - np.clip(pass_score - np.arange(len(distribution)), 0, 1) @ distribution @ stratum.weight)


def approximate_pass_rate(stratum: Stratum, pass_score: float) -> float:
    """Treat the score as normal at each node of the most speeded section. It suffices for standard errors."""
    *others, last = sorted(stratum.sections, key=lambda s: np.ptp(s.score_moments[0], axis=1).mean())
    mean, variance = last.score_moments
    other_mean, speed_var, error_var = _sum_moments(others, len(stratum.theta))[..., None]
    z = (mean + other_mean - pass_score + 0.5) / np.sqrt(np.maximum(variance + speed_var + error_var, 0.05))
    normal_cdf = 0.5 + 0.5 * np.tanh(z * (0.7978846 + 0.0356774 * z * z))  # within 2e-4, and smooth
    return float(stratum.weight @ np.vecdot(last.weight, normal_cdf))
