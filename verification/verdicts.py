"""How often `analyze` says "speeded", on simulated exams with and without time pressure."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.stats import binom

import scenarios
import speedirt as si
from random_exams import draw_seed
from tables import SERIAL, Row, parse_options, print_and_exit, run_replications

MAX_FALSE_POSITIVE_RATE, MIN_POWER = 0.05, 0.9
HARDER_LATER_CASE = "Harder items left till later"
CASES = {  # the simulator, the examinee count, and whether the exam is speeded
    "2PL": (scenarios.simulate_2pl, 2000, False),
    "3PL": (scenarios.simulate_3pl, 2000, False),
    "3PL, easy to hard": (scenarios.simulate_sorted_3pl, 2000, False),
    "Two interleaved dimensions": (scenarios.simulate_two_dimensions, 2000, False),
    "Skewed ability, easy to hard": (scenarios.simulate_skewed_sorted, 2000, False),
    "Skewed ability, easy to hard, large": (scenarios.simulate_skewed_sorted, 10_000, False),
    "Omissions by item": (scenarios.simulate_item_omissions, 2000, False),
    "Gradual change, Sample 1": (scenarios.simulate_gradual_sample1, 2000, True),
    "Gradual change, Sample 2": (scenarios.simulate_gradual_sample2, 2000, True),
    "HYBRID, a fifth guess eight items": (scenarios.simulate_hybrid, 2000, True),
    HARDER_LATER_CASE: (scenarios.simulate_harder_later, 2000, False),  # its loss does not depend on position
}


def compute_verdicts(name: str, seed: int, replication: int) -> tuple[str, str]:
    simulate, examinee_count, _ = CASES[name]
    rng = np.random.default_rng([seed, list(CASES).index(name), replication])
    data = si.Responses(simulate(rng, examinee_count), unanswered="wrong")
    analysis = si.analyze(data, seed=draw_seed(rng), **SERIAL)
    return analysis.verdict, analysis.harder_later.verdict


def is_rate_accepted(error_count: int, count: int, rate: float) -> bool:
    """Whether a one-sided binomial test at the 5% level accepts `rate` as the error rate."""
    return bool(binom.sf(error_count - 1, count, rate) >= 0.05)


def generate_rows() -> Iterator[Row]:
    options = parse_options(__doc__, 100)
    count = options.replications
    for name, (_, examinee_count, is_speeded) in CASES.items():
        if options.only not in name:
            continue
        results = run_replications(partial(compute_verdicts, name, options.seed), count, options.threads)
        verdict_counts = Counter(verdict for verdict, _ in results)
        error_count = count - verdict_counts["speeded"] if is_speeded else verdict_counts["speeded"]
        harder_later_count = sum(finding == "found" for _, finding in results)
        is_met = is_rate_accepted(
            error_count, count, 1 - MIN_POWER if is_speeded else MAX_FALSE_POSITIVE_RATE
        )
        is_met &= name == HARDER_LATER_CASE or is_rate_accepted(
            harder_later_count, count, MAX_FALSE_POSITIVE_RATE
        )
        counts = [verdict_counts[verdict] for verdict in ("speeded", "inconclusive", "not speeded")]
        yield [name, f"{examinee_count:,}", *counts, harder_later_count], is_met


if __name__ == "__main__":
    print_and_exit(
        ["Exam", "Examinees", "Speeded", "Inconclusive", "Not speeded", "Harder-later found"], generate_rows()
    )
