"""The exams on which estimates are verified. Each is fitted by the model that generated it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import speedirt as si


class Exam(NamedTuple):
    truth: si.Calibration
    examinee_count: int


class Oversampled(si.Calibration):
    """A survey that samples every examinee with under half the items correct, and a third of the others."""

    @staticmethod
    def draw_sample(data: si.Responses, rng: np.random.Generator) -> tuple[si.Responses, np.ndarray]:
        """The sampled responses with their sampling weights, and the mask of sampled rows."""
        weights = np.where(data.codes.mean(1) < 0.5, 1, 3)
        kept = rng.random(len(weights)) * weights < 1
        return si.Responses(data.codes[kept], weights=weights[kept], weight_kind="sampling"), kept

    def simulate_with_traits(self, n: int, **options: Any) -> tuple[si.Responses, pd.DataFrame]:
        population, traits = super().simulate_with_traits(n, **options)
        data, kept = self.draw_sample(population, np.random.default_rng(options["seed"]))
        return data, traits[kept]


def _make_item_parameters(item_count: int) -> dict[str, np.ndarray]:
    """Difficulties from -2 to 2 in random order, and discriminations from 0.8 to 2."""
    return {
        "difficulty": np.random.default_rng(0).permutation(np.linspace(-2, 2, item_count)),
        "discrimination": np.resize([0.8, 1.1, 1.4, 1.7, 2], item_count),
    }


def _make_gradual_exam(eta_alpha: float) -> Exam:
    """Table 1 of Goegebeur, De Boeck, Wollack and Cohen."""
    speed = {"eta_alpha": eta_alpha, "eta_beta": 2, "log_rate_mean": 0, "log_rate_var": 1}
    return Exam(si.GradualChange("1pl-g").at(difficulty=[-1] * 40, guessing=0.2, theta_var=1, **speed), 2000)


# From Chang, Tsai, Su and Lin.
_HARDER_LATER_SPEED = {"rate": 1, "tau_mean": 0.2, "tau_var": 0.5, "theta_tau_corr": 0.8}
_DIFFICULTY = _make_item_parameters(24)["difficulty"]

EXAMS = {
    "2PL": Exam(si.Logistic("2pl").at(**_make_item_parameters(40)), 1000),
    "3PL": Exam(si.Logistic("3pl").at(**_make_item_parameters(40), guessing=0.2), 2000),
    "Gradual change, Sample 1": _make_gradual_exam(2),
    "Gradual change, Sample 2": _make_gradual_exam(9),
    "LHL-2PL": Exam(si.HarderLater("2pl").at(**_make_item_parameters(40), **_HARDER_LATER_SPEED), 1000),
    # 30% switch to random guessing, uniformly over the last ten items.
    "HYBRID": Exam(
        si.Hybrid("2pl").at(**_make_item_parameters(30), share=[0.7, *[0.03] * 10], chance=0.2), 2000
    ),
    # For 25% of the examinees, the last six items are harder by two logits.
    "Mixture Rasch": Exam(
        si.MixtureRasch().at(
            difficulty=_DIFFICULTY,
            speeded_difficulty=_DIFFICULTY + 2,
            theta_var=1,
            speeded_share=0.25,
            speeded_theta_mean=0,
            speeded_theta_var=1,
        ),
        2000,
    ),
}
# The paper's 1,000 examinees identify the speed parameters only weakly.
EXAMS["LHL-2PL, large"] = EXAMS["LHL-2PL"]._replace(examinee_count=5000)

# Model options and test designs. An exam's index in EXAMS is part of its seed, so add new ones at the end.
EXAMS["Gradual change, Sample 3"] = _make_gradual_exam(20)
_ITEM_NAMES = [f"item{k}" for k in range(1, 25)]
_EASY_ITEMS = {"difficulty": _DIFFICULTY / 2 - 1, "theta_var": 1}
_GRADUAL_SPEED = {"eta_alpha": 3, "eta_beta": 2, "log_rate_mean": 0.5, "log_rate_var": 0.7}
_GRADUAL_MODEL = si.GradualChange("1pl")
_POPULATION = _GRADUAL_MODEL.at(**_EASY_ITEMS, **_GRADUAL_SPEED)
_FORM_ORDER = pd.DataFrame(
    [
        (form, position, item)
        for form, items in {"A": _ITEM_NAMES[:20], "B": _ITEM_NAMES[:3:-1]}.items()
        for position, item in enumerate(items, 1)
    ],
    columns=["form", "position", "item"],
)
EXAMS |= {
    "Copula": Exam(
        si.GradualChange("1pl", correlated=True).at(
            **_EASY_ITEMS, **_GRADUAL_SPEED, theta_eta_corr=0.4, theta_rate_corr=-0.3, eta_rate_corr=0
        ),
        1500,
    ),
    "Personal rates": Exam(
        si.HarderLater("1pl", person_rate=True).at(
            difficulty=_DIFFICULTY,
            theta_var=2,
            tau_mean=-0.5,
            tau_var=1,
            theta_tau_corr=0.5,
            log_rate_mean=0,
            log_rate_var=0.4,
        ),
        3000,
    ),
    "Modelled blanks": Exam(
        _GRADUAL_MODEL.at(**_EASY_ITEMS, **_GRADUAL_SPEED, omit=[0.2] * 24, omit_speeded=0.7), 1000
    ),
    "Flexible ability": Exam(
        si.GradualChange("1pl", ability="flexible").at(
            **_EASY_ITEMS, **_GRADUAL_SPEED, theta_shape=[0, -0.5, 1, 0, -0.5, 0.5, 0]
        ),
        2000,
    ),
    "Sampling weights": Exam(
        Oversampled(_GRADUAL_MODEL, _POPULATION.design, _POPULATION.parameter_values, False),
        3000,
    ),
    "Booklets and groups": Exam(
        _GRADUAL_MODEL.at(
            si.Design.of(_ITEM_NAMES, order=_FORM_ORDER, groups=["first", "second"]),
            **_EASY_ITEMS,
            **_GRADUAL_SPEED | {"eta_alpha": {"first": 4, "second": 2}},
            theta_mean={"first": 0, "second": -0.5},
        ),
        2400,
    ),
    "Sections": Exam(
        _GRADUAL_MODEL.at(
            si.Design.of(_ITEM_NAMES, sections={"first": _ITEM_NAMES[:12], "second": _ITEM_NAMES[12:]}),
            **_EASY_ITEMS,
            **_GRADUAL_SPEED | {"eta_alpha": {"first": 3, "second": 2}},
        ),
        2000,
    ),
}
# In "3PL" every guessing value is the prior's mode, which inflates the coverage of its intervals.
EXAMS["3PL, varied guessing"] = Exam(
    si.Logistic("3pl").at(
        **_make_item_parameters(40), guessing=np.resize([0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35], 40)
    ),
    2000,
)
