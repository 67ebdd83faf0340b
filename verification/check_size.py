"""The size of the checks, and the coverage of their intervals, on new data from the fitted model."""

import numpy as np
import pandas as pd

import speedirt as si
from speedirt.parallel import map_in_order
from tables import MAX_Z, compute_binomial_se, parse_options, print_and_exit

ITEM_COUNT, EXAMINEE_COUNT, PASS_SCORE = 30, 2000, 18
MODEL = si.GradualChange("2pl-g")
DIFFICULTY = np.resize([-2, 0.5, -1, -1.5, 0], ITEM_COUNT)
DISCRIMINATION = np.resize([1.0, 1.6, 1.3], ITEM_COUNT)
SPEED = {"eta_alpha": 4, "eta_beta": 2, "log_rate_mean": 1, "log_rate_var": 0.5}
TRUTH = MODEL.at(difficulty=DIFFICULTY, discrimination=DISCRIMINATION, guessing=0.2, **SPEED)
SCENARIO = {"time_factor": 1.2, "pass_score": PASS_SCORE}
TARGETS = {  # every other event is an interval that covers its true value
    "item p < 0.05": (0.05, 0.05),
    "any item misfits": (0, 0.05),
    "examinee p <= 0.05": (0.05, 0.05),
    "examinee misfits": (0.01, 0.01),
    "inside the population envelope": (0.95, 1),  # replicates are not refitted, which widens it
}


def simulate_paired_responses(rng):
    """The same examinees' speeded and unspeeded responses, from common random numbers."""
    logistic = 1 / (1 + np.exp(DISCRIMINATION * (DIFFICULTY - rng.normal(size=(EXAMINEE_COUNT, 1)))))
    eta = rng.beta(SPEED["eta_alpha"], SPEED["eta_beta"], (EXAMINEE_COUNT, 1))
    rate = rng.lognormal(SPEED["log_rate_mean"], SPEED["log_rate_var"] ** 0.5, (EXAMINEE_COUNT, 1))
    attempt_probability = np.minimum(1 - np.arange(1, ITEM_COUNT + 1) / ITEM_COUNT + eta, 1) ** rate
    uniform = rng.random(logistic.shape)
    return uniform < 0.2 + 0.8 * logistic * attempt_probability, uniform < 0.2 + 0.8 * logistic


def measure_events(seed):
    speeded, unspeeded = simulate_paired_responses(np.random.default_rng(seed))
    fit = MODEL.fit(speeded.astype(int), threads=1)
    item_fit = si.checks.item_fit(fit, threads=1)
    events = {"item p < 0.05": (item_fit["p"] < 0.05).mean(), "any item misfits": item_fit["misfit"].any()}
    person_fit = si.checks.person_fit(fit, seed=seed, threads=1)
    events |= {
        "examinee p <= 0.05": (person_fit["p"] <= 0.05).mean(),
        "examinee misfits": person_fit["misfit"].mean(),
    }
    for abilities in ("population", "uniform"):
        curves = si.checks.item_curves(fit, abilities=abilities, seed=seed, threads=1)
        events[f"inside the {abilities} envelope"] = (
            curves["observed"].between(curves["lower"], curves["upper"]).mean()
        )
    true_count = np.sum((speeded.sum(1) < PASS_SCORE) & (unspeeded.sum(1) >= PASS_SCORE))
    failed = si.checks.failed_for_time(fit, PASS_SCORE, threads=1).loc["all"]
    events["failed_for_time covered"] = failed["lower"] <= true_count <= failed["upper"]
    table, true_table = fit.what_if(**SCENARIO).table.loc["all"], TRUTH.what_if(**SCENARIO).table.loc["all"]
    covered = true_table["change"].between(table["change_lower"], table["change_upper"])
    return events | {f"change in {name} covered": value for name, value in covered.items()}


def make_row(name, proportions):
    """An event with one outcome per data set has the binomial standard error of its target."""
    if "uniform" in name:  # the paper's envelope, which the manual says is too narrow
        return [name, "none", f"{proportions.mean():.3f} ± {proportions.sem():.3f}"], None
    low, high = TARGETS.get(name, (0.95, 0.95))
    error = compute_binomial_se(0.05, len(proportions)) if proportions.dtype == bool else proportions.sem()
    cells = [name, low if low == high else f"{low} to {high}", f"{proportions.mean():.3f} ± {error:.3f}"]
    return cells, low - MAX_Z * error <= proportions.mean() <= high + MAX_Z * error


if __name__ == "__main__":
    options = parse_options(__doc__, 100)
    seeds = range(options.seed, options.seed + options.replications)
    results = pd.DataFrame(map_in_order(measure_events, seeds, None, options.threads))
    print_and_exit(
        ["Event", "Target", "Found"],
        (make_row(*column) for column in results.items() if options.only in column[0]),
    )
