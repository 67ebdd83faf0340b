"""Predictive checks: proportions correct by item and by position, and the odds ratios of item pairs."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from speedirt import _core
from speedirt._progress import Progress, open_progress_callback
from speedirt._types import FloatArray
from speedirt._validation import validate_integer
from speedirt.checks.patterns import CodeArray, Patterns, map_replicates
from speedirt.checks.strata import FINE_TOLERANCE, Float32Array, IndexArray, select_strata, tabulate_strata
from speedirt.checks.uncertainty import average_over_draws, select_draws
from speedirt.data import Responses
from speedirt.data.codes import NOT_PRESENTED, RIGHT
from speedirt.results.calibration import Calibration
from speedirt.results.estimate import Estimate

_TAIL_PROBABILITY = 0.025
_MAX_DRAWS = 250
_TOLERANCE = 2e-3


def compute_observed_proportions(data: Responses) -> FloatArray:
    """Return each item's proportion correct among the examinees to whom it was presented."""
    correct, presented = (
        flags.sum(0) if data.weights is None else np.einsum("p,pi->i", data.weights, flags)
        for flags in (data.codes == RIGHT, data.codes != NOT_PRESENTED)
    )
    return np.asarray(correct / np.where(presented > 0, presented, np.nan))


def proportion_correct(result: Estimate) -> pd.DataFrame:
    """Compare each item's proportion correct with the model's prediction.

    Args:
        result: A fit or a posterior.

    Returns:
        A row for each item: `observed`, `predicted` and their difference, `residual`.
    """
    observed = compute_observed_proportions(result.data)
    predicted = result.native_calibration.proportion_correct()
    columns = {"observed": observed, "predicted": predicted, "residual": observed - predicted}
    return pd.DataFrame(columns, pd.Index(result.design.items, name="item"))


def proportion_by_position(result: Calibration, *, group: object = None) -> pd.DataFrame:
    """Compute the observed and expected proportion correct at each position, pooled over forms.

    Args:
        result: A fit, a posterior or a calibration.
        group: The name of one group. By default, groups are pooled.

    Returns:
        A row for each `section` and `position`: the `observed` and `expected` proportions, the expected one
        with no time pressure (`unhurried`), and the number of responses `n`. For a calibration, `observed`
        and `n` are NaN.
    """
    design, proportions = result.design, select_strata(result, group)
    shape = len(design.sections), 1 + max(s.length for form in design.forms for s in form.sections)
    # By stratum: [presented and correct, column].
    counts = {key: np.outer([p, np.nan], np.ones(len(design.items))) for key, p in proportions.items()}
    if has_data := isinstance(result, Estimate):
        patterns = Patterns.from_result(result)
        for key in counts:
            rows = patterns.take_rows(patterns.find_rows(*key))
            flags = [rows.codes != NOT_PRESENTED, rows.codes == RIGHT]
            counts[key] = np.einsum("p,kpi->ki", rows.weights, flags)

    def sum_by_position(native: _core.Calibration) -> FloatArray:
        sums = np.zeros((*shape, 4))
        for stratum in tabulate_strata(result, FINE_TOLERANCE, proportions, native):
            for section in stratum.sections:
                presented, correct = counts[stratum.form, stratum.group][:, section.items]
                curves = [section.marginal_curves[RIGHT], section.unspeeded[RIGHT]]
                expected = presented * (stratum.weight @ curves)
                sums[section.index, section.positions] += np.column_stack([presented, correct, *expected])
        return sums

    sums = average_over_draws(result, sum_by_position, 100)
    section, position = np.nonzero(sums[..., 0])
    n, *totals = sums[section, position].T
    columns = {"section": np.array(design.sections, object)[section], "position": position}
    columns |= dict(zip(("observed", "expected", "unhurried"), totals / n, strict=True))
    return pd.DataFrame(columns).assign(n=n if has_data else np.nan)


@dataclass(frozen=True)
class OddsRatios:
    """Predictive checks of the association in each pair of items.

    Attributes:
        pairs: Each pair's `observed` odds ratio, the geometric mean of the replicates' (`predicted`), the
            difference of their logarithms in the replicates' SDs (`z`), and `p`, the proportion of
            replicates above the observed one.
    """

    pairs: pd.DataFrame

    @property
    def extreme(self) -> pd.DataFrame:
        """The pairs whose p is below 0.025 or above 0.975."""
        return self.pairs[(self.pairs["p"] < _TAIL_PROBABILITY) | (self.pairs["p"] > 1 - _TAIL_PROBABILITY)]

    @property
    def n_extreme(self) -> int:
        """The number of `extreme` pairs."""
        return len(self.extreme)

    def __repr__(self) -> str:
        count = f"{self.n_extreme} of {len(self.pairs)}"
        return f"{count} item pairs have an extreme odds ratio; up to 5% would by chance."


