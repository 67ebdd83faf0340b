"""Item fit and person fit."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import repeat

import numpy as np
import pandas as pd

from speedirt import _core
from speedirt._types import FloatArray
from speedirt._validation import resolve_seed, validate_integer
from speedirt.checks.patterns import CodeArray, Patterns, get_responses, map_replicates
from speedirt.checks.strata import (
    COARSE_TOLERANCE,
    Float32Array,
    IndexArray,
    SectionTables,
    Stratum,
    make_point_calibration,
    tabulate_strata,
    to_native_nodes,
)
from speedirt.data.codes import NOT_PRESENTED, RIGHT
from speedirt.parallel import map_in_order
from speedirt.results.calibration import Calibration

_TOLERANCE = 5e-3
_STEP = 1e-5  # of a finite difference in an item parameter
_BIN_COUNT = 10
_MIN_BIN_VARIANCE = 5  # of a bin's number correct, for the normal approximation
_ABILITY_BAND_COUNT = 8
_BATCH_SIZE = 2**18  # examinees x nodes, to stay in the cache


def _validate_proportion(name: str, value: float) -> None:
    if not 0 <= value < 1:
        raise ValueError(f"{name} is {value!r}. Give a number from 0 to 1.")


def _compute_chi_square_tail(statistic: float, df: int) -> float:
    """The closed form for integer `df`. Importing SciPy for it would take longer than the whole check."""
    half, powers = max(statistic, 1e-300) / 2, np.arange(df % 2 / 2, df / 2)
    series = sum(math.exp(k * math.log(half) - half - math.lgamma(k + 1)) for k in powers)
    return min(1.0, series + df % 2 * math.erfc(math.sqrt(half)))


class _PosteriorStatistic:
    """A stratum's posterior, and each section's outcome probabilities as [o, (t, s), i]."""

    def __init__(self, stratum: Stratum) -> None:
        nodes = to_native_nodes(stratum.weight, stratum.sections)
        self.stratum, self.posterior = stratum, _core.NodePosterior(nodes)
        self.probabilities = [
            nodes.compute_probabilities(k).T.reshape(len(s.items), -1, s.weight.size).transpose(1, 2, 0)
            for k, s in enumerate(stratum.sections)
        ]

    def split_rows(self, patterns: Patterns) -> Iterator[IndexArray]:
        rows = patterns.find_rows(self.stratum.form, self.stratum.group)
        size = max(128, _BATCH_SIZE // sum(section.weight.size for section in self.stratum.sections))
        return (rows[first : first + size] for first in range(0, len(rows), size))


def _compute_curve_jacobians(result: Calibration, strata: Sequence[Stratum]) -> list[list[Float32Array]]:
    """[stratum][section][t, parameter, i]: derivatives of each item's curve by its own free parameters."""
    values, native = result.parameter_values, make_point_calibration(result)
    fixed = result.model.expand_values(result.model.fixed or {}, result.design)
    # The first column is 0, so that there is one even if no parameter is free.
    shifted = [strata]
    for p in result.parameter_layout:
        if p.of_item and p.estimated and not p.common:
            draw = {**values, p.name: values[p.name] + _STEP * np.isnan(fixed.get(p.name, np.nan))}
            shifted.append(tabulate_strata(result, _TOLERANCE, native=native.with_draws(draw)))

    def differentiate(versions: Sequence[SectionTables]) -> Float32Array:
        curves = np.stack([section.marginal_curves[RIGHT] for section in versions], axis=1)
        return np.asarray((curves - curves[:, :1]) / _STEP, np.float32)

    return [
        list(map(differentiate, zip(*(s.sections for s in versions), strict=True)))
        for versions in zip(*shifted, strict=True)
    ]


