"""Model comparison by information criteria."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from speedirt.data.codes import NOT_PRESENTED
from speedirt.data.messages import format_list
from speedirt.errors import DataError
from speedirt.results.estimate import Estimate
from speedirt.results.fit import Fit
from speedirt.results.posterior import Posterior


def compare(*results: Fit | Posterior) -> pd.DataFrame:
    """Compare fits, or posteriors, of the same responses.

    Args:
        *results: All fits, or all posteriors.

    Returns:
        A row for each result, in the order given. Fits have -2 log L (`deviance`), AIC and BIC. Posteriors
            have the conditional DIC with its terms, the marginal DIC, and the leave-one-out `elpd_loo`, for
            which higher is better. A `delta_` column is the difference from the best.

    Raises:
        DataError: If the results were estimated from different responses.

    Examples:
        >>> import speedirt as si
        >>> data = si.Logistic("1pl").at(difficulty=[-1, 0, 0, 1], theta_var=1).simulate(500, seed=1)
        >>> si.compare(si.Logistic("1pl").fit(data), si.Logistic("2pl").fit(data))["bic"].idxmin()
        "Logistic('1pl')"
    """
    if not (results and any(all(isinstance(result, cls) for result in results) for cls in (Fit, Posterior))):
        raise ValueError("Give all fits or all posteriors to compare, as in compare(first, second).")
    for result in results[1:]:
        if reason := _describe_difference(results[0], result):
            raise DataError(
                f"{results[0].model.name} and {result.model.name} were fitted to different responses, so "
                f"their likelihoods cannot be compared: {reason}. "
                "Fit both to the same data, with the same options."
            )
    table = tabulate_criteria(results)
    table["converged"] = [result.converged for result in results]
    names = [result.model.name for result in results]
    labels = [f"{name} #{n + 1}" if (n := names[:k].count(name)) else name for k, name in enumerate(names)]
    return table.set_axis(pd.Index(labels, name="model"))


def tabulate_criteria(results: Iterable[Fit | Posterior]) -> pd.DataFrame:
    """Tabulate each result's information criteria, and their differences from the best."""
    table = pd.DataFrame(map(_compute_criteria, results))
    for name in table.columns.intersection(["aic", "bic", "dic", "marginal_dic", "elpd_loo"]):
        loss = -table[name] if name == "elpd_loo" else table[name]
        table[f"delta_{name}"] = loss - loss.min()
    return table


def _compute_criteria(result: Fit | Posterior) -> dict[str, float]:
    if isinstance(result, Fit):
        return {name: getattr(result, name) for name in ("n_parameters", "deviance", "aic", "bic")}
    conditional: Any = {} if result.model.has_classes else result.dic()
    row = {name: conditional.get(name, np.nan) for name in ("deviance_at_mean", "p_d", "dic")}
    marginal, loo = result.dic(marginal=True), result.loo()
    return row | {"marginal_dic": marginal["dic"], "elpd_loo": loo["elpd_loo"], "p_loo": loo["p_loo"]}


def _describe_difference(first: Estimate, second: Estimate) -> str | None:
    """Describe why two likelihoods are of different outcomes, if they are. Row and item order are ignored."""
    if first.design.models_blanks != second.design.models_blanks:
        return "one models blanks as a third outcome, and the other does not"
    items = [r.make_item_table(["estimate"])["difficulty"].dropna().index.tolist() for r in (first, second)]
    by_name = first.data.named_items and second.data.named_items
    if by_name and (unmatched := set(items[0]) ^ set(items[1])):
        return f"only one has the items {format_list(sorted(unmatched))}"
    if len(items[0]) != len(items[1]):
        return f"one has {len(items[0])} items and the other {len(items[1])}"
    if first.n_examinees != second.n_examinees:
        return f"one has {first.n_examinees:,} examinees and the other {second.n_examinees:,}"
    (patterns, weights), (other_patterns, other_weights) = (
        _count_patterns(result, sorted(names) if by_name else names)
        for result, names in zip((first, second), items, strict=True)
    )
    if not np.array_equal(patterns, other_patterns):
        if first.data.unanswered != second.data.unanswered:
            return "they treat unanswered items differently"
        return "the examinees or their scores differ"
    return None if np.allclose(weights, other_weights, rtol=1e-9) else "the examinees have different weights"


def _count_patterns(result: Estimate, items: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct response patterns on `items`, and their weighted proportions."""
    data = result.data
    weights = np.ones(data.n_examinees) if data.weights is None else data.weights
    codes = data.codes[:, pd.Index(data.items).get_indexer(pd.Index(items))]
    rows = (weights > 0) & (codes != NOT_PRESENTED).any(1)
    packed = np.ascontiguousarray(codes[rows]).view(f"V{len(items)}").ravel()
    patterns, pattern_indices = np.unique(packed, return_inverse=True)
    return patterns, np.bincount(pattern_indices, weights[rows]) / weights[rows].sum()
