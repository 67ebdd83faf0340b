"""The project's speed targets, each as a ratio from this one run. Prints Markdown.

Every seed draws new exams. Rows that take many seconds use the first seed alone.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import peers
import speedirt as si
from designs import DESIGNS, Design, write_answers
from timing import (
    format_verdict,
    make_parser,
    measure_call_cost,
    measure_time,
    print_header,
    print_row,
    run_process,
    start_benchmark,
)

DESIGNS_BY_NAME = {design.name: design for design in DESIGNS}
SAMPLES = {"Sample 1": DESIGNS_BY_NAME["gradual-sample1"], "Sample 2": DESIGNS_BY_NAME["gradual-sample2"]}
BASE_DESIGN = SAMPLES["Sample 1"]


class Row(NamedTuple):
    label: str
    reference_label: str
    pairs: list[tuple[float, float]]  # speedirt's measurement and the reference's, for each seed
    target: float
    is_speedup: bool = False  # if set, the ratio is reference / speedirt and the target is a minimum
    unit: str = "s"

    def print_cells(self) -> None:
        ratios = [
            reference / measured if self.is_speedup else measured / reference
            for measured, reference in self.pairs
        ]
        ratio = median(ratios)
        is_met = ratio >= self.target if self.is_speedup else ratio <= self.target
        print_row(
            self.label,
            self.reference_label,
            *(f"{float(f'{median(side):.3g}'):,g} {self.unit}" for side in zip(*self.pairs, strict=True)),
            f"{ratio:.2f}",
            f"{(min if self.is_speedup else max)(ratios):.2f}" if ratios[1:] else "",
            f"at {'least' if self.is_speedup else 'most'} {self.target:g}",
            format_verdict(is_met),
        )


@cache
def time_peer(design: Design, seed: int) -> float:
    """The time of the peer's fastest setting."""
    responses = design.simulate_codes(seed)
    return min(measure_time(partial(fit, responses))[0] for fit in peers.get_fitters(design).values())


@cache
def time_fit(design: Design, seed: int, core: str, standard_errors: bool = True) -> float:
    fit = replace(design, core=core).make_model().fit
    return measure_time(
        partial(fit, design.simulate_codes(seed), standard_errors=standard_errors, threads=1)
    )[0]


def time_baseline(seeds: range) -> float:
    return median(time_peer(BASE_DESIGN, seed) for seed in seeds)


def measure_gradual(seeds: range) -> Iterator[Row]:
    for standard_errors, target in (False, 20), (True, 10):
        for name, design in SAMPLES.items():
            pairs = [
                (time_fit(design, seed, "1pl-g", standard_errors), time_peer(design, seed)) for seed in seeds
            ]
            label = f'`GradualChange("1pl-g")`, {name}, {"with" if standard_errors else "no"} SEs'
            yield Row(label, "NumPy baseline", pairs, target, is_speedup=True)


def measure_cores(seeds: range) -> Iterator[Row]:
    for core, target in ("2pl-g", 2), ("3pl", 3):
        for name, design in SAMPLES.items():
            pairs = [(time_fit(design, seed, core), time_fit(design, seed, "1pl-g")) for seed in seeds]
            yield Row(f'`GradualChange("{core}")`, {name}, with SEs', '`"1pl-g"`', pairs, target)


def measure_plain(seeds: range) -> Iterator[Row]:
    for design in DESIGNS_BY_NAME["2pl-large"], DESIGNS_BY_NAME["3pl-large"]:
        if not peers.get_fitters(design):
            print("Skipping mirt, which is not installed: pip install mirt", file=sys.stderr)
            return
        pairs = [(time_fit(design, seed, design.core), time_peer(design, seed)) for seed in seeds]
        label = f'`Logistic("{design.core}")`, 100,000 x 60, with SEs'
        yield Row(label, "`mirt`, no SEs", pairs, 15, is_speedup=True)


