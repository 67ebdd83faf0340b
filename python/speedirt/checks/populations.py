"""Population distributions of the traits, and of the probability that an item is unspeeded."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import NormalDist

import numpy as np
import pandas as pd

from speedirt import _core
from speedirt._types import FloatArray
from speedirt.checks.strata import (
    MAX_TOLERANCE,
    SectionTables,
    find_name_index,
    find_positions,
    find_used_items,
    make_point_calibration,
    select_strata,
    tabulate_strata,
)
from speedirt.checks.uncertainty import average_over_draws, estimate_uncertainty, select_draws
from speedirt.results.calibration import Calibration

_POINT_COUNT = 200
_MAX_DRAWS = 200
_EXPONENTIATED = {"log_rate": "lambda"}  # traits that are shown as their exponentials


class _Population:
    """The examinees of one timed section, in one group or in all."""

    def __init__(self, result: Calibration, group: object, section: object) -> None:
        design = result.design
        self.result, self.estimate = result, make_point_calibration(result)
        self.section = find_name_index("section", section, design.sections) or 0
        is_used = find_used_items(result)
        has_section = [
            any(s.part == self.section and is_used[list(s.items)].any() for s in form.sections)
            for form in design.forms
        ]
        selected = {key: p for key, p in select_strata(result, group).items() if has_section[key[0]]}
        if not selected:
            raise ValueError(f"No examinee of group={group!r} took section {design.sections[self.section]}.")
        self.proportions = {key: proportion / sum(selected.values()) for key, proportion in selected.items()}
        # Forms with equal section lengths have the same trait distribution, so one represents them all.
        representatives: dict[object, tuple[int, int]] = {}
        self.distinct: dict[tuple[int, int], float] = {}
        for (form, g), proportion in self.proportions.items():
            lengths = [(s.part, s.length) for s in design.forms[form].sections if result.model.has_classes]
            key = representatives.setdefault((g, *lengths), (form, g))
            self.distinct[key] = self.distinct.get(key, 0) + proportion
        self.traits = ["theta", *self.tabulate_sections(self.estimate)[0][1].traits]

    def tabulate_sections(self, native: _core.Calibration) -> list[tuple[FloatArray, SectionTables]]:
        """Each distinct stratum's section, with the weights of its ability nodes among all examinees."""
        return [
            (stratum.proportion * stratum.weight, section)
            for stratum in tabulate_strata(self.result, 0.01, self.distinct, native)
            for section in stratum.sections
            if section.index == self.section
        ]

    def compute_trait(
        self, key: tuple[int, int], trait: str, variates: FloatArray, native: _core.Calibration | None = None
    ) -> FloatArray:
        """Transform standard normal variates [..., trait] to one trait."""
        traits = (native or self.estimate).examinees_at(*key, self.section, variates)["traits"]
        return np.reshape(traits[trait], variates.shape[:-1])

    def add_attrs(self, table: pd.DataFrame, group: object, **attrs: object) -> pd.DataFrame:
        table.attrs |= {"group": group, "section": self.result.design.sections[self.section], **attrs}
        return table


def _make_lattice(size: int, dimensions: int) -> FloatArray:
    """A Latin hypercube of normal variates, ordered by a Kronecker sequence."""
    variates = np.array([NormalDist().inv_cdf((k + 0.5) / size) for k in range(size)])
    sequence = np.outer(np.arange(size), [0, *np.sqrt([2, 3, 5, 7, 11])][:dimensions]) % 1
    return np.asarray(variates[sequence.argsort(0, kind="stable").argsort(0)])


_Density = tuple[FloatArray, Callable[[_core.Calibration], FloatArray]]


def _make_ability_density(population: _Population, sample: FloatArray) -> _Density:
    # The core normalises the weights over the grid, so the grid extends into both tails.
    margin, step = _POINT_COUNT // 2, np.ptp(sample) / (_POINT_COUNT - 1)
    theta = sample.min() + step * np.arange(-margin, _POINT_COUNT + margin)

    def compute_density(native: _core.Calibration) -> FloatArray:
        weights = [p * native.nodes(*key, MAX_TOLERANCE, theta)[1] for key, p in population.distinct.items()]
        return np.asarray(np.sum(weights, 0)[margin:-margin] / step)

    return theta[margin:-margin], compute_density


def _make_class_probabilities(population: _Population, trait: str) -> _Density:
    sections = population.tabulate_sections(population.estimate)
    values = np.unique(np.concatenate([section.traits[trait] for _, section in sections]))

    def compute_probabilities(native: _core.Calibration) -> FloatArray:
        total = np.zeros(len(values))
        for weight, section in population.tabulate_sections(native):
            np.add.at(total, values.searchsorted(section.traits[trait]), weight @ section.weight)
        return total

    return values, compute_probabilities


