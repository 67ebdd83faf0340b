"""How often `checks.speededness_test` rejects the unspeeded model at the 5% level when that model is true."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import speedirt as si
from tables import MAX_Z, SERIAL, Row, compute_binomial_se, parse_options, print_and_exit, run_replications

ITEM_COUNT, EXAMINEE_COUNT, LEVEL = 16, 500, 0.05
REPLICATE_COUNT = 19  # the minimum at which a bootstrap can reject at LEVEL; a wrong size still shows
MODELS = {
    "Gradual change": si.GradualChange("1pl"),
    "Harder later": si.HarderLater("1pl"),
    "HYBRID": si.Hybrid("1pl"),
    "Mixture Rasch": si.MixtureRasch(),
}
TRUTH = si.Logistic("1pl").at(
    difficulty=np.random.default_rng(0).permutation(np.linspace(-2, 2, ITEM_COUNT)), theta_var=1
)


def list_methods(name: str) -> list[str]:
    """The values of `method` that `speededness_test` accepts for this family."""
    return ["bootstrap", "mixture"] if MODELS[name].has_mixture_test else ["bootstrap"]


def run_tests(name: str, seed: int, replication: int) -> list[bool]:
    seeds = (
        np.random.default_rng([seed, list(MODELS).index(name), replication]).integers(2**63, size=2).tolist()
    )
    data = TRUTH.simulate(EXAMINEE_COUNT, seed=seeds[0], threads=1)
    fit = MODELS[name].fit(data, standard_errors=False, accuracy=1, **SERIAL)
    run_test = partial(si.checks.speededness_test, fit, replicates=REPLICATE_COUNT, seed=seeds[1], **SERIAL)
    return [run_test(method=method).p <= LEVEL for method in list_methods(name)]


def generate_rows() -> Iterator[Row]:
    options = parse_options(__doc__, 200)
    error = compute_binomial_se(LEVEL, options.replications)
    for name in (each for each in MODELS if options.only in each):
        replicate = partial(run_tests, name, options.seed)
        rates = np.mean(run_replications(replicate, options.replications, options.threads), axis=0)
        for method, rate in zip(list_methods(name), rates, strict=True):
            cells = [name, method, options.replications, f"{100 * rate:.1f} ± {100 * error:.1f}"]
            yield cells, abs(rate - LEVEL) <= MAX_Z * error


if __name__ == "__main__":
    print_and_exit(["Family", "Method", "Data sets", "Rejected, %"], generate_rows())
