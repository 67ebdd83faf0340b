"""The coverage of a default fit's 95% intervals by kind of parameter, over random truths.

Each exam has 300 to 2,000 examinees and 20 to 40 items, and is fitted by the model that generated it. Half of
the truths are near the centres of the default priors, and half far from them.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from random_exams import MODEL_FACTORIES, draw_core, draw_log_uniform, draw_seed, draw_truth
from tables import SERIAL, Row, parse_options, print_and_exit, run_replications

TARGET_RANGE = 0.92, 0.98
SCORED_EXAMINEE_COUNT = 50


def measure_coverage(family: str, seed: int, index: int) -> dict[str, float]:
    """The proportion of covered values for each kind of parameter. A missing interval does not cover."""
    rng = np.random.default_rng([seed, list(MODEL_FACTORIES).index(family), index])
    model = MODEL_FACTORIES[family](draw_core(rng))
    truth = draw_truth(rng, model, int(rng.integers(20, 41)), far=index % 2 == 1)
    data, traits = truth.simulate_with_traits(
        round(draw_log_uniform(rng, 300, 2000)), seed=draw_seed(rng), **SERIAL
    )
    fit = model.fit(data, **SERIAL)
    covered = {}
    for parameter in fit.parameter_layout:
        if parameter.estimated:
            true_values = truth.parameter_values[parameter.name]
            lower, upper = (fit.get_statistic(side, parameter) for side in ("lower", "upper"))
            inside = (lower <= true_values) & (true_values <= upper)
            covered[parameter.name] = float(inside[np.isfinite(fit.parameter_values[parameter.name])].mean())
    intervals = fit.score_intervals(data.take(slice(SCORED_EXAMINEE_COUNT)), **SERIAL)
    for name, true_values in traits.head(SCORED_EXAMINEE_COUNT).items():
        if f"{name}_lower" in intervals:
            covered[name] = float(
                true_values.between(intervals[f"{name}_lower"], intervals[f"{name}_upper"]).mean()
            )
    return covered


def generate_rows() -> Iterator[Row]:
    options = parse_options(__doc__, 300)
    for family in filter(lambda name: options.only in name, MODEL_FACTORIES):
        replicate = partial(measure_coverage, family, options.seed)
        table = pd.DataFrame(run_replications(replicate, options.replications, options.threads))
        for kind, column in table.items():
            near, far = (f"{100 * column[parity::2].mean():.1f}" for parity in (0, 1))
            cells = [
                f"`{family}`",
                f"`{kind}`",
                near,
                far,
                f"{100 * column.mean():.1f} ± {100 * column.sem():.1f}",
            ]
            yield cells, bool(TARGET_RANGE[0] <= column.mean() <= TARGET_RANGE[1])


if __name__ == "__main__":
    print_and_exit(["Model", "Kind", "Near, %", "Far, %", "All, %"], generate_rows())
