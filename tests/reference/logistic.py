"""The unspeeded logistic family: every item is attempted, so there is no speed trait."""

import numpy as np


def compute_log_attempt(x, speed):
    return np.zeros((len(speed), len(x)))


def draw_speed(parameters, n, rng):
    return np.empty((n, 0))


def make_speed_nodes(parameters, x, resolution):
    return np.empty((1, 0)), np.zeros(1), {}


def make_nodes(p, theta):
    """The single node, in the interface of `joint`."""
    return np.ones((len(theta), 1)), np.ones((1, len(p["position"]))), {}
