"""Leave the harder till later: P(attempt) = exp(-rate * max(difficulty - tau, 0)). See `joint`."""

import numpy as np

from reference.joint import make_piecewise_rule, normal_pdf


def compute_attempt_probability(difficulty, tau, rate):
    return np.exp(-np.asarray(rate)[..., None] * np.maximum(difficulty - tau[..., None], 0))


def make_nodes(p, theta):
    sd, rho = np.sqrt(p["tau_var"]), p["theta_tau_corr"]
    u, width = make_piecewise_rule((p["difficulty"] - p["tau_mean"]) / sd)
    z = (theta[:, None] - p["theta_mean"]) / np.sqrt(p["theta_var"])
    mass, tau = width * normal_pdf(u, rho * z, 1 - rho**2), p["tau_mean"] + sd * u
    if "rate" in p:
        return mass, compute_attempt_probability(p["difficulty"], tau, p["rate"]), {"tau": tau}
    v = np.arange(-5.6, 5.7, 0.7)
    log_rate = np.tile(p["log_rate_mean"] + np.sqrt(p["log_rate_var"]) * v, len(u))
    tau = np.repeat(tau, len(v))
    traits = {"tau": tau, "log_rate": log_rate}
    attempted = compute_attempt_probability(p["difficulty"], tau, np.exp(log_rate))
    return np.kron(mass, 0.7 * normal_pdf(v)), attempted, traits
