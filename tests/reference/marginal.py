"""Integrals over ability and speed, by brute force, for any family.

    P = c + (1 - c) * logistic(a * (theta - b)) * P(attempt)

A family is a module with three functions, where x is position / number of items:

    compute_log_attempt(x, speed)                log P(attempt), of shape (rows of speed, items)
    draw_speed(parameters, n, rng)               n rows of speed
    make_speed_nodes(parameters, x, resolution)  rows of speed, their log weights, and by trait name an array
                                                 (nodes, 2) of its mean and mean square within each node

`codes` is (examinees, items): 0 wrong, 1 right, and anything else is left out of the likelihood.
`resolution` multiplies the number of nodes in each dimension. The rules span 12 SDs of each normal trait, so
they do not hold for a pattern that only a trait beyond that range explains.
"""

import numpy as np
from scipy.special import expit

WRONG, RIGHT = 0, 1
BLOCK_SIZE = 192  # speed nodes at a time: memory is BLOCK_SIZE * (examinees + items)


def compute_person_loglik(family, parameters, codes, resolution=1):
    return _integrate(family, parameters, codes, resolution, score=False)[0]


def compute_scores(family, parameters, codes, resolution=1):
    """Posterior mean and SD (`_se`) of each trait, `points_lost` and `p_speeded`."""
    _, names, means = _integrate(family, parameters, codes, resolution, score=True)
    result = {"points_lost": means[:, -2], "p_speeded": means[:, -1]}
    for k, name in enumerate(names):
        mean, square = means[:, 2 * k], means[:, 2 * k + 1]
        result |= {name: mean, f"{name}_se": np.sqrt(square - mean**2)}
    return result


def compute_proportion_correct(family, parameters, resolution=1):
    unspeeded, loss = _compute_item_means(family, parameters, resolution)
    return unspeeded - loss


def compute_speed_loss(family, parameters, resolution=1):
    return _compute_item_means(family, parameters, resolution)[1]


def simulate(family, parameters, n, rng):
    x, a, b, c = _get_items(parameters)
    theta = rng.normal(*_get_ability(parameters), size=(n, 1))
    attempted = np.exp(family.compute_log_attempt(x, family.draw_speed(parameters, n, rng)))
    return (rng.random((n, len(x))) < c + (1 - c) * expit(a * (theta - b)) * attempted).astype(np.uint8)


def _get_items(parameters, n_items=1):
    """x, a, b and c, each of shape (items,)."""
    given = parameters.get("discrimination", 1.0), parameters["difficulty"], parameters.get("guessing", 0.0)
    a, b, c, _ = np.broadcast_arrays(*given, np.empty(n_items))
    return np.arange(1, len(b) + 1) / len(b), a, b, c


def _get_ability(parameters):
    return parameters.get("theta_mean", 0.0), np.sqrt(parameters.get("theta_var", 1.0))


def _make_theta_nodes(parameters, a, resolution):
    """Equally spaced nodes, by decreasing weight, and their log weights."""
    mean, sd = _get_ability(parameters)
    # A step of one posterior SD errs by exp(-2 pi^2). An item's information is at most a^2 / 4, and the
    # last term keeps the step short beside the logistic's poles at pi / a.
    step = 0.9 / np.sqrt(1 + sd**2 * (np.sum(a**2) / 4 + 2 * np.max(a**2))) / resolution
    z = np.array(sorted(np.arange(-12, 12, step), key=abs))
    return mean + sd * z, np.log(step) - (z**2 + np.log(2 * np.pi)) / 2


def _make_blocks(log_weight):
    """Slices of the speed nodes, by decreasing weight."""
    blocks = [slice(start, start + BLOCK_SIZE) for start in range(0, len(log_weight), BLOCK_SIZE)]
    return sorted(blocks, key=lambda block: -log_weight[block].max())


def _compute_item_means(family, parameters, resolution):
    """E[P0] and E[P0 - P], which factor since ability and speed are independent."""
    x, a, b, c = _get_items(parameters)
    thetas, log_theta_weight = _make_theta_nodes(parameters, a, resolution)
    speed, log_weight, _ = family.make_speed_nodes(parameters, x, resolution)
    logistic = np.exp(log_theta_weight) @ expit(a * (thetas[:, None] - b))
    unattempted = sum(
        np.exp(log_weight[k]) @ -np.expm1(family.compute_log_attempt(x, speed[k]))
        for k in _make_blocks(log_weight)
    )
    return c + (1 - c) * logistic, (1 - c) * logistic * unattempted


def _compute_logs(logit, c, attempted, unattempted):
    """log P and log(1 - P), each a sum of positive terms. The floor keeps 0 * log 0 out of the products."""
    excess = (1 - c) * expit(logit)
    p, q = c + 1e-300 + excess * attempted, (1 - c) * expit(-logit) + 1e-300 + excess * unattempted
    return np.log(p), np.log(q)


def _integrate(family, parameters, codes, resolution, score):
    """Log-likelihoods, the traits' names and, if `score`, the posterior means for `compute_scores`."""
    correct, wrong = (np.equal(codes, code).astype(float) for code in (RIGHT, WRONG))
    x, a, b, c = _get_items(parameters, correct.shape[1])
    thetas, log_theta_weight = _make_theta_nodes(parameters, a, resolution)
    speed, log_weight, moments = family.make_speed_nodes(parameters, x, resolution)
    logits = a * (thetas[:, None] - b)
    outcomes = np.hstack([correct, wrong])

    loglik = np.full(len(correct), -np.inf)
    means = np.zeros((len(correct), 2 * len(moments) + 4))
    for block in _make_blocks(log_weight):
        log_attempt = family.compute_log_attempt(x, speed[block])
        attempted, unattempted = np.exp(log_attempt), -np.expm1(log_attempt)
        # Each response's maximum probability over the block bounds what the block can add at each theta.
        maxima = np.hstack(_compute_logs(logits, c, attempted.max(axis=0), unattempted.max(axis=0)))
        bounds = maxima @ outcomes.T + log_theta_weight[:, None] + np.logaddexp.reduce(log_weight[block])
        bounds += 23 + 2 * resolution  # a fraction of a likelihood below exp(-25) is skipped

        for t in np.flatnonzero((bounds > loglik).any(axis=1)):
            rows = np.flatnonzero(bounds[t] > loglik)
            log_p, log_q = _compute_logs(logits[t], c, attempted, unattempted)
            joint = outcomes[rows] @ np.hstack([log_p, log_q]).T  # (examinees, nodes)
            joint += log_weight[block] + log_theta_weight[t]
            peak = joint.max(axis=1)
            joint -= peak[:, None]
            np.exp(np.maximum(joint, -600, out=joint), out=joint)  # exp is slow where it underflows
            total = np.logaddexp(loglik[rows], peak + np.log(joint.sum(axis=1)))
            if score:
                # A wrong answer was not lost to time with probability (1 - P0) / (1 - P).
                log_not_lost = _compute_logs(logits[t], c, 1, 0)[1] - log_q
                sums = [
                    np.outer(joint.sum(axis=1), [thetas[t], thetas[t] ** 2]),
                    *(joint @ moment[block] for moment in moments.values()),
                    np.sum(joint * (wrong[rows] @ -np.expm1(log_not_lost).T), axis=1),
                    np.sum(joint * -np.expm1(wrong[rows] @ log_not_lost.T), axis=1),
                ]
                means[rows] *= np.exp(loglik[rows] - total)[:, None]
                means[rows] += np.exp(peak - total)[:, None] * np.column_stack(sums)
            loglik[rows] = total
    return loglik, ["theta", *moments], means
