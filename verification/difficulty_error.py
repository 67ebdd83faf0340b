"""The RMSE of the difficulties from `GradualChange()` at 350 x 36."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import speedirt as si
from random_exams import draw_log_uniform, draw_parameters, simulate_responses
from tables import SERIAL, Row, parse_options, print_and_exit, run_replications

MAX_MEDIAN, MAX_WORST = 0.3, 0.45
POPULATIONS = "Near the priors' centres", "U-shaped and steep"


def compute_rmse(population: str, seed: int, index: int) -> float:
    rng = np.random.default_rng([seed, POPULATIONS.index(population), index])
    model, design = si.GradualChange(), si.Design.of(f"q{k + 1}" for k in range(36))
    values = draw_parameters(rng, model, design)
    if population == POPULATIONS[1]:
        shapes = {"eta_alpha": draw_log_uniform(rng, 0.4, 1), "eta_beta": draw_log_uniform(rng, 0.1, 0.4)}
        values |= shapes | {"log_rate_mean": rng.uniform(2, 4)}
    fit = model.fit(simulate_responses(rng, model.at(design, **values), 350), **SERIAL)
    return float(np.sqrt(np.mean((fit.items["difficulty"] - values["difficulty"]) ** 2)))


def generate_rows() -> Iterator[Row]:
    options = parse_options(__doc__, 20)
    for population in POPULATIONS:
        replicate = partial(compute_rmse, population, options.seed)
        errors = run_replications(replicate, options.replications, options.threads)
        median, worst = float(np.median(errors)), max(errors)
        yield (
            [population, len(errors), f"{median:.2f}", f"{worst:.2f}"],
            median <= MAX_MEDIAN and worst <= MAX_WORST,
        )


if __name__ == "__main__":
    print_and_exit(["Speed population", "Exams", "Median RMSE", "Worst"], generate_rows())
