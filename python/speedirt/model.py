"""The methods of every model: fitting, sampling, and setting known parameters."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

from speedirt import _core
from speedirt._bindings import DEFAULT_ACCURACY, DEFAULT_MAX_ITERATIONS, to_native_responses
from speedirt._progress import Progress, open_progress_callback
from speedirt._validation import resolve_seed, to_native_threads, validate_integer
from speedirt.data import Design, as_responses
from speedirt.errors import ConvergenceWarning
from speedirt.parameters import infer_item_names, normalize_numbers
from speedirt.results import Calibration, Fit, Posterior
from speedirt.results.anchor_drift import add_anchor_drift, make_unanchored_model
from speedirt.specification import Specification, make_placeholder_design


class Model(Specification):
    """The base class of the model families. It takes the arguments of `Specification`."""

    def fit(
        self,
        data: object,
        *,
        standard_errors: bool = True,
        accuracy: float = DEFAULT_ACCURACY,
        max_iterations: int = DEFAULT_MAX_ITERATIONS,
        restarts: int | None = None,
        start: Mapping[str, Any] | None = None,
        threads: int | None = None,
        progress: Progress = None,
    ) -> Fit:
        """Find the posterior mode, or with `priors=None` the marginal maximum-likelihood estimate.

        A fit that does not converge is returned with a `ConvergenceWarning`.

        Args:
            data: `Responses`, or a scored array or DataFrame of examinees x items.
            standard_errors: Whether to compute them. The test of the anchors for drift needs them.
            accuracy: The tolerance for the error in the deviance. Above 5,000 examinees it is scaled in
                proportion to their number. Smaller values take longer.
            max_iterations: The limit for each start, on each quadrature rule.
            restarts: The number of random starts to add to the default ones. By default 12 if no speed
                parameter has a prior, and otherwise 0.
            start: Starting values by parameter name, as `at` takes them. They replace the default starts.
            threads: The number of threads; all cores by default. Results do not depend on it.
            progress: None for a bar on a terminal, True, False, or a function of (stage, fraction complete).

        Returns:
            The estimates, with their standard errors and convergence diagnostics.

        Raises:
            DataError: If `data` cannot be scored, or lacks a label that the model names.

        Examples:
            >>> import speedirt as si
            >>> truth = si.Logistic("2pl").at(difficulty=[-1, -0.5, 0, 0.5, 1], discrimination=1.5)
            >>> fit = si.Logistic("2pl").fit(truth.simulate(1000, seed=1))
            >>> fit.converged, fit.n_parameters
            (True, 10)
        """
        responses = as_responses(data)
        options = (
            bool(standard_errors),
            float(accuracy),
            validate_integer("max_iterations", max_iterations, 1),
            -1 if restarts is None else validate_integer("restarts", restarts, 0, 10**5),
        )
        if not isinstance(start, Mapping | None):
            raise ValueError('start must map parameter names to values, as in {"eta_alpha": 2}.')
        start = {name: normalize_numbers(name, value) for name, value in (start or {}).items()}
        start_values, thread_count = self.expand_values(start, responses.design), to_native_threads(threads)
        with open_progress_callback(progress) as callback:

            def fit_model(model: Specification) -> Fit:
                native, native_data = model.to_native(responses.design), to_native_responses(responses)
                result = _core.fit(native, native_data, *options, start_values, thread_count, callback)
                return Fit(model, responses, result, thread_count)

            fit = fit_model(self)
            if standard_errors and (unanchored := make_unanchored_model(fit)) is not None:
                add_anchor_drift(fit, fit_model(unanchored))
        return _warn_if_not_converged(fit)

    def sample(
        self,
        data: object,
        *,
        sampler: str = "nuts",
        chains: int = 4,
        draws: int | None = None,
        warmup: int | None = None,
        max_draws: int = 20_000,
        seed: int | None = None,
        threads: int | None = None,
        progress: Progress = None,
    ) -> Posterior:
        """Draw from the posterior by MCMC. docs/models.md has the default priors.

        Chains that have not mixed are returned with a `ConvergenceWarning`.

        Args:
            data: `Responses`, or a scored array or DataFrame of examinees x items.
            sampler: "nuts", which integrates the examinees' traits out, or "gibbs".
            chains: The number of chains.
            draws: The number of draws per chain. By default, sampling continues until R-hat is at most 1.01
                and the bulk effective sample size is at least 400 for every parameter.
            warmup: The number of draws per chain that tune the sampler and are discarded.
            max_draws: The limit per chain if `draws` is None.
            seed: The random seed. One seed gives the same draws at any thread count.
            threads, progress: As in `fit`.

        Returns:
            The draws, with their summaries and convergence diagnostics.

        Examples:
            >>> import speedirt as si
            >>> data = si.Logistic("1pl").at(difficulty=[-1, 0, 1], theta_var=1).simulate(200, seed=1)
            >>> posterior = si.Logistic("1pl").sample(data, seed=1)
            >>> posterior.converged, posterior.n_chains
            (True, 4)
        """
        responses, seed = as_responses(data), resolve_seed(seed)
        options = (
            validate_integer("chains", chains, 1, 256),
            0 if draws is None else validate_integer("draws", draws, 1, 10**7),
            validate_integer("max_draws", max_draws, 4, 10**7),
            -1 if warmup is None else validate_integer("warmup", warmup, 0, 10**5),
        )
        inputs = self.to_native(responses.design), to_native_responses(responses)
        with open_progress_callback(progress) as callback:
            result = _core.sample(*inputs, str(sampler), *options, seed, to_native_threads(threads), callback)
        return _warn_if_not_converged(Posterior(self, responses, result, sampler, seed))

    def at(self, design: Design | None = None, **parameters: Any) -> Calibration:
        """Set the parameters to known values.

        Args:
            design: The forms, sections and groups, from `Design.of` or `Responses.design`. By default there
                is one of each, and the item parameters determine the items.
            **parameters: The values. An item parameter takes one value, a list or `{item: value}`. A
                population parameter takes one value or `{group or section: value}`.

        Returns:
            A calibration, which scores and simulates examinees.

        Raises:
            ValueError: If a parameter is unknown, missing or out of range.

        Examples:
            >>> import speedirt as si
            >>> known = si.Logistic("2pl").at(difficulty={"q1": -1, "q2": 1}, discrimination=1.2)
            >>> known.items["discrimination"].to_dict()
            {'q1': 1.2, 'q2': 1.2}
        """
        values = {name: normalize_numbers(name, value) for name, value in parameters.items()}
        named_items = True
        if design is None:
            known = self.get_fixed_values() | values
            min_length = max(2, *self.get_native_options().values())
            layout = self.get_layout(make_placeholder_design(min_length, "omit" in known))
            item_values = [v for k, v in known.items() if k in layout and layout[k].of_item]
            items, named_items = infer_item_names(item_values)
            design = Design.of(items, unanswered="model" if "omit" in known else None)
        elif not isinstance(design, Design):
            raise ValueError("Give the parameters by name, as in at(difficulty=[-1, 0, 1]).")
        model = self._infer_options(values, design)
        return Calibration(model, design, model.expand_values(values, design), named_items)

    def _infer_options(self, values: dict[str, Any], design: Design) -> Self:
        """Return this model with any option that the parameter `values` imply."""
        return self


def _warn_if_not_converged[T: (Fit, Posterior)](result: T) -> T:
    if not result.converged:
        message = f"{result.model.name} did not converge. {result.problems[0]}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return result
