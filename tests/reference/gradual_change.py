"""The gradual-change family of Goegebeur, De Boeck, Wollack and Cohen.

    P(attempt) = min(1, (1 - (x - eta)) ** rate),   eta ~ Beta(alpha, beta),   log rate ~ N(mean, var)

A row of `speed` is (logit eta, log rate). On that scale the Beta density has no singularity, and an eta
within 1e-300 of 0 or 1, which a U-shaped Beta makes common, keeps its precision.
"""

from functools import cache

import numpy as np
from scipy.special import betaln, expit, log_expit, logit

_legendre = cache(np.polynomial.legendre.leggauss)


def compute_log_attempt(x, speed):
    """Shape (speed, items)."""
    return _compute_log_attempt(x, speed[:, :1], speed[:, 1:])


def _compute_log_attempt(x, logit_eta, log_rate):
    with np.errstate(divide="ignore"):
        return np.exp(log_rate) * np.minimum(0, np.logaddexp(np.log1p(-x), log_expit(logit_eta)))


def draw_speed(parameters, n, rng):
    def draw_log_gamma(shape):  # Gamma(a) = Gamma(a + 1) * U ** (1 / a), which cannot underflow in logs
        return np.log(rng.gamma(shape + 1, size=n)) - rng.exponential(size=n) / shape

    logit_eta = draw_log_gamma(parameters["eta_alpha"]) - draw_log_gamma(parameters["eta_beta"])
    log_rate = rng.normal(parameters["log_rate_mean"], np.sqrt(parameters["log_rate_var"]), n)
    return np.column_stack([logit_eta, log_rate])


def make_speed_nodes(parameters, x, resolution):
    """Equally spaced log rates, each with its own rule for eta. `marginal` describes the result."""
    alpha, beta = parameters["eta_alpha"], parameters["eta_beta"]
    mean, sd = parameters["log_rate_mean"], np.sqrt(parameters["log_rate_var"])
    # An item has at most about 0.5 of information on the log rate, which bounds the posterior's width.
    step = 0.9 / np.sqrt(1 + sd**2 * (6 + 0.5 * len(x))) / resolution
    # The second moment of the rate comes from around z = 2 sd.
    z = np.arange(-12, max(12, 2 * sd + 7), step)
    log_masses = np.log(step) - (z**2 + np.log(2 * np.pi)) / 2

    nodes, aggregated = [], np.zeros((len(x) + 1, 7))
    for log_rate, log_mass in zip(mean + sd * z, log_masses, strict=True):
        rate = np.exp(log_rate)
        y, log_weight = _make_eta_rule(alpha, beta, x, rate, resolution)
        log_weight += log_mass
        traits = np.column_stack(np.broadcast_arrays(expit(y), rate, log_rate))
        powers = np.column_stack([np.ones_like(y), traits, traits**2])
        if 1e-13 / resolution < rate < 25 * len(x) * resolution:
            nodes.append(np.column_stack([y, np.full_like(y, log_rate), log_weight, powers[:, 1:]]))
        else:
            aggregated += _aggregate_nodes(x, y, log_rate, np.exp(log_weight)[:, None] * powers)

    nonzero = np.flatnonzero(aggregated[:, 0])
    step_nodes = np.append(logit(x - 0.5 / len(x)), np.inf)[nonzero], np.full(len(nonzero), 100.0)
    mass = aggregated[nonzero, :1]
    nodes = np.vstack([*nodes, np.column_stack([*step_nodes, np.log(mass), aggregated[nonzero, 1:] / mass])])
    nodes = nodes[np.lexsort([nodes[:, 0], np.floor(nodes[:, 1])])]
    moments = {name: nodes[:, [3 + k, 6 + k]] for k, name in enumerate(["eta", "rate", "log_rate"])}
    return nodes[:, :2], nodes[:, 2], moments


def _aggregate_nodes(x, y, log_rate, weighted):
    """Sum the rows of `weighted` into I + 1 nodes that attempt exactly the first 0..I items.

    At a tiny rate every item is attempted. At a huge one only the first item after eta has a probability
    other than 0 or 1; every integrand is linear in it, so the weight splits exactly between two such nodes.
    """
    first = np.searchsorted(logit(x), y) if log_rate > 0 else np.full(len(y), len(x) - 1)
    log_r = _compute_log_attempt(x[first], y, log_rate)[:, None]
    index = np.concatenate([first, first + 1])
    split = np.vstack([-np.expm1(log_r) * weighted, np.exp(log_r) * weighted])
    return np.column_stack([np.bincount(index, column, len(x) + 1) for column in split.T])


def _make_eta_rule(alpha, beta, x, rate, resolution):
    """Nodes y = logit eta and their log weights: Gauss-Legendre on panels where the integrand is smooth."""
    # Equal steps in arcsin(sqrt(eta)) are each about one SD of the Beta, wherever it lies.
    angles = np.linspace(0, np.pi / 2, 4 + int(2.5 * np.sqrt(alpha + beta)))[1:-1]
    inner = logit(np.append(x[:-1], np.sin(angles) ** 2))
    edges = [inner, inner.min() - _make_tail_offsets(alpha), inner.max() + _make_tail_offsets(beta)]

    # Left of each breakpoint, the attempt probability falls as exp(-rate * gap).
    gaps = np.array([1, 2.5, 5, 8.5, 13, 20]) / rate
    gaps = gaps[gaps < 0.8 / len(x)]
    if len(gaps):
        edges += [logit(x[:-1, None] - gaps).ravel(), -logit(gaps), _make_tail_offsets(beta) - logit(gaps[0])]

    edges = np.unique(np.concatenate(edges))
    points, weights = _legendre(round(5 * resolution))
    half = np.diff(edges)[:, None] / 2
    y = (edges[:-1, None] + half * (1 + points)).ravel()
    log_density = alpha * log_expit(y) + beta * log_expit(-y) - betaln(alpha, beta)
    return y, log_density + np.log(half * weights).ravel()


def _make_tail_offsets(shape):
    """Growing distances that span a tail exp(-shape * distance) down to exp(-30)."""
    return 1.5 * (1.5 ** np.arange(1, np.log1p(20 / shape) / np.log(1.5) + 1) - 1)
