"""Convergence, crashes and missed optima of default fits, with true and misspecified models."""

import signal
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

import speedirt as si
from random_exams import draw_log_uniform, draw_model, draw_parameters, draw_truth, simulate_responses
from speedirt import _core
from speedirt._bindings import to_native_responses
from speedirt.model import Model
from speedirt.parallel import get_worker_count, map_in_order
from tables import Row, parse_options, print_and_exit

MARGIN = 0.1  # in deviance, beyond the fits' own quadrature errors
TIMEOUT_SECONDS = 600  # CPU seconds for one design
GIVEN_START_COUNT = 2
RESTART_COUNT = 4
MAX_UNCONVERGED_PROPORTION = 0.01
FAULTS = "crash", "hang", "unexplained NaN", "beaten by a further start"


def compute_penalized_deviance(fit: si.Fit) -> float:
    """The objective of the search: the deviance minus twice the log prior."""
    # An item that was left out gets the same values in every fit, so its prior cancels in a difference.
    values = np.concatenate(
        [
            np.nan_to_num(fit.parameter_values[parameter.name], nan=0.1 + k / 100)
            for k, parameter in enumerate(fit.parameter_layout)
        ]
    )
    log_prior = _core._fit_prior(fit.model.to_native(fit.design), to_native_responses(fit.data), values)[0]
    return float(fit.deviance - 2 * log_prior)


def compute_shortfall(fit: si.Fit, other: si.Fit) -> float:
    difference = compute_penalized_deviance(fit) - compute_penalized_deviance(other)
    return difference - fit.quadrature_error - other.quadrature_error


def draw_start(rng: Generator, fit: si.Fit) -> dict[str, Any]:
    """Random values, except that the difficulties are the fit's plus noise."""
    values = draw_parameters(rng, fit.model, fit.design, far=rng.random() < 0.5)
    jittered = fit.items["difficulty"].fillna(0).clip(-4, 4).to_numpy() + rng.normal(0, 0.3, len(fit.items))
    shift = jittered - values["difficulty"]
    return values | {name: values[name] + shift for name in values if name.endswith("difficulty")}


def find_faults(rng: Generator, model: Model, data: si.Responses) -> dict[str, str]:
    fit, faults = model.fit(data, threads=1), {}
    numbers = np.concatenate([np.sqrt(np.diag(fit.covariance)), fit.items["difficulty"]])
    scores = fit.score(data.take(slice(200)), threads=1)
    scores = scores.drop(columns=["points_lost", "p_speeded"] if fit.loss_withheld else [])
    if not (np.isfinite(numbers).all() or fit.problems) or not np.isfinite(scores + fit.loglik).all(
        axis=None
    ):
        faults["unexplained NaN"] = ""
    if not fit.converged:
        return faults | {"not converged": fit.problems[0][:70]}
    refit = partial(model.fit, data, standard_errors=False, threads=1)
    others = [
        refit(restarts=RESTART_COUNT),
        *(refit(start=draw_start(rng, fit)) for _ in range(GIVEN_START_COUNT)),
    ]
    if (gap := max(compute_shortfall(fit, other) for other in others)) > MARGIN:
        faults["beaten by a further start"] = f"by {gap:.2f}" + ", loss withheld" * fit.loss_withheld
    return faults


def draw_design(seed: int, index: int) -> tuple[Generator, Model, si.Responses, str]:
    rng = np.random.default_rng([seed, index])
    examinee_count, item_count = (
        round(draw_log_uniform(rng, 100, 20_000)),
        round(draw_log_uniform(rng, 5, 200)),
    )
    source = draw_model(rng)
    model = source if rng.random() < 0.5 else draw_model(rng)
    data = simulate_responses(rng, draw_truth(rng, source, item_count, far=index % 2 == 1), examinee_count)
    return rng, model, data, f"{index}: {model!r} on {source.name}, {examinee_count:,} x {item_count}"


def check_design(seed: int, name_filter: str, index: int) -> tuple[str, dict[str, str]]:
    def raise_timeout(*_: object) -> None:
        raise TimeoutError

    warnings.simplefilter("ignore", si.ConvergenceWarning)
    rng, model, data, name = draw_design(seed, index)
    signal.signal(signal.SIGPROF, raise_timeout)
    signal.setitimer(signal.ITIMER_PROF, TIMEOUT_SECONDS)
    try:
        return name, find_faults(rng, model, data) if name_filter in name else {}
    except Exception as error:
        return name, {"hang" if isinstance(error, TimeoutError) else "crash": repr(error)}


def generate_rows() -> Iterator[Row]:
    """Each finding also goes to stderr, with the design's index and description."""
    options = parse_options(__doc__, 500)
    counts: Counter[str] = Counter()
    with ProcessPoolExecutor(get_worker_count(options.threads)) as pool:
        replicate = partial(check_design, options.seed, options.only)
        for name, faults in map_in_order(replicate, range(options.replications), pool, None):
            counts.update(list(faults))
            if faults:
                print(name, faults, file=sys.stderr, flush=True)
    limits = {"not converged": int(MAX_UNCONVERGED_PROPORTION * options.replications)} | dict.fromkeys(
        FAULTS, 0
    )
    yield from (([name, counts[name], limit], counts[name] <= limit) for name, limit in limits.items())


if __name__ == "__main__":
    print_and_exit(["Finding", "Designs", "Allowed"], generate_rows())
