"""The core's quadrature tables of each form and group, as arrays.

In shapes, t is an ability node, s a speed node, i an item and o an outcome. An outcome has the probability
attempt * unspeeded + (1 - attempt) * speeded.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from speedirt import _core
from speedirt._types import FloatArray
from speedirt.data.codes import RIGHT
from speedirt.data.messages import format_list
from speedirt.data.tokens import to_label
from speedirt.results.calibration import Calibration

IndexArray = NDArray[np.intp]
Float32Array = NDArray[np.float32]
Proportions = dict[tuple[int, int], float]  # of examinees, by form and group
ALL = "all"
# Relative errors of a likelihood: for reported values, for standard errors, and where only curves are used.
FINE_TOLERANCE, COARSE_TOLERANCE, MAX_TOLERANCE = 5e-4, 2e-2, 0.3


@dataclass(frozen=True)
class SectionTables:
    """One timed section of a form."""

    index: int  # in `Design.sections`
    items: IndexArray  # [i]: columns of the responses
    positions: IndexArray  # [i]
    traits: dict[str, FloatArray]  # [s]
    weight: FloatArray  # [t, s]: the probability of s given t
    unspeeded: FloatArray  # [o, t, i]
    speeded: FloatArray  # [o, t, i]
    attempt: FloatArray  # [s, i]
    attempt_by_position: FloatArray  # [s, position - 1]

    @property
    def marginal_curves(self) -> FloatArray:
        """[o, t, i]: outcome probabilities with speed integrated out."""
        speeded_rate: FloatArray = self.weight @ (1 - self.attempt)
        return self.unspeeded + (self.speeded - self.unspeeded) * speeded_rate

    @cached_property
    def score_moments(self) -> tuple[FloatArray, FloatArray]:
        """[t, s]: the mean and the variance of the sum score."""
        p, change, rate = self.unspeeded[RIGHT], (self.speeded - self.unspeeded)[RIGHT], 1 - self.attempt.T
        variance = (p * (1 - p)).sum(1)[:, None] + change * (1 - 2 * p) @ rate - change**2 @ rate**2
        return p.sum(1)[:, None] + change @ rate, variance

    def remove_speed(self) -> Self:
        """Return the section with a single speed node, at which no item is speeded."""
        return replace(self, weight=np.ones((len(self.weight), 1)), attempt=np.ones((1, len(self.items))))


@dataclass(frozen=True)
class Stratum:
    """The model of the examinees with one form and group. Given ability, its sections are independent."""

    form: int
    group: int
    proportion: float
    theta: FloatArray  # [t]
    weight: FloatArray  # [t]
    sections: Sequence[SectionTables]

    def sum_over_speed(self, posterior: Float32Array) -> Float32Array:
        """Reduce [examinee, (t, s)] to [examinee, t]."""
        ones = np.ones(posterior.shape[1] // len(self.theta), np.float32)  # a product is faster than sum()
        return np.asarray(posterior.reshape(-1, len(ones)) @ ones).reshape(len(posterior), -1)


def to_native_nodes(ability_weight: FloatArray, sections: Sequence[SectionTables]) -> _core.Nodes:
    """Pass tables, which may have been modified, back to the core."""
    arrays = [
        (s.items, s.weight.T, s.attempt, s.unspeeded.transpose(2, 0, 1), s.speeded.transpose(2, 0, 1))
        for s in sections
    ]
    return _core.Nodes(ability_weight, arrays)


def find_name_index(kind: str, name: object, names: Sequence[str]) -> int | None:
    """Return the index of a group, form or section, or None for all of them."""
    if name is None or (name == ALL and ALL not in names):
        return None
    if to_label(name) not in names:
        hint = f"The choices are {format_list(names)}." if any(names) else f"Omit {kind}: there is only one."
        raise ValueError(f"There is no {kind} {name!r}. {hint}")
    return names.index(to_label(name))


def find_used_items(result: Calibration) -> NDArray[np.bool_]:
    """Flag the items that are in the likelihood."""
    return np.isfinite(result.parameter_values["difficulty"])


def select_strata(result: Calibration, group: object = None, form: object = None) -> Proportions:
    """Return the normalised proportions of the matching strata that have examinees and items."""
    design, is_used = result.design, find_used_items(result)
    shape = len(design.forms), len(design.groups)
    table = np.reshape(result.stratum_proportions or np.ones(shape), shape)
    form_index = find_name_index("form", form, [f.name for f in design.forms])
    group_index = find_name_index("group", group, design.groups)
    selected = {
        (f, g): float(table[f, g])
        for f, g in np.argwhere(table > 0).tolist()
        if form_index in (None, f) and group_index in (None, g) and is_used[design.forms[f].items].any()
    }
    if not selected:
        raise ValueError(f"No examinee has group={group!r} and form={form!r}.")
    total = sum(selected.values())
    return {key: value / total for key, value in selected.items()}


def make_point_calibration(result: Calibration) -> _core.Calibration:
    """Make the core's calibration at the estimates, which for a posterior are its means."""
    return result.make_native_calibration(result.parameter_values)


def find_positions(result: Calibration, form: int, section_index: int, items: IndexArray) -> IndexArray:
    """Return the positions of `items` in a section of a form."""
    (section,) = (s for s in result.design.forms[form].sections if s.part == section_index)
    by_column = np.zeros(len(result.design.items), np.intp)
    by_column[list(section.items)] = section.positions
    return by_column[items]


def tabulate_strata(
    result: Calibration,
    tolerance: float = FINE_TOLERANCE,
    proportions: Proportions | None = None,
    native: _core.Calibration | None = None,
    theta: Sequence[float] | FloatArray = (),
) -> list[Stratum]:
    """`proportions` selects the strata, `native` replaces the estimates, and `theta` the ability nodes."""
    native = native or make_point_calibration(result)

    def convert_section(form: int, ability_count: int, tables: dict[str, Any]) -> SectionTables:
        index, items, weight = tables["part"], tables["items"], tables["weight"].reshape(-1, ability_count).T
        attempts = [tables[k].reshape(weight.shape[1], -1) for k in ("reach", "reach_by_position")]
        curves = np.reshape([tables["worked"], tables["rushed"]], (2, len(items), -1, ability_count))
        unspeeded, speeded = curves.transpose(0, 2, 3, 1).copy()
        positions = find_positions(result, form, index, items)
        return SectionTables(index, items, positions, tables["traits"], weight, unspeeded, speeded, *attempts)

    strata = []
    for (form, group), proportion in (proportions or select_strata(result)).items():
        nodes, weight, tables = native.nodes(form, group, tolerance, np.asarray(theta, float))
        sections = [convert_section(form, len(nodes), section) for section in tables]
        strata.append(Stratum(form, group, proportion, nodes, weight, sections))
    return strata


def list_group_rows(result: Calibration) -> dict[str, list[int]]:
    """Return the group indices in each row of a table: all groups, then each one that has examinees."""
    groups, names = sorted({group for _, group in select_strata(result)}), result.design.groups
    rows = {f"{ALL} (group)" if names[g] == ALL else names[g]: [g] for g in groups}
    return {ALL: groups} | (rows if len(names) > 1 else {})
