"""Time each family's fit against gradual change's, and each extension against its family's. Prints Markdown.

All fits are 2,000 x 40 with standard errors, on one thread, each on exams drawn from its own model.
"""

from functools import cache, partial
from statistics import median

import numpy as np

import speedirt as si
from designs import make_typical_calibration
from speedirt.model import Model
from timing import make_parser, measure_time, print_header, print_row, start_benchmark

EXAMINEE_COUNT, ITEM_COUNT = 2000, 40
Case = tuple[Model, bool]  # and whether blanks are modelled


def list_comparisons() -> list[tuple[Case, Case, int]]:
    """Each timed case, its reference case, and the maximum ratio of their times."""
    families = [si.Hybrid(), si.MixtureRasch(), si.HarderLater("2pl"), si.HarderLater("3pl")]
    extensions = [
        si.GradualChange(correlated=True),
        si.GradualChange(direction="learning"),
        si.HarderLater(person_rate=True),
        si.Hybrid(chance="item"),
        si.Hybrid(correlated=True),
    ]
    with_blanks = [si.Logistic(), si.GradualChange(), si.HarderLater(), si.Hybrid()]
    return [
        *(((model, False), (si.GradualChange(model.core), False), 1) for model in families),
        *(((model, False), (type(model)(), False), 3) for model in extensions),
        *(((model, True), (model, False), 3) for model in with_blanks),
    ]


@cache
def time_fit(case: Case, seed: int) -> float:
    model, models_blanks = case
    data = make_typical_calibration(model, ITEM_COUNT, seed, models_blanks).simulate(
        EXAMINEE_COUNT, seed=seed
    )
    return measure_time(partial(model.fit, data, threads=1))[0]


def format_label(case: Case) -> str:
    return f"`{case[0].name}`{', blanks modelled' if case[1] else ''}"


def main() -> None:
    seeds = start_benchmark(make_parser(__doc__, repeats=5).parse_args())
    print_header(["Model", "Against"], ["Time (s)", "Its time (s)", "Ratio", "Worst ratio", "At most"])
    for case, reference_case, target in list_comparisons():
        case_times, reference_times = (
            [time_fit(each, seed) for seed in seeds] for each in (case, reference_case)
        )
        ratios = np.divide(case_times, reference_times)
        print_row(
            format_label(case),
            format_label(reference_case),
            *(f"{median(times):.3f}" for times in (case_times, reference_times)),
            *(f"{ratio:.2f}" for ratio in (np.median(ratios), ratios.max())),
            target,
        )


if __name__ == "__main__":
    main()
