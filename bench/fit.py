"""Time speedirt's fits against its peers, and on two threads against one. Prints a Markdown table.

Every seed draws a new exam. Both sides start from the same NumPy array, and one evaluator computes the
deviance at the estimates of each.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import numpy as np

import peers
from designs import DESIGNS, Design, Parameters
from timing import make_parser, measure_time, print_row, start_benchmark

HEADER = """\
| Design | speedirt | Against | Our time (s) | Their time (s) | Ratio | Worst ratio | Target \
| Our deviance | Their deviance | Worst excess |
|---|---|---|--:|--:|--:|--:|--:|--:|--:|--:|"""
FOOTER = """
Times, ratios and deviances are medians over the seeds. Peers use one thread and give no standard errors
(SEs); where a peer has two settings, each seed takes the faster. The excess is our deviance less theirs.
By default our 3PL has priors, which raise its deviance; "no prior" has the peer's objective."""


class Run(NamedTuple):
    label: str
    seconds: float
    deviance: float


class Comparison(NamedTuple):
    run: Run
    reference: Run
    target: float


def get_estimates(fit: Any, truth: Parameters) -> Parameters:
    """The fit's value of each parameter in `truth`, in the same shape."""
    shared = {"guessing": fit.items["guessing"].iloc[0]} | fit.population["estimate"].to_dict()
    return {name: fit.items[name].to_numpy() if np.ndim(truth[name]) else shared[name] for name in truth}


def generate_comparisons(design: Design, seed: int) -> Iterator[Comparison]:
    model = design.make_model()
    truth = design.draw_truth(seed)
    responses = design.simulate_codes(seed)

    def compute_deviance(parameters: Parameters) -> float:
        return -2 * float(np.sum(model.at(**parameters).person_loglik(responses)))

    def run_speedirt(label: str, standard_errors: bool = True, threads: int = 1, **options: Any) -> Run:
        fitter = design.make_model(**options).fit
        seconds, fit = measure_time(
            partial(fitter, responses, standard_errors=standard_errors, threads=threads)
        )
        if not fit.converged:
            print(f"{design.name}, {label}, seed {seed}: not converged.", *fit.problems, file=sys.stderr)
        return Run(label, seconds, compute_deviance(get_estimates(fit, truth)))

    def run_peer(label: str, fitter: peers.Fitter) -> Run:
        seconds, parameters = measure_time(partial(fitter, responses))
        return Run(label, seconds, compute_deviance(parameters))

    one_thread = run_speedirt("SEs")
    if runs := [run_peer(*setting) for setting in peers.get_fitters(design).items()]:
        peer = min(runs, key=lambda run: run.seconds)
        if design.is_speeded:
            yield Comparison(run_speedirt("no SEs", standard_errors=False), peer, 10)
        yield Comparison(one_thread, peer, 5)
        if design.core == "3pl":
            yield Comparison(run_speedirt("SEs, no prior", priors=None), peer, 5)
    yield Comparison(
        run_speedirt("SEs, two threads", threads=2), one_thread._replace(label="one thread"), 1.7
    )


def print_comparison(design: Design, comparisons: list[Comparison]) -> None:
    """One comparison, summarised over the seeds."""
    runs, references, targets = zip(*comparisons, strict=True)
    ratios = [pair.reference.seconds / pair.run.seconds for pair in comparisons]
    cells = [
        f"{design.name}, {design.examinee_count:,} x {design.item_count}",
        *(" or ".join(sorted({run.label for run in side})) for side in (runs, references)),
        *(f"{median(run.seconds for run in side):.3g}" for side in (runs, references)),
        *(f"{ratio:.2f}" for ratio in (median(ratios), min(ratios))),
        f"{targets[0]:g}",
        *(f"{median(run.deviance for run in side):.2f}" for side in (runs, references)),
        f"{max(pair.run.deviance - pair.reference.deviance for pair in comparisons):+.2f}",
    ]
    print_row(*cells)


def main() -> None:
    parser = make_parser(__doc__, repeats=3)
    names = ", ".join(design.name for design in DESIGNS)
    parser.add_argument("--only", default="", help=f"run the designs whose name contains this: {names}")
    options = parser.parse_args()
    designs = [design for design in DESIGNS if options.only in design.name]
    if not designs:
        parser.error(f"--only matches none of {names}")
    if not all(map(peers.get_fitters, designs)):
        print("Skipping the comparisons with mirt, which is not installed: pip install mirt", file=sys.stderr)

    seeds = start_benchmark(options)
    print(HEADER)
    for design in designs:
        by_label = defaultdict(list)
        for seed in seeds:
            for comparison in generate_comparisons(design, seed):
                by_label[comparison.run.label].append(comparison)
        for comparisons in by_label.values():
            print_comparison(design, comparisons)
    print(FOOTER)


if __name__ == "__main__":
    main()
