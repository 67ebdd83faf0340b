"""Gradual change with a Gaussian copula, in either direction. `joint` defines the interface."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv, ndtr, ndtri

from reference.joint import make_piecewise_rule, normal_pdf


@dataclass
class GradualCopula:
    learning: bool = False

    def make_nodes(self, p, theta):
        x = (p["length"] + 1 - p["position"] if self.learning else p["position"]) / p["length"]
        shape = p["eta_alpha"], p["eta_beta"]
        # z, u and v are the normal scores of theta, eta and the log rate.
        z = (theta[:, None] - p["theta_mean"]) / np.sqrt(p["theta_var"])
        u, width = make_piecewise_rule(ndtri(betainc(*shape, x)))
        eta, v = betaincinv(*shape, ndtr(u)), np.arange(-6, 6.1, 0.6)
        u, width, eta, v = *(np.repeat(each, len(v)) for each in (u, width, eta)), np.tile(v, len(u))
        zu, zv, uv = (p.get(f"{pair}_corr", 0) for pair in ("theta_eta", "theta_rate", "eta_rate"))
        beta = np.linalg.solve([[1, zu], [zu, 1]], [zv, uv])
        mass = width * normal_pdf(u, zu * z, 1 - zu**2)
        mass = mass * 0.6 * normal_pdf(v, beta[0] * z + beta[1] * u, 1 - beta @ [zv, uv])
        log_rate = p["log_rate_mean"] + np.sqrt(p["log_rate_var"]) * v
        attempted = np.minimum(1, 1 - (x - eta[:, None])) ** np.exp(log_rate)[:, None]
        return mass, attempted, {"eta": eta, "log_rate": log_rate}
