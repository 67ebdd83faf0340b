"""The likelihood-ratio statistic of speeded models: observed, in shuffled orders, and on simulated data."""

from dataclasses import dataclass, replace

import numpy as np

from speedirt import _core
from speedirt._bindings import DEFAULT_ACCURACY, DEFAULT_MAX_ITERATIONS, to_native_responses, to_native_values
from speedirt._types import ParameterValues
from speedirt._validation import to_native_threads
from speedirt.data import Form, Responses, Section
from speedirt.results import Calibration, Fit
from speedirt.specification import Specification

_COARSE_ACCURACY = 1.0


def fit_without_warnings(
    model: Specification,
    data: Responses,
    threads: int | None,
    coarse: bool = False,
    start: ParameterValues | None = None,
) -> Fit:
    """Fit with no warnings and, like the refits that it is compared with, no random restarts.

    A `coarse` fit has a lower accuracy and no standard errors, which suffices to compare models.
    """
    accuracy = _COARSE_ACCURACY if coarse else DEFAULT_ACCURACY
    native, responses = model.to_native(data.design), to_native_responses(data)
    options = not coarse, accuracy, DEFAULT_MAX_ITERATIONS, 0, to_native_values(start or {})
    return Fit(model, data, _core.fit(native, responses, *options, to_native_threads(threads), None))


@dataclass(frozen=True)
class LikelihoodRatioRefitter:
    """The `compute_` methods return the maximum statistic of `models` against the unspeeded fit `plain`.

    The models have the item type of `plain`. Their fits start from it, and use the coarse quadrature rule.
    """

    models: tuple[Specification, ...]
    plain: Fit
    data: Responses

    def _compute_statistic(self, responses: _core.Responses, threads: int = 1) -> float:
        start = to_native_values(self.plain.parameter_values)
        return max(
            _core.speed_gain(m.to_native(self.data.design), responses, start, threads) for m in self.models
        )

    def compute_observed(self, threads: int) -> float:
        """Use the observed responses."""
        return self._compute_statistic(to_native_responses(self.data), threads)

    def compute_shuffled(self, seed: int) -> float:
        """Permute the items of each section of each form."""
        rng, design = np.random.default_rng(seed), self.data.design

        def shuffle_items(section: Section) -> Section:
            return replace(section, items=tuple(rng.permutation(section.items).tolist()))

        forms = tuple(Form(form.name, tuple(map(shuffle_items, form.sections))) for form in design.forms)
        return self._compute_statistic(to_native_responses(self.data, replace(design, forms=forms)))

    def compute_simulated(self, seed: int, truth: Calibration | None = None) -> float:
        """Use a replicate of the data from `truth`, or by default from `plain`."""
        native = (truth or self.plain).native_calibration
        cells = native.replicate(to_native_responses(self.data), seed, 1, None)[0]
        return self._compute_statistic(to_native_responses(self.data, cells=cells))

    def subsample_rows(self, max_rows: int, seed: int) -> LikelihoodRatioRefitter:
        """Expand frequency weights to rows, for simulation, and keep about `max_rows` of them at most."""
        data, rng = self.data, np.random.default_rng(seed)
        counts = (~data.absent).astype(np.int64)
        if data.weights is not None:
            counts *= data.weights.astype(np.int64) if data.weight_kind == "frequency" else data.weights > 0
        if counts.sum() > max_rows:
            # Systematic sampling in order of group and form, so that each keeps its proportion.
            order = np.lexsort((rng.random(len(counts)), data.form_of, data.group_of))
            points = (np.arange(max_rows) + 0.5) * counts.sum() / max_rows
            rows = order[np.searchsorted(counts[order].cumsum(), points)]
            rows = np.append(rows, [np.argmax(counts * (data.group_of == g)) for g in set(data.group_of)])
        else:
            rows = np.repeat(np.arange(len(counts)), counts)
        metadata = data.metadata.take(rows)
        if data.weight_kind == "frequency":
            metadata = replace(metadata, weights=None, weight_kind=None)
        statuses = data.statuses.take(rows, axis=1)
        return replace(self, data=Responses.from_statuses(statuses, data.design, metadata, data.unanswered))
