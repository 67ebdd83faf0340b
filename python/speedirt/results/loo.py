"""Pareto-smoothed importance sampling, for leave-one-out cross-validation."""

import numpy as np
lazy from arviz_stats.base import array_stats

from speedirt._types import FloatArray

_MIN_TAIL_LENGTH = 5  # draws


def _compute_log_mean_exp(values: FloatArray) -> FloatArray:
    maximum = values.max(1)
    return np.asarray(maximum + np.log(np.exp(values - maximum[:, None]).mean(1)))


def compute_pointwise_loo(loglik: FloatArray) -> FloatArray:
    """Compute each examinee's elpd, p_loo and Pareto k from `loglik`, which is examinee x draw.

    If the draws are too few or tied for a tail to be fitted, the weights are not smoothed and k is infinite.
    """
    log_weights, pareto_k = -loglik, np.full(len(loglik), np.inf)
    draw_count = loglik.shape[1]
    tail_length = int(min(draw_count / 5, 3 * np.sqrt(draw_count)))
    if tail_length >= _MIN_TAIL_LENGTH:
        rows = np.flatnonzero(np.partition(loglik, tail_length - 1)[:, tail_length - 1] > loglik.min(1))
        if rows.size:
            with np.errstate(all="ignore"):
                smoothed, k = array_stats.psislw(loglik[rows])
            fitted = np.isfinite(k) & np.isfinite(smoothed).all(1)
            log_weights[rows[fitted]], pareto_k[rows[fitted]] = smoothed[fitted], k[fitted]
    elpd = _compute_log_mean_exp(log_weights + loglik) - _compute_log_mean_exp(log_weights)
    return np.column_stack([elpd, _compute_log_mean_exp(loglik) - elpd, pareto_k])
