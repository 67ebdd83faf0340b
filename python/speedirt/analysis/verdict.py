"""The decision rules of the verdict. docs/analysis.md gives their rationale and error rates."""

from collections.abc import Callable
from dataclasses import replace

from speedirt._validation import to_native_threads
from speedirt.analysis.candidates import (
    FIT_ERRORS,
    POSITIONAL_FAMILIES,
    CandidateFits,
    compute_item_exposure,
    compute_mean_loss,
    estimate_effect,
    get_model_label,
)
from speedirt.analysis.findings import INCONCLUSIVE, NOT_SPEEDED, SPEEDED, Effect, Finding, Runs
from speedirt.analysis.null_distribution import (
    NullDistributionSampler,
    PowerSimulation,
    compute_critical_value,
    compute_p_value,
    get_min_statistic,
)
from speedirt.checks.refits import LikelihoodRatioRefitter
from speedirt.results import Fit
from speedirt.results.fit import Z95

SamplerFactory = Callable[[LikelihoodRatioRefitter], NullDistributionSampler]
_DETECTABLE_LOSS_PER_ITEM = 0.025  # "not speeded" requires the power to detect this mean loss
_STRONG_EVIDENCE_RATIO = 2  # of the statistic to its critical value


def get_material_loss(item_count: float) -> float:
    """Return the minimum mean loss, in points, that counts as speededness."""
    return max(0.25, 0.005 * item_count)


def classify_section(
    name: str, candidates: CandidateFits, runs: Runs | None, make_sampler: SamplerFactory
) -> Finding:
    """Test one timed section for speededness. `candidates` holds that section's responses alone."""
    null_fit = candidates.select_null_fit()
    if null_fit is None:
        error_message = next(iter(candidates.failures.values()))
        return Finding(name, INCONCLUSIVE, (f"No model could be fitted. {error_message}",), runs=runs)
    min_loss = get_material_loss(compute_item_exposure(null_fit).sum())
    finding = Finding(name, INCONCLUSIVE, (), material=min_loss, runs=runs)
    try:
        finding = _classify_by_likelihood_ratio(finding, candidates, null_fit, make_sampler)
    except FIT_ERRORS as error:
        finding = replace(finding, reasons=(f"The models of time pressure could not be compared. {error}",))
    return finding if runs is None else _add_run_evidence(finding, runs)


def _classify_by_likelihood_ratio(
    finding: Finding, candidates: CandidateFits, null_fit: Fit, make_sampler: SamplerFactory
) -> Finding:
    fits = candidates.rank_fits(POSITIONAL_FAMILIES, [null_fit.model.core])
    if not fits:
        raise RuntimeError("None could be fitted.")
    refitter = LikelihoodRatioRefitter(tuple(fit.model for fit in fits), null_fit, candidates.data)
    statistic = refitter.compute_observed(to_native_threads(candidates.threads))
    sampler = make_sampler(refitter)
    min_statistic = get_min_statistic(null_fit.n_examinees)
    shuffled, shuffled_critical_value = sampler.sample_shuffled(statistic, min_statistic)
    critical_value = max(min_statistic, shuffled_critical_value)
    min_loss = finding.material or 0
    target_loss = max(2 * min_loss, _DETECTABLE_LOSS_PER_ITEM * compute_item_exposure(null_fit).sum())
    power = None if statistic > critical_value else sampler.simulate_power(target_loss)
    deciding_statistic = statistic if power is None else power.lower_statistic
    simulated = sampler.sample_simulated(
        lambda sample: not critical_value < deciding_statistic <= compute_critical_value(sample)
    )
    critical_value = max(critical_value, compute_critical_value(simulated))
    finding = replace(finding, gain=statistic, needed=critical_value, shuffled=shuffled, simulated=simulated)
    finding = replace(finding, p_value=compute_p_value(statistic, simulated))
    comparison = (
        f"Allowing for time pressure toward the end improves the fit by {statistic:,.0f} in deviance. "
        f"The same models gain at most {max(shuffled):,.0f} with the items in {len(shuffled)} shuffled "
        f"orders, and at most {max(simulated):,.0f} on {len(simulated)} simulated tests with no time "
        "pressure."
    )
    if statistic > critical_value:
        is_strong = statistic > _STRONG_EVIDENCE_RATIO * critical_value
        verdict, effect, reason = _classify_by_effect_size(candidates, null_fit, min_loss, is_strong)
        test_reason = (
            f"That is beyond the {critical_value:,.0f} that chance and other misfit could explain, so it is "
            "tied to the items' positions."
        )
        return replace(finding, verdict=verdict, effect=effect, reasons=(comparison, test_reason, reason))

    test_reason = f"That is short of the {critical_value:,.0f} that would count as evidence of time pressure."
    if min_statistic < statistic <= max(shuffled):
        test_reason += " The speed terms absorb some other misfit, which does not depend on position."
    verdict, reason = _classify_by_power(power or sampler.simulate_power(target_loss), critical_value)
    if verdict == NOT_SPEEDED and len(fits) < len(POSITIONAL_FAMILIES):
        verdict, reason = INCONCLUSIVE, "One of the models could not be fitted, and might have shown more."
    elif (
        verdict == NOT_SPEEDED
        and statistic > max(min_statistic / 2, *shuffled, *simulated)
        and compute_mean_loss(fits[0]) > min_loss
    ):
        verdict = INCONCLUSIVE
        reason = "But it stands out from those gains, so a material effect is not ruled out."
    return replace(finding, verdict=verdict, reasons=(comparison, test_reason, reason))


