"""HYBRID: class m attempts all but the last m items, and guesses on those.

Its mean ability lies switch_slope * (m - E[m]) / length from the group's. `joint` defines the interface.
"""

import numpy as np

from reference.joint import normal_pdf


def make_nodes(p, theta):
    m = np.arange(len(p["share"]))
    shift = p.get("switch_slope", 0) * (m - p["share"] @ m) / p["length"]
    centered = theta[:, None] - p["theta_mean"]
    mass = p["share"] * normal_pdf(centered, shift, p["theta_var"]) / normal_pdf(centered, 0, p["theta_var"])
    switch_point = p["length"] - m
    return mass, 1.0 * (p["position"] <= switch_point[:, None]), {"switch_point": switch_point}


def compute_speeded_probability(p, theta):
    return p["chance"]
