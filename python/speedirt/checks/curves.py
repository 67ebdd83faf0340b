"""Empirical item curves inside parametric-bootstrap envelopes."""

from dataclasses import replace
from itertools import repeat

import numpy as np
import pandas as pd

from speedirt import _core
from speedirt._types import FloatArray
from speedirt._validation import validate_integer
from speedirt.checks.patterns import CodeArray, Patterns, map_replicates
from speedirt.checks.strata import Float32Array, Stratum, tabulate_strata, to_native_nodes
from speedirt.data.codes import NOT_PRESENTED, RIGHT
from speedirt.results.calibration import Calibration

_MIN_RESPONSE_COUNT = 5  # of a point


def _make_ability_posterior(stratum: Stratum) -> _core.NodePosterior:
    """The posterior under an unspeeded model whose curves have speed integrated out of each item alone."""
    items = np.concatenate([section.items for section in stratum.sections])
    curves = np.concatenate([section.marginal_curves for section in stratum.sections], axis=2)
    merged = replace(stratum.sections[0], items=items, unspeeded=curves, speeded=curves).remove_speed()
    return _core.NodePosterior(to_native_nodes(stratum.weight, [merged]))


def _compute_quantile(sorted_values: FloatArray, level: float) -> FloatArray:
    """Along a sorted first axis with NaN last. A new draw falls below it with probability `level`."""
    count = np.isfinite(sorted_values).sum(0, keepdims=True)
    rank = np.clip(level * (count + 1) - 1, 0, np.maximum(count - 1, 0))
    low, high = (np.take_along_axis(sorted_values, f(rank).astype(int), 0) for f in (np.floor, np.ceil))
    return np.asarray((low + rank % 1 * (high - low))[0])


def item_curves(
    result: Calibration,
    *,
    replicates: int = 100,
    abilities: str = "population",
    bins: int = 12,
    seed: int | None = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """Compare each item's proportion correct in bins of estimated ability with that of simulated examinees.

    Args:
        result: A fit or a posterior.
        replicates: The number of simulated data sets.
        abilities: Simulated abilities follow the fitted "population", or are "uniform" on -4 to 4 as in
            Goegebeur et al. Only the first gives an envelope with the stated coverage.
        bins: The number of equal-width bins.
        seed: The seed of the replicates.
        threads: The number of threads. None uses all cores.

    Returns:
        A row for each `item` and bin with at least five responses: their number `n`, mean `ability` and
        `observed` proportion correct, the replicates' mean (`expected`), and their 95% envelope (`lower`,
        `upper`).
    """
    if abilities not in ("population", "uniform"):
        raise ValueError(f'abilities is {abilities!r}. Give "population" or "uniform".')
    bins = validate_integer("bins", bins, 1, 200)
    patterns, strata = Patterns.from_result(result, expand=True), tabulate_strata(result)
    scorers = [(patterns.find_rows(s.form, s.group), _make_ability_posterior(s), s.theta) for s in strata]

    def estimate_abilities(codes: CodeArray) -> FloatArray:
        theta = np.zeros(len(codes))
        for rows, posterior, nodes in scorers:
            theta[rows] = nodes.astype(np.float32) @ posterior.compute(codes.take(rows, 0))[0][0]
        return theta

    theta = estimate_abilities(patterns.codes)
    low, high = np.quantile(theta, [0.005, 0.995])
    edges = np.linspace(low, high, bins + 1)[1:-1] + 1e-3  # the offset keeps tied estimates off the edges
    presented = (patterns.codes != NOT_PRESENTED).astype(np.float32)
    distinct_presented = presented[:, :1] if presented.all() else presented

    def make_bin_weights(theta: FloatArray) -> Float32Array:
        """[bin, examinee]"""
        table = np.zeros((bins, len(theta)), np.float32)
        table[edges.searchsorted(theta), np.arange(len(theta))] = patterns.weights
        return table

    def compute_proportions(codes: CodeArray) -> FloatArray:
        weights = make_bin_weights(estimate_abilities(codes))
        count, correct = weights @ distinct_presented, weights @ (codes == RIGHT).astype(np.float32)
        return np.asarray(correct / np.where(count > 0, count, np.nan), float)

    if abilities == "uniform":
        grid = np.linspace(-4, 4, 65)[1::2]
        strata = [replace(s, weight=np.ones(len(grid))) for s in tabulate_strata(result, theta=grid)]
    simulators = repeat(patterns.make_simulator(strata))
    simulated = np.sort(list(map_replicates(compute_proportions, simulators, replicates, seed, threads)), 0)
    count, weights = np.isfinite(simulated).sum(0), make_bin_weights(theta)
    table = {
        "item": np.broadcast_to(np.array(result.design.items, object), count.shape),
        "ability": (weights * theta) @ presented / np.maximum(weights @ presented, 1e-30),
        "n": ((weights > 0).astype(np.float32) @ presented).astype(int),
        "observed": compute_proportions(patterns.codes),
        "expected": np.nansum(simulated, 0) / np.where(count > 0, count, np.nan),
        "lower": _compute_quantile(simulated, 0.025),
        "upper": _compute_quantile(simulated, 0.975),
    }
    is_kept = table["n"].T >= _MIN_RESPONSE_COUNT
    return pd.DataFrame({name: column.T[is_kept] for name, column in table.items()})
