"""The predicted effects of a shorter test or a longer time limit."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from speedirt import _core
from speedirt._types import FloatArray
from speedirt._validation import validate_integer
from speedirt.checks.passing import validate_pass_score
from speedirt.checks.patterns import count_constant_points
from speedirt.checks.strata import (
    COARSE_TOLERANCE,
    FINE_TOLERANCE,
    MAX_TOLERANCE,
    SectionTables,
    Stratum,
    find_name_index,
    find_used_items,
    list_group_rows,
    select_strata,
    tabulate_strata,
    to_native_nodes,
)
from speedirt.checks.sum_scores import approximate_pass_rate, compute_pass_rate, compute_score_measures
from speedirt.checks.uncertainty import average_over_draws, estimate_uncertainty
from speedirt.data.codes import RIGHT
from speedirt.data.messages import format_count, format_list
from speedirt.data.selection import select_names
from speedirt.results.calibration import Calibration
from speedirt.results.fit import Z95
from speedirt.results.what_if import STATES, WhatIf

_WITHHELD_NOTE = (
    "The responses do not establish this fit's loss to time, so the points lost are withheld, and the other "
    "figures hold only if its speed parameters are right. The fit's problems give the reason."
)


def _expand_by_section(result: Calibration, value: Any, default: float) -> list[Any]:
    names = result.design.sections
    if not isinstance(value, Mapping):
        return [value] * len(names)
    by_index = {find_name_index("section", name, names): v for name, v in value.items()}
    return [by_index.get(k, by_index.get(None, default)) for k in range(len(names))]


class _Scenario:
    """The dropped positions in each section of each form, and each section's time factor."""

    def __init__(self, result: Calibration, drop: Any, time_factor: Any) -> None:
        design = self._design = result.design
        self._factors = _expand_by_section(result, time_factor, 1)
        for factor in self._factors:
            if isinstance(factor, bool) or not isinstance(factor, numbers.Real) or not math.isfinite(factor):
                raise ValueError(f"time_factor is {factor!r}. Give the new time over the old, such as 1.25.")
            if factor < 1:
                raise ValueError(
                    f"time_factor is {factor}, but the effect of less time is not identified: no response "
                    "was observed under more time pressure than at the end of this test. Give 1 or more."
                )
        self._end_counts, self._names = [0] * len(design.sections), []
        if isinstance(drop, Mapping | numbers.Number):
            if len(design.sections) > 1 and not isinstance(drop, Mapping) and drop:
                raise ValueError(
                    f"The test has the timed sections {format_list(design.sections)}. Say which loses items, "
                    f"as in drop={{{design.sections[-1]!r}: {drop}}}, or name the items."
                )
            self._end_counts = [validate_integer("drop", n, 0) for n in _expand_by_section(result, drop, 0)]
        elif drop is not None and len(drop):
            self._names = select_names(drop, design.items, "drop")
        if unscored := [item for item in self._names if item in design.unscored]:
            raise ValueError(
                f"A result does not keep the positions of unscored items, so {format_list(unscored)} cannot "
                "be dropped by name. Fit them as scored items, or drop a number of items off the end."
            )
        self._dropped_positions: dict[tuple[int, int], list[int]] = {}  # by form and section
        self.dropped_items: list[set[int]] = [set() for _ in design.forms]
        is_used = find_used_items(result)
        for f, form in enumerate(design.forms):
            for s in form.sections:
                item_at = dict(zip(s.positions, s.items, strict=True))
                positions = {p for p, i in item_at.items() if design.items[i] in self._names}
                positions |= set(range(max(1, s.length + 1 - self._end_counts[s.part]), s.length + 1))
                self._dropped_positions[f, s.part] = sorted(positions)
                self.dropped_items[f] |= {i for p, i in item_at.items() if p in positions}
            if is_used[form.items].any() and not is_used[list(set(form.items) - self.dropped_items[f])].any():
                raise ValueError(f"drop leaves no item{f' in form {form.name}' * bool(form.name)}.")

    def apply(self, stratum: Stratum) -> Stratum:
        """Return the stratum's tables under the scenario."""

        def modify_section(section: SectionTables) -> SectionTables:
            dropped = self._dropped_positions[stratum.form, section.index]
            kept = ~np.isin(section.positions, dropped)
            positions = section.positions[kept] - np.searchsorted(dropped, section.positions[kept])
            # At position 0 no time has passed, so the attempt probability is 1.
            table = np.pad(section.attempt_by_position, ((0, 0), (1, 1)), constant_values=1)
            scaled = positions / self._factors[section.index]
            floor, fraction = scaled.astype(int), scaled % 1
            attempt = table[:, floor] * (1 - fraction) + table[:, floor + 1] * fraction
            by_item = {name: getattr(section, name)[..., kept] for name in ("items", "unspeeded", "speeded")}
            return replace(section, positions=positions, attempt=attempt, **by_item)

        return replace(stratum, sections=[modify_section(section) for section in stratum.sections])

    def __str__(self) -> str:
        changes = [f"{format_list(self._names)} dropped"] if self._names else []
        for name, count, factor in zip(self._design.sections, self._end_counts, self._factors, strict=True):
            if count:
                changes.append(
                    f"{format_count(count, 'item')} dropped from the end{f' of {name}' * bool(name)}"
                )
            if factor != 1:
                changes.append(f"{factor:.3g} times the time{f' for {name}' * bool(name)}")
        return f"What if: {'; '.join(changes) or 'nothing changes'}."


