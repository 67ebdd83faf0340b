"""A model with known parameters."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Final

import numpy as np
import pandas as pd

from speedirt import _core
from speedirt._bindings import list_parameters, to_native_design
from speedirt._late_binding import resolve_implementation
from speedirt._progress import Progress, open_progress_callback
from speedirt._types import FloatArray, ParameterValues
from speedirt._validation import resolve_seed, to_native_threads, validate_integer
from speedirt.data import Design, Responses
from speedirt.data.readers.base import FilePath
from speedirt.results.alignment import align_responses
from speedirt.results.display import Displayable, ResultSummary
from speedirt.results.what_if import WhatIf
from speedirt.specification import Specification

STANDARD_SCALE = {"theta_mean": 0, "theta_var": 1}


def freeze_values(values: ParameterValues) -> ParameterValues:
    """Make the arrays read-only, and return them in an immutable mapping."""
    for array in values.values():
        array.flags.writeable = False
    return frozendict(values)


class Calibration(Displayable):
    """Known parameters, which score and simulate examinees. `model.at(...)` makes one.

    A `Fit` and a `Posterior` are calibrations too. Their methods use the fitted responses if `data` is None.

    Attributes:
        model: The model.
        design: The items, forms, sections and groups.
        loss_withheld: True for a fit whose responses do not establish its loss to time, and for a calibration
            made from one. `points_lost`, `p_speeded` and `speed_loss` are then NaN, and `problems` says why.
        parameter_values: Read-only arrays by parameter name, with an element for each label.
        statistics: Arrays like `parameter_values` for each known statistic: "se", "lower", "upper" and so on.
        scoring_draws: The posterior draws over which scores are averaged, as draw x label. Otherwise empty.
        error_draws: The draws that represent a fit's estimation error. Otherwise empty.
        stratum_proportions: The proportion of examinees in each form and then group. Empty if all are equal.
        named_items: False if the item names were generated.
        unanswered: The option with which an unscored table is read, or None for the default.

    Examples:
        >>> import speedirt as si
        >>> known = si.Logistic("2pl").at(difficulty=[-1, 0, 1], discrimination=1)
        >>> known.score(known.simulate(5, seed=1))["theta"].shape
        (5,)
    """

    _is_sampled: ClassVar[bool] = False
    _diagnostics: ClassVar[tuple[str, ...]] = ()  # further statistics for `items` and `population`

    def __init__(
        self,
        model: Specification,
        design: Design,
        values: Mapping[str, Any],
        named_items: bool,
        stratum_proportions: Sequence[float] = (),
        *,
        unanswered: str = "wrong",
        statistics: Mapping[str, ParameterValues] = frozendict(),
        scoring_draws: ParameterValues = frozendict(),
        error_draws: ParameterValues = frozendict(),
        loss_withheld: bool = False,
        problems: Sequence[str] = (),
    ) -> None:
        """Validate the parameters.

        Args:
            model, design, named_items, stratum_proportions, unanswered: The attributes.
            statistics, scoring_draws, error_draws, loss_withheld, problems: The attributes.
            values: By parameter name, a sequence with one number or with one for each label.
        """
        self.model: Final = model
        self.design: Final = design
        self.named_items: Final = named_items
        self.stratum_proportions: Final = tuple(stratum_proportions)
        self.unanswered: Final = "model" if design.models_blanks else "skip" if unanswered == "skip" else None
        self.loss_withheld: Final = loss_withheld
        self.parameter_values: Final = freeze_values(self.make_native_calibration(values).values())
        self.statistics: Final = statistics
        self.scoring_draws: Final = freeze_values(scoring_draws)
        self.error_draws: Final = freeze_values(error_draws)
        self._problems: list[str] | Callable[[], list[str]] = list(problems)  # a callable defers the work

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("native_calibration", "parameter_layout")}

    @property
    def problems(self) -> list[str]:
        """Warnings about the estimates and the data, as sentences."""
        if callable(problems := self._problems):
            self._problems = problems = problems()
        return problems

    @property
    def items(self) -> pd.DataFrame:
        """Each item's parameters with their standard errors, and its `speed_loss`."""
        return self.make_item_table(["estimate", "se", *self._diagnostics], speed_loss=self.speed_loss)

    @property
    def item_intervals(self) -> pd.DataFrame:
        """95% intervals of the item parameters, as `difficulty_lower`, `difficulty_upper` and so on."""
        return self.make_item_table(["lower", "upper"])

    @property
    def population(self) -> pd.DataFrame:
        """The population parameters and the common item parameters, with 95% intervals.

        A parameter with several labels has a row for each, as `eta_alpha[group, section]` or `share[class]`.
        """
        statistics = ["estimate", "se", "lower", "upper", *self._diagnostics]
        rows = {}
        for p in self.parameter_layout:
            table = np.column_stack([self.get_statistic(statistic, p) for statistic in statistics])
            if p.common and p.estimated:
                rows[p.name] = table[self.find_common_index(p)]
            elif not p.of_item and (p.estimated or table[0, 0] != STANDARD_SCALE.get(p.name)):
                for label, row in zip(p.labels, table, strict=True):
                    rows[f"{p.name}[{label}]" if label else p.name] = row
        return pd.DataFrame(list(rows.values()), pd.Index(rows, name="parameter"), statistics, dtype=float)

    @cached_property
    def speed_loss(self) -> FloatArray:
        """Each item's expected proportion correct without time pressure, minus that with it."""
        if self.scoring_draws:
            return self.native_calibration.speed_loss()
        return self.make_native_calibration(self.parameter_values).speed_loss()

    @cached_property
    def implied_speed_loss(self) -> FloatArray:
        """The `speed_loss` that the parameters imply, even if `loss_withheld`."""
        if not self.loss_withheld:
            return self.speed_loss
        return self.make_native_calibration(self.parameter_values).with_fit_error({}, False).speed_loss()

    def score(
        self, data: object = None, *, threads: int | None = None, progress: Progress = None
    ) -> pd.DataFrame:
        """Estimate each examinee's traits and loss to time.

        Args:
            data: `Responses`, or a scored array or DataFrame. Items are matched by name, and keep their
                positions unless the data has its own `order`.
            threads, progress: As in `Model.fit`.

        Returns:
            A row for each row of `data`: the traits' posterior means, their posterior standard deviations
                as `_se`, the expected number of items lost to time as `points_lost`, and the probability
                that at least one was lost as `p_speeded`. The last two are NaN if `loss_withheld`. A row
                with no responses is all NaN.

        Raises:
            DataError: If `data` has an item, section or group that the calibration lacks.

        Examples:
            >>> import pandas as pd
            >>> import speedirt as si
            >>> known = si.Logistic("1pl").at(difficulty={"q1": -1, "q2": 1}, theta_var=1)
            >>> known.score(pd.DataFrame({"q1": [0, 1], "q2": [0, 1]}, ["ann", "bob"]))["theta"].idxmax()
            'bob'
        """
        scores, index = self._compute_by_examinee(self.native_calibration.score, data, threads, progress)
        return pd.DataFrame(scores, index, copy=False)

    def class_probabilities(
        self, data: object = None, *, threads: int | None = None, progress: Progress = None
    ) -> pd.DataFrame:
        """Compute the posterior probabilities of the latent classes.

        Args:
            data, threads, progress: As in `score`.

        Returns:
            Examinees x classes. Class 0 is unspeeded.
        """
        table, index = self._compute_by_examinee(
            self.native_calibration.class_probabilities, data, threads, progress
        )
        columns = {int(label) if label.isdigit() else label: values for label, values in table.items()}
        return pd.DataFrame(columns, index).rename_axis(columns="class")

    def plausible_values(
        self,
        data: object = None,
        n: int = 5,
        *,
        seed: int | None = None,
        threads: int | None = None,
        progress: Progress = None,
    ) -> pd.DataFrame:
        """Draw each examinee's traits from their continuous posterior.

        Args:
            data, threads, progress: As in `score`.
            n: The number of draws.
            seed: The random seed.

        Returns:
            A row for each examinee, and a column for each (trait, draw).
        """
        method, draw_count = self.native_calibration.plausible_values, validate_integer("n", n, 1)
        draws, index = self._compute_by_examinee(
            method, data, threads, progress, draw_count, resolve_seed(seed)
        )
        columns = pd.MultiIndex.from_product([list(draws), range(1, n + 1)], names=["trait", "draw"])
        return pd.DataFrame(np.concatenate(list(draws.values())).reshape(len(columns), -1).T, index, columns)

    def person_loglik(
        self, data: object = None, *, threads: int | None = None, progress: Progress = None
    ) -> "pd.Series[float]":
        """Compute each examinee's marginal log-likelihood.

        Args:
            data, threads, progress: As in `score`.

        Returns:
            A value for each row of `data`.
        """
        loglik, index = self._compute_by_examinee(
            self.native_calibration.person_loglik, data, threads, progress
        )
        return pd.Series(loglik, index, name="loglik")

    def simulate(
        self, n: int, *, seed: int | None = None, threads: int | None = None, progress: Progress = None
    ) -> Responses:
        """Simulate new examinees, in the calibration's proportions of forms and groups.

        A posterior uses one of its draws for each seed, as a posterior predictive replicate does.

        Args:
            n: The number of examinees.
            seed: The random seed. One seed gives the same responses at any thread count.
            threads, progress: As in `Model.fit`.

        Returns:
            The responses.

        Examples:
            >>> import speedirt as si
            >>> si.Logistic("1pl").at(difficulty=[-1, 0, 1], theta_var=1).simulate(100, seed=1).codes.shape
            (100, 3)
        """
        return self.simulate_with_traits(n, seed=seed, threads=threads, progress=progress)[0]

    def simulate_with_traits(
        self, n: int, *, seed: int | None = None, threads: int | None = None, progress: Progress = None
    ) -> tuple[Responses, pd.DataFrame]:
        """Simulate new examinees, and keep their true traits.

        Args:
            n, seed, threads, progress: As in `simulate`.

        Returns:
            The responses that `simulate` gives, and a table of examinees x traits.
        """
        options = validate_integer("n", n, 1), resolve_seed(seed), to_native_threads(threads)
        with open_progress_callback(progress) as callback:
            codes, forms, groups, traits = self.native_calibration.simulate(*options, callback)
        return Responses.from_codes(codes.reshape(n, -1), self.design, forms, groups), pd.DataFrame(traits)

    def points_lost_by_group(self) -> pd.DataFrame:
        """Compute the mean number of points that each group loses to time.

        Returns:
            A row for each group: `points_lost` and its `difference` from the first group, each with its
                `_se` and its 95% interval as `_lower` and `_upper`.
        """
        groups, forms = self.design.groups, self.design.forms
        shape = len(forms), len(groups)
        proportions = np.reshape(self.stratum_proportions or np.ones(shape), shape)
        presented = np.array([np.isin(range(len(self.design.items)), form.items) for form in forms])
        exposure = proportions.T @ presented / proportions.sum(0)[:, None]  # group x item
        single_groups = [(proportions * mask).ravel().tolist() for mask in np.eye(len(groups))]

        def compute_losses(values: ParameterValues) -> FloatArray:
            by_item = [self.make_native_calibration(values, group).speed_loss() for group in single_groups]
            loss = np.nansum(exposure * by_item, axis=1) * (np.nan if self.loss_withheld else 1)
            return np.concatenate([loss, loss - loss[0]])

        loss, difference = np.split(self.propagate_uncertainty(compute_losses).to_numpy(copy=True), 2)
        loss[:, 2:] = np.where(loss[:, :1] > 0, np.maximum(loss[:, 2:], 0), loss[:, 2:])
        columns = [a + b for a in ("points_lost", "difference") for b in ("", "_se", "_lower", "_upper")]
        return pd.DataFrame(np.hstack([loss, difference]), pd.Index(groups, name="group"), columns)

    def what_if(
        self,
        *,
        drop: str | Sequence[str] | int | Mapping[str, int] = (),
        time_factor: float | Mapping[str, float] = 1,
        pass_score: float | None = None,
    ) -> WhatIf:
        """Predict the effect of dropping items or adding time, if examinees keep their pace.

        Args:
            drop, time_factor, pass_score: As in `speedirt.checks.what_if`.

        Returns:
            The test's measures now and in the scenario.
        """
        what_if: Callable[..., WhatIf] = resolve_implementation("speedirt.checks:what_if")
        return what_if(self, drop=drop, time_factor=time_factor, pass_score=pass_score)

    def save(self, path: FilePath) -> None:
        """Write one file, which `speedirt.load` opens in this release and every later one.

        The file of a fit or posterior holds the examinees' labels and responses. To share only the
        parameters, save `without_responses()`.

        Args:
            path: The file to write. An existing file is replaced atomically.
        """
        resolve_implementation("speedirt.storage:save")(self, path)

    def summary(self) -> str:
        """Format the result.

        Returns:
            The warnings and the tables, as text.
        """
        return repr(self)

    @cached_property
    def parameter_layout(self) -> list[_core.ParameterInfo]:
        """Each parameter's name, labels and properties."""
        return list_parameters(self.model.to_native(self.design), self.design, self._is_sampled)

    @cached_property
    def native_calibration(self) -> _core.Calibration:
        """The C++ calibration, with `error_draws` and `scoring_draws`."""
        native = self.make_native_calibration(self.parameter_values)
        native = native.with_fit_error(dict(self.error_draws), self.loss_withheld)
        return native.with_draws(dict(self.scoring_draws)) if self.scoring_draws else native

    def make_native_calibration(
        self, values: Mapping[str, Any], proportions: Sequence[float] = ()
    ) -> _core.Calibration:
        """Make a C++ calibration of this model and design at other parameter values.

        Args:
            values: Like `parameter_values`.
            proportions: A replacement for `stratum_proportions`.

        Returns:
            The C++ calibration, with no draws.
        """
        design = to_native_design(self.design, proportions or self.stratum_proportions)
        native = _core.Calibration(self.model.to_native(self.design), self.design.items, dict(values), design)
        return native.with_fit_error({}, self.loss_withheld)

    def align_responses(self, responses: Responses) -> _core.Responses:
        """Match responses to the calibration's items, forms, sections and groups.

        Args:
            responses: The responses.

        Returns:
            The responses as `native_calibration` takes them.
        """
        return align_responses(responses, self.design, self.named_items, self.model.uses_order)

    def get_statistic(self, statistic: str, parameter: _core.ParameterInfo) -> FloatArray:
        """Look up one statistic of one parameter.

        Args:
            statistic: "estimate", or a key of `statistics`.
            parameter: An element of `parameter_layout`.

        Returns:
            A value for each label, which is NaN if the statistic is unknown.
        """
        values = self.statistics.get(statistic, self.parameter_values if statistic == "estimate" else {})
        return values[parameter.name] if parameter.name in values else np.full(len(parameter.labels), np.nan)

    def make_item_table(self, statistics: Sequence[str], **extra_columns: FloatArray) -> pd.DataFrame:
        """Tabulate statistics of the item parameters.

        Args:
            statistics: Their names, as in `get_statistic`.
            **extra_columns: Columns to append.

        Returns:
            A row for each item, with columns such as `difficulty` and `difficulty_se`.
        """
        columns = {
            p.name if statistic == "estimate" else f"{p.name}_{statistic}": self.get_statistic(statistic, p)
            for p in self.parameter_layout
            if p.of_item
            for statistic in statistics
        } | extra_columns
        index = pd.Index(self.design.items, name="item")
        return pd.DataFrame(np.array(list(columns.values())).T, index, list(columns), copy=False)

    def find_common_index(self, parameter: _core.ParameterInfo) -> int:
        """Find an item that has the value of a parameter which the items share.

        Args:
            parameter: An element of `parameter_layout` that is `common`.

        Returns:
            The index of the first item that is not fixed individually, constructed or excluded.
        """
        fixed = (self.model.fixed or {}).get(parameter.name)
        exceptions = {*self.design.constructed, *(fixed if isinstance(fixed, dict) else ())}
        is_common = np.array([item not in exceptions for item in self.design.items])
        return int(np.argmax(is_common & np.isfinite(self.parameter_values[parameter.name])))

    def propagate_uncertainty(self, function: Callable[[ParameterValues], FloatArray]) -> pd.DataFrame:
        """Estimate a function of the parameters: by the delta method in a fit, and over a posterior's draws.

        Args:
            function: Maps values like `parameter_values` to a vector.

        Returns:
            A row for each element: its `estimate`, `se`, and 95% interval as `lower` and `upper`. The last
                three are NaN for known parameters.
        """
        estimate = function(self.parameter_values)
        return pd.DataFrame({"estimate": estimate, "se": np.nan, "lower": np.nan, "upper": np.nan})

    def _resolve_responses(self, data: object) -> Responses:
        if data is None:
            raise ValueError("data is None, and a calibration has no responses. Pass the data to score.")
        if not isinstance(data, Responses):
            return Responses(data, unanswered=self.unanswered)
        if self.design.models_blanks and data.unanswered == "wrong":
            return Responses(data.outcomes, unanswered="model")
        return data

    def _compute_by_examinee(
        self, method: Callable[..., Any], data: object, threads: int | None, progress: Progress, *args: object
    ) -> tuple[Any, pd.Index]:
        """Call a method of a C++ calibration on `data`. Return its result and the row labels."""
        responses = self._resolve_responses(data)
        with open_progress_callback(progress) as callback:
            result = method(self.align_responses(responses), *args, to_native_threads(threads), callback)
        return result, responses.index

    def _make_display_tables(self) -> dict[str, pd.DataFrame]:
        """Make the tables of the summary, without the columns that are constant by construction."""
        estimated = [p.name for p in self.parameter_layout if p.estimated and not p.common]
        items = self.make_item_table(["estimate", "se"], speed_loss=self.speed_loss)
        columns = [column for column in items if str(column).removesuffix("_se") in estimated]
        columns += ["speed_loss"] if items["speed_loss"].abs().max() > 1e-9 else []
        tables = {"Population": self.population, "Items": items[columns]}
        return {title: table.dropna(axis=1, how="all") for title, table in tables.items() if not table.empty}

    def _make_summary(self) -> ResultSummary:
        headline = f"{self.model.name} with known parameters"
        return ResultSummary(headline, self.problems, [], self._make_display_tables())
