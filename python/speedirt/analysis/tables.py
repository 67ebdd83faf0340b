"""The tables of an analysis. The corrected columns exist only if there is a speeded fit."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from speedirt.analysis.candidates import compute_mean_loss
from speedirt.checks.predictive import compute_observed_proportions
from speedirt.results import Fit
from speedirt.results.comparison import tabulate_criteria

_ITEM_PARAMETERS = "difficulty", "discrimination", "guessing"


def make_item_table(plain: Fit, speeded: Fit | None) -> pd.DataFrame:
    plain_items = plain.items
    columns = {"proportion_correct": pd.Series(compute_observed_proportions(plain.data), plain_items.index)}
    clean_items = None if speeded is None else speeded.items
    for name in _ITEM_PARAMETERS:
        columns |= {f"plain_{name}": plain_items[name], f"plain_{name}_se": plain_items[f"{name}_se"]}
        if clean_items is not None:
            columns |= {f"clean_{name}": clean_items[name], f"clean_{name}_se": clean_items[f"{name}_se"]}
            columns[f"{name}_shift"] = plain_items[name] - clean_items[name]
    if clean_items is not None:
        columns["speed_loss"] = clean_items["speed_loss"]
    return pd.DataFrame(columns)


def make_examinee_table(plain: Fit, speeded: Fit | None, threads: int | None) -> pd.DataFrame:
    data, plain_scores = plain.data, plain.score(threads=threads)
    columns = {"score": np.where(data.absent, np.nan, (data.codes == 1).sum(1))}
    columns |= {f"plain_{name}": plain_scores[name].to_numpy() for name in ("theta", "theta_se")}
    if speeded is not None:
        corrected_scores = speeded.score(threads=threads)
        columns |= {f"corrected_{name}": corrected_scores[name].to_numpy() for name in ("theta", "theta_se")}
        columns["theta_shift"] = columns["corrected_theta"] - columns["plain_theta"]
        columns |= {name: corrected_scores[name].to_numpy() for name in ("points_lost", "p_speeded")}
    table = pd.DataFrame(columns, data.index)
    if len(data.design.groups) > 1:
        table.insert(0, "group", np.array(data.design.groups, object)[data.group_of])
    return table


def make_model_table(fits: Mapping[str, Fit], include_losses: bool) -> pd.DataFrame:
    table = tabulate_criteria(fits.values()).set_axis(pd.Index(fits, name="model"))
    if include_losses:
        table["points_lost"] = [
            compute_mean_loss(fit) if fit.model.uses_order else np.nan for fit in fits.values()
        ]
    return table.assign(converged=[fit.converged for fit in fits.values()]).sort_values("aic")