def _check_model_supported(result: Calibration) -> None:
    sections = [s for stratum in tabulate_strata(result, COARSE_TOLERANCE) for s in stratum.sections]
    if sections[0].traits and not result.model.uses_order:
        reason = "position plays no part"
    elif any((np.diff(section.attempt_by_position) > 1e-9).any() for section in sections):
        reason = "reach rises along the test"
    else:
        return
    raise ValueError(
        f"In {result.model.name} {reason}, so it cannot predict the effect of more time or fewer items. "
        "Fit a model in which time runs out along the test, such as GradualChange."
    )


def _equate_pass_score(result: Calibration, scenario: _Scenario, form: int, pass_score: int) -> float:
    """True-score equating from a form to its shortened version, both without time pressure."""
    if not scenario.dropped_items[form]:
        return pass_score
    proportions = {next(key for key in select_strata(result) if key[0] == form): 1.0}
    nodes = tabulate_strata(result, COARSE_TOLERANCE, proportions)[0].theta
    theta = nodes.mean() + np.ptp(nodes) * np.linspace(-1, 1, 401)
    (original,) = tabulate_strata(result, MAX_TOLERANCE, proportions, theta=theta)
    curves = []
    for stratum, dropped in ((original, set()), (scenario.apply(original), scenario.dropped_items[form])):
        correct = np.hstack([section.unspeeded[RIGHT] for section in stratum.sections])
        offset = count_constant_points(result, form, dropped)
        # Below the chance level, the function is linear down to a score of 0.
        curves.append([-0.5, *np.sort(offset + correct.sum(1)), offset + correct.shape[1] + 0.5])
    return float(np.interp(pass_score - 0.5, curves[0], curves[1])) + 0.5


def _list_assumptions(pass_score: int | None, equated: Mapping[str, float]) -> tuple[str, ...]:
    sentences = [
        "This assumes a constant pace: examinees work no slower with more time, and every item takes "
        "equally long. So each examinee runs short after as many items as before, times the factor on time."
    ]
    if pass_score is not None and set(equated.values()) == {pass_score}:
        sentences.append(f"The pass score stays at {pass_score}.")
    elif pass_score is not None:
        bounds = dict.fromkeys(f"{bound(equated.values()):.1f}" for bound in (min, max))
        text = " to ".join(bounds) + ", by booklet" * (len(bounds) > 1)
        sentences.append(
            f"The pass score of {pass_score} becomes {text}: "
            "the score on the shorter test that takes the same ability when there is no time pressure. "
            "The pass rate is interpolated between whole scores."
        )
    return tuple(sentences)


