"""How often the Wald and likelihood-ratio tests reject a true hypothesis at the 5% level."""

import numpy as np
import pandas as pd

import speedirt as si
from speedirt.checks import likelihood_ratio_test, wald_test
from speedirt.parallel import map_in_order
from tables import MAX_Z, compute_binomial_se, parse_options, print_and_exit

LEVEL = 0.05
DIFFICULTY = np.linspace(-1.5, 1.5, 15)
TRUTH = si.Logistic("1pl").at(difficulty=DIFFICULTY, theta_var=1)


def run_tests(seed: int) -> dict[str, bool]:
    data = TRUTH.simulate(1000, seed=seed, threads=1)
    rasch, two_pl, with_guessing = (
        si.Logistic(core).fit(data, threads=1) for core in ("1pl", "2pl", "1pl-g")
    )
    tests = {
        "Wald, one 2PL difficulty": wald_test(two_pl, "difficulty", "item3", value=DIFFICULTY[2]),
        "Wald, all 2PL difficulties": wald_test(two_pl, "difficulty", value=DIFFICULTY),
        "Wald, all 1PL difficulties": wald_test(rasch, "difficulty", value=DIFFICULTY),
        "Wald, equal discriminations": wald_test(two_pl, "discrimination"),
        "Likelihood ratio, 1pl in 2pl": likelihood_ratio_test(rasch, two_pl),
        "Likelihood ratio, 1pl in 1pl-g": likelihood_ratio_test(rasch, with_guessing),
    }
    return {name: test.p < LEVEL for name, test in tests.items()}


if __name__ == "__main__":
    options = parse_options(__doc__, 1000)
    seeds = range(options.seed, options.seed + options.replications)
    rates = pd.DataFrame(map_in_order(run_tests, seeds, None, options.threads)).mean()
    error = compute_binomial_se(LEVEL, options.replications)
    print_and_exit(
        ["Test", "Rejected"],
        (
            ([name, f"{rate:.3f} ± {error:.3f}"], abs(rate - LEVEL) <= MAX_Z * error)
            for name, rate in rates.items()
            if options.only in name
        ),
    )