def measure_growth(seeds: range) -> Iterator[Row]:
    """The scaling of fit and score with the examinee count. everything.py covers every operation."""

    def make_workload(design: Design, seed: int) -> Callable[[], object]:
        responses = design.simulate_codes(seed)
        return lambda: design.make_model().fit(responses, threads=1).score(threads=1)

    sizes = replace(BASE_DESIGN, examinee_count=20_000), BASE_DESIGN
    costs = [[measure_call_cost(make_workload(design, seed)) for design in sizes] for seed in seeds]
    label = "Fit and scores, 20,000 x 40"
    yield Row(f"{label}: time", "2,000 x 40", [(a.seconds, b.seconds) for a, b in costs], 10)
    yield Row(f"{label}: memory", "2,000 x 40", [(a.megabytes, b.megabytes) for a, b in costs], 10, unit="MB")


def measure_national(seeds: range) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory:
        exam, scores = Path(directory, "exam.csv"), Path(directory, "scores.csv")
        write_answers(
            exam, replace(BASE_DESIGN, examinee_count=1_000_000, item_count=60).simulate_codes(seeds[0])
        )
        command = sys.executable, "-m", "speedirt", "fit", exam, "--scores", scores
        flags = "--key A --model gradual --core 1pl-g --threads 2"
        for standard_errors, flag in ("no", "--no-standard-errors"), ("with", "--standard-errors"):
            run = run_process(*command, *flags.split(), flag)
            label = f"1,000,000 x 60 from file to scores, {standard_errors} SEs, two threads"
            yield Row(f"{label}: time", "NumPy baseline", [(run.wall_seconds, time_baseline(seeds))], 20)
            yield Row(f"{label}: memory", "2 GB", [(run.cost.megabytes, 2000)], 1, unit="MB")


def measure_analyze(seeds: range) -> Iterator[Row]:
    def time_analysis(design: Design, seed: int) -> float:
        responses = design.simulate_codes(seed)
        with tempfile.TemporaryDirectory() as directory:
            report_path = Path(directory, "report.html")
            return measure_time(lambda: si.analyze(responses, seed=seed, threads=2).to_html(report_path))[0]

    time_analysis(replace(BASE_DESIGN, examinee_count=300), seeds[0])  # loads the modules
    for name, design in ("speeded", BASE_DESIGN), ("unspeeded", DESIGNS_BY_NAME["3pl-small"]):
        label = f"`analyze` and its report, {name}, two threads"
        base_times = [time_analysis(design, seed) for seed in seeds]
        yield Row(label, "NumPy baseline", [(seconds, time_baseline(seeds)) for seconds in base_times], 3)
        large_time = time_analysis(replace(design, examinee_count=20_000), seeds[0])
        yield Row(f"{label}, 20,000 x 40", "2,000 x 40", [(large_time, base_times[0])], 5)


def measure_sampler(seeds: range) -> Iterator[Row]:
    import numpyro_peer
    import sample

    model = si.HarderLater("3pl")
    data = sample.simulate_exam(model, 1000, 40, seeds[0])
    seconds, draws = numpyro_peer.sample(data.codes, seeds[0], 500, 3000)
    runs = [sample.time_sampler(model, data, "nuts", seed) for seed in seeds]
    pairs = [(run_seconds / ess, seconds / sample.compute_min_ess(draws)) for run_seconds, ess in runs]
    yield Row("An effective draw of LHL-3PL, 1,000 x 40", "NumPyro", pairs, 100, is_speedup=True)


def main() -> None:
    measurements = (
        measure_gradual,
        measure_cores,
        measure_plain,
        measure_growth,
        measure_national,
        measure_analyze,
        measure_sampler,
    )
    groups = {measure.__name__.removeprefix("measure_"): measure for measure in measurements}
    parser = make_parser(__doc__, repeats=3)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=groups,
        default=[name for name in groups if name != "sampler"],
        help="default: all but sampler, whose peer takes six minutes",
    )
    options = parser.parse_args()
    seeds = start_benchmark(options)
    print_header(["Work", "Against"], ["Ours", "Theirs", "Ratio", "Worst", "Target", "Met"])
    for name in options.only:
        for row in groups[name](seeds):
            row.print_cells()


if __name__ == "__main__":
    main()
