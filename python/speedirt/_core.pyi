from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type _Cells = NDArray[np.uint8]
type _Floats = NDArray[np.float64]
type _Labels = NDArray[np.int32]
type _Columns = dict[str, _Floats]
type _Simulation = tuple[_Cells, _Labels, _Labels, _Columns]  # cells, forms, groups, traits
type _Parameters = Mapping[str, Sequence[float]]
type _Progress = Callable[[str, float], object] | None

LIMITS: Mapping[str, int]
NEARBY_STEP: float

class Section:
    def __init__(self, items: Sequence[int], positions: Sequence[int], length: int, part: int, /) -> None: ...

class Design:
    def __init__(
        self,
        forms: Sequence[Sequence[Section]],
        sections: Sequence[str],
        groups: Sequence[str],
        constructed: Sequence[int],
        models_blanks: bool,
        shares: Sequence[float],
        /,
    ) -> None: ...

class Responses:
    def __init__(
        self,
        items: Sequence[str],
        cells: _Cells,
        design: Design,
        form: _Labels,
        group: _Labels,
        weights: _Floats,
        sampling_weights: bool,
        /,
    ) -> None: ...

class Prior:
    def __init__(self, distribution: str, first: float, second: float, /) -> None: ...

class ParameterInfo:
    name: str
    labels: list[str]
    of_item: bool
    common: bool
    estimated: bool
    section: list[int]
    unspeeded: list[float]

class Model:
    def __init__(
        self,
        family: str,
        core: str,
        fixed: _Parameters,
        priors: Mapping[str, Sequence[Prior]],
        default_priors: bool,
        options: Mapping[str, int],
        /,
    ) -> None: ...
    def parameters(self, items: Sequence[str], design: Design, sampled: bool, /) -> list[ParameterInfo]: ...

class FitError:
    def __init__(self, nearby: _Parameters, examinees: int, unspeeded: bool, /) -> None: ...

class Calibration:
    def __init__(
        self, model: Model, items: Sequence[str], values: _Parameters, design: Design, /
    ) -> None: ...
    def with_draws(self, draws: _Columns, /) -> Calibration: ...
    def with_fit_error(self, error_draws: _Columns, loss_withheld: bool, /) -> Calibration: ...
    def values(self) -> _Columns: ...
    def proportion_correct(self) -> _Floats: ...
    def speed_loss(self) -> _Floats: ...
    def nodes(
        self, form: int, group: int, tolerance: float, theta: _Floats, /
    ) -> tuple[_Floats, _Floats, list[dict[str, Any]]]: ...
    def examinees_at(self, form: int, group: int, part: int, scores: _Floats, /) -> dict[str, Any]: ...
    def chance_of_losing(
        self, data: Responses, points: Sequence[int], tolerance: float, threads: int, progress: _Progress, /
    ) -> _Floats: ...
    def score(self, data: Responses, threads: int, progress: _Progress, /) -> _Columns: ...
    def score_intervals(
        self, data: Responses, error: FitError, threads: int, progress: _Progress, /
    ) -> _Columns: ...
    def loss_intervals(
        self, data: Responses, error: FitError, threads: int, progress: _Progress, /
    ) -> _Columns: ...
    def class_probabilities(self, data: Responses, threads: int, progress: _Progress, /) -> _Columns: ...
    def plausible_values(
        self, data: Responses, count: int, seed: int, threads: int, progress: _Progress, /
    ) -> _Columns: ...
    def person_loglik(self, data: Responses, threads: int, progress: _Progress, /) -> _Floats: ...
    def loglik_by_draw(self, data: Responses, threads: int, progress: _Progress, /) -> _Floats: ...
    def conditional_deviance(self, data: Responses, threads: int, progress: _Progress, /) -> _Columns: ...
    def simulate(self, examinees: int, seed: int, threads: int, progress: _Progress, /) -> _Simulation: ...
    def replicate(self, data: Responses, seed: int, threads: int, progress: _Progress, /) -> _Simulation: ...

class Nodes:
    def __init__(self, ability_weight: _Floats, sections: Sequence[tuple[NDArray[Any], ...]], /) -> None: ...
    def draw_responses(self, seed: int, codes: _Cells, /) -> None: ...
    def compute_probabilities(self, section: int, /) -> NDArray[np.float32]: ...
    def compute_mean_loss(self) -> float: ...

class NodePosterior:
    def __init__(self, nodes: Nodes, /) -> None: ...
    def compute(self, codes: _Cells, /) -> tuple[list[NDArray[np.float32]], _Floats]: ...

def fit(
    model: Model,
    data: Responses,
    standard_errors: bool,
    accuracy: float,
    max_iterations: int,
    restarts: int,
    start: _Parameters,
    threads: int,
    progress: _Progress,
    /,
) -> dict[str, Any]: ...
def profile(
    model: Model, data: Responses, known: Sequence[_Parameters], unidentified: Sequence[str], threads: int, /
) -> dict[str, Any]: ...
def laplace_draws(model: Model, data: Responses, estimate: _Parameters, threads: int, /) -> _Columns: ...
def speed_gain(model: Model, data: Responses, plain: _Parameters, threads: int, /) -> float: ...
def sample(
    model: Model,
    data: Responses,
    sampler: str,
    chains: int,
    draws: int,
    max_draws: int,
    warmup: int,
    seed: int,
    threads: int,
    progress: _Progress,
    /,
) -> dict[str, Any]: ...
def simd_level() -> str: ...
def simd_levels() -> list[str]: ...
def release_threads() -> None: ...
