"""The test for the harder-later pattern. It is invariant to item order, so permutations cannot test it."""

from dataclasses import replace

import numpy as np

from speedirt._validation import to_native_threads
from speedirt.analysis.candidates import FIT_ERRORS, CandidateFits, get_model_label, get_rank_key
from speedirt.analysis.findings import FOUND, INCONCLUSIVE, NOT_FOUND, Finding
from speedirt.analysis.null_distribution import compute_critical_value, compute_p_value, get_min_statistic
from speedirt.analysis.verdict import SamplerFactory
from speedirt.checks.predictive import odds_ratios
from speedirt.checks.refits import LikelihoodRatioRefitter
from speedirt.models import HarderLater
from speedirt.results import Fit

_IMPROVEMENT = "Letting examinees leave the harder items till later improves the fit by"


def estimate_second_dimension_statistic(fit: Fit, seed: int, threads: int | None) -> float:
    """Approximate the likelihood-ratio statistic of one more trait with free loadings, net of chance.

    Its score statistic is half the squared largest eigenvalue of the matrix of item-pair z statistics. By
    Wigner's semicircle law, that eigenvalue is 2 sqrt(n) by chance, where each item is in n pairs.
    """
    z = odds_ratios(fit, replicates=100, seed=seed, threads=threads, progress=False).pairs["z"].dropna()
    items = list(fit.design.items)
    upper_triangle = z.unstack().reindex(index=items, columns=items)
    z_matrix = upper_triangle.fillna(upper_triangle.T)
    # Double centring removes the row and column means, which reflect the items' discriminations.
    means = z_matrix.mean().to_numpy()
    centred = z_matrix.to_numpy() - np.add.outer(means, means) + z.mean()
    return float(np.linalg.eigvalsh(np.nan_to_num(centred))[-1] ** 2 / 2 - 2 * z_matrix.count().max())


def classify_harder_later(candidates: CandidateFits, null_fit: Fit, make_sampler: SamplerFactory) -> Finding:
    """Test against the best other model, since items that time pressure makes hard mimic the pattern."""
    competitor = min(candidates.fits.values(), key=get_rank_key)
    core, min_statistic = null_fit.model.core, get_min_statistic(null_fit.n_examinees)
    fit = next(iter(candidates.rank_fits([HarderLater], [core])), None)
    if fit is None:
        error_message = candidates.failures[get_model_label(HarderLater(core))]
        return Finding("", INCONCLUSIVE, (f"The harder-later model could not be fitted. {error_message}",))
    deviance_reduction = max(null_fit.deviance - fit.deviance, 0)
    finding = Finding("", NOT_FOUND, (), deviance_reduction, min_statistic)
    summary = f"{_IMPROVEMENT} {deviance_reduction:,.0f} in deviance."
    if deviance_reduction <= min_statistic:
        reason = (
            f"That is short of the {min_statistic:,.0f} that would count as evidence. The pattern is hard to "
            "detect, so this does not rule it out."
        )
        return replace(finding, reasons=(summary, reason))
    if competitor.aic < fit.aic:
        label = get_model_label(competitor.model)
        reason = f"The harder-later model fits worse than {label}, which does without the pattern."
        return replace(finding, reasons=(reason,))

    refitter = LikelihoodRatioRefitter((fit.model,), null_fit, candidates.data)
    sampler = make_sampler(refitter)
    try:
        # Recomputed at the coarse accuracy of the simulated statistics, to be comparable with them.
        statistic = refitter.compute_observed(to_native_threads(candidates.threads))
        simulated = sampler.sample_simulated(
            lambda sample: not 2 * max(sample) < statistic <= compute_critical_value(sample), competitor
        )
    except FIT_ERRORS as error:
        reason = f"It could not be compared with chance. {error}"
        return replace(finding, verdict=INCONCLUSIVE, reasons=(summary, reason))
    # The factor of 2 allows for a second mode in the null distribution, when difficulties are equal.
    critical_value = max(min_statistic, 2 * max(simulated), compute_critical_value(simulated))
    p_value = compute_p_value(statistic, simulated)
    finding = replace(finding, gain=statistic, needed=critical_value, simulated=simulated, p_value=p_value)
    comparison = (
        f"{_IMPROVEMENT} {statistic:,.0f} in deviance, and by at most {max(simulated):,.0f} on "
        f"{len(simulated)} simulated tests without the pattern."
    )
    if statistic <= critical_value:
        return replace(finding, reasons=(comparison, "So the gain could be chance."))
    seed = int(sampler.rng.integers(2**63))
    residual_statistic = estimate_second_dimension_statistic(fit, seed, candidates.threads)
    # With free discriminations and guessing, the model can absorb up to five sixths of such a dimension.
    if residual_statistic > max(min_statistic, statistic / 10):
        reason = (
            "But the items have a second dimension that the pattern does not explain, which would gain "
            f"about {residual_statistic:,.0f} more. Part of such a dimension can pass for the pattern, so "
            "analyse the items of each topic apart."
        )
        return replace(finding, verdict=INCONCLUSIVE, reasons=(comparison, reason))
    reason = (
        "Some examinees do worse on the hard items than their ability predicts. They may have left those "
        "till later and run out of time, or the hard items may need a second skill."
    )
    return replace(finding, verdict=FOUND, reasons=(comparison, reason))
