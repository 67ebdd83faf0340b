"""The calibration of `p_speeded`: by bin, its mean against the proportion who lost an item to time.

Speeded and unspeeded responses are simulated from common random numbers. The scores use parameters estimated
from the speeded responses. "Interval covers" is how often `loss_intervals` covers the `p_speeded` of the true
parameters. Fits whose loss is withheld are only counted.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import speedirt as si
from designs import EXAMS, Oversampled
from random_exams import draw_seed
from tables import MAX_Z, SERIAL, Row, parse_options, print_and_exit, run_replications

BLANK, NOT_PRESENTED = 2, 3  # as in `Responses.codes`
BIN_EDGES = [0.1, 0.3, 0.5, 0.7, 0.9]
MAX_GAP = (
    0.05  # between a bin's mean p_speeded and its observed proportion, unless Monte Carlo error is larger
)
MIN_BIN_PROPORTION = 0.005  # a bin with a smaller proportion of the examinees has no target
INTERVAL_ROW_COUNT = 200  # examinees per data set that get intervals


def compute_probabilities(
    truth: si.Calibration, traits: pd.DataFrame, form_indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Speeded and unspeeded P(correct), examinee x item, by the manual's formulas. NaN if not presented."""
    item = {name: column.to_numpy() for name, column in truth.items.items()}
    position, length = np.full((2, len(traits), len(truth.items)), np.nan)
    # For each item, the traits of its section.
    item_traits = {name.partition("[")[0]: position.copy() for name in traits}
    for k, form in enumerate(truth.design.forms):
        for section in form.sections:
            indices = np.ix_(form_indices == k, section.items)
            position[indices], length[indices] = section.positions, section.length
            for name, values in item_traits.items():
                column = name if name in traits else f"{name}[{truth.design.sections[section.part]}]"
                values[indices] = traits[column].to_numpy()[indices[0]]

    def compute_p_correct(
        attempt_probability: np.ndarray | float = 1, difficulty: np.ndarray = item["difficulty"]
    ) -> np.ndarray:
        logistic = expit(item["discrimination"] * (item_traits["theta"] - difficulty))
        return item["guessing"] + (1 - item["guessing"]) * logistic * attempt_probability

    if "eta" in item_traits:
        speeded = compute_p_correct(
            np.minimum(1 - position / length + item_traits["eta"], 1) ** np.exp(item_traits["log_rate"])
        )
    elif "tau" in item_traits:
        rate = (
            np.exp(item_traits["log_rate"])
            if "log_rate" in item_traits
            else truth.population.loc["rate", "estimate"]
        )
        speeded = compute_p_correct(np.exp(-rate * np.maximum(item["difficulty"] - item_traits["tau"], 0)))
    elif "switch_point" in item_traits:
        speeded = np.where(position > item_traits["switch_point"], item["chance"], compute_p_correct())
    else:
        excess = item_traits["speeded_class"] * np.nan_to_num(item["speeded_difficulty"] - item["difficulty"])
        speeded = compute_p_correct(difficulty=item["difficulty"] + excess)
    return speeded, compute_p_correct()


def count_by_bin(name: str, seed: int, replication: int) -> tuple[np.ndarray, float]:
    """By bin: the examinee count, the sum of `p_speeded`, and the count who lost an item. Also coverage."""
    truth, examinee_count = EXAMS[name]
    rng = np.random.default_rng([seed, list(EXAMS).index(name), replication])
    assignment, traits = si.Calibration.simulate_with_traits(
        truth, examinee_count, seed=draw_seed(rng), threads=1
    )
    speeded, unspeeded = compute_probabilities(truth, traits, assignment.form_of)
    uniform = rng.random(speeded.shape)
    codes = np.where(np.isnan(speeded), NOT_PRESENTED, uniform < speeded)
    lost = (speeded <= uniform) & (uniform < unspeeded)
    if truth.design.models_blanks:  # no guessing, so the attempt probability is speeded / unspeeded
        not_attempted = lost | (rng.random(speeded.shape) * unspeeded > speeded)
        omit = np.where(not_attempted, truth.items["omit_speeded"], truth.items["omit"])
        codes[(codes == 0) & (rng.random(speeded.shape) < omit)] = BLANK
    data, lost = (
        si.Responses.from_codes(codes, truth.design, assignment.form_of, assignment.group_of),
        lost.any(axis=1),
    )
    if isinstance(truth, Oversampled):
        data, kept = truth.draw_sample(data, rng)
        lost = lost[kept]
    fit = truth.model.fit(data, **SERIAL)
    if fit.loss_withheld:
        return np.zeros((3, len(BIN_EDGES) + 1)), np.nan
    predicted = fit.score(**SERIAL)["p_speeded"].to_numpy()
    subset = data.take(rng.choice(len(predicted), INTERVAL_ROW_COUNT, replace=False))
    intervals = fit.loss_intervals(subset, **SERIAL)
    true_p_speeded = truth.score(subset, **SERIAL)["p_speeded"]
    # Near 0 and 1 the intervals are so narrow that rounding error would decide coverage.
    covered = true_p_speeded.between(intervals["p_speeded_lower"], intervals["p_speeded_upper"])[
        true_p_speeded.between(0.01, 0.99)
    ]
    sums = [
        np.bincount(np.digitize(predicted, BIN_EDGES), weights, len(BIN_EDGES) + 1)
        for weights in (None, predicted, lost)
    ]
    return np.array(sums), float(covered.mean())


def generate_rows() -> Iterator[Row]:
    options = parse_options(__doc__, 100)
    for name, exam in EXAMS.items():
        if options.only not in name or isinstance(exam.truth.model, si.Logistic):
            continue
        replicate = partial(count_by_bin, name, options.seed)
        sums, covered = zip(*run_replications(replicate, options.replications, options.threads), strict=True)
        count, predicted, lost = np.stack(sums, 1)
        total = np.maximum(count.sum(0), 1)
        gap = (lost - predicted).sum(0) / total
        # The standard error is clustered by data set.
        error = np.linalg.norm(lost - predicted - gap * count, axis=0) / total
        has_target = total >= MIN_BIN_PROPORTION * total.sum()
        bins = zip(predicted.sum(0) / total, lost.sum(0) / total, error, has_target, strict=True)
        cells = [
            f"{p:.2f}: {observed:.3f} ± {se:.3f}" if is_shown else "" for p, observed, se, is_shown in bins
        ]
        coverage = 100 * pd.Series(covered)
        cells += [f"{coverage.mean():.1f} ± {coverage.sem():.1f}", f"{100 * coverage.isna().mean():.0f}"]
        yield [name, *cells], bool(np.all(abs(gap) <= np.maximum(MAX_GAP, MAX_Z * error), where=has_target))


if __name__ == "__main__":
    ranges = (f"{a} to {b}" for a, b in zip([0, *BIN_EDGES], [*BIN_EDGES, 1], strict=True))
    print_and_exit(["Exam", *ranges, "Interval covers, %", "Withheld, %"], generate_rows())
