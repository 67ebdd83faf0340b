"""Sums over every response pattern of a short form, on the nodes of `joint`."""

from itertools import product

import numpy as np

from reference import joint


def _mix_probabilities(attempted, unspeeded, speeded):
    """(outcomes, abilities, nodes, items)"""
    return attempted * unspeeded[:, :, None] + (1 - attempted) * speeded[:, :, None]


def compute_pattern_probabilities(family, parameters, design, form=0, group=0, timed=True):
    """Abilities, their weights, and for each section its patterns and their probabilities by ability."""
    theta, weight, sections = joint.make_sections(family, parameters, design, form, group)
    results = []
    for section, mass, attempted, _, unspeeded, speeded in sections:
        mixed = _mix_probabilities(attempted if timed else np.ones_like(attempted), unspeeded, speeded)
        items = np.arange(len(section.items))
        patterns = np.array(list(product(range(2 + design.models_blanks), repeat=len(items))))
        sums = np.array([(mass * mixed[x, :, :, items].prod(0)).sum(1) for x in patterns])
        results.append((patterns, sums / mass.sum(1)))
        weight = weight * mass.sum(1)
    return theta, weight / weight.sum(), results


def compute_loss_distribution(family, parameters, design, codes, form=0, group=0):
    """The posterior probability of having lost 0, 1, 2 ... items to time."""
    _, weight, sections = joint.make_sections(family, parameters, design, form, group)
    total = weight[:, None]
    for section, mass, attempted, _, unspeeded, speeded in sections:
        mixed, counts = _mix_probabilities(attempted, unspeeded, speeded), mass[None]
        for k, code in enumerate(codes[list(section.items)]):
            if code != joint.ABSENT:
                # The fraction of the incorrect, unattempted responses that would be correct if attempted.
                fraction = np.maximum(unspeeded[1, :, k] - speeded[1, :, k], 0) / (1 - speeded[1, :, k])
                lost = np.outer(speeded[code, :, k] * fraction, 1 - attempted[:, k]) * (code != joint.RIGHT)
                empty = np.zeros_like(counts[:1])
                not_lost = counts * (mixed[code, :, :, k] - lost)
                counts = np.vstack([not_lost, empty]) + np.vstack([empty, counts * lost])
        total = np.array([np.convolve(a, b) for a, b in zip(total, counts.sum(2).T, strict=True)])
    return total.sum(0) / total.sum()
