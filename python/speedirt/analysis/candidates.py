"""The candidate models of an analysis, and the mean points lost under each."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from speedirt._types import FloatArray, ParameterValues
from speedirt.analysis.findings import Effect
from speedirt.checks.refits import fit_without_warnings
from speedirt.data import Responses
from speedirt.models import GradualChange, Hybrid, Logistic
from speedirt.results import Calibration, Fit
from speedirt.results.fit import Z95
from speedirt.specification import Specification

CORES = "1pl-g", "2pl-g", "3pl"  # guessing can be 0, so these nest the other cores
POSITIONAL_FAMILIES = GradualChange, Hybrid
FIT_ERRORS = ValueError, ArithmeticError, RuntimeError, MemoryError
# A model fits about as well as the best if it meets either of these.
_AIC_MARGIN = 10
_MIN_AIC_GAIN_PROPORTION = 0.8  # of the best model's improvement on the null model
_MAX_LOG_HALF_WIDTH = 20  # prevents overflow


def get_model_label(model: Specification) -> str:
    return f"{type(model).__name__}({model.core!r})"


def get_rank_key(fit: Fit) -> tuple[bool, float]:
    """Order by AIC, with unconverged fits last."""
    return not fit.converged, fit.aic


@dataclass
class CandidateFits:
    """A cache of the fits to one data set and of the errors of failed fits, keyed by model label."""

    data: Responses
    threads: int | None
    fits: dict[str, Fit] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def fit_model(self, model: Specification, coarse: bool = False) -> Fit | None:
        """Fit `model`, replacing any cached fit with its label. Return None on failure."""
        name = get_model_label(model)
        self.fits.pop(name, None)
        self.failures.pop(name, None)
        try:
            self.fits[name] = fit_without_warnings(model, self.data, self.threads, coarse)
        except FIT_ERRORS as error:
            self.failures[name] = str(error) or type(error).__name__
        return self.fits.get(name)

    def _get_or_fit(self, model: Specification) -> Fit | None:
        """Speeded models are fitted at coarse accuracy, since most of them are only compared."""
        if get_model_label(model) in self.fits.keys() | self.failures.keys():
            return self.fits.get(get_model_label(model))
        return self.fit_model(model, coarse=not isinstance(model, Logistic))

    def rank_fits(self, families: Iterable[type[Specification]], cores: Iterable[str] = CORES) -> list[Fit]:
        """Fit each family with each core and a flexible ability density. The best fit is first."""
        fits = (self._get_or_fit(family(core, ability="flexible")) for core in cores for family in families)
        return sorted(filter(None, fits), key=get_rank_key)

    def select_null_fit(self, cores: Iterable[str] = CORES) -> Fit | None:
        return next(iter(self.rank_fits([Logistic], cores)), None)


def compute_item_exposure(calibration: Calibration) -> FloatArray:
    """Return the proportion of examinees to whom each item is presented."""
    forms, items = calibration.design.forms, range(len(calibration.design.items))
    form_proportions = np.reshape(calibration.stratum_proportions, (len(forms), -1)).sum(1)
    is_presented = [np.isin(items, form.items) for form in forms]
    return np.asarray(form_proportions @ is_presented / form_proportions.sum())


def compute_mean_loss(calibration: Calibration) -> float:
    return float(np.nansum(compute_item_exposure(calibration) * calibration.implied_speed_loss))


def estimate_effect(ranked_fits: list[Fit], null_fit: Fit) -> Effect:
    """Estimate the loss under `ranked_fits[0]`, and its range over the fits with a similar AIC."""
    best, exposure_rates = ranked_fits[0], compute_item_exposure(ranked_fits[0])

    def compute_loss(values: ParameterValues) -> FloatArray:
        return np.array([np.nansum(exposure_rates * best.make_native_calibration(values).speed_loss())])

    points, se = best.propagate_uncertainty(compute_loss)[["estimate", "se"]].to_numpy()[0].tolist()
    # The delta-method interval is symmetric on the log scale.
    factor = math.exp(min(Z95 * se / points, _MAX_LOG_HALF_WIDTH)) if points > 0 and se > 0 else math.nan
    margin = max(_AIC_MARGIN, (1 - _MIN_AIC_GAIN_PROPORTION) * (null_fit.aic - best.aic))
    similar = [fit for fit in ranked_fits if fit is best or (fit.converged and fit.aic <= best.aic + margin)]
    losses = [compute_mean_loss(fit) for fit in similar]
    upper = float(np.minimum(points * factor, exposure_rates.sum()))
    labels = tuple(get_model_label(fit.model) for fit in similar)
    return Effect(points, points / factor, upper, min(losses), max(losses), labels)
