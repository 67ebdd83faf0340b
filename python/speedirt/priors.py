"""Prior distributions, each a density on the parameter's natural scale."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Prior:
    """A two-parameter distribution. Its name in C++ and in saved files is the class name in lower case."""


@dataclass(frozen=True)
class Normal(Prior):
    """The normal distribution.

    Args:
        mean: The mean.
        sd: The standard deviation.
    """

    mean: float
    sd: float


class LogNormal(Normal):
    """The distribution whose logarithm is normal.

    Args:
        mean: The mean of the logarithm.
        sd: The standard deviation of the logarithm.
    """


class LogitNormal(Normal):
    """The distribution whose logit is normal.

    Args:
        mean: The mean of the logit.
        sd: The standard deviation of the logit.
    """


@dataclass(frozen=True)
class Beta(Prior):
    """The beta distribution, with mean alpha / (alpha + beta).

    Args:
        alpha, beta: The shape parameters.

    Examples:
        >>> import speedirt as si
        >>> si.Logistic("3pl", priors={"guessing": si.Beta(5, 17)})
        Logistic('3pl', priors={'guessing': Beta(alpha=5, beta=17)})
    """

    alpha: float
    beta: float


class CorrelationBeta(Beta):
    """A distribution for a correlation, under which (correlation + 1) / 2 is beta.

    Args:
        alpha, beta: The shape parameters.
    """


@dataclass(frozen=True)
class Gamma(Prior):
    """The gamma distribution, with mean shape / rate.

    Args:
        shape: The shape parameter.
        rate: The inverse of the scale.
    """

    shape: float
    rate: float


@dataclass(frozen=True)
class InverseGamma(Prior):
    """The distribution whose reciprocal is gamma.

    Args:
        shape: The shape parameter.
        scale: The rate of that gamma distribution.
    """

    shape: float
    scale: float


@dataclass(frozen=True)
class Uniform(Prior):
    """The uniform distribution.

    Args:
        lower, upper: The bounds of the support.
    """

    lower: float
    upper: float


class SoftUniform(Uniform):
    """A flat density with normal tails, whose standard deviation is (upper - lower) / 6.

    Args:
        lower, upper: The bounds of the flat region.
    """


# By their names in saved files and on the command line.
DISTRIBUTIONS: dict[str, type[Prior]] = {
    name.lower(): cls for name, cls in globals().items() if isinstance(cls, type) and cls is not Prior
}
