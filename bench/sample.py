"""The minimum effective sample size per CPU second, by both samplers and by NumPyro. Prints Markdown.

Our time is the whole default call on one thread, warm-up and stopping rule included. NumPyro's leaves out
its warm-up and compilation. One function computes every bulk effective sample size.
"""

import argparse
from statistics import median
from time import process_time

import numpy as np
from arviz_stats.base import array_stats

import numpyro_peer
import speedirt as si
from timing import make_parser, print_header, print_row, start_benchmark

TARGETS = {"nuts": 40, "gibbs": 10}


def compute_min_ess(draws: numpyro_peer.Draws) -> float:
    return min(float(np.min(array_stats.ess(chains, chain_axis=0, draw_axis=1))) for chains in draws.values())


def simulate_exam(
    model: si.HarderLater | si.GradualChange, examinee_count: int, item_count: int, seed: int
) -> si.Responses:
    rng = np.random.default_rng([seed, 1])
    layout = model.get_layout(si.Design.of(["item"]))
    speed = {
        name: value
        for name, value in model.example(item_count).items()
        if name in layout and not layout[name].of_item
    }
    if model.core == "1pl-g":
        return model.at(difficulty=[-1] * item_count, guessing=0.2, theta_var=1, **speed).simulate(
            examinee_count, seed=seed
        )
    truth = {
        "difficulty": rng.normal(0, 1.2, item_count),
        "discrimination": rng.lognormal(0.15, 0.3, item_count),
        "guessing": rng.uniform(0.1, 0.25, item_count),
    }
    return model.at(**truth, **speed).simulate(examinee_count, seed=seed)


def time_sampler(
    model: si.HarderLater | si.GradualChange,
    data: si.Responses,
    sampler: str,
    seed: int,
    max_draws: int = 20_000,
) -> tuple[float, float]:
    start_time = process_time()
    posterior = model.sample(data, sampler=sampler, seed=seed, threads=1, max_draws=max_draws)
    return process_time() - start_time, compute_min_ess(posterior.draws)


def print_runs(design: str, sampler: str, runs: list[tuple[float, float]], peer_rate: float = 0) -> None:
    """Each run is its CPU seconds and its minimum effective sample size."""
    ess_rates = [ess / seconds for seconds, ess in runs]
    comparison: list[object] = ["", "", ""]
    if peer_rate:
        comparison = [*(f"{f(ess_rates) / peer_rate:.1f}" for f in (median, min)), TARGETS[sampler]]
    seconds, ess = (median(column) for column in zip(*runs, strict=True))
    print_row(design, sampler, f"{seconds:.1f}", f"{ess:.0f}", f"{median(ess_rates):.2f}", *comparison)


def run_benchmarks(options: argparse.Namespace, seeds: range) -> None:
    if not options.others:
        model = si.HarderLater("3pl")
        data = si.read(options.file) if options.file else simulate_exam(model, 1000, 40, options.seed)
        design = f"LHL-3PL, {data.n_examinees:,} x {data.n_items}"
        seconds, draws = numpyro_peer.sample(data.codes, options.seed, 500, options.peer_draws)
        print_runs(design, "NumPyro", [(seconds, compute_min_ess(draws))])
        for sampler in TARGETS:
            print_runs(
                design,
                sampler,
                [time_sampler(model, data, sampler, seed) for seed in seeds],
                compute_min_ess(draws) / seconds,
            )
        return
    for model, examinee_count, item_count in [
        (si.GradualChange("1pl-g"), 2000, 40),
        (si.HarderLater("3pl"), 10_000, 60),
    ]:
        for sampler in TARGETS:
            runs = [
                time_sampler(
                    model,
                    simulate_exam(model, examinee_count, item_count, seed),
                    sampler,
                    seed,
                    options.max_draws,
                )
                for seed in seeds
            ]
            print_runs(f"{model.name}, {examinee_count:,} x {item_count}", sampler, runs)


def main() -> None:
    parser = make_parser(__doc__, repeats=3)
    parser.add_argument("--file", help="scored responses, in place of a simulated exam")
    parser.add_argument("--peer-draws", type=int, default=3000, help="NumPyro's (default: 3000)")
    parser.add_argument("--others", action="store_true", help="time the larger designs, which have no peer")
    parser.add_argument("--max-draws", type=int, default=20_000, help="our cap per chain, with --others")
    options = parser.parse_args()
    seeds = start_benchmark(options)
    numeric_columns = ["CPU seconds", "Worst ESS", "ESS per second", "Ratio", "Worst ratio", "Target"]
    print_header(["Design", "Sampler"], numeric_columns)
    run_benchmarks(options, seeds)


if __name__ == "__main__":
    main()