def _make_speed_density(population: _Population, trait: str, sample: FloatArray) -> _Density:
    """A trait increases with its own variate, so given the others its density is a change of variable."""
    index, identity = population.traits.index(trait), np.eye(len(population.traits))
    # An exponentiated trait has a long upper tail, which is truncated.
    upper = np.quantile(sample, 0.975) if trait in _EXPONENTIATED else sample.max()
    values = np.linspace(sample.min(), upper, 2 * _POINT_COUNT + 1)[1::2]

    def make_rule(key: tuple[int, int]) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Variates [line, step, trait] along the trait's own axis, the steps, and the lines' weights."""
        shifted = population.compute_trait(key, trait, np.vstack([0 * identity[0], 0.1 * identity]))
        change = np.abs(shifted[1:] - shifted[0])
        # The other variates' steps must be shorter than the trait's conditional SD.
        counts = [
            1 if k == index or ratio == 0 else int(min(11 + 12 * ratio, 150 / (len(identity) - 1)))
            for k, ratio in enumerate(change / max(change[index], 1e-300))
        ]
        axes = np.meshgrid(*(np.linspace(-4.5, 4.5, n) * (n > 1) for n in counts))
        lines = np.stack([axis.ravel() for axis in axes], axis=1)
        steps = np.linspace(-5.5, 5.5, 1101 if len(lines) == 1 else 111)
        weights = np.exp(-(lines**2).sum(1) / 2)
        weights *= population.distinct[key] / weights.sum()
        return lines[:, None] + np.outer(steps, identity[index]), steps, weights

    rules = {key: make_rule(key) for key in population.distinct}

    def compute_density(native: _core.Calibration) -> FloatArray:
        total = np.zeros(len(values))
        for key, (variates, steps, weights) in rules.items():
            lines = population.compute_trait(key, trait, variates, native)
            derivatives = np.gradient(lines, steps[1] - steps[0], axis=1)
            log_densities = -(steps**2) / 2 - np.log(np.sqrt(2 * np.pi) * np.maximum(derivatives, 1e-15))
            for weight, line, log_density in zip(weights, lines, log_densities, strict=True):
                total += weight * np.exp(np.interp(values, line, log_density, -99, -99))
        return total / np.exp(values) if trait in _EXPONENTIATED else total

    return np.exp(values) if trait in _EXPONENTIATED else values, compute_density


def densities(
    result: Calibration, *, group: object = None, section: object = None
) -> dict[str, pd.DataFrame]:
    """Compute the population density of each trait, with pointwise 95% bands.

    Args:
        result: A fit, a posterior or a calibration.
        group: The name of one group. By default, groups are pooled.
        section: The name of a timed section. By default, the first.

    Returns:
        By trait name, a table with the columns `value`, `density`, `lower` and `upper`. The log rate is
        exponentiated, and named "lambda". For latent classes, `density` is a probability and
        `attrs["discrete"]` is true.
    """
    population = _Population(result, group, section)
    variates, by_trait = 1.1 * _make_lattice(400, len(population.traits)), {}
    for trait in population.traits:
        sample = np.concatenate(
            [population.compute_trait(key, trait, variates) for key in population.distinct]
        )
        if trait == "theta":
            by_trait[trait] = _make_ability_density(population, sample)
        elif result.model.has_classes:
            by_trait[trait] = _make_class_probabilities(population, trait)
        else:
            by_trait[trait] = _make_speed_density(population, trait, sample)

    def compute_densities(native: _core.Calibration) -> FloatArray:
        return np.concatenate([compute_density(native) for _, compute_density in by_trait.values()])

    mean = average_over_draws(result, compute_densities, _MAX_DRAWS)
    _, below, above = estimate_uncertainty(result, compute_densities, probe_count=0, max_draws=_MAX_DRAWS)
    table = pd.DataFrame({"density": mean, "lower": np.maximum(mean - below, 0), "upper": mean + above})
    tables, first = {}, 0
    for trait, (values, _) in by_trait.items():
        discrete = trait != "theta" and result.model.has_classes
        rows = table[first : first + len(values)].clip(upper=1 if discrete else None).reset_index(drop=True)
        rows.insert(0, "value", values)
        tables[_EXPONENTIATED.get(trait, trait)] = population.add_attrs(rows, group, discrete=discrete)
        first += len(values)
    return tables


def decay_curves(
    result: Calibration,
    *,
    group: object = None,
    section: object = None,
    quantiles: Sequence[float] = (0.05, 0.25, 0.5, 0.75, 0.95),
) -> pd.DataFrame:
    """Describe, by position, the probability that an examinee responds free of time pressure.

    Args:
        result: A fit, a posterior or a calibration.
        group: The name of one group. By default, groups are pooled.
        section: The name of a timed section. By default, the first.
        quantiles: The levels of the quantiles over examinees.

    Returns:
        A row for each position: the `mean` probability, and its quantiles as `q05` and so on.
    """
    if not all(0 < q < 1 for q in quantiles):
        raise ValueError(f"quantiles is {quantiles!r}. Give numbers between 0 and 1.")
    population = _Population(result, group, section)
    draws = select_draws(result, 16)
    variates = _make_lattice(max(256, 4096 // len(population.proportions)), len(population.traits))
    samples = defaultdict(list)  # by position: [attempt probability and weight, examinee]
    for (form, g), proportion in population.proportions.items():
        for k, native in enumerate(draws):
            examinees = native.examinees_at(form, g, population.section, variates[k :: len(draws)])
            positions = find_positions(result, form, population.section, examinees["items"]).tolist()
            attempts = examinees["reach"].reshape(-1, len(positions)).T
            for position, attempt in zip(positions, attempts, strict=True):
                samples[position].append([attempt, np.full(len(attempt), proportion)])
    index, rows = pd.Index(sorted(samples), name="position"), []
    for position in index:
        values, weights = np.hstack(samples[position])
        order = values.argsort()
        ranks = (weights[order].cumsum() / weights.sum())[:-1].searchsorted(quantiles)
        rows.append([np.average(values, weights=weights), *values[order[ranks]]])
    columns = ["mean", *(f"q{100 * q:02g}" for q in quantiles)]
    return population.add_attrs(pd.DataFrame(rows, index, columns), group)
