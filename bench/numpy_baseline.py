"""GradualChange("1pl-g") fitted with NumPy and SciPy alone, since no other package has the model.

BLAS for the two large products, a hand-written gradient, L-BFGS-B, a fixed 21 x 20 x 7 grid over theta, eta
and the log rate, and no standard errors. The free vector is the difficulties, then logit guessing, log SD of
theta, log alpha, log beta, and the mean and log SD of the log rate.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import betainc, expit, logit, softmax

Array = NDArray[np.float64]

THETA_Z = np.linspace(-4.5, 4.5, 21)
ETA_EDGES = np.linspace(0, 1, 21)
ETA = (ETA_EDGES[1:] + ETA_EDGES[:-1]) / 2
RATE_Z, RATE_WEIGHT = np.polynomial.hermite_e.hermegauss(7)
LOG_NORMAL_WEIGHT = np.log(softmax(-(THETA_Z**2) / 2)[:, None, None] * RATE_WEIGHT / RATE_WEIGHT.sum())
POPULATION_BOUNDS = [(-8, 1), (-3, 2), (-4, 6), (-4, 6), (-8, 8), (-4, 2)]


def compute_log_eta_weights(log_shapes: Array) -> Array:
    alpha, beta = np.exp(log_shapes)
    return np.log(np.maximum(np.diff(betainc(alpha, beta, ETA_EDGES)), 1e-300))


def evaluate_objective(free: Array, design: Array) -> tuple[float, Array]:
    """The negative mean log-likelihood and its gradient. `design` is the responses and a column of ones."""
    examinee_count, item_count = len(design), len(free) - 6
    difficulty, guessing, log_shapes = free[:-6], expit(free[-6]), free[-4:-2]
    theta, rate_offset = np.exp(free[-5]) * THETA_Z, np.exp(free[-1]) * RATE_Z

    # Tables are (theta, eta, rate, item).
    relative_position = np.arange(1, item_count + 1) / item_count
    log_attempt = (
        np.log(np.minimum(1, 1 - relative_position + ETA[:, None, None]))
        * np.exp(free[-2] + rate_offset)[:, None]
    )
    logistic = expit(theta[:, None] - difficulty)[:, None, None]
    above_chance = (1 - guessing) * logistic * np.exp(log_attempt)
    p = np.minimum(guessing + above_chance, 1 - 1e-12)
    log_q = np.log1p(-p)
    constant = log_q.sum(axis=3) + LOG_NORMAL_WEIGHT + compute_log_eta_weights(log_shapes)[:, None]
    table = np.concatenate([np.log(p) - log_q, constant[..., None]], axis=3).reshape(-1, item_count + 1)

    joint = design @ table.T
    row_max = joint.max(axis=1, keepdims=True)
    joint -= row_max
    np.exp(joint, out=joint)
    total = joint.sum(axis=1, keepdims=True)
    counts = (joint.T @ (design / total)).reshape(*constant.shape, -1)
    correct_counts, node_counts = counts[..., :-1], counts[..., -1:]

    d_p = (correct_counts - node_counts * p) / (p * (1 - p))
    d_log_above_chance = d_p * above_chance
    d_logit = d_log_above_chance.sum(axis=(1, 2)) * (1 - logistic[:, 0, 0])
    d_log_rate = (d_log_above_chance.sum(axis=0) * log_attempt).sum(axis=(0, 2))
    # SciPy has no derivative of the incomplete beta in its shapes, and differencing 20 weights is cheap.
    eta_jacobian = [
        (compute_log_eta_weights(log_shapes + h) - compute_log_eta_weights(log_shapes - h)) / 2e-5
        for h in 1e-5 * np.eye(2)
    ]
    gradient = np.r_[
        -d_logit.sum(axis=0),
        guessing * np.sum(d_p * (1 - p)),
        theta @ d_logit.sum(axis=1),
        eta_jacobian @ node_counts.sum(axis=(0, 2, 3)),
        d_log_rate.sum(),
        d_log_rate @ rate_offset,
    ]
    return -float(np.mean(row_max + np.log(total))), -gradient / examinee_count


def fit(responses: NDArray[np.uint8]) -> dict[str, Any]:
    """The estimates, by speedirt's parameter names."""
    # 1.18 undoes the flattening of a logistic curve by a standard normal ability.
    corrected_proportion = np.clip((responses.mean(axis=0) - 0.2) / 0.8, 0.03, 0.97)
    start = np.r_[-1.18 * logit(corrected_proportion), logit(0.2), 0, np.log(4), np.log(2), -0.5, 0]
    design = np.column_stack([responses, np.ones(len(responses))])
    bounds = [(-12, 12)] * len(corrected_proportion) + POPULATION_BOUNDS
    free = minimize(evaluate_objective, start, args=(design,), jac=True, method="L-BFGS-B", bounds=bounds).x
    return {
        "difficulty": free[:-6],
        "guessing": expit(free[-6]),
        "theta_var": np.exp(2 * free[-5]),
        "eta_alpha": np.exp(free[-4]),
        "eta_beta": np.exp(free[-3]),
        "log_rate_mean": free[-2],
        "log_rate_var": np.exp(2 * free[-1]),
    }
