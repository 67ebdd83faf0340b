"""The tables of a study."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from speedirt.results.display import Displayable, ResultSummary
from speedirt.studies.pairing import Pairing, Target
from speedirt.studies.replication import (
    CRITERIA,
    ERROR_TERMS,
    STATISTICS,
    RunKey,
    RunResult,
    StudySettings,
    compute_error_terms,
)
lazy from speedirt.studies.plot import plot_study

_RUN_KEY = list(RunKey._fields)
_CONDITION = _RUN_KEY[:-1]


@dataclass(frozen=True, repr=False, eq=False)
class Study(Displayable):
    """The results of `study`. Each table has the columns `truth`, `examinees` and `model`.

    Every `_mcse` is a Monte Carlo standard error. Estimates are on the generating model's ability scale.

    Attributes:
        runs: A row for each replication of each fitted model: the `seed` of its data, whether it
            `converged` or `failed`, its `problems` or `error`, and its information criteria.
        estimates: A row for each parameter of each run, with the `true` value.
        seed: The seed of the study.
    """

    runs: pd.DataFrame
    estimates: pd.DataFrame
    seed: int
    _trait_sums: pd.DataFrame  # ERROR_TERMS, summed over the examinees of each run and trait

    @cached_property
    def _error_terms(self) -> pd.DataFrame:
        columns = self.estimates[["true", "estimate", "lower", "upper"]].to_numpy(float).T
        terms = pd.DataFrame(compute_error_terms(*columns), self.estimates.index, list(ERROR_TERMS))
        return self.estimates[[*_RUN_KEY, "kind", "parameter"]].join(terms)

    @cached_property
    def by_parameter(self) -> pd.DataFrame:
        """Bias, RMSE and coverage by parameter, with the estimates' `mean`, `median`, `sd` and `mean_se`."""
        keys = [*_CONDITION, "kind", "parameter"]
        table = self.estimates.groupby(keys, sort=False, observed=True).agg(
            true=("true", "first"),
            mean=("estimate", "mean"),
            median=("estimate", "median"),
            sd=("estimate", "std"),
            mean_se=("se", "mean"),
            replications=("estimate", "count"),
        )
        accuracy = _compute_accuracy(self._error_terms, keys).drop(columns="replications")
        return table.join(accuracy).query("replications > 0").reset_index()

    @cached_property
    def by_kind(self) -> pd.DataFrame:
        """Bias, RMSE and coverage, pooled over all difficulties, all abilities and so on."""
        keys = [*_CONDITION, "kind"]
        by_run = self._error_terms.groupby([*_RUN_KEY, "kind"], sort=False, observed=True)
        sums = by_run[list(ERROR_TERMS)].sum().reset_index()
        table = _compute_accuracy(pd.concat([sums, self._trait_sums], ignore_index=True), keys).reset_index()
        return table.query("replications > 0").sort_values(_CONDITION, kind="stable", ignore_index=True)

    @cached_property
    def selection(self) -> pd.DataFrame:
        """The `rate` at which each `criterion` chose each model, in the replications that have them all."""
        criteria = [name for name in CRITERIA if name in self.runs]
        values = self.runs.melt(_RUN_KEY, criteria, "criterion")
        keys = [values[name] for name in ("truth", "examinees", "replication", "criterion")]
        by_data_set = values["value"].groupby(keys, observed=True)
        best = values["value"] == by_data_set.transform("min")
        values["rate"] = best / best.groupby(keys, observed=True).transform("sum")  # a tie is split equally
        complete = values[by_data_set.transform("count") == len(self.runs["model"].cat.categories)]
        rates = complete.groupby(["truth", "examinees", "criterion", "model"], observed=True)["rate"]
        return rates.agg(rate="mean", rate_mcse="sem", replications="count").reset_index()

    @property
    def counts(self) -> pd.DataFrame:
        """The number of `replications`, and of those that `converged` or `failed`."""
        groups = self.runs.assign(replications=1).groupby(_CONDITION, observed=True)
        return groups[["replications", "converged", "failed"]].sum().reset_index()

    @property
    def problems(self) -> list[str]:
        """Warnings about the runs that failed or did not converge, as sentences."""
        errors = self.runs["error"][self.runs["failed"]]
        unconverged_count = (~self.runs["converged"]).sum() - len(errors)
        problems = []
        if len(errors):
            problems.append(
                f"{len(errors):,} of {len(self.runs):,} runs failed and have no estimates. `runs` has their "
                f"errors, the most common being {errors.mode().iloc[0]}"
            )
        if unconverged_count:
            problems.append(
                f"{unconverged_count:,} of {len(self.runs):,} runs did not converge. Their estimates are in "
                "the tables, and `only_converged()` excludes them."
            )
        return problems

    def only_converged(self) -> Self:
        """Exclude the runs that did not converge.

        Returns:
            A study of the other runs.
        """
        runs = self.runs[self.runs["converged"]].reset_index(drop=True)
        estimates, traits = (table.merge(runs[_RUN_KEY]) for table in (self.estimates, self._trait_sums))
        return replace(self, runs=runs, estimates=estimates, _trait_sums=traits)

    def plot(self, statistic: str = "rmse", kind: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Plot a statistic by generating model, sample size and fitted model.

        Args:
            statistic: "bias", "rmse" or "coverage", or a criterion such as "aic" for its selection rates.
            kind: A `kind` of `by_kind`. The difficulties by default.
            ax: The axes to draw on. By default, those of a new figure.

        Returns:
            The axes. The error bars are 95% Monte Carlo intervals.
        """
        return plot_study(self.runs, self.by_kind, self.selection, statistic, kind, ax)

    def _make_summary(self) -> ResultSummary:
        headline = f"A study of {len(self.runs):,} runs, with seed {self.seed}."
        columns = ["bias", "bias_mcse", "rmse", "rmse_mcse", "coverage", "coverage_mcse", "with_interval"]
        tables = {"Accuracy": self.by_kind[[*_CONDITION, "kind", *columns]]}
        if self.runs["model"].nunique() > 1:
            tables["Selection"] = self.selection
        unnumbered = {title: t.set_axis([""] * len(t)) for title, t in tables.items() if not t.empty}
        return ResultSummary(headline, self.problems, [], unnumbered)


def _compute_accuracy(sums: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Compute ratio estimates from a row of ERROR_TERMS per replication. Only those rows are independent."""
    groups = sums.groupby(keys, sort=False, observed=True)
    group, totals = groups.ngroup().to_numpy(), groups[list(ERROR_TERMS)].sum()

    def estimate_ratio(numerator: str, denominator: str) -> pd.DataFrame:
        ratio = totals[numerator] / totals[denominator]
        residual = sums[numerator] - ratio.to_numpy()[group] * sums[denominator]
        n = pd.Series(np.bincount(group[sums[denominator] > 0], minlength=len(totals)), totals.index)
        variance = np.bincount(group, residual**2) * n / (n - 1).where(n > 1)
        return pd.DataFrame({"ratio": ratio, "mcse": variance**0.5 / totals[denominator], "n": n})

    bias, mse = estimate_ratio("error", "count"), estimate_ratio("square", "count")
    coverage, rmse = estimate_ratio("covered", "intervals"), mse["ratio"] ** 0.5
    return pd.DataFrame(index=totals.index).assign(
        bias=bias["ratio"],
        bias_mcse=bias["mcse"],
        rmse=rmse,
        rmse_mcse=mse["mcse"] / (2 * rmse),
        coverage=coverage["ratio"],
        coverage_mcse=coverage["mcse"],
        with_interval=totals["intervals"] / totals["count"],
        replications=bias["n"],
    )


def make_study(
    results: Mapping[RunKey, RunResult], pairings: Mapping[tuple[str, str], Pairing], settings: StudySettings
) -> Study:
    """Tabulate the runs. `pairings` is by the names of the generating and the fitted model."""
    runs = pd.DataFrame(
        {**key._asdict(), "seed": settings.derive_data_seed(key), "converged": result.converged}
        | {"failed": bool(result.error), "problems": result.problems, "error": result.error}
        | result.criteria
        for key, result in results.items()
    )
    for name in ("truth", "model"):  # so that tables keep the order given
        runs[name] = pd.Categorical(runs[name], runs[name].unique())

    def join_run_keys(table: pd.DataFrame, row_counts: Iterable[int]) -> pd.DataFrame:
        keys = runs.loc[runs.index.repeat(list(row_counts)), _RUN_KEY]
        return keys.reset_index(drop=True).join(table.reset_index(drop=True))

    targets = pd.DataFrame([t for p in pairings.values() for t in p.targets], columns=Target._fields)
    offsets = dict(zip(pairings, np.cumsum([0, *(len(p.targets) for p in pairings.values())]), strict=False))
    rows = [offsets[key.truth, key.model] + np.arange(len(r.estimates)) for key, r in results.items()]
    estimates = targets[["kind", "parameter", "true"]].take(np.concatenate(rows))
    estimates[list(STATISTICS)] = np.concatenate([result.estimates for result in results.values()])
    sums = [(name, *terms) for result in results.values() for name, terms in result.traits.items()]
    traits = pd.DataFrame(sums, columns=["kind", *ERROR_TERMS])
    traits = traits.astype({"kind": str} | dict.fromkeys(ERROR_TERMS, float))
    traits = join_run_keys(traits, (len(result.traits) for result in results.values()))
    return Study(runs, join_run_keys(estimates, map(len, rows)), settings.seed, traits)
