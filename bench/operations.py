"""Every public operation, with its input and its estimated arithmetic cost."""

import copy
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from inspect import signature
from operator import attrgetter
from pathlib import Path
from typing import Any

import pandas as pd

import speedirt as si
from arithmetic import ITEMS_PER_BLOCK, estimate_fit_seconds, estimate_pass_seconds, measure_unit_costs
from designs import make_typical_calibration, write_answers
from speedirt.data import read_in_blocks
from speedirt.data.export import write_table
from speedirt.model import Model
from timing import Cost, measure_call_cost, run_process

ITEM_COUNT = 40
MODEL, FAMILY = si.GradualChange("2pl-g"), "GradualChange"
MODELS = [si.Logistic("2pl"), si.Logistic("3pl"), MODEL, si.HarderLater(), si.Hybrid(), si.MixtureRasch()]
# Arithmetic costs, in seconds per examinee.
UNIT_COSTS = measure_unit_costs()
FIT_COST = estimate_fit_seconds(FAMILY, ITEM_COUNT)
SCORE_COST = estimate_pass_seconds(4, FAMILY, ITEM_COUNT)
SIMULATE_COST = ITEM_COUNT * UNIT_COSTS.draw
PARSE_COST = (2 * ITEM_COUNT + 9) * UNIT_COSTS.byte
WRITE_COST = 8 * UNIT_COSTS.decimal
ANALYZE_COST = 10 * FIT_COST  # a few models, and their refits


@dataclass
class Exam:
    """Inputs of one size. Each is made when first needed, outside the timing."""

    examinee_count: int
    seed: int
    directory: Path

    def make_truth(self, model: Model = MODEL) -> si.Calibration:
        return make_typical_calibration(model, ITEM_COUNT, self.seed)

    def simulate(self, model: Model = MODEL) -> si.Responses:
        return self.make_truth(model).simulate(self.examinee_count, seed=self.seed)

    @cached_property
    def fit(self) -> si.Fit:
        return MODEL.fit(self.simulate())

    @property
    def profiled_fit(self) -> si.Fit:
        """The fit with its profile intervals cached, since computing them is timed separately."""
        _ = self.fit.population
        return self.fit

    @cached_property
    def fixed_estimates_fit(self) -> si.Fit:
        """A fit with the estimates from 2,000 examinees, so the cost per examinee is equal at every size."""
        fit = copy.copy(replace(self, examinee_count=2000).profiled_fit)
        fit.data = self.simulate()
        return fit

    @cached_property
    def analysis(self) -> si.Analysis:
        return si.analyze(self.simulate(), seed=self.seed)

    def save_result(self, result: Any) -> Path:
        result.save(self.directory / "saved")
        return self.directory / "saved"

    def write_file(self, suffix: str = "csv") -> Path:
        path = self.directory / f"exam.{suffix}"
        if suffix in ("csv", "txt"):
            write_answers(path, self.simulate().codes, fixed_width=suffix == "txt")
            return path
        table = pd.read_csv(self.write_file(), dtype=str)
        if suffix == "long.csv":
            table.melt("id", var_name="item", value_name="answer").to_csv(path, index=False)
        elif suffix == "sav":
            import pyreadstat

            pyreadstat.write_sav(table, str(path))
        else:
            {"xlsx": table.to_excel, "parquet": table.to_parquet}[suffix](path, index=False)
        return path


@dataclass(frozen=True)
class Operation:
    interface: str
    name: str
    measure: Callable[[Exam], Cost]
    arithmetic_seconds: float  # per examinee
    examinee_count: int = 2000  # the usual size; 0 if the operation takes no responses


def make_operation(
    name: str,
    arithmetic_seconds: float,
    function: Any,
    *inputs: Any,
    examinee_count: int = 2000,
    **options: Any,
) -> Operation:
    """function(*inputs, **options), where each input is a function of the exam."""

    def measure(exam: Exam) -> Cost:
        common = {"threads": 1, "seed": exam.seed}
        accepted = {key: common[key] for key in signature(function).parameters if key in common}
        return measure_call_cost(partial(function, *(make(exam) for make in inputs), **accepted, **options))

    return Operation("Python", name, measure, arithmetic_seconds, examinee_count)


def get_output_path(exam: Exam) -> Path:
    return exam.directory / "output"