class _LeaveOneOutPredictor(_PosteriorStatistic):
    """The probability that each response is correct given the examinee's others, and its derivatives."""

    def __init__(self, stratum: Stratum, jacobians: Sequence[Float32Array]) -> None:
        super().__init__(stratum)
        self._jacobians = jacobians
        # [k, o, (t, s), i]: the odds of outcome o + k + 1 (cyclically) against o. For the observed o,
        # their posterior mean is the odds given the other responses.
        self._odds = [np.array([np.roll(p, -k, 0) / p for k in range(1, len(p))]) for p in self.probabilities]

    def compute(self, codes: CodeArray) -> Float32Array:
        """[examinee, probability and derivatives, column]"""
        result = np.zeros((len(codes), 1 + self._jacobians[0].shape[1], codes.shape[1]), np.float32)
        for k, posterior in enumerate(self.posterior.compute(codes)[0]):
            section, odds = self.stratum.sections[k], self._odds[k]
            ability, observed = self.stratum.sum_over_speed(posterior.T), codes[:, section.items]
            support = np.flatnonzero(ability.max(0) > 1e-7)
            window = slice(*section.weight.shape[1] * (support[[0, -1]] + [0, 1]))
            means = posterior[window].T @ odds[:, :, window]
            means = np.take_along_axis(means, np.minimum(observed, len(odds))[None, None], 1)[:, 0]
            correct = np.where(observed == RIGHT, 1, np.where(observed < RIGHT, means[0], means[-1]))
            result[:, 0, section.items] = correct / (1 + means.sum(0))
            result[:, 1:, section.items] = np.tensordot(ability, self._jacobians[k], 1)
        return result


def _make_rest_score_binner(patterns: Patterns) -> Callable[[CodeArray], IndexArray]:
    """Bin each response by the examinee's score on the other items, adjusted for which were presented."""
    presented = patterns.codes != NOT_PRESENTED
    expected = presented @ ((patterns.codes == RIGHT).sum(0) / np.maximum(presented.sum(0), 1))
    length = np.maximum(presented.sum(1), 1)

    def compute_rest_scores(codes: CodeArray, item_score: float) -> FloatArray:
        return np.asarray(((codes == RIGHT).sum(1) - item_score - expected) / length)

    edges = np.quantile(compute_rest_scores(patterns.codes, 1), np.arange(1, _BIN_COUNT) / _BIN_COUNT) + 1e-9
    return lambda codes: np.where(
        codes == RIGHT, *(edges.searchsorted(compute_rest_scores(codes, score))[:, None] for score in (1, 0))
    )


def _test_item(sums: FloatArray) -> list[float]:
    """Reduce [bin, (weight, residual, variance, derivatives)] to n, rmsd, rmsd_net, chi_square, df and p."""
    starts, pooled_variance = [0], 0.0
    for k, bin_variance in enumerate(sums[:, 2]):
        pooled_variance += bin_variance
        if pooled_variance >= _MIN_BIN_VARIANCE and sums[k + 1 :, 2].sum() >= _MIN_BIN_VARIANCE:
            starts.append(k + 1)
            pooled_variance = 0
    merged = np.add.reduceat(sums, starts)
    weight, residual, variance = merged[:, :3].T
    if not variance.all():
        return [weight.sum(), np.nan, np.nan, np.nan, 0, np.nan]
    mean_square, noise = (np.sum(term / weight) / weight.sum() for term in (residual**2, variance))
    # Project out what a change in the item's parameters could explain, with its degrees of freedom.
    z, jacobian = residual / np.sqrt(variance), merged[:, 3:] / np.sqrt(variance)[:, None]
    jacobian /= np.linalg.norm(jacobian, axis=0) + 1e-6
    coefficients, _, rank, _ = np.linalg.lstsq(jacobian, z, rcond=1e-4)
    statistic, df = float(np.sum((z - jacobian @ coefficients) ** 2)), len(z) - int(rank)
    p = _compute_chi_square_tail(statistic, df) if df > 0 else np.nan
    rmsd_net = math.sqrt(max(mean_square - noise * df / len(z), 0))
    return [weight.sum(), math.sqrt(mean_square), rmsd_net, statistic, df, p]