def what_if(
    result: Calibration,
    *,
    drop: str | Sequence[str] | int | Mapping[str, int] = (),
    time_factor: float | Mapping[str, float] = 1,
    pass_score: float | None = None,
) -> WhatIf:
    """Predict points lost, reliability and pass rate if items were dropped or time added.

    It assumes a constant pace. The remaining items move up, and the item at position p gets the probability
    of being unspeeded that the model gives to position p / `time_factor`.

    Args:
        result: A fit, a posterior or a calibration.
        drop: Items, named as for `items=`. Or a number of them off the end, or such numbers by section.
        time_factor: The new time limit over the old, at least 1: one factor, or factors by section.
        pass_score: The minimum passing sum score on the original test.

    Returns:
        Each measure on the original test and under the scenario, with its change and 95% intervals.

    Raises:
        ValueError: If speededness does not increase with position in the result's model.

    Examples:
        >>> import speedirt as si
        >>> speed = {"eta_alpha": 4, "eta_beta": 2, "log_rate_mean": 1, "log_rate_var": 0.5}
        >>> known = si.GradualChange("1pl").at(difficulty=[-1, 0] * 10, theta_var=1, **speed)
        >>> change = si.checks.what_if(known, time_factor=1.2, pass_score=12).table.loc["all", "change"]
        >>> bool(change["points_lost"] < 0 < change["pass_rate"])
        True
    """
    scenario, group_rows = _Scenario(result, drop, time_factor), list_group_rows(result)
    _check_model_supported(result)
    proportions = select_strata(result)
    forms = sorted({form for form, _ in proportions})
    minimum = None if pass_score is None else validate_pass_score(result, pass_score)
    equated = {} if minimum is None else {f: _equate_pass_score(result, scenario, f, minimum) for f in forms}
    # By state and form: the pass score on the items that are in the likelihood.
    cut_scores: list[dict[int, float]] = [
        {f: (minimum or 0) - count_constant_points(result, f) for f in equated},
        {f: x - count_constant_points(result, f, scenario.dropped_items[f]) for f, x in equated.items()},
    ]

    def compute_measures(native: _core.Calibration, exact: bool = False) -> FloatArray:
        """[row, measure, state]"""
        original = tabulate_strata(result, FINE_TOLERANCE if exact else COARSE_TOLERANCE, proportions, native)
        get_rate = compute_pass_rate if exact else approximate_pass_rate
        rows = []
        for strata, cuts in zip((original, list(map(scenario.apply, original))), cut_scores, strict=True):
            losses = [to_native_nodes(s.weight, s.sections).compute_mean_loss() for s in strata]
            means = [losses, [get_rate(s, cuts[s.form]) for s in strata]] if cuts else [losses]
            for groups in group_rows.values():
                loss, *rate = np.average(means, 1, [s.proportion * (s.group in groups) for s in strata])
                reliabilities = compute_score_measures([s for s in strata if s.group in groups])[:2]
                rows.append([loss, *reliabilities, *rate])
        before, after = np.split(np.array(rows), 2)
        return np.stack([before, after, after - before], axis=-1)

    estimate = average_over_draws(result, lambda native: compute_measures(native, True), 25)
    probe_count = max(30, 200 // len(proportions))
    margin = Z95 * estimate_uncertainty(result, compute_measures, probe_count=probe_count, max_draws=200).se
    names = ["points_lost", "reliability", "squared_correlation", "pass_rate"][: estimate.shape[1]]
    bounds = np.stack([estimate - margin, estimate + margin], axis=-1)
    bounds[:, :, :2] = np.maximum(bounds[:, :, :2], np.minimum(estimate[:, :, :2, None], 0))
    bounds[:, 1:] = np.minimum(bounds[:, 1:], 1)
    table = pd.DataFrame(
        np.concatenate([estimate[..., None], bounds], axis=-1).reshape(-1, 3 * len(STATES)),
        pd.MultiIndex.from_product([list(group_rows), names], names=["group", "measure"]),
        [state + suffix for state in STATES for suffix in ("", "_lower", "_upper")],
    )
    pass_scores = {result.design.forms[f].name: score for f, score in equated.items()}
    assumptions = _list_assumptions(minimum, pass_scores)
    if result.loss_withheld:
        table.loc[pd.IndexSlice[:, "points_lost"], :] = math.nan
        assumptions = (_WITHHELD_NOTE, *assumptions)
    return WhatIf(table, str(scenario), assumptions, pass_scores)
