"""The reported deviance is the exact one at the returned parameters."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import speedirt as si
from exams import (
    MODEL,
    compute_exact_deviance,
    get_speeded_responses,
    make_true_parameters,
    simulate_responses,
)
from reference import harder_later, joint


@pytest.mark.extended
@pytest.mark.parametrize(
    ("examinees", "parameters"),
    [
        pytest.param(5000, make_true_parameters(12, log_rate_mean=4.5), id="steep decay"),
        pytest.param(
            2000, make_true_parameters(16, eta_alpha=0.2, eta_beta=0.1, log_rate_mean=3), id="U-shaped"
        ),
        pytest.param(300, make_true_parameters(120), id="long test", marks=pytest.mark.slow),
        pytest.param(50_000, make_true_parameters(10), id="many examinees"),
    ],
)
def test_default_accuracy(examinees, parameters):
    fit = MODEL.fit(simulate_responses(parameters, examinees))
    tolerance = max(0.05, 1e-5 * examinees)
    assert fit.converged
    assert fit.quadrature_error <= tolerance
    assert fit.deviance == pytest.approx(compute_exact_deviance(fit), abs=tolerance)


@pytest.mark.parametrize("accuracy", [2, 1e-3])
def test_chosen_accuracy(accuracy):
    fit = MODEL.fit(simulate_responses(make_true_parameters(10), 2000), accuracy=accuracy)
    assert fit.converged
    assert fit.quadrature_error <= accuracy
    assert fit.deviance == pytest.approx(compute_exact_deviance(fit), abs=accuracy)


@pytest.mark.parametrize("accuracy", [0, -1, float("nan"), 1e3])
def test_invalid_accuracy_is_rejected(accuracy):
    with pytest.raises(ValueError, match="accuracy is"):
        si.Logistic().fit(get_speeded_responses(), accuracy=accuracy)


def test_careless_errors_on_steep_items_under_harder_later():
    """Only a threshold far out in its tail explains them, where a rule's relative error is large."""
    difficulty = np.linspace(-2, 2, 30)
    speed = {"tau_mean": 0, "tau_var": 0.5, "theta_tau_corr": 0.8, "rate": 0.5}
    calibration = si.HarderLater("2pl").at(difficulty=difficulty, discrimination=6, **speed)
    codes = 1 - np.eye(30, dtype=int)
    values = {
        name: np.reshape(v, (1, 1)) if name in speed else v
        for name, v in calibration.parameter_values.items()
    }
    exact = pd.DataFrame(joint.evaluate_examinees(harder_later, values, si.Responses(codes)))
    scores = calibration.score(codes)
    assert_allclose(scores["points_lost"], exact["points_lost"], atol=0.01)
    assert_allclose(scores["theta"], [t @ w for t, w in exact["traits"].str[("theta", "")]], atol=0.03)
    assert np.isfinite(calibration.plausible_values(codes, seed=1)).all(axis=None)
