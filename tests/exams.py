"""Simulated exams, and the conversion of a result for the NumPy reference implementations."""

from functools import cache

import numpy as np

import speedirt as si
from reference import gradual_change, logistic, marginal

REFERENCE_MODELS = {"logistic": logistic, "gradual": gradual_change}
CORES = ["1pl", "1pl-g", "2pl", "2pl-g", "3pl"]
SPEED_PARAMETERS = {"eta_alpha": 2, "eta_beta": 2, "log_rate_mean": 1, "log_rate_var": 1}
MODEL = si.GradualChange("1pl-g")


def make_true_parameters(items=20, **overrides):
    """Return generating parameters for `MODEL`."""
    return (
        {"difficulty": np.resize([-2, 0, -1, -1.5], items), "guessing": 0.2, "theta_var": 1}
        | SPEED_PARAMETERS
        | overrides
    )


def simulate_responses(parameters, examinees, family="gradual"):
    """Simulate with the reference implementation, so that the data do not change with the code under test."""
    return marginal.simulate(REFERENCE_MODELS[family], parameters, examinees, np.random.default_rng(1))


@cache
def get_speeded_responses():
    return si.Responses(simulate_responses(make_true_parameters(), 2000))


@cache
def get_speeded_fit():
    return MODEL.fit(get_speeded_responses())


def extract_parameters(result):
    items = {name: result.items[name].to_numpy() for name in ("difficulty", "discrimination", "guessing")}
    return result.population["estimate"].to_dict() | items


def compute_exact_deviance(fit):
    patterns, counts = np.unique(fit.data.codes, axis=0, return_counts=True)
    return (
        -2
        * counts
        @ marginal.compute_person_loglik(
            REFERENCE_MODELS[fit.model.family], extract_parameters(fit), patterns
        )
    )
