"""Exams of 40 items, with and without time pressure, drawn with NumPy alone. A blank response is NaN."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit

ITEM_COUNT = 40
FloatArray = NDArray[np.float64]


def _draw_probabilities(
    rng: Generator, theta: FloatArray, guessing: bool = True, is_sorted: bool = False
) -> FloatArray:
    discrimination, difficulty = rng.lognormal(0.15, 0.3, ITEM_COUNT), rng.normal(0, 1, ITEM_COUNT)
    lower_asymptote = rng.beta(5, 17, ITEM_COUNT) * guessing
    logistic = expit(discrimination * (theta - (np.sort(difficulty) if is_sorted else difficulty)))
    return np.asarray(lower_asymptote + (1 - lower_asymptote) * logistic)


def _draw_responses(rng: Generator, probabilities: FloatArray) -> FloatArray:
    return (rng.random(probabilities.shape) < probabilities).astype(float)


def simulate_2pl(rng: Generator, examinee_count: int) -> FloatArray:
    return _draw_responses(
        rng, _draw_probabilities(rng, rng.normal(size=(examinee_count, 1)), guessing=False)
    )


def simulate_3pl(rng: Generator, examinee_count: int) -> FloatArray:
    return _draw_responses(rng, _draw_probabilities(rng, rng.normal(size=(examinee_count, 1))))


def simulate_sorted_3pl(rng: Generator, examinee_count: int) -> FloatArray:
    return _draw_responses(
        rng, _draw_probabilities(rng, rng.normal(size=(examinee_count, 1)), is_sorted=True)
    )


def simulate_two_dimensions(rng: Generator, examinee_count: int) -> FloatArray:
    """Odd and even items measure abilities that correlate at 0.6."""
    theta = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], examinee_count)
    return _draw_responses(rng, _draw_probabilities(rng, np.tile(theta, ITEM_COUNT // 2)))


def simulate_skewed_sorted(rng: Generator, examinee_count: int) -> FloatArray:
    """Ability is a reflected gamma variable with skewness -1.15."""
    return _draw_responses(
        rng,
        _draw_probabilities(rng, (3 - rng.gamma(3, size=(examinee_count, 1))) / np.sqrt(3), is_sorted=True),
    )


def simulate_item_omissions(rng: Generator, examinee_count: int) -> FloatArray:
    """About 10% of the responses are blank. The rate varies by item and examinee, and falls with ability."""
    theta = rng.normal(size=(examinee_count, 1))
    omit_probability = expit(
        rng.normal(-2.9, 1, ITEM_COUNT) - 0.5 * theta + rng.normal(size=(examinee_count, 1))
    )
    return np.where(
        rng.random(omit_probability.shape) < omit_probability,
        np.nan,
        _draw_responses(rng, _draw_probabilities(rng, theta)),
    )


def _simulate_gradual(rng: Generator, examinee_count: int, eta_alpha: float) -> FloatArray:
    excess_position = np.maximum(
        np.arange(1, ITEM_COUNT + 1) / ITEM_COUNT - rng.beta(eta_alpha, 2, (examinee_count, 1)), 0
    )
    attempt_probability = (1 - excess_position) ** rng.lognormal(0, 1, (examinee_count, 1))
    return _draw_responses(
        rng, 0.2 + 0.8 * expit(rng.normal(size=(examinee_count, 1)) + 1) * attempt_probability
    )


def simulate_gradual_sample1(rng: Generator, examinee_count: int) -> FloatArray:
    return _simulate_gradual(rng, examinee_count, 2)


def simulate_gradual_sample2(rng: Generator, examinee_count: int) -> FloatArray:
    return _simulate_gradual(rng, examinee_count, 9)


def simulate_hybrid(rng: Generator, examinee_count: int) -> FloatArray:
    """A fifth of the examinees guess the last eight items."""
    probabilities = _draw_probabilities(rng, rng.normal(size=(examinee_count, 1)))
    probabilities[rng.random(examinee_count) < 0.2, -8:] = 0.2
    return _draw_responses(rng, probabilities)


def simulate_harder_later(rng: Generator, examinee_count: int) -> FloatArray:
    """Each examinee leaves the items above a threshold, which correlates 0.3 with ability, until last."""
    theta, threshold = rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], examinee_count).T[:, :, None]
    discrimination, difficulty = rng.lognormal(0.15, 0.3, ITEM_COUNT), rng.normal(0, 1, ITEM_COUNT)
    attempt_probability = np.exp(-1.5 * np.maximum(difficulty - threshold, 0))
    return _draw_responses(
        rng, 0.2 + 0.8 * expit(discrimination * (theta - difficulty)) * attempt_probability
    )