class _PairCounter:
    """Two-way counts for the rows of one form, over the items that were presented to any of them."""

    def __init__(self, patterns: Patterns, rows: IndexArray) -> None:
        presented = patterns.codes[rows] != NOT_PRESENTED
        weights = patterns.weights[rows, None].astype(np.float32)
        self._rows, self._items = rows, np.flatnonzero(presented.any(0))
        self.pair_index = np.add.outer(self._items * presented.shape[1], self._items)
        presented = presented[:, self._items]
        self._weights = None if (weights == 1).all() else weights
        self._presented = None if presented.all() else presented * weights

    def count_pairs(self, codes: CodeArray) -> tuple[Float32Array, Float32Array]:
        """Item x item: correct on both; and correct on the row's item with the column's presented."""
        if codes.shape != (len(self._rows), len(self._items)):
            codes = codes.take(self._rows, 0).take(self._items, 1)
        correct = (codes == RIGHT).astype(np.float32)
        both = correct.T @ (correct if self._weights is None else correct * self._weights)
        return both, np.diag(both)[:, None] if self._presented is None else correct.T @ self._presented


def odds_ratios(
    result: Estimate,
    *,
    replicates: int = 1000,
    seed: int | None = None,
    threads: int | None = None,
    progress: Progress = None,
) -> OddsRatios:
    """Compute predictive p-values for the odds ratio of every item pair that some examinee took.

    Each replicate has new examinees with the data's forms and groups, and under a posterior one of up to
    250 draws of the parameters. Half a count is added to each cell of the two-by-two tables.

    Args:
        result: A fit or a posterior.
        replicates: The number of simulated data sets.
        seed: The seed of the replicates.
        threads: The number of threads. None uses all cores.
        progress: As in `Model.fit`.

    Returns:
        The statistics of each pair, and the pairs that are extreme.
    """
    patterns = Patterns.from_result(result, expand=True)
    forms = patterns.form_index
    counters = [_PairCounter(patterns, np.flatnonzero(forms == form)) for form in np.unique(forms)]

    def count_pairs(codes: CodeArray) -> FloatArray:
        sums = np.zeros((2, codes.shape[1] ** 2))
        for counter in counters:
            for total, counts in zip(sums, counter.count_pairs(codes), strict=True):
                total[counter.pair_index] += counts
        return sums.reshape(2, codes.shape[1], -1)

    pair_sizes = count_pairs((patterns.codes != NOT_PRESENTED).view(np.uint8))[0]
    first, second = np.nonzero(np.triu(pair_sizes > 0, 1))

    def compute_log_odds_ratios(codes: CodeArray) -> FloatArray:
        both, margin = count_pairs(codes)
        n11 = both[first, second]
        n10, n01 = margin[first, second] - n11, margin[second, first] - n11
        n00 = pair_sizes[first, second] - n11 - n10 - n01
        return np.asarray(np.log((n11 + 0.5) * (n00 + 0.5) / ((n10 + 0.5) * (n01 + 0.5))))

    observed = compute_log_odds_ratios(patterns.codes)
    above, total, squares = np.zeros((3, len(observed)))
    draws = select_draws(result, min(_MAX_DRAWS, validate_integer("replicates", replicates, 1, 10**6)))
    by_draw = (patterns.make_simulator(tabulate_strata(result, _TOLERANCE, native=draw)) for draw in draws)
    simulators = (simulator for simulator in by_draw for _ in range(math.ceil(replicates / len(draws))))
    simulated = map_replicates(compute_log_odds_ratios, simulators, replicates, seed, threads)
    with open_progress_callback(progress) as report:
        for k, value in enumerate(simulated):
            above += (np.sign(value - observed) + 1) / 2
            total += value
            squares += value**2
            if report:
                report("replicating", k / replicates)
    items = np.array(result.design.items, object)
    index = pd.MultiIndex.from_arrays([items[first], items[second]], names=["first", "second"])
    mean = total / replicates
    variance = squares / replicates - mean**2
    z = (observed - mean) / np.sqrt(np.where(variance > 1e-12, variance, np.nan))
    columns = {"observed": np.exp(observed), "predicted": np.exp(mean), "z": z, "p": above / replicates}
    return OddsRatios(pd.DataFrame(columns, index))
