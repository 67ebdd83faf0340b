"""How often a default fit reports a material loss on an unspeeded exam, and withholds one on a speeded exam.

Exams have 30 to 2,000 examinees and 15 to 40 items. Half have their items sorted from easy to hard.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.random import Generator

import speedirt as si
from random_exams import (
    MODEL_FACTORIES,
    draw_core,
    draw_log_uniform,
    draw_model,
    draw_parameters,
    simulate_responses,
)
from speedirt.model import Model
from tables import SERIAL, Row, parse_options, print_and_exit, run_replications

MATERIAL_POINTS = 0.25
MAX_FALSE_PROPORTION = 0.05
SPEEDED_FAMILIES = [name for name in MODEL_FACTORIES if name != "Logistic"]


def simulate_exam(rng: Generator, source: Model, examinee_count: int) -> tuple[si.Responses, float]:
    """The responses, and the true mean loss."""
    design = si.Design.of(f"q{k + 1}" for k in range(rng.integers(15, 41)))
    truth = source.at(
        design, **draw_parameters(rng, source, design, rng.random() < 0.5, sorted_probability=0.5)
    )
    return simulate_responses(rng, truth, examinee_count), float(truth.items["speed_loss"].sum())


def compute_reported_loss(model: Model, data: si.Responses) -> float:
    """The mean of `points_lost`, or NaN if the loss is withheld."""
    return float(model.fit(data, standard_errors=False, **SERIAL).score(**SERIAL)["points_lost"].mean())


def fit_unspeeded_exam(family: str, seed: int, index: int) -> float:
    """The fitted core is independent of the true one, so it is too restrictive in 44% of the exams."""
    rng = np.random.default_rng([seed, SPEEDED_FAMILIES.index(family), index])
    data, _ = simulate_exam(rng, si.Logistic(draw_core(rng)), round(draw_log_uniform(rng, 30, 2000)))
    return compute_reported_loss(MODEL_FACTORIES[family](draw_core(rng)), data)


def fit_speeded_exam(examinee_count: int, seed: int, index: int) -> float:
    """From the fitted model, with a true mean loss of at least a point."""
    rng = np.random.default_rng([seed, examinee_count, index])
    while True:
        model = draw_model(rng, speeded=True)
        data, loss = simulate_exam(rng, model, examinee_count)
        if loss >= 1 and model.uses_order:
            return compute_reported_loss(model, data)


def generate_rows() -> Iterator[Row]:
    options = parse_options(__doc__, 300)

    def collect_losses(replicate: Callable[[int], float], count: int) -> np.ndarray:
        return np.array(run_replications(replicate, count, options.threads))

    for family in filter(lambda name: options.only in name, SPEEDED_FAMILIES):
        losses = collect_losses(partial(fit_unspeeded_exam, family, options.seed), options.replications)
        rate = np.mean(losses > MATERIAL_POINTS)
        yield [f"Unspeeded, `{family}`", len(losses), f"{100 * rate:.1f}"], bool(rate <= MAX_FALSE_PROPORTION)
    for examinee_count in (100, 350, 2000) if options.only in "Speeded" else ():
        losses = collect_losses(
            partial(fit_speeded_exam, examinee_count, options.seed), options.replications // 3
        )
        yield (
            [
                f"Speeded, {examinee_count:,} examinees",
                len(losses),
                f"{100 * np.mean(losses > MATERIAL_POINTS):.1f}",
            ],
            None,
        )


if __name__ == "__main__":
    print_and_exit(["Exams", "Number", "A mean loss above 0.25 is reported, %"], generate_rows())
