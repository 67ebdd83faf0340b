"""Two Rasch classes; the last items are harder in the second. `joint` defines the interface."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from reference.joint import normal_pdf


@dataclass
class MixtureRasch:
    first_speeded: int | None = None

    def make_nodes(self, p, theta):
        centered, proportion = theta - p["theta_mean"], p["speeded_share"]
        ratio = normal_pdf(centered, p["speeded_theta_mean"], p["speeded_theta_var"])
        ratio /= normal_pdf(centered, 0, p["theta_var"])
        first = self.first_speeded or np.floor(0.75 * p["length"]) + 1
        mass = np.column_stack([np.full_like(theta, 1 - proportion), proportion * ratio])
        return mass, 1.0 - np.outer([0, 1], p["position"] >= first), {"speeded_class": np.arange(2)}

    def compute_speeded_probability(self, p, theta):
        return expit(theta[:, None] - p["speeded_difficulty"])
