"""An analysis, with the derived values that the sections of its report share."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from speedirt import checks
from speedirt.analysis import Analysis, Finding
from speedirt.checks.patterns import compute_row_counts
from speedirt.checks.refits import LikelihoodRatioRefitter
from speedirt.plots.axes import compute_item_positions
from speedirt.report.blocks import Block, Figure, collect_blocks
from speedirt.report.svg import render_svg
from speedirt.results import Fit

MAX_CHECKED_EXAMINEE_COUNT = 5000


@dataclass
class ReportContext:
    analysis: Analysis
    what_if: checks.WhatIf | None
    threads: int | None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # the checks' results, for download

    @cached_property
    def checked_fit(self) -> Fit:
        """The chosen fit, on a random sample of at most MAX_CHECKED_EXAMINEE_COUNT examinees."""
        fit = self.analysis.chosen
        if fit.n_examinees <= MAX_CHECKED_EXAMINEE_COUNT:
            return fit
        refitter, subsampled = LikelihoodRatioRefitter((), fit, fit.data), copy.copy(fit)
        subsampled.data = refitter.subsample_rows(MAX_CHECKED_EXAMINEE_COUNT, self.analysis.seed).data
        return subsampled

    @cached_property
    def positions(self) -> "pd.Series[float]":
        return compute_item_positions(self.analysis.data.design)

    @cached_property
    def mean_item_count(self) -> float:
        """The mean number of scored items per examinee."""
        data = self.analysis.data
        return self.compute_mean(np.array([len(form.items) for form in data.design.forms])[data.form_of])

    def compute_mean(self, examinee_values: Any) -> float:
        """Return the weighted mean over the examinees whose value is finite."""
        values, weights = np.asarray(examinee_values, float), compute_row_counts(self.analysis.data)
        is_finite = np.isfinite(values)
        return float(np.average(values[is_finite], weights=weights[is_finite]))

    def format_title(self, title: str, finding: Finding) -> str:
        """Append the section's name to `title` if the test has several sections."""
        return f"{title}: {finding.section}" if self.analysis.findings[1:] else title

    def make_figure(
        self, title: str, caption: str, plot: Callable[..., Axes], *arguments: Any, **options: Any
    ) -> Block:
        """Render `plot(*arguments, **options)` as a figure, or as a `Failure` if it raises."""

        def draw(ax: Axes) -> None:
            plot(*arguments, **options, ax=ax)
            if not self.analysis.order_known and "position in" in ax.get_xlabel().lower():
                ax.set_xlabel("Item, in the order of the file")

        return collect_blocks(f"The figure “{title}”", lambda: [Figure(title, caption, render_svg(draw))])[0]
