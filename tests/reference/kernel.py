"""The kernel by brute force: every examinee at every combination of nodes.

A section is a dict of arrays, as `run_kernel` in cpp/bindings/internals.cpp reads it.
"""

import numpy as np

ABSENT = 3


def compute_response_probabilities(section, codes):
    """Shape (examinee, item, speed, ability)."""
    responses = codes[:, section["items"]]
    index = np.arange(responses.shape[1]), np.where(responses == ABSENT, 0, responses)
    attempted = section["reach"].T[None, :, :, None]
    unspeeded, speeded = (section[name][index][:, :, None] for name in ("worked", "rushed"))
    mixed = attempted * unspeeded + (1 - attempted) * speeded
    return np.where((responses == ABSENT)[:, :, None, None], 1, mixed)


def compute_joint(section, codes):
    """Shape (examinee, speed, ability)."""
    return section["weight"] * compute_response_probabilities(section, codes).prod(1)


def compute_loglik(sections, codes):
    return np.log(np.prod([compute_joint(section, codes).sum(1) for section in sections], 0).sum(1))


def perturb_tables(sections, change):
    """The tables after a change in the kernel's parameters, with no second derivatives of their own."""
    result = []
    for section in sections:
        shape = section["reach_own"].shape[1:]  # (items, item parameters)
        sizes = np.prod(shape), section["trait_slope"].shape[2]
        by_item, common, change = np.split(change, np.cumsum(sizes))
        by_item = by_item.reshape(shape)
        delta = np.einsum("sik,ik->si", section["reach_own"], by_item)
        delta += np.einsum("sir,srd,d->si", section["reach_trait"], section["trait_slope"], common)
        tables = {
            n: section[n] + np.einsum("iokt,ik->iot", section[f"{n}_slope"], by_item)
            for n in ("worked", "rushed")
        }
        weight = section["weight"] * np.exp(np.einsum("sdt,d->st", section["log_weight_slope"], common))
        result.append(section | tables | {"reach": section["reach"] + delta, "weight": weight})
    return result


def compute_means(sections, codes, ability_functions):
    """Posterior means of the functions, the items lost to time, and the probability of losing any."""
    joints = [compute_joint(section, codes) for section in sections]
    ability = np.prod([each.sum(1) for each in joints], 0)
    ability /= ability.sum(1, keepdims=True)
    columns, items_lost, none_lost = [ability @ ability_functions.T], 0, 1
    for section, each in zip(sections, joints, strict=True):
        speed = each / each.sum(1, keepdims=True)
        columns.append(np.einsum("pt,pst,sf->pf", ability, speed, section["functions"]))
        unspeeded, speeded = section["worked"][:, 1:2], section["rushed"][:, 1:2]
        # The probability of an outcome on an unattempted item that would be correct if attempted.
        excess = section["rushed"] * np.maximum(unspeeded - speeded, 0) / (1 - speeded)
        lost = compute_response_probabilities(section | {"worked": 0 * excess, "rushed": excess}, codes)
        lost *= np.isin(codes[:, section["items"]], [0, 2])[:, :, None, None]
        lost /= compute_response_probabilities(section, codes)
        items_lost += np.einsum("pt,pst,pist->p", ability, speed, lost)
        none_lost *= (speed * (1 - lost).prod(1)).sum(1)
    return np.column_stack([*columns, items_lost, 1 - (ability * none_lost).sum(1)])
