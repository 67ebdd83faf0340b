"""The only calls from a lower layer to a higher one.

`save`, `to_html` and `what_if` are methods of results, but their implementations depend on those results.
The methods look them up here when they are called. tests/test_layers.py forbids every other upward call.
"""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, Literal

type Implementation = Literal["speedirt.checks:what_if", "speedirt.report:render", "speedirt.storage:save"]


def resolve_implementation(name: Implementation) -> Callable[..., Any]:
    """Import and return the function `name`, which is "module:function"."""
    function: Callable[..., Any] = resolve_name(name)
    return function
