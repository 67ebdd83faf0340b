"""The exams that the benchmarks simulate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import speedirt as si
from speedirt.model import Model

Parameters = dict[str, Any]


@dataclass(frozen=True)
class Design:
    name: str
    is_speeded: bool
    core: str
    examinee_count: int
    item_count: int
    draw_parameters: Callable[[int, np.random.Generator], Parameters]

    def make_model(self, **options: Any) -> Model:
        return (si.GradualChange if self.is_speeded else si.Logistic)(self.core, **options)

    def draw_truth(self, seed: int) -> Parameters:
        # Item parameters use a separate random stream from the examinees, whose stream is `seed` itself.
        return self.draw_parameters(self.item_count, np.random.default_rng([seed, 1]))

    def simulate_codes(self, seed: int) -> NDArray[np.uint8]:
        return np.array(
            self.make_model().at(**self.draw_truth(seed)).simulate(self.examinee_count, seed=seed).codes
        )


def make_typical_calibration(
    model: Model, item_count: int, seed: int, models_blanks: bool = False
) -> si.Calibration:
    """A calibration of `model`, with its example population and random item parameters."""
    rng = np.random.default_rng([seed, 1])
    difficulty = rng.normal(-0.3, 1, item_count)
    truth = model.example(item_count) | {
        "difficulty": difficulty,
        "discrimination": rng.lognormal(0.1, 0.3, item_count),
        "guessing": 0.2,
        "theta_var": 1,
        "omit": 0.2,
        "omit_speeded": 0.6,
        "speeded_difficulty": difficulty + 2,
    }
    design = si.Design.of(
        [f"item{k}" for k in range(item_count)], unanswered="model" if models_blanks else None
    )
    return model.at(
        design,
        **{name: truth[name] for name, parameter in model.get_layout(design).items() if parameter.estimated},
    )


def write_answers(path: Path, codes: NDArray[np.uint8], fixed_width: bool = False) -> None:
    """A file of IDs and answers from A to D, whose key is A."""
    row_count, item_count = codes.shape
    letters = np.where(codes == 1, 0, np.random.default_rng(0).integers(1, 4, codes.shape, np.uint8))
    characters = np.full(
        (row_count, 1 + item_count if fixed_width else 2 * item_count),
        ord(" " if fixed_width else ","),
        np.uint8,
    )
    characters[:, 1 :: 1 if fixed_width else 2] = letters + ord("A")
    with open(path, "w") as file:
        if not fixed_width:
            print("id", *(f"item{k}" for k in range(item_count)), sep=",", file=file)
        file.writelines(f"{k:08}{row.tobytes().decode()}\n" for k, row in enumerate(characters))


def draw_paper_sample(eta_alpha: float, item_count: int, rng: np.random.Generator) -> Parameters:
    """The simulation of Goegebeur, De Boeck, Wollack and Cohen."""
    return {
        "difficulty": np.full(item_count, -1.0),
        "guessing": 0.2,
        "theta_var": 1.0,
        "eta_alpha": eta_alpha,
        "eta_beta": 2.0,
        "log_rate_mean": 0.0,
        "log_rate_var": 1.0,
    }


def draw_placement_test(item_count: int, rng: np.random.Generator) -> Parameters:
    """That paper's speed estimates for a real test. It reports only the range of the difficulties."""
    return draw_paper_sample(1.312, item_count, rng) | {
        "difficulty": np.clip(rng.normal(-0.6, 1.3, item_count), -3.95, 2.68),
        "eta_beta": 0.767,
        "log_rate_mean": -1.127,
        "log_rate_var": 1.14**2,
    }


def draw_2pl(item_count: int, rng: np.random.Generator) -> Parameters:
    return {"difficulty": rng.normal(0, 1, item_count), "discrimination": rng.lognormal(0.2, 0.3, item_count)}


def draw_3pl(item_count: int, rng: np.random.Generator) -> Parameters:
    return draw_2pl(item_count, rng) | {"guessing": rng.uniform(0.1, 0.3, item_count)}


DESIGNS = [
    Design("gradual-sample1", True, "1pl-g", 2_000, 40, partial(draw_paper_sample, 2.0)),
    Design("gradual-sample2", True, "1pl-g", 2_000, 40, partial(draw_paper_sample, 9.0)),
    Design("gradual-placement", True, "1pl-g", 3_447, 80, draw_placement_test),
    Design("2pl-small", False, "2pl", 2_000, 40, draw_2pl),
    Design("3pl-small", False, "3pl", 2_000, 40, draw_3pl),
    Design("2pl-large", False, "2pl", 100_000, 60, draw_2pl),
    Design("3pl-large", False, "3pl", 100_000, 60, draw_3pl),
]
