"""The scripts' shared options, parallel replication, and the table that sets their exit status."""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence

import speedirt as si
from speedirt.parallel import map_in_order

type Row = tuple[Sequence[object], bool | None]  # the cells, and whether the target is met (None: no target)

MAX_Z = 3  # the maximum distance of a result from its target, in Monte Carlo standard errors
SERIAL = {"threads": 1, "progress": False}  # for calls within a replication, since those run in parallel


def parse_options(description: str | None, replications: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--replications", type=int, default=replications)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--only", default="", help="The cases whose name has this text.")
    warnings.simplefilter("ignore", si.ConvergenceWarning)  # such runs count like any other
    return parser.parse_args()


def run_replications[T](replicate: Callable[[int], T], count: int, threads: int | None) -> list[T]:
    """The results of `replicate(index)` for each index below `count`, in order."""
    return list(map_in_order(replicate, range(count), None, threads))


def compute_binomial_se(rate: float, trial_count: int) -> float:
    return (rate * (1 - rate) / trial_count) ** 0.5


def print_and_exit(header: Sequence[str], rows: Iterable[Row]) -> None:
    """Prints a Markdown table. The exit status is 1 if a row misses its target, or no row has one."""
    print(f"| {' | '.join(header)} | Target met |\n{'|---' * (len(header) + 1)}|")
    outcomes = []
    for cells, is_met in rows:
        verdict = "" if is_met is None else "yes" if is_met else "**no**"
        print(f"| {' | '.join(map(str, cells))} | {verdict} |", flush=True)
        outcomes += [] if is_met is None else [is_met]
    sys.exit(not all(outcomes) if outcomes else "--only matches no case that has a target.")
