"""The immutable description of a model, and its conversion for the C++ library."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, MISSING, astuple, dataclass, field, fields
from functools import lru_cache
from typing import Any, ClassVar

from speedirt import _core
from speedirt._bindings import list_parameters
from speedirt.data import Design
from speedirt.data.table import make_item_names
from speedirt.parameters import list_values, normalize_numbers, normalize_values, order_by_label
from speedirt.priors import Prior


@dataclass(frozen=True, repr=False)
class Specification:
    """An immutable description of a model.

    Args:
        core: The item response function: "1pl" (or "rasch"), "1pl-g", "2pl", "2pl-g" or "3pl". With "-g",
            all items have one guessing parameter.
        fixed: Known values by parameter name: one value, or `{item: value}`. A population parameter
            takes `{group or section: value}`.
        priors: Priors by parameter name, in the same forms. A prior of None is flat, and `priors=None`
            also removes the default priors.
        ability: "normal", or "flexible" for a smooth density that can be skewed or bimodal.
        shared_speed: Whether all groups have the same speed distribution.
    """

    family: ClassVar[str]  # the name in C++ and on the command line
    uses_order: ClassVar[bool] = False
    has_classes: ClassVar[bool] = False
    has_mixture_test: ClassVar[bool] = False  # the null likelihood ratio is close to a chi-square mixture

    core: str
    _: KW_ONLY
    fixed: Mapping[str, Any] | None = None
    priors: Mapping[str, Any] | None = field(default_factory=dict)
    ability: str = "normal"
    shared_speed: bool = False

    def __post_init__(self) -> None:
        for name in ("fixed", "priors"):
            if not isinstance(getattr(self, name), Mapping | None):
                raise ValueError(f'{name} must map parameter names to values, as in {{"guessing": ...}}.')
        fixed = frozendict({k: normalize_numbers(k, value) for k, value in (self.fixed or {}).items()})
        priors = {name: _normalize_priors(name, value) for name, value in (self.priors or {}).items()}
        vars(self).update(core=str(self.core).lower(), fixed=fixed)
        vars(self).update(priors=None if self.priors is None else frozendict(priors))
        for option in fields(self):
            if isinstance(option.default, bool) and (flag := getattr(self, option.name)) not in (True, False):
                raise ValueError(f"{option.name} is {flag!r}. Give True or False.")
        # The C++ library validates the options, and each fixed value, on a placeholder for the data.
        models_blanks = any(name.startswith("omit") for name in fixed)
        design = make_placeholder_design(max(2, *self.get_native_options().values()), models_blanks)
        for name, values in [("difficulty", 0.0), *self.get_fixed_values().items()]:
            for value in set(list_values(values)):
                list_parameters(self._make_native({name: [value]}, {}), design, False)

    @property
    def name(self) -> str:
        """The constructor call, without `fixed` and `priors`."""
        return self._format_call("fixed", "priors")

    def __repr__(self) -> str:
        return self._format_call()

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(self.name)

    def _format_call(self, *omitted: str) -> str:
        arguments = []
        for option in fields(self):
            value = getattr(self, option.name)
            value = dict(value) if isinstance(value, frozendict) else value
            default = {} if option.default is MISSING or option.name == "fixed" else option.default
            if option.name == "core":
                arguments += [repr(value)] if option.init else []
            elif value != default and option.name not in omitted:
                arguments.append(f"{option.name}={value!r}")
        return f"{type(self).__name__}({', '.join(arguments)})"

    def example(self, items: int) -> dict[str, Any]:
        """Give the parameters of a moderately speeded section, for `speedirt simulate`.

        Args:
            items: The number of items in the section.

        Returns:
            Values by parameter name.
        """
        return {}

    def get_native_options(self) -> dict[str, int]:
        """Validate the family's options.

        Returns:
            Their values, by their names in C++.
        """
        if self.ability not in ("normal", "flexible"):
            raise ValueError(f'ability is {self.ability!r}. Give "normal" or "flexible".')
        return {"shared_speed": bool(self.shared_speed), "flexible": self.ability == "flexible"}

    def get_fixed_values(self) -> dict[str, Any]:
        """Collect the fixed values.

        Returns:
            `fixed`, and any value that an option of the family fixes.
        """
        return dict(self.fixed or {})

    def get_layout(self, design: Design, sampled: bool = False) -> dict[str, _core.ParameterInfo]:
        """Describe the parameters of the model, ignoring `fixed`.

        Args:
            design: The items, sections and groups.
            sampled: Whether to include the hyperparameters that only the samplers have.

        Returns:
            Each parameter's labels and properties, by name.
        """
        unfixed = _core.Model(self.family, self.core, {}, {}, True, self.get_native_options())
        return {p.name: p for p in list_parameters(unfixed, design, sampled)}

    def expand_values(self, values: Mapping[str, Any], design: Design) -> dict[str, list[float]]:
        """Put parameter values in the order of their labels.

        Args:
            values: By parameter name: a number, a tuple, or a dict by label.
            design: The items, sections and groups.

        Returns:
            By name, a list with one number, or with one for each label. NaN means unspecified.
        """
        layout = self.get_layout(design, sampled=True) if values else {}
        # An unknown name is passed on, for the C++ library to report.
        return {
            name: order_by_label(name, value, layout[name].labels, math.nan) if name in layout else [math.nan]
            for name, value in values.items()
        }

    def to_native(self, design: Design) -> _core.Model:
        """Convert the model for the C++ library.

        Args:
            design: The design whose labels `fixed` and `priors` use.

        Returns:
            The C++ model.
        """
        layout = self.get_layout(design, sampled=True) if self.priors else {}
        priors: dict[str, list[_core.Prior]] = {name: [] for name in self.priors or ()}
        for name, value in (self.priors or {}).items():
            if name in layout:
                ordered = order_by_label(f"The prior on {name}", value, layout[name].labels, "default")
                priors[name] = list(map(_to_native_prior, ordered))
        return self._make_native(self.expand_values(self.get_fixed_values(), design), priors)

    def _make_native(
        self, fixed: dict[str, list[float]], priors: dict[str, list[_core.Prior]]
    ) -> _core.Model:
        options = self.get_native_options()
        return _core.Model(self.family, self.core, fixed, priors, self.priors is not None, options)


@lru_cache(maxsize=16)
def make_placeholder_design(item_count: int, models_blanks: bool = False) -> Design:
    """Make the design with one form, one section and one group."""
    return Design.of(make_item_names(item_count), unanswered="model" if models_blanks else None)


def _normalize_priors(name: str, value: object) -> Any:
    priors = normalize_values(name, value)
    if not all(isinstance(prior, Prior | None) for prior in list_values(priors)):
        raise ValueError(f"The prior on {name} is {value!r}. Give one such as speedirt.Beta(5, 17), or None.")
    return priors


def _to_native_prior(prior: Prior | str | None) -> _core.Prior:
    if isinstance(prior, Prior):
        return _core.Prior(type(prior).__name__.lower(), *astuple(prior))
    return _core.Prior(prior or "flat", 0, 0)
