"""Any family on any design, by brute force: a third outcome, forms, sections and groups.

Unlike `marginal`, this lets speed depend on ability, and it suits moderate parameters only.

A family is an object with `make_nodes(p, theta)`. `p` holds one section's values: an array for each item
parameter and for `position`, the section's `length`, and one population's parameters. It returns

    mass       (abilities, nodes)  the joint weight of ability and node, over the group's ability density
    attempted  (nodes, items)      the attempt probabilities
    traits     by name, (nodes,)

An optional `compute_speeded_probability(p, theta)` replaces `guessing` on unattempted items.
In `parameters`, those of items have shape (items,), `theta_mean` and `theta_var` (groups,), `theta_shape`
(groups, 7), and the rest (groups, sections), with a last axis for classes.
"""

import numpy as np
from scipy.special import expit, ndtri

WRONG, RIGHT, BLANK, ABSENT = range(4)
ITEM_PARAMETERS = {"difficulty", "discrimination", "guessing", "omit", "omit_speeded"}
ITEM_PARAMETERS |= {"chance", "speeded_difficulty"}  # of the latent class families
Z = np.arange(-8, 8.01, 0.25)


def normal_pdf(x, mean=0, variance=1):
    return np.exp(-((x - mean) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)


def compute_ability_weights(shape=None):
    """At Z. A flexible density is that of an exponentially tilted normal variable, standardised."""
    if shape is None:
        return normal_pdf(Z) * (Z[1] - Z[0])

    def compute_density(x):
        values = normal_pdf(x) * np.exp(np.exp(-(((x[:, None] - np.arange(-3, 4)) / 0.8) ** 2) / 2) @ shape)
        return values / values.sum()

    x = np.linspace(-10, 10, 2001)
    mean = compute_density(x) @ x
    return compute_density(mean + np.sqrt(compute_density(x) @ (x - mean) ** 2) * Z)


def make_piecewise_rule(breakpoints):
    """Gauss-Legendre nodes and widths for a standard normal trait."""
    edges = np.unique(np.append(np.linspace(-7, 7, 15), np.clip(breakpoints, -7, 7)))
    points, weights = np.polynomial.legendre.leggauss(5)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + points)).ravel(), (half * weights).ravel()


def compute_outcome_probabilities(family, p, theta):
    """P(wrong), P(correct) and P(blank) of an attempted and of an unattempted item: (3, abilities, items)."""
    logistic = expit(p["discrimination"] * (theta[:, None] - p["difficulty"]))
    compute_guess = getattr(family, "compute_speeded_probability", None)
    guess = compute_guess(p, theta) if compute_guess else p["guessing"]

    def stack_outcomes(logistic, omit, guess):
        correct, blank = logistic + (1 - logistic) * (1 - omit) * guess, (1 - logistic) * omit
        return np.array([1 - correct - blank, correct, blank])

    return (
        stack_outcomes(logistic, p.get("omit", 0), p["guessing"]),
        stack_outcomes(0 * logistic, p.get("omit_speeded", 0), guess),
    )


def make_sections(family, parameters, design, form, group):
    """Abilities, their weights, and each section with its nodes and outcome probabilities."""
    ability = {name: parameters[name][group] for name in ("theta_mean", "theta_var")}
    theta = ability["theta_mean"] + np.sqrt(ability["theta_var"]) * Z
    sections = []
    for section in design.forms[form].sections:
        items = list(section.items)
        p = ability | {"position": np.array(section.positions), "length": section.length}
        for name in parameters.keys() - p.keys() - {"theta_shape"}:
            p[name] = (
                parameters[name][items] if name in ITEM_PARAMETERS else parameters[name][group, section.part]
            )
        guessable = [design.items[item] not in design.constructed for item in items]
        p |= {name: p[name] * guessable for name in ("guessing", "chance") if name in p}
        nodes = family.make_nodes(p, theta)
        sections.append((section, *nodes, *compute_outcome_probabilities(family, p, theta)))
    shape = parameters["theta_shape"][group] if "theta_shape" in parameters else None
    return theta, compute_ability_weights(shape), sections


def evaluate_examinee(family, parameters, design, codes, form=0, group=0):
    """`loglik`, the losses, `theta`, and by (trait, section) the nodes' values and posterior weights."""
    theta, posterior, sections = make_sections(family, parameters, design, form, group)
    speeds, lost, none_lost = [], 0, 1
    for section, mass, attempted, traits, unspeeded, speeded in sections:
        joint, count, not_lost = mass, 0, 1
        for k, code in enumerate(codes[list(section.items)]):
            if code == ABSENT:
                continue
            r, p0, p1 = attempted[:, k], unspeeded[:, :, k, None], speeded[:, :, k, None]
            probability = r * p0[code] + (1 - r) * p1[code] + 1e-300
            joint = joint * probability
            if code != RIGHT:
                # P0 - P falls on the outcomes of an unattempted item that are not correct, in proportion.
                excess = (1 - r) * np.maximum(p0[RIGHT] - p1[RIGHT], 0)
                p_lost = excess * p1[code] / (1 - p1[RIGHT]) / probability
                count, not_lost = count + p_lost, not_lost * (1 - p_lost)
        posterior = posterior * joint.sum(1)
        given_theta = joint / (joint.sum(1, keepdims=True) + 1e-300)
        lost, none_lost = lost + (given_theta * count).sum(1), none_lost * (given_theta * not_lost).sum(1)
        speeds.append((design.sections[section.part], traits, given_theta))
    likelihood = posterior.sum()
    posterior = posterior / likelihood
    speed = {(name, s): (v, posterior @ w) for s, traits, w in speeds for name, v in traits.items()}
    return {
        "loglik": np.log(likelihood),
        "points_lost": posterior @ lost,
        "p_speeded": 1 - posterior @ none_lost,
        "traits": {("theta", ""): (theta, posterior)} | speed,
    }


def evaluate_examinees(family, parameters, data):
    rows = zip(data.codes, data.form_of, data.group_of, strict=True)
    return [evaluate_examinee(family, parameters, data.design, *row) for row in rows]


def compute_interval(values, weights):
    """The central 95% of a continuous trait's posterior, from its weights at the nodes."""
    values, index = np.unique(values, return_inverse=True)
    weights = np.bincount(index, weights)
    # At the midpoints between nodes. The second term is the Euler-Maclaurin correction.
    cdf = np.cumsum(weights)[:-1] + np.diff(weights) / 24
    scores = ndtri(np.clip(cdf, 1e-9, 1 - 1e-9))
    return np.interp(ndtri([0.025, 0.975]), scores, (values[1:] + values[:-1]) / 2)


def compute_item_means(family, parameters, design):
    """E[P] and E[P0 - P] of each item, with the forms and the groups equally common."""
    correct, loss, count = np.zeros((3, len(design.items)))
    for form, group in np.ndindex(len(design.forms), len(design.groups)):
        _, weight, sections = make_sections(family, parameters, design, form, group)
        for section, mass, attempted, _, unspeeded, speeded in sections:
            items = list(section.items)
            item_loss = weight @ (mass @ (1 - attempted) * (unspeeded[RIGHT] - speeded[RIGHT]))
            correct[items] += weight * mass.sum(1) @ unspeeded[RIGHT] - item_loss
            loss[items] += item_loss
            count[items] += 1
    return correct / count, loss / count