def _classify_by_effect_size(
    candidates: CandidateFits, null_fit: Fit, min_loss: float, is_strong: bool
) -> tuple[str, Effect | None, str]:
    first, *others = candidates.rank_fits(POSITIONAL_FAMILIES)
    ranked_fits = [candidates.fit_model(first.model) or first, *others]
    if not (ranked_fits[0].converged and get_model_label(first.model) in candidates.fits):
        reason = "No model of time pressure converged, so the size of the effect is unknown."
        return INCONCLUSIVE, None, reason
    if ranked_fits[0].loss_withheld:
        return INCONCLUSIVE, None, "But the best model of time pressure does not establish a loss of its own."
    effect = estimate_effect(ranked_fits, null_fit)
    threshold = f"the {min_loss:.2g} points that count as material"
    # A slow decay from the start is confounded with difficulty, so a small statistic can imply a large loss.
    loss_by_family = {fit.model.family: compute_mean_loss(fit) for fit in reversed(ranked_fits)}
    if effect.points_lost >= min_loss and (is_strong or min(loss_by_family.values()) >= min_loss):
        reason = f"The average examinee loses {effect.points_lost:.1f} points to it, more than {threshold}."
        return SPEEDED, effect, reason
    verdict = INCONCLUSIVE
    if effect.points_lost >= min_loss:
        reason = f"But the margin is narrow, and the models disagree on whether the loss reaches {threshold}."
    elif effect.upper < 2 * min_loss and effect.most < 2 * min_loss:
        verdict = NOT_SPEEDED
        reason = f"But the effect is too small to matter: the mean loss is below {threshold}."
    else:
        reason = f"But the mean loss is estimated below {threshold}, and is too uncertain to dismiss."
    return verdict, None, reason


def _classify_by_power(power: PowerSimulation, critical_value: float) -> tuple[str, str]:
    summary = (
        f"If time had cost the average examinee {power.points_lost:.1f} points, the gain would be about "
        f"{power.statistic:,.0f}."
    )
    if power.lower_statistic > critical_value:
        return NOT_SPEEDED, f"{summary} So this sample would have shown such an effect."
    return INCONCLUSIVE, f"{summary} So this sample could have missed a material effect."


def _add_run_evidence(finding: Finding, runs: Runs) -> Finding:
    summary = (
        f"{runs.share:.1%} of the examinees leave the last two or more items unanswered, where their "
        f"omissions on earlier items would explain {runs.by_chance:.1%}."
    )
    if not runs.decisive:
        reason = "That is no clear sign of time running out."
    elif finding.verdict == SPEEDED:
        reason = "That also points to time running out."
    elif runs.points < (finding.material or 0):
        reason = "Some ran out of time, but those items cost too little to be material."
    else:
        margin, points = Z95 * runs.points_se, runs.points
        lower, upper = max(points - margin, 0), points + margin
        effect = Effect(points, lower, upper, points, points, ("unanswered runs",))
        reasons = (
            f"{summary} The items that they did not reach cost the average examinee {points:.1f} points.",
            "The verdict rests on those runs. The models of time pressure alone do not establish it.",
        )
        return replace(finding, verdict=SPEEDED, effect=effect, reasons=reasons)
    return replace(finding, reasons=(*finding.reasons, f"{summary} {reason}"))
