"""Running a study."""

import hashlib
import inspect
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor, Future
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import Any

from speedirt._bindings import to_native_values
from speedirt._progress import Progress, open_progress_callback
from speedirt._validation import resolve_seed, validate_integer
from speedirt._version import __version__
from speedirt.data import Design
from speedirt.data.messages import format_list
from speedirt.data.readers.base import FilePath
from speedirt.data.tokens import find_duplicates
from speedirt.model import Model
from speedirt.parallel import map_as_completed
from speedirt.results import Calibration
from speedirt.results.estimate import Estimate
from speedirt.storage.migration import restore_original_priors
from speedirt.studies.checkpoint import open_checkpoint
from speedirt.studies.pairing import make_pairing
from speedirt.studies.replication import RunKey, RunResult, StudySettings, run_replication
from speedirt.studies.result import Study, make_study

_FIRST_RELEASE = "0.1.0"


def study(
    truths: Mapping[str, Calibration] | Iterable[Calibration] | Calibration,
    examinees: Iterable[int] | int,
    models: Mapping[str, Model] | Iterable[Model] | Model,
    *,
    replications: int = 100,
    method: str = "fit",
    options: Mapping[str, Any] | None = None,
    abilities: bool = False,
    seed: int | None = None,
    checkpoint: FilePath | None = None,
    executor: Executor | None = None,
    threads: int | None = None,
    progress: Progress = None,
) -> Study:
    """Fit every model to data simulated from every truth, at every sample size, many times.

    Args:
        truths: The generating models by name, from `model.at(...)`. A fit or posterior gives its estimates.
        examinees: The sample sizes.
        models: The models to fit, by name.
        replications: The number of data sets for each generating model and sample size.
        method: "fit" or "sample".
        options: Arguments of that method, such as `{"sampler": "gibbs"}`.
        abilities: Whether to score the examinees too, and compare the scores with their true traits.
        seed: With a truth's name, the sample size and the replication's number, it determines the data. By
            default the checkpoint's, or a random one.
        checkpoint: A file that stores the completed runs. The same call resumes from it.
        executor: Any `concurrent.futures` executor. Results do not depend on it.
        threads: Without an executor, the number of concurrent runs. All cores by default.
        progress: As in `Model.fit`.

    Returns:
        Every run's estimates, with tables of bias, RMSE, coverage and model selection.

    Raises:
        DataError: If `checkpoint` is damaged or belongs to a different study.

    Examples:
        >>> import speedirt as si
        >>> truth = si.Logistic("1pl").at(difficulty=[-1, 0, 1], theta_var=1)
        >>> result = si.study(truth, 300, si.Logistic("1pl"), replications=5, seed=1)
        >>> result.by_kind[["kind", "replications"]].to_numpy().tolist()
        [['difficulty', 5], ['theta_var', 5]]
    """
    truths = {k: _keep_point_estimates(v) for k, v in _name_arguments("truths", truths, Calibration).items()}
    fitted = _name_arguments("models", models, Model)
    if isinstance(examinees, str) or not isinstance(examinees, Iterable):
        examinees = [examinees]
    sizes = [*dict.fromkeys(validate_integer("examinees", size, 1) for size in examinees)]
    if not sizes:
        raise ValueError("examinees is empty. Give at least one sample size.")
    numbers = range(1, validate_integer("replications", replications, 1) + 1)
    options = _validate_options(method, options or {})
    is_sampled = method == "sample"
    pairings = {(t, m): make_pairing(truths[t], fitted[m], is_sampled) for t in truths for m in fitted}
    keys = [RunKey(t, n, m, r) for t in truths for n in sizes for m in fitted for r in numbers]

    with open_checkpoint(checkpoint) as store, open_progress_callback(progress) as callback:
        stored_settings = store.read_definitions("setting")
        if seed is None and "seed" in stored_settings:
            seed = int(stored_settings["seed"])
        version, descriptions = __version__, {name: repr(model) for name, model in fitted.items()}
        if stored_settings.get("speedirt version") == repr(_FIRST_RELEASE):
            version = _FIRST_RELEASE
        if version == _FIRST_RELEASE and not is_sampled:
            # The study resumes under that release's priors, so that no condition mixes two estimators.
            for key, p in pairings.items():
                pairings[key] = replace(p, model=restore_original_priors(p.model, p.truth.design))
            stored, design = store.read_definitions("fitted model"), next(iter(truths.values())).design
            descriptions |= {k: v for k, v in stored.items() if _was_flat_default(fitted.get(k), design, v)}
        settings = StudySettings(resolve_seed(seed), method, options, bool(abilities))
        setting_values = vars(settings) | {"speedirt version": version}
        definitions = {
            "setting": {name: repr(value) for name, value in setting_values.items()},
            "generating model": {name: _compute_fingerprint(truth) for name, truth in truths.items()},
            "fitted model": descriptions,
        }
        store.register_definitions(definitions)
        results = store.read_results()
        # All conditions advance together, so that the progress bar advances uniformly.
        missing = sorted((key for key in keys if key not in results), key=lambda key: key.replication)
        tasks = ((key, pairings[key.truth, key.model], settings) for key in missing)
        done_count = len(keys) - len(missing)
        with closing(map_as_completed(run_replication, tasks, executor, threads)) as batches:
            for batch in chain([[]], batches):  # the empty batch reports the initial progress
                completed = {task[0]: _get_run_result(future) for task, future in batch}
                if checkpoint is not None:
                    store.write_results(completed)
                results |= completed
                done_count += len(completed)
                if callback:
                    callback("replicating", done_count / len(keys))
    result = make_study({key: results[key] for key in keys}, pairings, settings)
    if result.runs["failed"].any():
        warnings.warn(result.problems[0], RuntimeWarning, stacklevel=2)
    return result


