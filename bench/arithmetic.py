"""Estimates an operation's arithmetic cost: its operation counts, at this processor's peak throughput.

The counts are those of a naive algorithm on a nominal grid. They rank operations, and are not lower bounds.
"""

from functools import cache
from time import process_time
from typing import NamedTuple

import numpy as np

from timing import limit_peer_threads, measure_time

ITEMS_PER_BLOCK = 5
EVALUATION_COUNT = 30  # of the likelihood and its gradient, in a fit
# Ability nodes times speed nodes. Speed nodes count half, since half of the items are unspeeded at each.
NODE_COUNTS = {
    "Logistic": 32,
    "MixtureRasch": 64,
    "Hybrid": 32 * 5,
    "HarderLater": 32 * 8,
    "GradualChange": 32 * 70,
}


class UnitCosts(NamedTuple):
    """Seconds per elementary operation."""

    product: float  # a float multiply-add in BLAS, which runs at the processor's peak throughput
    byte: float  # one table lookup
    draw: float  # a random number and an exponential
    decimal: float  # a double, written as text


@cache
def measure_unit_costs() -> UnitCosts:
    limit_peer_threads()
    matrix, text, rng = np.ones((1024, 1024), np.float32), bytes(2**20), np.random.default_rng(0)
    numbers = rng.random(2**14).tolist()
    workloads = [
        (lambda: matrix @ matrix, 1024**3),
        (lambda: text.translate(bytes(range(255, -1, -1))), len(text)),
        (lambda: np.exp(rng.random(2**16, np.float32)), 2**16),
        (lambda: repr(numbers), len(numbers)),
    ]
    return UnitCosts(*(measure_time(function, process_time)[0] / count for function, count in workloads))


def estimate_pass_seconds(pass_count: float, family: str, item_count: int) -> float:
    """Seconds per examinee. A likelihood is one pass, its gradient two more, and scores three more."""
    return pass_count * NODE_COUNTS[family] * item_count / ITEMS_PER_BLOCK * measure_unit_costs().product


def estimate_fit_seconds(family: str, item_count: int, standard_errors: bool = True) -> float:
    information = (
        estimate_pass_seconds(10, family, item_count) + 2 * item_count**2 * measure_unit_costs().product
    )
    return estimate_pass_seconds(3 * EVALUATION_COUNT, family, item_count) + standard_errors * information