def generate_input_operations() -> Iterator[Operation]:
    # Suffix, examinee count, and bytes per response: at least CSV's, and for Excel those of the unzipped XML.
    formats = {
        "CSV": ("csv", 20_000, 2),
        "fixed-width": ("txt", 20_000, 2),
        "Parquet": ("parquet", 20_000, 2),
        "long format": ("long.csv", 2000, 18),
        "SPSS": ("sav", 2000, 8),
        "Excel": ("xlsx", 500, 50),
    }
    for name, (suffix, examinee_count, response_bytes) in formats.items():
        arithmetic_seconds = (response_bytes * ITEM_COUNT + 9) * UNIT_COSTS.byte
        yield make_operation(
            f"`read`, {name}",
            arithmetic_seconds,
            si.read,
            partial(Exam.write_file, suffix=suffix),
            examinee_count=examinee_count,
            key="A",
        )

    def count_rows_in_blocks(path: Path) -> int:
        return sum(block.n_examinees for block in read_in_blocks(path, key="A"))

    yield make_operation(
        "`read_in_blocks`, CSV", PARSE_COST, count_rows_in_blocks, Exam.write_file, examinee_count=20_000
    )
    yield make_operation(
        "`Responses`, array",
        PARSE_COST,
        si.Responses,
        lambda exam: exam.simulate().codes,
        examinee_count=20_000,
    )


def generate_estimation_operations() -> Iterator[Operation]:
    for model in MODELS:
        family, data = type(model).__name__, partial(Exam.simulate, model=model)
        for standard_errors in (False, True) if model in (MODELS[1], MODEL) else (True,):
            name = f"`{model.name}.fit`{'' if standard_errors else ', no SEs'}"
            yield make_operation(
                name,
                estimate_fit_seconds(family, ITEM_COUNT, standard_errors),
                model.fit,
                data,
                standard_errors=standard_errors,
            )
        make_truth = partial(Exam.make_truth, model=model)
        yield make_operation(
            f"`score`, `{model.name}`",
            estimate_pass_seconds(4, family, ITEM_COUNT),
            si.Calibration.score,
            make_truth,
            data,
        )

    def fit_and_profile(data: si.Responses) -> object:
        return MODEL.fit(data, threads=1).population

    yield make_operation(
        f"`{MODEL.name}.fit` and its profile intervals", 2 * FIT_COST, fit_and_profile, Exam.simulate
    )
    yield make_operation(
        "`score_intervals`", 10 * SCORE_COST, si.Fit.score_intervals, attrgetter("fixed_estimates_fit")
    )
    yield make_operation(
        "`loss_intervals`", 10 * SCORE_COST, si.Fit.loss_intervals, attrgetter("fixed_estimates_fit")
    )
    harder_later = si.HarderLater()
    # A draw is about ten gradients, or 15 sweeps that each take about 100 multiply-adds per response.
    for sampler, arithmetic_seconds in (
        ("nuts", estimate_pass_seconds(30, "HarderLater", ITEM_COUNT)),
        ("gibbs", 15 * 100 * ITEM_COUNT * UNIT_COSTS.product),
    ):
        short_chain = {"sampler": sampler, "chains": 1, "draws": 50, "warmup": 50}
        data = partial(Exam.simulate, model=harder_later)
        yield make_operation(
            f"`sample`, {sampler}, 100 draws",
            100 * arithmetic_seconds,
            harder_later.sample,
            data,
            examinee_count=1000,
            **short_chain,
        )
    yield make_operation(
        "`person_loglik`", SCORE_COST / 2, si.Calibration.person_loglik, Exam.make_truth, Exam.simulate
    )
    yield make_operation(
        "`plausible_values`", SCORE_COST, si.Calibration.plausible_values, Exam.make_truth, Exam.simulate
    )
    yield make_operation(
        "`simulate`",
        SIMULATE_COST,
        si.Calibration.simulate,
        Exam.make_truth,
        attrgetter("examinee_count"),
        examinee_count=20_000,
    )