def item_fit(
    result: Calibration,
    *,
    level: float = 0.05,
    material: float = 0.03,
    replicates: int = 0,
    seed: int | None = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """Test each item's responses against their prediction from the examinee's other responses.

    Residuals are summed in up to ten bins of the rest score.

    Args:
        result: A fit or a posterior.
        level: The significance level of `misfit`, for `p_adjusted`.
        material: The minimum `rmsd_net` of a `misfit`.
        replicates: If positive, the number of simulated data sets for `p_bootstrap`.
        seed: The seed of the replicates.
        threads: The number of threads. None uses all cores.

    Returns:
        A row for each item. `n` counts its responses. `rmsd` is the root mean square difference in
        proportion correct over the bins, and `rmsd_net` excludes sampling error. `chi_square`, `df` and `p`
        are the test, `p_adjusted` has Holm's adjustment, and `misfit` is the flag.

    Examples:
        >>> import speedirt as si
        >>> model = si.Logistic("1pl")
        >>> fit = model.fit(model.at(difficulty=[-1, 0, 1] * 4, theta_var=1).simulate(500, seed=1))
        >>> int(si.checks.item_fit(fit)["misfit"].sum())
        0
    """
    _validate_proportion("level", level)
    _validate_proportion("material", material)
    patterns, strata = Patterns.from_result(result, expand=True), tabulate_strata(result, _TOLERANCE)
    # Examinees with similar scores have their posteriors on the same few ability nodes.
    patterns = patterns.take_rows((patterns.codes == RIGHT).sum(1).argsort(kind="stable"))
    predictors = map(_LeaveOneOutPredictor, strata, _compute_curve_jacobians(result, strata), strict=True)
    tasks = [(predictor, rows) for predictor in predictors for rows in predictor.split_rows(patterns)]
    assign_bins, item_count = _make_rest_score_binner(patterns), patterns.codes.shape[1]

    def test_items(codes: CodeArray, threads: int | None = 1) -> FloatArray:
        bins = assign_bins(codes) + _BIN_COUNT * np.arange(item_count)

        def sum_by_bin(task: tuple[_LeaveOneOutPredictor, IndexArray]) -> FloatArray:
            predictor, rows = task
            batch = codes[rows]
            presented = batch != NOT_PRESENTED
            p, *derivatives = (term[presented] for term in predictor.compute(batch).transpose(1, 0, 2))
            weight, index = patterns.weights[rows].repeat(presented.sum(1)), bins[rows][presented]
            terms = 1, (batch[presented] == RIGHT) - p, weight * p * (1 - p), *derivatives
            return np.column_stack([np.bincount(index, weight * x, _BIN_COUNT * item_count) for x in terms])

        sums = np.asarray(sum(map_in_order(sum_by_bin, tasks, None, threads)))
        return np.array([_test_item(item) for item in sums.reshape(item_count, _BIN_COUNT, -1)])

    index = pd.Index(result.design.items, name="item")
    names = ["n", "rmsd", "rmsd_net", "chi_square", "df", "p"]
    table = pd.DataFrame(test_items(patterns.codes, threads), index, names)
    sorted_p = table["p"].dropna().sort_values()
    table["p_adjusted"] = (sorted_p * np.arange(len(sorted_p), 0, -1)).cummax().clip(upper=1)
    if validate_integer("replicates", replicates, 0):
        simulators = repeat(patterns.make_simulator(tabulate_strata(result)))
        simulated = map_replicates(test_items, simulators, replicates, seed, threads)
        extreme_count = sum(replicate[:, -1] <= table["p"].to_numpy() for replicate in simulated)
        table["p_bootstrap"] = np.where(table["p"].notna(), (1 + extreme_count) / (1 + replicates), np.nan)
    table["misfit"] = (table["p_adjusted"] < level) & (table["rmsd_net"] > material)
    return table.astype({"df": int})


class _PersonFitStatistic(_PosteriorStatistic):
    """The standardised log-likelihood l_z, with each of its terms averaged over the posterior."""

    def __init__(self, stratum: Stratum) -> None:
        super().__init__(stratum)
        self._moments = []  # [section][mean and variance, (t, s), i] of one response's log-probability
        for table in self.probabilities:
            logs = np.log(table)
            mean = (table * logs).sum(0)
            self._moments.append(np.array([mean, (table * (logs - mean) ** 2).sum(0)]))
        self._totals = [moments.sum(2) for moments in self._moments]

    def compute(self, codes: CodeArray) -> FloatArray:
        """[statistic and mean ability, examinee]"""
        (posteriors, loglik), moments = self.posterior.compute(codes), np.zeros((2, len(codes)))
        for k, posterior in enumerate(posteriors):
            presented = codes[:, self.stratum.sections[k].items] != NOT_PRESENTED
            if presented.all():
                moments += self._totals[k] @ posterior
            else:
                moments += (posterior.T @ self._moments[k] * presented).sum(2)
        ability = self.stratum.sum_over_speed(posteriors[0].T) @ self.stratum.theta
        return np.array([(loglik - moments[0]) / np.sqrt(moments[1] + 1e-9), ability])


def person_fit(
    result: Calibration,
    *,
    level: float = 0.01,
    simulated: int = 10_000,
    seed: int | None = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """Test each examinee's response pattern, allowing for any ability and speed.

    Args:
        result: A fit or a posterior.
        level: The maximum `p` of a `misfit`, and so the proportion that is flagged by chance.
        simulated: The number of examinees in the reference sample. The minimum `p` is about 8 / `simulated`.
        seed: The seed of the reference sample.
        threads: The number of threads. None uses all cores.

    Returns:
        A row for each examinee, NaN for one with no response. `statistic` is a standardised log-likelihood
        like l_z, low for an aberrant pattern. `p` is the proportion of simulated examinees of similar
        ability whose statistic is as low, and `misfit` is the flag.

    Examples:
        >>> import speedirt as si
        >>> model = si.Logistic("1pl")
        >>> fit = model.fit(model.at(difficulty=[-1, 0, 1] * 4, theta_var=1).simulate(500, seed=1))
        >>> bool(si.checks.person_fit(fit, seed=1)["misfit"].mean() < 0.03)
        True
    """
    _validate_proportion("level", level)
    observed, rng = Patterns.from_result(result), np.random.default_rng(resolve_seed(seed))
    evaluators = [_PersonFitStatistic(stratum) for stratum in tabulate_strata(result, COARSE_TOLERANCE)]

    def compute_statistics(patterns: Patterns) -> FloatArray:
        tasks = [(evaluator, rows) for evaluator in evaluators for rows in evaluator.split_rows(patterns)]
        batches = map_in_order(lambda task: task[0].compute(patterns.codes[task[1]]), tasks, None, threads)
        table = np.full((2, len(patterns.codes)), np.nan)
        for (_, rows), values in zip(tasks, batches, strict=True):
            table[:, rows] = values
        return np.where((patterns.codes == NOT_PRESENTED).all(1), np.nan, table)

    statistic, ability = compute_statistics(observed)
    weights = observed.weights * np.isfinite(statistic)
    size = validate_integer("simulated", simulated, 100, 10**7)
    sample = observed.take_rows(rng.choice(len(weights), size, p=weights / weights.sum()))
    sample = replace(sample, codes=sample.make_simulator(tabulate_strata(result))(rng))
    reference, reference_ability = compute_statistics(sample)
    # The offsets of 1e-4 keep rounding error from separating ties.
    edges = np.quantile(reference_ability, np.arange(1, _ABILITY_BAND_COUNT) / _ABILITY_BAND_COUNT) + 1e-4
    bands, reference_bands = edges.searchsorted(ability), edges.searchsorted(reference_ability)
    p = np.full(len(statistic), np.nan)
    for band in range(_ABILITY_BAND_COUNT):
        rows, null = (bands == band) & np.isfinite(statistic), np.sort(reference[reference_bands == band])
        p[rows] = (1 + null.searchsorted(statistic[rows] + 1e-4)) / (1 + len(null))
    return pd.DataFrame({"statistic": statistic, "p": p, "misfit": p <= level}, get_responses(result).index)
