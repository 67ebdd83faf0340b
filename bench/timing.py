"""Measuring time and memory, and describing the run."""

import argparse
import ctypes
import os
import platform
import re
import secrets
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter, process_time
from typing import NamedTuple

from threadpoolctl import threadpool_info, threadpool_limits

import speedirt as si

# A child starts with its parent's peak memory, so commands are started by a minimal launcher process.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
seconds = usage.ru_utime + usage.ru_stime
print(os.waitstatus_to_exitcode(status), time.perf_counter() - start, seconds, usage.ru_maxrss / 1000)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def limit_peer_threads() -> None:
    """Call once NumPy and SciPy are loaded, and before mirt's Rust pool starts."""
    os.environ["RAYON_NUM_THREADS"] = "1"
    threadpool_limits(1, user_api="blas")


def measure_time[T](
    function: Callable[[], T], clock: Callable[[], float] = perf_counter, budget_seconds: float = 2
) -> tuple[float, T]:
    """The minimum time of up to five runs, and the result. No run starts after `budget_seconds` in total."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < budget_seconds:
        start = clock()
        result = function()
        times.append(clock() - start)
    return min(times), result


def measure_call_cost(function: Callable[[], object]) -> Cost:
    """CPU time, and the increase in peak resident memory. For Linux with glibc."""

    def read_megabytes(field: str) -> float:
        return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) / 1000

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    initial_megabytes = read_megabytes("VmRSS:")
    seconds, _ = measure_time(lambda: function() is None, process_time, 0.3)
    return Cost(seconds, read_megabytes("VmHWM:") - initial_megabytes)


class ProcessResult(NamedTuple):
    wall_seconds: float
    cost: Cost  # CPU time, and the process's peak resident memory
    output: list[str]


def run_process(*command: object) -> ProcessResult:
    """Run a program. For Linux, which counts memory in kB."""
    arguments = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    *output, usage_line = subprocess.check_output(arguments, text=True).splitlines()
    status, wall_seconds, *cost = map(float, usage_line.split())
    if status:
        raise subprocess.CalledProcessError(int(status), arguments[4:])
    return ProcessResult(wall_seconds, Cost(*cost), output)


def make_parser(description: str | None, repeats: int | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: a new one")
    if repeats:
        parser.add_argument("--repeats", type=int, default=repeats, help=f"seeds to use (default: {repeats})")
    return parser


def start_benchmark(options: argparse.Namespace) -> range:
    """Print the machine and the first seed, and return the seeds."""
    seeds = range(options.seed, options.seed + getattr(options, "repeats", 1))
    if not seeds or options.seed < 0:
        sys.exit("--repeats must be at least 1, and --seed at least 0")
    limit_peer_threads()
    print(f"{_describe_hardware()}; speedirt on {si.simd_level()}; `--seed {options.seed}`.\n")
    return seeds


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(text_columns: list[str], numeric_columns: list[str]) -> None:
    print_row(*text_columns, *numeric_columns)
    print("|" + "---|" * len(text_columns) + "--:|" * len(numeric_columns))


def format_verdict(is_met: bool) -> str:
    return "yes" if is_met else "**no**"


def _describe_hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model_match = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    core_count = os.process_cpu_count()
    kernels = {
        f"{pool['internal_api']} ({pool.get('architecture', 'unknown')} kernel)"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    processor = model_match[1] if model_match else platform.machine()
    return f"{processor}, {core_count} cores, {', '.join(sorted(kernels))}"
