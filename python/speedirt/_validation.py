"""Validation of the integer arguments that many functions share."""

import secrets
from numbers import Integral


def validate_integer(name: str, value: object, minimum: int, maximum: int = 2**31 - 1) -> int:
    """Return `value` as an int, or raise a ValueError that names the argument and its range."""
    if isinstance(value, Integral) and not isinstance(value, bool) and minimum <= int(value) <= maximum:
        return int(value)
    raise ValueError(f"{name} is {value!r}. Give an integer from {minimum} to {maximum:,}.")


def to_native_threads(threads: int | None) -> int:
    """Convert a `threads` argument for the C++ library, in which 0 means all cores."""
    return 0 if threads is None else validate_integer("threads", threads, 1)


def resolve_seed(seed: int | None) -> int:
    """Validate `seed`, or draw one if it is None."""
    return secrets.randbits(63) if seed is None else validate_integer("seed", seed, 0, 2**64 - 1)
