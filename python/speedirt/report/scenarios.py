"""The what-if section: the predicted effect of more time or fewer items."""

from collections.abc import Iterator

import pandas as pd

from speedirt.analysis.findings import SPEEDED
from speedirt.checks import WhatIf
from speedirt.report.blocks import Block, Bullets, Table, Text, format_interval, format_number
from speedirt.report.context import ReportContext

_DEFAULT_TIME_FACTOR = 1.25
_DEFAULT_DROP_PROPORTION = 1 / 8
_MEASURES = {
    "points_lost": ("Points lost", ".2f"),
    "reliability": ("Reliability", ".3f"),
    "squared_correlation": ("Squared correlation with ability", ".3f"),
    "pass_rate": ("Pass rate", ".1%"),
}
_NOTE = (
    "With 95% intervals. Reliability counts speed as part of the true score, so it can fall as the test "
    "becomes a purer measure of ability."
)


def _make_default_scenarios(context: ReportContext) -> list[WhatIf]:
    """Predict a longer time limit and a shorter test, in the speeded sections."""
    analysis, design = context.analysis, context.analysis.data.design
    drop = {}
    for section_index, finding in enumerate(analysis.findings):
        if finding.verdict == SPEEDED:
            lengths = (s.length for form in design.forms for s in form.sections if s.part == section_index)
            drop[finding.section] = max(1, round(min(lengths) * _DEFAULT_DROP_PROPORTION))
    time_factor = dict.fromkeys(drop, _DEFAULT_TIME_FACTOR)
    return [analysis.what_if(time_factor=time_factor), analysis.what_if(drop=drop)]


def build_scenarios(context: ReportContext) -> Iterator[Block]:
    if context.analysis.speeded is None:
        return
    scenarios = [context.what_if] if context.what_if else _make_default_scenarios(context)
    baseline = scenarios[0].table
    measures = {name: column for name, column in _MEASURES.items() if name in baseline.index.unique(1)}
    header = ["Test", *(heading for heading, _ in measures.values())]
    for k, group in enumerate(baseline.index.unique("group")):
        current = baseline.loc[group, "now"]
        cells = (format_number(current[name], spec) for name, (_, spec) in measures.items())
        rows = [["As administered", *cells]]
        for scenario in scenarios:
            intervals = scenario.table.loc[group, ["scenario", "scenario_lower", "scenario_upper"]]
            cells = (format_interval(intervals.loc[name], spec) for name, (_, spec) in measures.items())
            rows.append([scenario.description, *cells])
        yield Table(f"In the group {group}" if k else "For all examinees", header, rows, "" if k else _NOTE)
    context.tables["what_if"] = pd.concat({s.description: s.table for s in scenarios}, names=["what_if"])
    yield Text(scenarios[0].assumptions[0])
    if notes := [f"{s.description} {' '.join(s.assumptions[1:])}" for s in scenarios if s.pass_scores]:
        yield Bullets(notes)