def generate_check_operations() -> Iterator[Operation]:
    checks, pass_score = si.checks, {"pass_score": ITEM_COUNT // 2}
    for check, arithmetic_seconds, options in [
        (checks.correlations, 0, {}),
        (checks.decay_curves, 0, {}),
        (checks.densities, 0, {}),
        (checks.failed_for_time, ITEM_COUNT * SCORE_COST / 4, pass_score),
        (checks.information, 0, {}),
        (checks.item_curves, 100 * SIMULATE_COST, {}),
        (checks.item_fit, SCORE_COST, {}),
        (checks.odds_ratios, 100 * SIMULATE_COST, {"replicates": 100}),
        (checks.pass_chances, ITEM_COUNT * SCORE_COST / 4, pass_score),
        (checks.person_fit, 2 * SCORE_COST, {}),
        (checks.proportion_by_position, PARSE_COST, {}),
        (checks.proportion_correct, PARSE_COST, {}),
        (checks.reliability, 0, {}),
        (checks.speededness_test, 19 * (SIMULATE_COST + FIT_COST), {"replicates": 19}),
        (checks.what_if, 0, pass_score | {"drop": 5}),
    ]:
        name = f"`{check.__name__}`" + (
            f", {count} replicates" if (count := options.get("replicates")) else ""
        )
        yield make_operation(
            name,
            arithmetic_seconds,
            check,
            attrgetter("fixed_estimates_fit" if check is checks.pass_chances else "fit"),
            **options,
        )
    yield make_operation("`completion`", PARSE_COST, checks.completion, Exam.simulate)
    fits = [lambda exam, core=core: si.Logistic(core).fit(exam.simulate()) for core in ("1pl", "2pl")]
    yield make_operation("`likelihood_ratio_test`", 0, checks.likelihood_ratio_test, *fits)
    yield make_operation("`wald_test`", 0, checks.wald_test, fits[1], parameter="discrimination")
    yield make_operation("`compare`", 0, si.compare, *fits)


def generate_output_operations() -> Iterator[Operation]:
    yield make_operation("`analyze`", ANALYZE_COST, si.analyze, Exam.simulate)
    yield make_operation(
        "`to_html`",
        100 * SIMULATE_COST + 5 * SCORE_COST + WRITE_COST,
        si.Analysis.to_html,
        attrgetter("analysis"),
        get_output_path,
    )
    yield make_operation(
        "`save`, a fit", PARSE_COST, si.Fit.save, attrgetter("profiled_fit"), get_output_path
    )
    yield make_operation("`load`, a fit", PARSE_COST, si.load, lambda exam: exam.save_result(exam.fit))
    yield make_operation(
        "`Responses.to_csv`",
        PARSE_COST,
        si.Responses.to_csv,
        Exam.simulate,
        get_output_path,
        examinee_count=20_000,
    )
    yield make_operation(
        "`write_table`, scores", WRITE_COST, write_table, lambda exam: exam.fit.score(), get_output_path
    )


def list_python_operations() -> list[Operation]:
    return [
        *generate_input_operations(),
        *generate_estimation_operations(),
        *generate_check_operations(),
        *generate_output_operations(),
    ]


def generate_command_operations() -> Iterator[Operation]:
    def make_command(
        name: str, arithmetic_seconds: float, flags: str, *paths: Any, examinee_count: int = 2000
    ) -> Operation:
        def measure(exam: Exam) -> Cost:
            tokens = f"{name} {flags} --threads 1".format(**vars(exam)).split()
            path_makers = iter(paths)
            arguments = (next(path_makers)(exam) if token == "FILE" else token for token in tokens)
            return run_process(sys.executable, "-m", "speedirt", *arguments).cost

        return Operation("Command", f"`{name}`", measure, arithmetic_seconds, examinee_count)

    def save_calibration(exam: Exam) -> Path:
        return exam.save_result(exam.make_truth())

    model = "--model gradual --core 2pl-g"
    yield make_command("fit", PARSE_COST + FIT_COST, f"FILE --key A {model}", Exam.write_file)
    flags = "FILE FILE --key A --out FILE"
    yield make_command(
        "score",
        PARSE_COST + SCORE_COST + WRITE_COST,
        flags,
        save_calibration,
        Exam.write_file,
        get_output_path,
        examinee_count=20_000,
    )
    flags = model + " -n {examinee_count} --seed {seed} --out FILE"
    yield make_command("simulate", SIMULATE_COST + PARSE_COST, flags, get_output_path, examinee_count=20_000)
    yield make_command(
        "analyze",
        ANALYZE_COST,
        "FILE --key A --seed {seed} --out FILE",
        Exam.write_file,
        get_output_path,
        examinee_count=500,
    )
    for name, arguments in {
        "Python itself": ["-c", "pass"],
        "`import pandas`": ["-c", "import pandas"],
        "`import speedirt`": ["-c", "import speedirt"],
        "`from speedirt import read, GradualChange`": ["-c", "from speedirt import read, GradualChange"],
        "`speedirt --help`": ["-m", "speedirt", "--help"],
    }.items():
        start = partial(run_process, sys.executable, *arguments)
        yield Operation("Start-up", name, lambda _, start=start: min(start().cost for _ in range(3)), 0, 0)


def generate_native_operations(program: Path) -> Iterator[Operation]:
    def measure(operation: str, family: str, exam: Exam) -> Cost:
        run = run_process(program, operation, family, exam.examinee_count, ITEM_COUNT, exam.seed)
        return run.cost._replace(seconds=float(run.output[0]))

    for operation, family, arithmetic_seconds, examinee_count in [
        ("fit", "gradual", FIT_COST, 2000),
        ("sample", "harder-later", estimate_pass_seconds(3000, "HarderLater", ITEM_COUNT), 1000),
        ("score", "gradual", SCORE_COST, 2000),
        ("Scorer", "gradual", ITEMS_PER_BLOCK * SCORE_COST, 1000),
        (
            "Scorer",
            "harder-later",
            ITEMS_PER_BLOCK * estimate_pass_seconds(4, "HarderLater", ITEM_COUNT),
            1000,
        ),
        (
            "Scorer",
            "logistic",
            ITEMS_PER_BLOCK * estimate_pass_seconds(4, "Logistic", ITEM_COUNT),
            1000,
        ),
        ("simulate", "gradual", SIMULATE_COST, 20_000),
    ]:
        yield Operation(
            "C++",
            f"`{operation}`, {family}",
            partial(measure, operation, family),
            arithmetic_seconds,
            examinee_count,
        )
