"""Correlations among estimates."""

from typing import overload

import numpy as np
import pandas as pd

from speedirt.checks.predictive import compute_observed_proportions
from speedirt.errors import DataError
from speedirt.results.estimate import Estimate


def _select_item_estimates(result: Estimate) -> pd.DataFrame:
    return result.make_item_table(["estimate"])[
        [p.name for p in result.parameter_layout if p.of_item and p.estimated and not p.common]
    ]


def _estimate_traits(result: Estimate) -> pd.DataFrame:
    # Each trait is followed by its standard error, and all of them by the two losses.
    return result.score().iloc[:, :-2:2].reset_index(drop=True)


@overload
def correlations(result: Estimate) -> pd.DataFrame: ...
@overload
def correlations(result: Estimate, other: Estimate) -> "pd.Series[float]": ...
def correlations(result: Estimate, other: Estimate | None = None) -> "pd.DataFrame | pd.Series[float]":
    """Correlate one result's item estimates, or the estimates of two results.

    Args:
        result: A fit or a posterior.
        other: A second result for the same examinees.

    Returns:
        Without `other`, the correlation matrix of the item estimates and the proportions correct. With it,
        the correlation between the two results' estimates of each trait and item parameter that both have.
    """
    items = _select_item_estimates(result)
    if other is None:
        items.insert(0, "proportion_correct", compute_observed_proportions(result.data))
        return items.corr()
    if not result.data.index.equals(other.data.index):
        raise DataError("The two results have different examinees. Fit both to the same data.")
    traits = _estimate_traits(result), _estimate_traits(other)
    values = {}
    for first, second, w in [(*traits, result.data.weights), (items, _select_item_estimates(other), None)]:
        for name in first.columns.intersection(second.columns):
            pair = pd.DataFrame({"x": first[name], "y": second[name], "w": 1 if w is None else w}).dropna()
            covariance = np.cov(pair["x"], pair["y"], aweights=pair["w"])
            values[name] = covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])
    return pd.Series(values, name="correlation")
