"""Time every public operation on three input sizes, and rank them. Prints Markdown. For Linux.

Times are CPU seconds on one thread. The sizes are 0.1, 1 and 10 times the operation's usual examinee count.
"""

import sys
import tempfile
import warnings
from functools import cache
from math import inf
from pathlib import Path
from subprocess import CalledProcessError

import operations
import speedirt as si
from arithmetic import measure_unit_costs
from operations import ITEM_COUNT, Exam, Operation
from timing import Cost, make_parser, print_header, print_row, run_process, start_benchmark

MAX_GROWTH_RATIO = 10
NOISE_FLOOR = Cost(seconds=0.002, megabytes=1)  # the lower bound on each cost in a ratio
BUILD_COMMAND = "cmake -S . -B build/core && cmake --build build/core --target speedirt_bench"


def compute_growth_ratios(base: Cost, large: Cost) -> list[float]:
    return [max(b, floor) / max(a, floor) for a, b, floor in zip(base, large, NOISE_FLOOR, strict=True)]


def print_costs(results: dict[Operation, list[Cost]]) -> None:
    """Ranked by the large input's time, as a multiple of its estimated arithmetic cost."""

    def compute_overhead_ratio(operation: Operation) -> float:
        arithmetic_seconds = 10 * operation.examinee_count * operation.arithmetic_seconds
        return results[operation][-1].seconds / arithmetic_seconds if arithmetic_seconds else -inf

    size_columns = ["Usual examinees", "Small (s)", "Usual (s)", "Large (s)", "Large (MB)"]
    print_header(
        ["Interface", "Operation"], [*size_columns, "Time growth", "Memory growth", "Times its arithmetic"]
    )
    for operation in sorted(results, key=compute_overhead_ratio, reverse=True):
        _, base, large = costs = results[operation]
        print_row(
            operation.interface,
            operation.name,
            f"{operation.examinee_count:,}",
            *(f"{cost.seconds:.3f}" for cost in costs),
            f"{large.megabytes:.0f}",
            *(
                f"**{ratio:.1f}**" if ratio > MAX_GROWTH_RATIO else f"{ratio:.1f}"
                for ratio in compute_growth_ratios(base, large)
            ),
            f"{compute_overhead_ratio(operation):.1f}" if operation.arithmetic_seconds else "",
        )
    superlinear_count = sum(
        max(compute_growth_ratios(*costs[1:])) > MAX_GROWTH_RATIO for costs in results.values()
    )
    proportion = f"{superlinear_count} of {len(results)}"
    print(f"\nTime or memory grew more than {MAX_GROWTH_RATIO} times in {proportion} operations.\n")


def print_kernel(program: Path, seed: int) -> None:
    print_header(["Kernel"], ["Table entries (billions a second)", "BLAS multiply-adds", "Share"])
    for family, examinee_count in ("gradual", 2000), ("gradual", 20_000), ("harder-later", 20_000):
        entry_count, seconds = map(
            float, run_process(program, "kernel", family, examinee_count, ITEM_COUNT, seed).output
        )
        kernel_rate, blas_rate = entry_count / seconds / 1e9, 1 / measure_unit_costs().product / 1e9
        print_row(
            f"{family}, {examinee_count:,} x {ITEM_COUNT}",
            f"{kernel_rate:.0f}",
            f"{blas_rate:.0f}",
            f"{kernel_rate / blas_rate:.0%}",
        )


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="words in the interface or the operation")
    parser.add_argument(
        "--core",
        type=lambda text: Path(text).resolve(),
        default="build/core/speedirt_bench",
        help=f"made by: {BUILD_COMMAND}",
    )
    options = parser.parse_args()
    seed = start_benchmark(options)[0]
    warnings.simplefilter("ignore", si.ConvergenceWarning)  # the samplers' chains are deliberately short
    if not (is_built := options.core.exists()):
        print(f"Skipping C++, since {options.core} is missing: {BUILD_COMMAND}", file=sys.stderr)

    def is_selected(label: str) -> bool:
        return any(word in label for word in options.only)

    all_operations = [
        *operations.list_python_operations(),
        *operations.generate_command_operations(),
        *(operations.generate_native_operations(options.core) if is_built else ()),
    ]
    selected = [
        operation for operation in all_operations if is_selected(f"{operation.interface} {operation.name}")
    ]
    failures = []
    with tempfile.TemporaryDirectory() as directory:
        get_exam = cache(lambda examinee_count: Exam(examinee_count, seed, Path(directory)))
        results = {}
        for operation in selected:
            try:
                if operation.examinee_count:
                    results[operation] = [
                        operation.measure(get_exam(operation.examinee_count * tenths // 10))
                        for tenths in (1, 10, 100)
                    ]
            except (ValueError, CalledProcessError) as error:
                failures.append(f"{operation.interface} {operation.name} failed: {error}")
        if results:
            print_costs(results)
        if startup_operations := [operation for operation in selected if not operation.examinee_count]:
            print_header(["In a new process"], ["CPU time (ms)", "Memory (MB)"])
            for operation in startup_operations:
                seconds, megabytes = operation.measure(get_exam(0))
                print_row(operation.name, f"{1e3 * seconds:.0f}", f"{megabytes:.0f}")
            print()
    if is_built and is_selected("kernel"):
        print_kernel(options.core, seed)
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
