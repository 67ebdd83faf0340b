"""The default fit on exams of every kind, with standard errors and on one thread. Prints Markdown.

Times are in baseline runs: that of numpy_baseline.py at 2,000 x 40, in this same run.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
from numpy.random import Generator

import peers
import speedirt as si
from designs import make_typical_calibration
from speedirt.model import Model
from targets import DESIGNS_BY_NAME, SAMPLES, time_baseline, time_peer
from timing import format_verdict, make_parser, measure_time, print_header, print_row, start_benchmark

sys.path.append(str(Path(__file__).parents[1] / "verification"))
from random_exams import (
    draw_core,
    draw_log_uniform,
    draw_model,
    draw_parameters,
    draw_truth,
    simulate_responses,
)

type Row = tuple[str, float, str, float]  # label, measurement, "at most" or "at least", target


def time_fit(model: Model, data: object, budget_seconds: float = 0.3) -> float:
    return measure_time(partial(model.fit, data, threads=1, progress=False), budget_seconds=budget_seconds)[0]


def time_random_fit(rng: Generator, model: Model) -> float:
    """On data from the model itself, from an unspeeded one or from any other, a third of the time each."""
    source = [model, si.Logistic(draw_core(rng)), draw_model(rng)][rng.integers(3)]
    # A quarter of the exams have the largest size, where the worst cases are.
    is_largest = rng.random() < 0.25
    examinee_count = 2000 if is_largest else round(draw_log_uniform(rng, 30, 2000))
    truth = draw_truth(rng, source, 40 if is_largest else int(rng.integers(10, 41)), far=rng.random() < 0.5)
    return time_fit(model, simulate_responses(rng, truth, examinee_count))


def measure_any_model(seeds: range) -> Iterator[Row]:
    rng = np.random.default_rng([seeds[0], 1])
    times = np.array([time_random_fit(rng, draw_model(rng)) for _ in range(200)])
    relative_times = times / time_baseline(seeds)
    yield (
        "200 fits of any family and core, up to 2,000 x 40: median, in baseline runs",
        median(relative_times),
        "at most",
        0.06,
    )
    yield "The same: worst", max(relative_times), "at most", 0.3


def measure_extensions(seeds: range) -> Iterator[Row]:
    rng = np.random.default_rng([seeds[0], 2])
    for name, make_model in [
        ("the copula", partial(si.GradualChange, correlated=True)),
        ("`person_rate`", partial(si.HarderLater, person_rate=True)),
    ]:
        worst = max(time_random_fit(rng, make_model(draw_core(rng))) for _ in range(30))
        yield f"30 fits with {name}: worst, in baseline runs", worst / time_baseline(seeds), "at most", 0.6


def measure_large_designs(seeds: range) -> Iterator[Row]:
    def make_item_names(count: int) -> list[str]:
        return [f"q{k + 1}" for k in range(count)]

    sections = {f"s{k + 1}": make_item_names(100)[10 * k : 10 * k + 10] for k in range(10)}
    designs = {
        "2,000 x 300": si.Design.of(make_item_names(300)),
        "2,000 x 40 in 50 groups": si.Design.of(make_item_names(40), groups=[f"g{k}" for k in range(50)]),
        "2,000 x 100 in ten timed sections": si.Design.of(make_item_names(100), sections=sections),
    }
    model = si.GradualChange()
    for name, design in designs.items():
        times = []
        for seed in seeds:
            rng = np.random.default_rng([seed, 3])
            truth = model.at(design, **draw_parameters(rng, model, design, far=seed % 2 == 1))
            times.append(time_fit(model, simulate_responses(rng, truth, 2000)))
        yield (
            f"`GradualChange()`, {name}: worst, in baseline runs",
            max(times) / time_baseline(seeds),
            "at most",
            2,
        )


def measure_samples(seeds: range) -> Iterator[Row]:
    for name, design in SAMPLES.items():
        ratios = [
            time_peer(design, seed) / time_fit(design.make_model(), design.simulate_codes(seed), 2)
            for seed in seeds
        ]
        yield (
            f'`GradualChange("1pl-g")`, {name}: times as fast as the baseline, median',
            median(ratios),
            "at least",
            50,
        )


def measure_plain_models(seeds: range) -> Iterator[Row]:
    for design in DESIGNS_BY_NAME["2pl-small"], DESIGNS_BY_NAME["3pl-small"]:
        if not peers.get_fitters(design):
            print("Skipping mirt, which is not installed: pip install mirt", file=sys.stderr)
            return
        ratios: dict[Model, list[float]] = {design.make_model(): [], design.make_model(priors=None): []}
        for seed in range(seeds[0], seeds[0] + 10):
            for model, model_ratios in ratios.items():
                model_ratios.append(time_peer(design, seed) / time_fit(model, design.simulate_codes(seed)))
        for model, model_ratios in ratios.items():
            yield (
                f"`{model!r}`, 2,000 x 40: times as fast as `mirt`, worst of ten",
                min(model_ratios),
                "at least",
                8,
            )


def measure_threads(seeds: range) -> Iterator[Row]:
    model = si.GradualChange()

    def time_fit_and_scores(data: si.Responses, threads: int) -> float:
        start = perf_counter()
        model.fit(data, threads=threads, progress=False).score(threads=threads, progress=False)
        return perf_counter() - start

    ratios = []
    for seed in seeds:
        data = make_typical_calibration(model, 60, seed).simulate(20_000, seed=seed, progress=False)
        one_thread_seconds, two_thread_seconds = np.min(
            [[time_fit_and_scores(data, threads) for threads in (1, 2)] for _ in range(4)], axis=0
        )
        ratios.append(one_thread_seconds / two_thread_seconds)
    yield "Fit and scores, 20,000 x 60: two threads against one, median", median(ratios), "at least", 1.8


def main() -> None:
    measurements: list[Callable[[range], Iterator[Row]]] = [
        measure_any_model,
        measure_extensions,
        measure_large_designs,
        measure_samples,
        measure_plain_models,
        measure_threads,
    ]
    by_name = {measure.__name__.removeprefix("measure_"): measure for measure in measurements}
    parser = make_parser(__doc__, repeats=3)
    parser.add_argument("--only", nargs="+", choices=by_name, default=list(by_name))
    options = parser.parse_args()
    seeds = start_benchmark(options)
    warnings.simplefilter("ignore", si.ConvergenceWarning)
    print_header(["Work"], ["Figure", "Target", "Met"])
    for name in options.only:
        for label, measured, relation, target in by_name[name](seeds):
            is_met = measured <= target if relation == "at most" else measured >= target
            print_row(label, f"{measured:.3g}", f"{relation} {target:g}", format_verdict(is_met))
    print(f"\nA baseline run took {time_baseline(seeds):.2f} s.")


if __name__ == "__main__":
    main()
