"""Trailing runs of unanswered items, compared with those that ordinary omission predicts.

Omission rates vary by examinee and by item. Both are estimated from the blanks that an answer follows, and
together they give the probability that a response vector ends in blanks by chance.
"""

from dataclasses import dataclass

import numpy as np

from speedirt._types import FloatArray
from speedirt.analysis.findings import Runs
from speedirt.data import Responses
from speedirt.data.arrays import Mask, find_trailing
from speedirt.data.codes import NOT_REACHED, OMITTED, RIGHT

# The runs are decisive if the count of items not reached passes both thresholds.
_MIN_COUNT_RATIO = 3
_MIN_Z_SCORE = 4
_MAX_OMIT_RATE = 0.95
_MAX_ROW_COUNT = 100_000


@dataclass(frozen=True)
class _FormResponses:
    """The responses to one form. The masks have the shape (examinees, positions)."""

    weights: FloatArray
    correct: Mask
    answered: Mask
    blank: Mask

    def _estimate_rates(self, events: Mask, trials: Mask) -> FloatArray:
        return np.asarray((self.weights @ events + 0.01) / (self.weights @ trials + 0.02))

    def compute_run_probability(self) -> FloatArray:
        """The probability that omission alone leaves every item blank from each position on."""
        before_last_answer = self.answered | self.blank
        before_last_answer[:, :-1] &= ~find_trailing(~self.answered)[:, 1:]
        before_last_answer[:, -1] = False
        rate = self._estimate_rates(self.blank & before_last_answer, before_last_answer)
        is_estimable = before_last_answer.sum(0) >= max(1, min(20, len(before_last_answer) / 2))
        # The last item is never followed by an answer, so it takes the highest estimable rate.
        rate[~is_estimable] = rate[is_estimable].max(initial=0)
        propensity = ((self.blank & before_last_answer).sum(1) + 0.5) / (before_last_answer @ rate + 0.5)
        omit_rate = np.minimum(np.outer(propensity, rate), _MAX_OMIT_RATE)
        omit_rate = np.where(self.answered | self.blank, omit_rate, 1)  # an item not presented ends no run
        return np.cumprod(omit_rate[:, ::-1], axis=1, dtype=np.float64)[:, ::-1]

    def compute_correct_probability(self) -> FloatArray:
        """The probability of a correct answer, from the item's and the examinee's odds on answered items."""
        easiness = self._estimate_rates(self.correct, self.answered)
        expected, score, attempts = self.answered @ easiness, self.correct.sum(1), self.answered.sum(1)
        odds_ratio = (score + 1) / (attempts - score + 1) * (attempts - expected + 1) / (expected + 1)
        odds = np.outer(odds_ratio, easiness / (1 - easiness))
        return np.asarray(odds / (1 + odds))

    def compute_run_statistics(self) -> FloatArray:
        """Return 7 rows, with a column for each examinee.

        The first is the weight. Then come the indicator of a run, the count of items not reached and
        their expected score: three rows as observed, and three as expected from omission.
        """
        presented, correct_probability = self.answered | self.blank, self.compute_correct_probability()
        statistics = [self.weights]
        for run in find_trailing(~self.answered).astype(float), self.compute_run_probability():
            not_reached = run[:, :-1] * presented[:, 1:]  # a run's first item was reached
            lost_points = (not_reached * correct_probability[:, 1:]).sum(1)
            statistics += [not_reached.max(1, initial=0), not_reached.sum(1), lost_points]
        return np.array(statistics, float)


def summarize_trailing_runs(data: Responses) -> Runs | None:
    """Summarize the runs in `data`, which has one section. Return None if no response is blank."""
    weights = np.ones(data.n_examinees) if data.weights is None else data.weights
    included = ~data.absent & (weights > 0)
    if included.sum() > _MAX_ROW_COUNT:
        included &= np.random.default_rng(0).random(len(included)) < _MAX_ROW_COUNT / included.sum()
    forms = []
    for form_index, form in enumerate(data.design.forms):
        rows = np.flatnonzero(included & (data.form_of == form_index))
        statuses = data.statuses[form.items][:, rows].T
        blank = (statuses == OMITTED) | (statuses == NOT_REACHED)
        correct, answered = statuses == RIGHT, statuses <= RIGHT
        if rows.size:
            forms.append(_FormResponses(weights[rows], correct, answered, blank))
    if not any(form.blank.any() for form in forms):
        return None
    weight, *statistics = np.hstack([form.compute_run_statistics() for form in forms])
    total = weight.sum()
    effective_size = total if data.weight_kind == "frequency" else total**2 / (weight @ weight)
    run_rate, item_count, _, expected_rate, expected_count, _ = np.average(statistics, 1, weight)

    def estimate_excess(index: int) -> tuple[float, float]:
        differences = statistics[index] - statistics[index + 3]
        mean = np.average(differences, weights=weight)
        variance = np.average((differences - mean) ** 2, weights=weight)
        return float(mean), float(np.sqrt(variance / effective_size))

    excess_count, excess_se = estimate_excess(1)
    points, points_se = estimate_excess(2)
    decisive = item_count > _MIN_COUNT_RATIO * expected_count and excess_count > _MIN_Z_SCORE * excess_se
    return Runs(float(run_rate), float(expected_rate), max(points, 0.0), points_se, bool(decisive))
