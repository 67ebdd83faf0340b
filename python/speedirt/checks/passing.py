"""Failures that are due to the time limit."""

import math
import numbers

import numpy as np
import pandas as pd

from speedirt._validation import to_native_threads
from speedirt.checks.patterns import compute_row_counts, get_responses
from speedirt.checks.strata import COARSE_TOLERANCE, list_group_rows
from speedirt.checks.uncertainty import ParameterFunction, average_over_draws, estimate_uncertainty
from speedirt.data import Responses
from speedirt.data.codes import NOT_PRESENTED, RIGHT
from speedirt.results.calibration import Calibration
from speedirt.results.fit import Z95

_TOLERANCE = 2e-3
_MAX_DRAWS = 40
_SUBSAMPLE_SIZE = 120  # examinees of each group, on whom the effect of estimation error is measured


def validate_pass_score(result: Calibration, pass_score: float) -> int:
    """Return the minimum integer sum score that passes."""
    maximum = max(len(form.items) for form in result.design.forms)
    is_number = isinstance(pass_score, numbers.Real) and not isinstance(pass_score, bool)
    if is_number and 1 <= pass_score <= maximum:
        return math.ceil(pass_score)
    raise ValueError(
        f"pass_score is {pass_score!r}. Give the number of right answers that passes, from 1 to {maximum}."
    )


def _make_probability_function(
    result: Calibration, data: Responses, pass_score: float, tolerance: float, threads: int | None
) -> ParameterFunction:
    """Each row's probability of having lost at least its shortfall, as a function of the parameters."""
    shortfall = (validate_pass_score(result, pass_score) - (data.codes == RIGHT).sum(1)).tolist()
    responses, thread_count = result.align_responses(data), to_native_threads(threads)
    return lambda native: native.chance_of_losing(responses, shortfall, tolerance, thread_count, None)


def pass_chances(result: Calibration, pass_score: float, *, threads: int | None = None) -> "pd.Series[float]":
    """Compute each examinee's probability of having failed only because of time pressure.

    Args:
        result: A fit or a posterior.
        pass_score: The minimum sum score that passes.
        threads: The number of threads. None uses all cores.

    Returns:
        The posterior probability for each examinee: 0 for one who passed, and NaN for one with no response.
    """
    data = get_responses(result)
    function = _make_probability_function(result, data, pass_score, _TOLERANCE, threads)
    probabilities = average_over_draws(result, function, _MAX_DRAWS)
    probabilities[(data.codes == NOT_PRESENTED).all(1)] = np.nan
    return pd.Series(probabilities, data.index, name="p_failed_for_time")


def failed_for_time(result: Calibration, pass_score: float, *, threads: int | None = None) -> pd.DataFrame:
    """Estimate how many examinees failed only because of time pressure.

    Args:
        result: A fit or a posterior.
        pass_score: The minimum sum score that passes.
        threads: The number of threads. None uses all cores.

    Returns:
        A row for all examinees and one for each group: the number of `examinees`, the number who `failed`,
        and `failed_for_time`, the sum of `pass_chances`. `lower` to `upper` is a 95% interval for the actual
        number, which allows for estimation error and for chance in who lost which items. It is NaN if the
        fit has no standard errors.

    Examples:
        >>> import speedirt as si
        >>> model = si.Hybrid("1pl", classes=3, chance=0.2)
        >>> known = model.at(difficulty=[-2, -1] * 6, theta_var=1, share=[0.6, 0.1, 0.3])
        >>> row = si.checks.failed_for_time(model.fit(known.simulate(1000, seed=1)), 8).loc["all"]
        >>> bool(0 < row["failed_for_time"] < row["failed"])
        True
    """
    data, group_rows = get_responses(result), list_group_rows(result)
    counts = compute_row_counts(data)
    p = np.where(counts > 0, pass_chances(result, pass_score, threads=threads), 0)
    membership = np.array([np.isin(data.group_of, groups) for groups in group_rows.values()])

    # A systematic subsample in proportion to the Bernoulli variance, to which the derivatives are similar.
    row_variance, subsample_weight = counts * p * (1 - p), np.zeros(len(counts))
    for group in np.unique(data.group_of[row_variance > 1e-9]):
        rows = np.flatnonzero((data.group_of == group) & (row_variance > 1e-9))
        rows = rows[p[rows].argsort(kind="stable")]
        step = row_variance[rows].sum() / _SUBSAMPLE_SIZE
        selected = rows[row_variance[rows].cumsum().searchsorted((np.arange(_SUBSAMPLE_SIZE) + 0.5) * step)]
        np.add.at(subsample_weight, selected, step * counts[selected] / row_variance[selected])
    variance = membership @ (row_variance * (counts if data.weight_kind == "sampling" else 1))
    if (rows := np.flatnonzero(subsample_weight)).size:
        function = _make_probability_function(result, data.take(rows), pass_score, COARSE_TOLERANCE, threads)
        weights = (membership * subsample_weight)[:, rows]
        error = estimate_uncertainty(
            result, lambda x: weights @ function(x), probe_count=6, max_draws=2 * _MAX_DRAWS
        )
        variance += error.se**2

    failed = membership @ (counts * ((data.codes == RIGHT).sum(1) < pass_score))
    expected, margin = membership @ (counts * p), Z95 * np.sqrt(variance)
    table = {
        "examinees": membership @ counts,
        "failed": failed,
        "failed_for_time": expected,
        "lower": np.maximum(expected - margin, 0),
        "upper": np.minimum(expected + margin, failed),
    }
    dtypes = {} if data.weight_kind == "sampling" else {"examinees": int, "failed": int}
    return pd.DataFrame(table, pd.Index(list(group_rows), name="group")).astype(dtypes)
