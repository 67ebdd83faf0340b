"""The exceptions and warnings that users can catch or filter."""


class DataError(ValueError):
    """The input is invalid. The message names the cause and the correction."""


class ConvergenceWarning(UserWarning):
    """A fit ended without a confirmed optimum, or a sampler before its chains had mixed."""
