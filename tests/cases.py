"""Small random exams of every family and design, each with its reference implementation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import speedirt as si
from reference import harder_later, hybrid, joint, logistic
from reference.gradual_copula import GradualCopula
from reference.mixture_rasch import MixtureRasch

REFERENCES = {
    si.Logistic("3pl"): logistic,
    si.GradualChange("3pl"): GradualCopula(),
    si.GradualChange("3pl", correlated=True): GradualCopula(),
    si.GradualChange("2pl-g", correlated=True, direction="learning"): GradualCopula(learning=True),
    si.Logistic("2pl", ability="flexible"): logistic,
    si.GradualChange("2pl-g", ability="flexible"): GradualCopula(),
    si.HarderLater("2pl", ability="flexible"): harder_later,
    si.HarderLater(): harder_later,
    si.HarderLater(person_rate=True): harder_later,
    si.Hybrid(classes=3): hybrid,
    si.Hybrid("3pl", classes=3, chance="item", correlated=True): hybrid,
    si.MixtureRasch(): MixtureRasch(),
    si.MixtureRasch(first_speeded=2): MixtureRasch(2),
}
RANGES = {
    "difficulty": (-1.5, 1.5),
    "discrimination": (0.5, 2),
    "guessing": (0.05, 0.3),
    "theta_mean": (-0.5, 0.5),
    "theta_var": (0.7, 1.5),
    "theta_shape": (-1, 1),
    "omit": (0.05, 0.5),
    "omit_speeded": (0.1, 0.9),
    "eta_alpha": (1, 6),
    "eta_beta": (1, 4),
    "log_rate_mean": (-1, 1),
    "log_rate_var": (0.2, 1),
    "theta_eta_corr": (-0.6, 0.6),
    "theta_rate_corr": (-0.5, 0.5),
    "eta_rate_corr": (-0.3, 0.3),
    "tau_mean": (-1, 1),
    "tau_var": (0.3, 2),
    "theta_tau_corr": (-0.5, 0.85),
    "rate": (0.3, 3),
    "chance": (0.05, 0.4),
    "switch_slope": (-3, 3),
    "share": (0.2, 1),
    "speeded_difficulty": (1.6, 3),
    "speeded_share": (0.1, 0.6),
    "speeded_theta_mean": (-1, 1),
    "speeded_theta_var": (0.5, 1.5),
}
FEATURES = "blanks", "forms", "sections", "groups", "constructed"


def make_order(**forms):
    rows = [(name, k, item) for name, items in forms.items() for k, item in enumerate(items, 1)]
    return pd.DataFrame(rows, columns=["form", "position", "item"])


@dataclass
class Case:
    model: object
    design: si.Design
    parameters: dict  # shaped for `reference.joint`

    @property
    def calibration(self):
        layout = self.model.get_layout(self.design)
        values = {k: v.ravel() for k, v in self.parameters.items() if layout[k].estimated or "theta" in k}
        return self.model.at(self.design, **values)

    def evaluate_reference(self, data):
        return joint.evaluate_examinees(REFERENCES[self.model], self.parameters, data)

    def simulate(self, examinees=4):
        """Simulated rows, with some responses absent."""
        data = self.calibration.simulate(examinees, seed=1)
        codes = data.codes.copy()
        codes[-1, ::3] = 3
        return si.Responses.from_codes(codes, self.design, data.form_of, data.group_of)


def make_case(model, features=(), seed=0, items="abcdefg"):
    assert set(features) <= set(FEATURES)
    design = si.Design.of(
        items,
        order=make_order(A=items, B=items[:0:-1]) if "forms" in features else None,
        sections={"x": list(items[:4]), "y": list(items[4:])} if "sections" in features else None,
        groups=["f", "m"] if "groups" in features else None,
        constructed=[items[-1]] if "constructed" in features else None,
        unanswered="model" if "blanks" in features and model.family != "mixture-rasch" else None,
    )
    rng, parameters = np.random.default_rng(seed), {}
    for name, p in model.get_layout(design).items():
        values = np.resize(rng.uniform(*RANGES[name], 1 if p.common else len(p.labels)), len(p.labels))
        if p.of_item and not p.estimated:
            values[:] = name == "discrimination"
        elif name == "theta_shape":
            values = values.reshape(len(design.groups), -1)
        elif name == "share":
            values = values.reshape(len(design.groups), len(design.sections), -1)
            values /= values.sum(-1, keepdims=True)
        elif not p.of_item and name not in ("theta_mean", "theta_var"):
            values = values.reshape(len(design.groups), len(design.sections))
        if name in ("guessing", "chance") and design.constructed:
            values[-1] = 0
        parameters[name] = values
    return Case(model, design, parameters)


def generate_cases(model):
    """A strategy. Classes with their own ability distributions get one section, as the reference requires."""
    has_class_abilities = model.family == "mixture-rasch" or (model.family == "hybrid" and model.correlated)
    features = [each for each in FEATURES if each != "sections" or not has_class_abilities]
    subsets = st.just(features) | st.sets(st.sampled_from(features))
    return st.builds(make_case, st.just(model), subsets, st.integers(0, 1000))
