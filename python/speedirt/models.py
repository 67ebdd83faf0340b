"""The model families. docs/models.md has their formulas."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

from speedirt._validation import validate_integer
from speedirt.data import Design
from speedirt.model import Model


@dataclass(frozen=True, repr=False, eq=False)
class Logistic(Model):
    """The unspeeded logistic model.

    Args:
        core: The item response function, as in `Specification`.

    Examples:
        >>> import speedirt as si
        >>> si.Logistic("3pl", fixed={"guessing": 0.25}).name
        "Logistic('3pl')"
    """

    family = "logistic"

    core: str = "2pl"


@dataclass(frozen=True, repr=False, eq=False)
class GradualChange(Model):
    """After a change point eta, guessing replaces solving at a rate lambda. Both vary by examinee.

    Args:
        core: The item response function, as in `Specification`.
        correlated: Whether a Gaussian copula joins theta, eta and lambda.
        direction: "speededness", or "learning", in which solving replaces guessing.

    Examples:
        >>> import speedirt as si
        >>> speed = {"eta_alpha": 3, "eta_beta": 2, "log_rate_mean": 0, "log_rate_var": 1}
        >>> known = si.GradualChange("1pl").at(difficulty=[0] * 10, theta_var=1, **speed)
        >>> known.items["speed_loss"].is_monotonic_increasing
        True
    """

    family = "gradual"
    uses_order = has_mixture_test = True

    core: str = "2pl-g"
    _: KW_ONLY
    correlated: bool = False
    direction: str = "speededness"

    def get_native_options(self) -> dict[str, int]:
        if self.direction not in ("speededness", "learning"):
            raise ValueError(f'direction is {self.direction!r}. Give "speededness" or "learning".')
        options = {"correlated": bool(self.correlated), "learning": self.direction == "learning"}
        return super().get_native_options() | options

    def example(self, items: int) -> dict[str, Any]:
        correlations = {"theta_eta_corr": 0.4, "theta_rate_corr": -0.3, "eta_rate_corr": 0}
        return {"eta_alpha": 9, "eta_beta": 2, "log_rate_mean": 0, "log_rate_var": 1} | correlations


@dataclass(frozen=True, repr=False, eq=False)
class HarderLater(Model):
    """Items harder than an examinee's threshold tau are postponed, and may never be attempted.

    Args:
        core: The item response function, as in `Specification`.
        person_rate: Whether each examinee has a lognormal rate instead of the common one.

    Examples:
        >>> import speedirt as si
        >>> speed = {"rate": 1, "tau_mean": 0, "tau_var": 0.5, "theta_tau_corr": 0.8}
        >>> known = si.HarderLater("2pl").at(difficulty=[-2, 1, -1], discrimination=1, **speed)
        >>> known.items["speed_loss"].idxmax()
        'item2'
    """

    family = "harder-later"

    core: str = "3pl"
    _: KW_ONLY
    person_rate: bool = False

    def get_native_options(self) -> dict[str, int]:
        return super().get_native_options() | {"person_rate": bool(self.person_rate)}

    def example(self, items: int) -> dict[str, Any]:
        rates = {"rate": 1, "log_rate_mean": 0, "log_rate_var": 0.5}
        difficulty = [round(4 * (k + 0.5) / items - 2, 3) for k in range(items)]
        return {"difficulty": difficulty, "tau_mean": 0.2, "tau_var": 0.5, "theta_tau_corr": 0.8} | rates


@dataclass(frozen=True, repr=False, eq=False)
class Hybrid(Model):
    """Latent class m attempts all but the last m items, and guesses on those.

    Args:
        core: The item response function, as in `Specification`.
        classes: The number of classes, including the unspeeded class 0. Half the test's length by default.
        chance: The probability of a correct guess: "common", "item" for one per item, or a known value.
        correlated: Whether mean ability varies with the switch point.

    Examples:
        >>> import speedirt as si
        >>> known = si.Hybrid("1pl", chance=0.25).at(difficulty=[0] * 6, theta_var=1, share=[0.8, 0.1, 0.1])
        >>> known.class_probabilities(known.simulate(4, seed=1)).shape
        (4, 3)
    """

    family = "hybrid"
    uses_order = has_classes = has_mixture_test = True

    core: str = "2pl"
    _: KW_ONLY
    classes: int | None = None
    chance: str | float = "common"
    correlated: bool = False

    def get_native_options(self) -> dict[str, int]:
        is_probability = isinstance(self.chance, numbers.Real) and 0 <= float(self.chance) < 1
        if self.chance not in ("common", "item") and not is_probability:
            raise ValueError(f'chance is {self.chance!r}. Give "common", "item" or a probability.')
        return super().get_native_options() | {
            "classes": 0 if self.classes is None else validate_integer("classes", self.classes, 1, 3000),
            "chance_by_item": self.chance == "item",
            "correlated": bool(self.correlated),
        }

    def get_fixed_values(self) -> dict[str, Any]:
        return ({} if isinstance(self.chance, str) else {"chance": self.chance}) | super().get_fixed_values()

    def _infer_options(self, values: dict[str, Any], design: Design) -> Self:
        if self.classes is None and isinstance(share := values.get("share"), tuple | dict):
            has_one_population = len(design.groups) == len(design.sections) == 1
            if has_one_population or (isinstance(share, tuple) and math.isclose(sum(share), 1, abs_tol=1e-6)):
                return replace(self, classes=len(share))
        return self

    def expand_values(self, values: Mapping[str, Any], design: Design) -> dict[str, list[float]]:
        # One list of mixing weights applies to every group and section.
        if isinstance(share := values.get("share"), tuple) and len(share) == self.classes:
            values = {**values, "share": share * (len(self.get_layout(design)["share"].labels) // len(share))}
        return super().expand_values(values, design)

    def example(self, items: int) -> dict[str, Any]:
        classes = self.classes or max(1, items // 2)
        share = [0.7, *[0.3 / (classes - 1)] * (classes - 1)] if classes > 1 else [1]
        chance = 0.2 if isinstance(self.chance, str) else self.chance
        return {"share": share, "chance": chance, "switch_slope": -1}


@dataclass(frozen=True, repr=False, eq=False)
class MixtureRasch(Model):
    """A two-class Rasch model. In the speeded class, the items from `first_speeded` on are at least as hard.

    Args:
        first_speeded: A position in each section. By default, the start of its last quarter.

    Examples:
        >>> import speedirt as si
        >>> si.MixtureRasch(first_speeded=31)
        MixtureRasch(first_speeded=31)
    """

    family = "mixture-rasch"
    uses_order = has_classes = True

    core: str = field(default="1pl", init=False)
    _: KW_ONLY
    first_speeded: int | None = None

    def get_native_options(self) -> dict[str, int]:
        first = self.first_speeded
        position = 0 if first is None else validate_integer("first_speeded", first, 2, 3000)
        return super().get_native_options() | {"first_speeded": position}

    def example(self, items: int) -> dict[str, Any]:
        ability = {"speeded_theta_mean": 0, "speeded_theta_var": 1}
        return {"speeded_share": 0.25, **ability, "speeded_difficulty": 2}


FAMILIES = {model.family: model for model in (Logistic, GradualChange, HarderLater, Hybrid, MixtureRasch)}
