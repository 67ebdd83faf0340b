"""The sequence of steps in `analyze`."""

import math
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np

from speedirt._progress import Progress, open_progress_callback
from speedirt._validation import resolve_seed, to_native_threads
from speedirt._version import __version__
from speedirt.analysis.candidates import CandidateFits, compute_mean_loss, get_model_label
from speedirt.analysis.findings import INCONCLUSIVE, Finding
from speedirt.analysis.harder_later import classify_harder_later
from speedirt.analysis.null_distribution import NullDistributionSampler
from speedirt.analysis.result import Analysis
from speedirt.analysis.runs import summarize_trailing_runs
from speedirt.analysis.verdict import classify_section
from speedirt.analysis.views import extract_section, score_not_reached_as_wrong
from speedirt.data import as_responses
from speedirt.data.messages import format_option
from speedirt.errors import DataError
from speedirt.results import Fit
from speedirt.specification import Specification

_ORDER_UNKNOWN = "The order of the items is unknown, so time running out toward the end cannot be tested."


def analyze(
    data: object,
    *,
    pass_score: float | None = None,
    order_known: bool = True,
    seed: int | None = None,
    executor: Executor | None = None,
    threads: int | None = None,
    progress: Progress = None,
) -> Analysis:
    """Test for speededness, and estimate its effect on examinees and on item parameters.

    Args:
        data: `Responses`, or a scored array or DataFrame with the items in test order.
        pass_score: The minimum passing sum score. With it, the analysis estimates how many examinees
            failed for lack of time.
        order_known: False if the columns are not in the order of administration.
        seed: One seed gives the same analysis on any executor and at any thread count. Random by default.
        executor: A `concurrent.futures` executor for the refits. By default, local threads.
        threads: The number of threads. By default, all cores.
        progress: Whether to show progress, or a function to call with the stage and the fraction done.

    Returns:
        The verdict with its evidence, the fitted models, and the item and examinee tables.

    Raises:
        DataError: If the responses are invalid, or no plain model can be fitted to them.
        ValueError: If `pass_score`, `seed` or `threads` is out of range.

    Examples:
        >>> import numpy as np
        >>> import speedirt as si
        >>> truth = si.Logistic("1pl").at(difficulty=[-1] * 10, theta_var=1)
        >>> responses = np.array(truth.simulate(400, seed=1).codes)
        >>> responses[:150, -4:] = 0  # 150 examinees run out of time
        >>> analysis = si.analyze(responses, seed=1, progress=False)
        >>> analysis.verdict
        'speeded'
        >>> analysis.effect.points_lost > 0.5
        True
    """
    responses, seed = as_responses(data), resolve_seed(seed)
    to_native_threads(threads)  # validates `threads` before any fit
    max_score = max(len(form.items) for form in responses.design.forms)
    if pass_score is not None and not 0 < pass_score <= max_score:
        raise ValueError(
            f"{format_option('pass_score')} is {pass_score:g}. Give a sum score from 1 to {max_score}."
        )
    rng = np.random.default_rng(seed)
    make_sampler = partial(NullDistributionSampler, rng=rng, executor=executor, threads=threads)
    full_test = CandidateFits(score_not_reached_as_wrong(responses), threads)
    section_names = responses.design.sections
    with open_progress_callback(progress) as report_progress:
        report_progress = report_progress or (lambda _stage, _fraction: None)
        report_progress("plain models", 0)
        if (best_null_fit := full_test.select_null_fit()) is None:
            raise DataError(next(iter(full_test.failures.values())))
        findings, sections = [], {}
        for section_index, name in enumerate(section_names):
            report_progress("time pressure", 0.05 + 0.8 * section_index / len(section_names))
            section_data = extract_section(responses, section_index)
            if section_data is None or not order_known:
                reason = _ORDER_UNKNOWN if section_data else "Nobody answered this section."
                findings.append(Finding(name, INCONCLUSIVE, (reason,)))
                continue
            candidates = full_test
            if section_data is not responses:
                candidates = CandidateFits(score_not_reached_as_wrong(section_data), threads)
            sections[section_index], runs = candidates, summarize_trailing_runs(section_data)
            findings.append(classify_section(name, candidates, runs, make_sampler))
        speeded = _fit_full_test(full_test, sections, findings)
        speeded = None if speeded is None or speeded.loss_withheld else speeded
        null_fit = (speeded and full_test.select_null_fit([speeded.model.core])) or best_null_fit
        report_progress("harder-later", 0.85)
        harder_later = classify_harder_later(full_test, null_fit, make_sampler)
        report_progress("done", 1)
    failures = full_test.failures | {
        f"{model}, section {section_names[section_index]}": message
        for section_index, section in sections.items()
        if section is not full_test
        for model, message in section.failures.items()
    }
    return Analysis(
        responses,
        tuple(findings),
        harder_later,
        full_test.fits,
        failures,
        get_model_label(null_fit.model),
        get_model_label(speeded.model) if speeded else None,
        pass_score,
        bool(order_known),
        seed,
        __version__,
        threads,
    )


def _fit_full_test(
    full_test: CandidateFits, sections: dict[int, CandidateFits], findings: list[Finding]
) -> Fit | None:
    """Fit the best speeded model to the full test, with speed parameters in the speeded sections alone."""
    effects = {
        index: finding.effect
        for index, finding in enumerate(findings)
        if finding.effect and finding.effect.models[0] in sections[index].fits
    }
    if not effects:
        return None
    most_speeded = max(effects, key=lambda index: effects[index].points_lost)
    best = sections[most_speeded].fits[effects[most_speeded].models[0]]
    if sections[most_speeded] is full_test:
        return best
    fit = full_test.fit_model(_fix_section_parameters(best.model, full_test, dict.fromkeys(effects)))
    min_loss = sum(np.fmin(effect.lower, effect.least) for effect in effects.values())
    max_loss = sum(np.fmax(effect.upper, effect.most) for effect in effects.values())
    if fit and fit.converged and min_loss <= compute_mean_loss(fit) <= max_loss:
        return fit
    # The sections measure different abilities, which the speed terms would absorb.
    name = get_model_label(best.model)
    section_fits = {index: sections[index].fits.get(name) for index in effects}
    return full_test.fit_model(_fix_section_parameters(best.model, full_test, section_fits))


def _fix_section_parameters(
    model: Specification, full_test: CandidateFits, section_fits: dict[int, Fit | None]
) -> Specification:
    """Return `model` with the speed parameters of other sections fixed at their unspeeded values.

    A section in `section_fits` has them fixed at the estimates of its fit, or free if it has no fit.
    """
    design, fixed = full_test.data.design, {}
    for name, parameter in model.get_layout(design).items():
        values = np.array(parameter.unspeeded)
        for section_index, fit in section_fits.items():
            is_usable = fit is not None and fit.design.groups == design.groups and values.size
            values[np.equal(parameter.section, section_index)] = (
                fit.parameter_values[name] if fit and is_usable else math.nan
            )
        if np.isfinite(values).any():
            fixed[name] = values
    return replace(model, fixed=fixed)
