"""The result of `what_if`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from speedirt.results.display import Displayable, ResultSummary

STATES = "now", "scenario", "change"


@dataclass(frozen=True, repr=False)
class WhatIf(Displayable):
    """The measures of a test as it was administered, and under a scenario.

    Attributes:
        table: By group and measure: `now`, `scenario` and their `change`, each with a 95% interval as
            `_lower` and `_upper`. The measures are `points_lost`, `reliability` (the apparent one),
            `squared_correlation` (of the sum score with ability) and, with a pass score, `pass_rate`.
        description: The scenario, in a sentence.
        assumptions: The assumptions of the prediction, as sentences.
        pass_scores: The scenario's pass score in each form.
    """

    table: pd.DataFrame
    description: str
    assumptions: tuple[str, ...]
    pass_scores: Mapping[str, float]

    def _make_summary(self) -> ResultSummary:
        def format_interval(row: Any, state: str) -> str:
            value, lower, upper = (round(row[state + suffix], 3) + 0.0 for suffix in ("", "_lower", "_upper"))
            if math.isnan(value):
                return "-"
            return f"{value:.3f}" + ("" if math.isnan(lower) else f" ({lower:.3f} to {upper:.3f})")

        text = pd.DataFrame(
            {state: self.table.apply(format_interval, axis=1, args=(state,)) for state in STATES}
        )
        tables = {str(group): rows.droplevel(0) for group, rows in text.groupby(level=0, sort=False)}
        return ResultSummary(self.description, [], self.assumptions, tables)