def _was_flat_default(model: Model | None, design: Design, description: str) -> bool:
    """Test whether 0.1.0 wrote `description` for what is now `model`, with `priors=None` added."""
    if model is None:
        return False
    default = replace(model, priors={})
    return description == repr(default) and restore_original_priors(default, design) == model


def _get_run_result(future: Future[RunResult]) -> RunResult:
    try:
        return future.result()
    except Exception as error:
        return RunResult(error=f"{type(error).__name__}: {error}")


def _name_arguments[T: (Calibration, Model)](argument: str, value: object, cls: type[T]) -> dict[str, T]:
    elements = value.values() if isinstance(value, Mapping) else value
    values: list[Any] = list(elements) if isinstance(elements, Iterable) else [value]
    if not values or not all(isinstance(element, cls) for element in values):
        example = "Logistic().at(...)" if cls is Calibration else "Logistic()"
        raise ValueError(f'Give {argument} by name, as in {{"baseline": {example}}}.')
    default_names = ((v.model if isinstance(v, Calibration) else v).name for v in values)
    names = list(map(str, value) if isinstance(value, Mapping) else default_names)
    if duplicates := find_duplicates(names):
        raise ValueError(f"Two of the {argument} are called {format_list(duplicates)}. Name each, in a dict.")
    return dict(zip(names, values, strict=True))


def _keep_point_estimates(truth: Calibration) -> Calibration:
    """Drop a fit's data, which workers do not need, and a posterior's draws, which would vary the truth."""
    if not isinstance(truth, Estimate) and not truth.scoring_draws:
        return truth
    values, proportions = truth.parameter_values, truth.stratum_proportions
    return Calibration(truth.model, truth.design, values, truth.named_items, proportions)


def _compute_fingerprint(truth: Calibration) -> str:
    values = sorted(to_native_values(truth.parameter_values).items())
    identity = truth.model.name, truth.design, values, truth.stratum_proportions
    return hashlib.sha256(repr(identity).encode()).hexdigest()


def _validate_options(method: str, options: Mapping[str, Any]) -> dict[str, Any]:
    if method not in ("fit", "sample"):
        raise ValueError(f'method is {method!r}. Give "fit" or "sample".')
    reserved = "self", "data", "seed", "threads", "progress"
    allowed = [name for name in inspect.signature(getattr(Model, method)).parameters if name not in reserved]
    if unknown := [name for name in options if name not in allowed]:
        raise ValueError(
            f"options has {format_list(unknown)}. With {method}, it can have {format_list(allowed)}."
        )
    return dict(sorted(options.items()))
