"""The response patterns of a result: the observed ones, and replicates from the core."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, chain, islice
from typing import Self

import numpy as np
from numpy.typing import NDArray

from speedirt._types import FloatArray
from speedirt._validation import resolve_seed, validate_integer
from speedirt.checks.strata import IndexArray, Stratum, find_used_items, to_native_nodes
from speedirt.data import Responses
from speedirt.data.codes import NOT_PRESENTED, RIGHT
from speedirt.parallel import map_in_order
from speedirt.results.calibration import Calibration
from speedirt.results.estimate import Estimate

CodeArray = NDArray[np.uint8]
Simulator = Callable[[np.random.Generator], CodeArray]
_REPLICATES_PER_TASK = 10


def get_responses(result: Calibration) -> Responses:
    """Return the result's data, or raise a ValueError if it has none."""
    if not isinstance(result, Estimate):
        raise ValueError(
            "This check needs responses, and a calibration has none. Fit the model to them, with any known "
            "parameters in fixed=."
        )
    return result.data


def compute_row_counts(data: Responses) -> FloatArray:
    """Return the number of examinees that each row represents. Sampling weights are scaled to mean 1."""
    counts = (data.codes != NOT_PRESENTED).any(1) * (1.0 if data.weights is None else data.weights)
    return np.asarray(counts / counts[counts > 0].mean() if data.weight_kind == "sampling" else counts)


def count_constant_points(result: Calibration, form: int, dropped: Collection[int] = ()) -> int:
    """Count a form's items that the fit excluded because every response was correct. Scores include them."""
    if not isinstance(result, Estimate):
        return 0
    is_used = find_used_items(result)
    items = [item for item in result.design.forms[form].items if not is_used[item] and item not in dropped]
    return int((result.data.codes[:, items] == RIGHT).any(0).sum())


@dataclass(frozen=True)
class Patterns:
    """Rows of responses, in which the items that the model excludes are not presented."""

    codes: CodeArray
    form_index: NDArray[np.int32]
    group_index: NDArray[np.int32]
    weights: FloatArray

    @classmethod
    def from_result(cls, result: Calibration, *, expand: bool = False) -> Self:
        """`expand` repeats each row by its frequency weight, and drops the rows of weight 0."""
        data = get_responses(result)
        codes = np.where(find_used_items(result), data.codes, np.uint8(NOT_PRESENTED))
        weights = compute_row_counts(data)
        if not expand:
            return cls(codes, data.form_of, data.group_of, weights)
        repeats = weights > 0 if data.weight_kind == "sampling" else weights
        rows = np.repeat(np.arange(len(repeats)), repeats.astype(int))
        return cls(codes[rows], data.form_of[rows], data.group_of[rows], weights[rows] / repeats[rows])

    def take_rows(self, rows: IndexArray) -> Self:
        """Return the patterns of `rows`."""
        return type(self)(*(column[rows] for column in vars(self).values()))

    def find_rows(self, form: int, group: int) -> IndexArray:
        """Return the indices of a stratum's rows."""
        return np.flatnonzero((self.form_index == form) & (self.group_index == group))

    def make_simulator(self, strata: Sequence[Stratum]) -> Simulator:
        """Make a function that draws new examinees with the same forms, groups and missing responses."""
        models = [(self.find_rows(s.form, s.group), to_native_nodes(s.weight, s.sections)) for s in strata]

        def draw_replicate(rng: np.random.Generator) -> CodeArray:
            codes = self.codes.copy()
            for rows, nodes in models:
                nodes.draw_responses(int(rng.bit_generator.random_raw()), block := codes.take(rows, 0))
                codes[rows] = block
            return codes

        return draw_replicate


def map_replicates(
    statistic: Callable[[CodeArray], FloatArray],
    simulators: Iterable[Simulator],
    replicates: int,
    seed: int | None,
    threads: int | None,
) -> Iterator[FloatArray]:
    """Iterate over the statistic of one replicate from each of the first `replicates` simulators."""
    rng = np.random.default_rng(resolve_seed(seed))
    limited = islice(simulators, validate_integer("replicates", replicates, 1, 10**6))
    tasks = ((batch, rng.spawn(1)[0]) for batch in batched(limited, _REPLICATES_PER_TASK, strict=False))

    def run_batch(task: tuple[Sequence[Simulator], np.random.Generator]) -> list[FloatArray]:
        return [statistic(draw(task[1])) for draw in task[0]]

    return chain.from_iterable(map_in_order(run_batch, tasks, None, threads))
