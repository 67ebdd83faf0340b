"""What a type checker needs from the installed package."""

import ast
import inspect
import pkgutil
import re
from importlib import import_module
from importlib.resources import files

import pytest

import speedirt as si
from speedirt import _core


def iterate_declared(body, prefix=""):
    """Yield each name in the stub, with its number of arguments if it is a function."""
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from iterate_declared(node.body, f"{node.name}.")
        elif isinstance(node, ast.FunctionDef):
            yield prefix + node.name, len(node.args.posonlyargs + node.args.args)
        elif isinstance(node, ast.AnnAssign) and not node.target.id.startswith("_"):
            yield prefix + node.target.id, None


def iterate_bound(owner, prefix=""):
    """Yield the same for the extension, whose docstrings start with the signature."""
    for name in vars(owner):
        if name.startswith("_") and name != "__init__":
            continue
        member = getattr(owner, name)
        if isinstance(member, type):
            yield from iterate_bound(member, f"{name}.")
        elif not callable(member):
            yield prefix + name, None
        elif member.__doc__.startswith(f"{name}("):
            yield prefix + name, len(re.findall(r"\w+: ", member.__doc__.splitlines()[0]))


def test_the_stub_matches_the_extension():
    stub = ast.parse(files("speedirt").joinpath("_core.pyi").read_text(encoding="utf-8"))
    assert dict(iterate_declared(stub.body)) == dict(iterate_bound(_core))


def test_every_annotation_can_be_evaluated():
    """`help` and `inspect.signature` evaluate them."""
    names = [
        value.name for value in pkgutil.walk_packages(si.__path__, "speedirt.") if "._" not in value.name
    ]
    annotations = []
    for module in map(import_module, names):
        objects = [
            value for value in vars(module).values() if getattr(value, "__module__", "") == module.__name__
        ]
        members = [member for value in objects if inspect.isclass(value) for member in vars(value).values()]
        for value in objects + members:
            # A property, a cached one and a class method each wrap their function.
            wrapped = [getattr(value, name, None) for name in ("fget", "func", "__wrapped__")]
            annotations += [
                inspect.get_annotations(function)
                for function in (value, *wrapped)
                if hasattr(function, "__annotate__")
            ]
    assert sum(map(len, annotations)) > 1000


def test_the_package_is_marked_as_typed():
    assert files("speedirt").joinpath("py.typed").is_file()


def test_an_object_that_was_never_initialised_is_rejected():
    with pytest.raises(TypeError, match="never initialised"):
        _core.Calibration.__new__(_core.Calibration).values()
