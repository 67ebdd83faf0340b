"""Random models and parameters. `far` ones lie in the tails of the default priors, or beyond."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

import speedirt as si
from speedirt.model import Model
from speedirt.models import FAMILIES

CORES = "1pl", "1pl-g", "2pl", "2pl-g", "3pl"
MODEL_FACTORIES: dict[str, Callable[[str], Model]] = {  # each takes a core
    "Logistic": si.Logistic,
    "GradualChange": si.GradualChange,
    "HarderLater": si.HarderLater,
    "Hybrid": si.Hybrid,
    "MixtureRasch": lambda _: si.MixtureRasch(),
}


def draw_seed(rng: Generator) -> int:
    return int(rng.integers(2**63))


def draw_core(rng: Generator) -> str:
    return str(rng.choice(CORES))


def draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_model(rng: Generator, speeded: bool = False) -> Model:
    family = FAMILIES[rng.choice([name for name in FAMILIES if name != "logistic" or not speeded])]
    return family() if family is si.MixtureRasch else family(draw_core(rng))


def draw_parameters(
    rng: Generator, model: Model, design: si.Design, far: bool = False, sorted_probability: float = 0.3
) -> dict[str, Any]:
    def choose[T](near: T, *distant: T) -> T:
        return distant[rng.integers(len(distant))] if far else near

    def draw_positive(*ranges: tuple[float, float]) -> float:
        return draw_log_uniform(rng, *choose(*ranges))

    item_count, layout = len(design.items), model.get_layout(design)
    mean_difficulty = rng.uniform(*choose((-1, 0.5), (-1.8, -1), (0.5, 1)))
    difficulty = rng.normal(mean_difficulty, rng.uniform(0.3, 1.3), item_count)
    difficulty = np.sort(difficulty) if rng.random() < sorted_probability else difficulty
    class_proportions = rng.dirichlet(np.full(max(1, item_count // 2 - 1), 0.5))
    class_proportions *= rng.uniform(*choose((0.05, 0.5), (0.5, 0.8)))
    guessing_shapes = choose((5, 17), (2, 30), (14, 26))
    values = {
        "difficulty": difficulty,
        "discrimination": rng.lognormal(choose(0.1, -0.35, 0.6), 0.3, item_count),
        "guessing": rng.beta(*guessing_shapes, None if layout["guessing"].common else item_count),
        "theta_mean": 0,
        "theta_var": draw_positive((0.5, 2.5), (0.3, 0.5), (2.5, 4)),
        "eta_alpha": draw_positive((1, 20), (0.4, 1), (20, 40)),
        "eta_beta": draw_positive((0.5, 4), (0.2, 0.5), (4, 8)),
        "log_rate_mean": rng.uniform(*choose((-1.5, 2), (2, 4))),
        "log_rate_var": draw_positive((0.2, 3), (3, 5)),
        "theta_eta_corr": rng.uniform(*choose((-0.5, 0.5), (0.5, 0.7))),
        "theta_rate_corr": rng.uniform(-0.4, 0.4),
        "eta_rate_corr": rng.uniform(-0.3, 0.3),
        "tau_mean": rng.uniform(*choose((-1, 1), (-2, -1), (1, 1.5))),
        "tau_var": draw_positive((0.2, 2), (2, 3.5)),
        "theta_tau_corr": rng.uniform(*choose((-0.3, 0.9), (-0.6, -0.3))),
        "rate": draw_positive((0.3, 3), (3, 5)),
        "chance": rng.uniform(*choose((0.05, 0.3), (0.01, 0.05), (0.3, 0.5))),
        "share": [1 - class_proportions.sum(), *class_proportions],
        "speeded_difficulty": difficulty + rng.uniform(*choose((0.3, 3), (3, 5)), item_count),
        "speeded_share": rng.uniform(*choose((0.1, 0.5), (0.5, 0.7))),
        "speeded_theta_mean": rng.uniform(*choose((-1, 1), (-1.5, -1), (1, 1.5))),
        "speeded_theta_var": draw_positive((0.5, 2), (2, 3)),
    }
    if isinstance(model, si.HarderLater):
        values |= {
            "log_rate_mean": np.log(values["rate"]),
            "log_rate_var": draw_positive((0.1, 0.7), (0.7, 1)),
        }
    return {name: values[name] for name, parameter in layout.items() if parameter.estimated}


def draw_truth(rng: Generator, model: Model, item_count: int, **options: Any) -> si.Calibration:
    """`options` are those of `draw_parameters`."""
    design = si.Design.of(f"q{k + 1}" for k in range(item_count))
    return model.at(design, **draw_parameters(rng, model, design, **options))


def simulate_responses(rng: Generator, truth: si.Calibration, examinee_count: int) -> si.Responses:
    return truth.simulate(examinee_count, seed=draw_seed(rng), threads=1, progress=False)
