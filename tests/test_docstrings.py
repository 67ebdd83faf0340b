"""The public API is on the API page, its docstrings give arguments and results, and their examples run."""

import doctest
import inspect
import pkgutil
import re
from dataclasses import is_dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import speedirt as si

API_PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
ROUTINE_TYPES = classmethod, staticmethod, type(lambda: None)


def find_public_objects():
    """Find the functions and classes of the API page by path. A module stands for its `__all__`."""
    objects = {}
    for path in re.findall(r"^::: (\S+)", API_PAGE, re.MULTILINE):
        module_name, _, name = path.rpartition(".")
        value = getattr(import_module(module_name), name)
        if inspect.ismodule(value):
            objects |= {f"{path}.{member}": getattr(value, member) for member in value.__all__}
        else:
            objects[path] = value
    return objects


def list_public_members(cls):
    member_types = (*ROUTINE_TYPES, property, cached_property)
    return [name for name, value in vars(cls).items() if name[0] != "_" and isinstance(value, member_types)]


def list_documented_names(docstring, *sections):
    """List the names in these sections. One entry may have several, as in `lower, upper: ...`."""
    bodies = re.findall(rf"^(?:{'|'.join(sections)}):\n((?:(?: +.*)?\n)*)", docstring + "\n", re.MULTILINE)
    entries = re.findall(r"^    ([*\w][*\w, ]*):", "".join(bodies), re.MULTILINE)
    return re.findall(r"\w+", " ".join(entries))


def find_missing_arguments(value, documented):
    names = inspect.signature(value).parameters
    return [name for name in names if name not in ("self", *documented) and name[0] != "_"]


def find_function_omissions(function):
    if not (docstring := inspect.getdoc(function)):
        return ["docstring"]
    omissions = find_missing_arguments(function, list_documented_names(docstring, "Args"))
    has_result = inspect.signature(function).return_annotation is not None
    return omissions + (
        ["Returns"] if has_result and not re.search(r"\n(Returns|Yields):\n", docstring) else []
    )


def find_class_omissions(cls):
    # A dataclass with no docstring is given its signature as one.
    if not cls.__doc__ or cls.__doc__.startswith(f"{cls.__name__}("):
        return ["docstring"]
    owners = [*cls.__mro__, cls.__init__]
    docstrings = "\n".join(inspect.cleandoc(owner.__doc__ or "") for owner in owners)
    sections = ("Args", "Attributes") if is_dataclass(cls) else ("Args",)
    is_exception = issubclass(cls, Exception)
    omissions = (
        [] if is_exception else find_missing_arguments(cls, list_documented_names(docstrings, *sections))
    )
    for name in list_public_members(cls):
        if isinstance(vars(cls)[name], ROUTINE_TYPES):
            omissions += [f"{name}: {omission}" for omission in find_function_omissions(getattr(cls, name))]
        elif not vars(cls)[name].__doc__:
            omissions.append(f"{name}: docstring")
    return omissions


def find_omissions(value):
    return find_class_omissions(value) if inspect.isclass(value) else find_function_omissions(value)


PUBLIC_OBJECTS = find_public_objects()
MODULE_NAMES = [
    m.name for m in pkgutil.walk_packages(si.__path__, "speedirt.") if m.name != "speedirt.__main__"
]
DOCTESTS = [
    test
    for name in MODULE_NAMES
    if name != "speedirt._core"
    for test in doctest.DocTestFinder().find(import_module(name), globs={})
    if test.examples
]


@pytest.mark.parametrize("path", PUBLIC_OBJECTS)
def test_the_docstring_gives_the_arguments_and_the_result(path):
    assert find_omissions(PUBLIC_OBJECTS[path]) == []


def test_the_checker_detects_omissions():
    class Example:
        """An example.

        Args:
            first, second: Two arguments.
        """

        def __init__(self, first, second, third): ...

        def compute(self, value) -> int:
            """Compute."""

        @property
        def size(self): ...

    assert find_omissions(Example) == ["third", "compute: value", "compute: Returns", "size: docstring"]


def test_the_api_page_has_every_exported_object():
    exported = [getattr(si, name) for name in si.__all__]
    documented = list(PUBLIC_OBJECTS.values())
    assert [
        v for v in exported if (inspect.isfunction(v) or inspect.isclass(v)) and v not in documented
    ] == []


def test_the_api_page_hides_no_member():
    """Without a `members` option, mkdocstrings shows every public member that has a docstring."""
    assert not re.search(r"^ +(members|filters):", API_PAGE, re.MULTILINE)
    assert {"loss_intervals", "score_intervals"} <= set(
        list_public_members(PUBLIC_OBJECTS["speedirt.results.Fit"])
    )


@pytest.mark.parametrize("test", DOCTESTS, ids=lambda test: test.name)
def test_the_example_runs(test, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed == 0
    finally:
        plt.close("all")
