"""Wald and likelihood-ratio tests, for the hypotheses under which they are chi-square."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
import pandas as pd
lazy from scipy.special import chdtrc

from speedirt._types import FloatArray, ParameterValues
from speedirt.checks.refits import fit_without_warnings
from speedirt.data.messages import format_list
from speedirt.data.selection import Items, select_names
from speedirt.parameters import list_values, normalize_numbers, order_by_label
from speedirt.results.calibration import Calibration
from speedirt.results.comparison import compare
from speedirt.results.fit import Fit

_BOUNDARY_STEP = 1e-6
_NEGLIGIBLE_LOSS = 1e-4  # in proportion correct
_SCALE_PARAMETERS = {"theta_mean", "theta_var"}  # which a fit fixes or frees only to identify the scale


@dataclass(frozen=True)
class ChiSquareTest:
    """The result of a Wald or likelihood-ratio test.

    Attributes:
        hypothesis: The null hypothesis, in words.
        statistic: The test statistic.
        df: Its degrees of freedom.
        on_boundary: One tested value is at the end of its range, so `p` is from an equal mixture of
            chi-squares with `df` - 1 and `df` degrees of freedom.
    """

    hypothesis: str
    statistic: float
    df: int
    on_boundary: bool = False

    @property
    def p(self) -> float:
        """The p-value."""
        degrees = [self.df - 1, self.df] if self.on_boundary else [self.df]
        return fmean(float(chdtrc(df, self.statistic) if df else self.statistic == 0) for df in degrees)

    def __repr__(self) -> str:
        df = f"{self.df - 1} or {self.df} df (a boundary mixture)" if self.on_boundary else f"{self.df} df"
        return f"{self.hypothesis}: chi-square {self.statistic:.2f} on {df}, p = {self.p:.3g}"


def wald_test(fit: Fit, parameter: str, items: Items = None, *, value: object = None) -> ChiSquareTest:
    """Test whether an item parameter has given values, or is equal for several items.

    A fit with the default priors is first refitted without them.

    Args:
        fit: A converged fit with standard errors.
        parameter: Such as "difficulty", "discrimination" or "guessing".
        items: As in `Responses`. By default those named in `value`, or all whose parameter was estimated.
        value: One number, one for each of `items`, or `{item: value}`, on the fit's ability scale. Without
            it, the hypothesis is that `items` have equal values.

    Returns:
        The Wald statistic, its degrees of freedom and its p-value.

    Raises:
        ValueError: If the statistic would not be chi-square, as at the end of a parameter's range.

    Examples:
        >>> import speedirt as si
        >>> model = si.Logistic("1pl")
        >>> fit = model.fit(model.at(difficulty=[-1, 0, 1] * 4, theta_var=1).simulate(500, seed=1))
        >>> test = si.checks.wald_test(fit, "difficulty", "item1:item3")
        >>> test.df, test.p < 0.001
        (2, True)
    """
    fit = _get_maximum_likelihood_fit(fit)
    layout = {p.name: p for p in fit.parameter_layout if p.of_item and p.estimated}
    if parameter not in layout:
        raise ValueError(
            f"{fit.model.name} estimates no item parameter {parameter!r}, only {format_list(layout)}."
        )
    given = None if value is None else normalize_numbers("value", value)
    covariance = fit.covariance
    if layout[parameter].common:
        if items is not None or given is None or isinstance(given, dict | tuple):
            raise ValueError(f"All items share one {parameter}. Give one value to test, and no items.")
        selected, labels = [fit.design.items[fit.find_common_index(layout[parameter])]], [parameter]
    else:
        if items is None and not isinstance(given, dict):
            selected = [item for item in fit.design.items if f"{parameter}[{item}]" in covariance.index]
        else:
            requested = list(given or ()) if items is None else items
            selected = list(dict.fromkeys(select_names(requested, fit.design.items, "items")))
        labels = [f"{parameter}[{item}]" for item in selected]
    if len(labels) < (minimum := 2 if given is None else 1):
        raise ValueError(f"The test needs at least {minimum} of the items whose {parameter} was estimated.")
    covariance = covariance.reindex(index=labels, columns=labels)
    if missing := [label for label, var in zip(labels, np.diag(covariance), strict=True) if not var > 0]:
        raise ValueError(
            f"There is no standard error for {format_list(missing)}. Fit with standard_errors=True, and test "
            "only items whose value is neither fixed, at a limit nor unidentified."
        )

    indices = [fit.design.items.index(item) for item in selected]
    if given is None:
        contrasts, null = np.diff(np.eye(len(labels)), axis=0), np.zeros(len(labels))
        hypothesis = f"Equal {parameter} for {format_list(selected)}"
    else:
        contrasts = np.eye(len(labels))
        null = np.full(len(labels), order_by_label("value", given, selected, np.nan), float)
        hypothesis = f"The given value of {format_list(labels)}"
        null_values = fit.parameter_values[parameter].copy()
        null_values[indices] = null
        if not np.isfinite(null).all():
            raise ValueError(f"value needs a number for each of {format_list(selected)}.")
        if boundary := _find_boundary_values(fit, {**fit.parameter_values, parameter: null_values}, labels):
            raise ValueError(
                f"The value for {format_list(boundary)} is at or beyond the end of its range, where a Wald "
                "test does not hold. likelihood_ratio_test can test one value at the end, such as guessing 0."
            )
    difference = contrasts @ (fit.parameter_values[parameter][indices] - null)
    statistic = difference @ np.linalg.solve(contrasts @ covariance.to_numpy() @ contrasts.T, difference)
    return ChiSquareTest(hypothesis, float(statistic), len(contrasts))


def likelihood_ratio_test(smaller: Fit, larger: Fit) -> ChiSquareTest:
    """Test a model against a larger one in which it is nested.

    A fit with the default priors is first refitted without them.

    Args:
        smaller: The fit of the restricted model.
        larger: The fit of the larger model to the same responses.

    Returns:
        The likelihood-ratio statistic, its degrees of freedom and its p-value.

    Raises:
        ValueError: If the models are not nested, or the statistic has no known distribution.

    Examples:
        >>> import speedirt as si
        >>> data = si.Logistic("1pl").at(difficulty=[-1, 0, 1] * 4, theta_var=1).simulate(500, seed=1)
        >>> si.checks.likelihood_ratio_test(si.Logistic("1pl").fit(data), si.Logistic("2pl").fit(data)).df
        11
    """
    smaller, larger = _get_maximum_likelihood_fit(smaller), _get_maximum_likelihood_fit(larger)
    compare(smaller, larger)  # raises if the responses differ
    if "sampling" in (smaller.data.weight_kind, larger.data.weight_kind):
        raise ValueError(
            "Under sampling weights the likelihood ratio is not chi-square. Use wald_test, which has the "
            "sandwich covariance."
        )
    has_loss = [np.nanmax(abs(fit.implied_speed_loss)) > _NEGLIGIBLE_LOSS for fit in (smaller, larger)]
    if not all(has_loss) and (any(has_loss) or smaller.model.family != larger.model.family):
        raise ValueError(
            "The speed parameters are not identified when there is no speededness, so this likelihood ratio "
            "is not chi-square. Use speededness_test."
        )
    df = larger.n_parameters - smaller.n_parameters
    if df <= 0:
        raise ValueError(
            f"The first fit has {smaller.n_parameters} parameters and the second {larger.n_parameters}. Pass "
            "first the one with fewer. A fixed value that only sets the ability scale restricts nothing."
        )
    tolerance = max(0.5, 1e-4 * larger.n_examinees)  # a generous bound on the quadrature error
    null = _embed_parameters(smaller, larger, tolerance)
    if null is None:
        raise ValueError(
            f"{smaller.model!r} is not nested in {larger.model!r}: no values of the second's parameters give "
            "the first. Use compare, for AIC and BIC."
        )
    if unidentified := sorted({*smaller.unidentified, *larger.unidentified}):
        raise ValueError(
            f"The data do not determine {format_list(unidentified)}, so the degrees of freedom are unknown. "
            "Fix them in both models, or use a simpler family."
        )
    tested = [label for label in larger.free_parameters if label not in smaller.free_parameters]
    boundary = _find_boundary_values(larger, null, tested)
    if len(boundary) > 1:
        raise ValueError(
            f"The smaller model puts {format_list(boundary)} at the ends of their ranges, so the test is "
            'not chi-square. Test one such value at a time (for guessing, a core with "-g"), or use compare.'
        )
    statistic = smaller.deviance - larger.deviance
    if statistic < -tolerance:
        raise ValueError(
            f"The larger model fits worse, by {-statistic:.1f} in deviance, so its search ended at a local "
            "optimum. Fix its weakly determined parameters in both models."
        )
    hypothesis = f"{smaller.model.name} within {larger.model.name}"
    return ChiSquareTest(hypothesis, max(statistic, 0.0), df, bool(boundary))


def _get_maximum_likelihood_fit(fit: Fit) -> Fit:
    """The tests require maximum likelihood, so a fit with the default priors is refitted without them."""
    if not isinstance(fit, Fit):
        raise ValueError("This test needs the result of model.fit(data). A posterior has intervals instead.")
    if any(prior is not None for given in (fit.model.priors or {}).values() for prior in list_values(given)):
        raise ValueError(
            f"{fit.model.name} was fitted with priors ({'; '.join(fit.priors)}). They move every estimate "
            "from the maximum of the likelihood, which the test requires. Fit it with priors=None."
        )
    if fit.converged and fit.priors:
        model = replace(fit.model, priors=None)
        fit = fit_without_warnings(model, fit.data, None, start=fit.parameter_values)
    if not fit.converged:
        raise ValueError(f"{fit.model.name} did not converge, so it cannot be tested. {fit.problems[0]}")
    return fit


def _embed_parameters(smaller: Fit, larger: Fit, tolerance: float) -> ParameterValues | None:
    """The smaller fit as values of the larger model's parameters, if some give the same likelihood."""
    free = [{label.partition("[")[0] for label in fit.free_parameters} for fit in (smaller, larger)]
    if free[0] - free[1] - _SCALE_PARAMETERS:
        return None
    by_name = smaller.data.named_items and larger.data.named_items
    fixed = larger.model.expand_values(larger.model.get_fixed_values(), larger.design)
    values: dict[str, FloatArray] = {}
    for p in larger.parameter_layout:
        # A parameter that only the larger model has, such as a correlation, has no effect at 0.
        value: FloatArray = smaller.parameter_values.get(p.name, np.zeros(len(p.labels)))
        if p.of_item and by_name and p.name in smaller.parameter_values:
            value = np.asarray(pd.Series(value, smaller.design.items).reindex(p.labels), np.float64)
        values[p.name] = value = value[np.arange(len(p.labels)) % len(value)]  # broadcast over groups
        estimate = larger.parameter_values[p.name]
        is_fixed = ~np.isnan(np.broadcast_to(fixed.get(p.name, np.nan), value.shape))
        is_fixed |= np.isin(p.labels, larger.design.constructed) & (estimate == 0)
        tied = value[~is_fixed & (estimate == estimate[larger.find_common_index(p)])] if p.common else []
        if len(np.unique(tied)) > 1 or (value[is_fixed] != estimate[is_fixed]).any():
            return None
    try:
        embedded = Calibration(larger.model, larger.design, values, larger.named_items)
        logliks = embedded.person_loglik(larger.data, threads=1, progress=False)
    except ValueError:
        return None
    loglik = np.nansum(logliks.to_numpy() * (1 if larger.data.weights is None else larger.data.weights))
    return values if 2 * abs(loglik - smaller.loglik) < tolerance else None


def _find_boundary_values(fit: Fit, values: ParameterValues, labels: Iterable[str]) -> list[str]:
    """Return the `labels` whose entry in `values` is on the boundary of its range."""
    layout = {p.name: p for p in fit.parameter_layout}
    boundary = []
    for label in labels:
        name, _, suffix = label.partition("[")
        p = layout[name]
        step = np.zeros(len(p.labels))
        step[fit.find_common_index(p) if p.common else p.labels.index(suffix[:-1])] = _BOUNDARY_STEP
        try:
            for sign in (-1, 1):
                fit.make_native_calibration({**values, name: values[name] + sign * step})
        except ValueError:
            boundary.append(label)
    return boundary
