"""The layers of the source: each module and each directory depends only on those before it."""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "python" / "speedirt"

# The modules and subpackages of speedirt, lowest first. Each may import itself and those before it.
PYTHON_LAYERS = [
    *("_core", "_version", "_types", "_late_binding", "_validation", "_progress", "errors", "parallel"),
    *("data", "_bindings", "parameters", "priors", "specification", "results", "model", "models"),
    *("checks", "analysis", "plots", "report", "storage", "studies", "cli", "__main__", "__init__"),
]

# The directories of cpp/src, lowest first. Each may include itself and those before it.
CPP_LAYERS = [
    *("support", "quadrature", "data", "optimize", "kernel", "parameters", "speed", "ability", "items"),
    *("model", "likelihood", "scoring", "inference", "mcmc"),
]


def get_module_name(path):
    """Name a source file relative to the package, as "data.design", "data" or "__init__"."""
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__")


MODULES = {get_module_name(path): ast.parse(path.read_bytes()) for path in sorted(PACKAGE.rglob("*.py"))}


def find_imports(tree, module_names):
    """Find the package's modules that `tree` imports anywhere: lazily, in a function or for type checking."""
    imported = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"line {node.lineno} has a relative import"
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                imported.add(name if name.removeprefix("speedirt.") in module_names else node.module)
    return {name.partition(".")[2] or "__init__" for name in imported if name.split(".")[0] == "speedirt"}


def build_import_graph(modules):
    return {name: find_imports(tree, {*modules, "_core"}) for name, tree in modules.items()}


def find_cycle(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return set(error.args[1])
    return None


def find_upward_edges(graph, layers, separator):
    """Find the dependencies on a later layer. A name's layer is the part before its first `separator`."""

    def get_rank(name):
        return layers.index(name.split(separator)[0])

    return [
        (source, target)
        for source, targets in graph.items()
        for target in sorted(targets)
        if get_rank(target) > get_rank(source)
    ]


def find_private_accesses(tree):
    """Find the private names that a module takes from another, by import or as an attribute."""
    nodes = list(ast.walk(tree))
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef)} | {
        field.target.id
        for node in nodes
        if isinstance(node, ast.ClassDef)
        for field in node.body
        if isinstance(field, ast.AnnAssign)
    }
    names = {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "cls", "super()")
    } | {alias.name for node in nodes if isinstance(node, ast.ImportFrom) for alias in node.names}
    # A named tuple's public methods start with an underscore.
    allowed = defined | {"_core", "_fields", "_asdict", "_replace"}
    return {name for name in names - allowed if name.startswith("_") and not name.endswith("__")}


def test_modules_have_no_import_cycle():
    graph = build_import_graph(MODULES)
    assert {"results", "_core"} <= graph["model"]
    assert find_cycle(graph) is None


def test_no_module_imports_a_higher_layer():
    assert {name.split(".")[0] for name in MODULES} | {"_core"} == set(PYTHON_LAYERS)
    assert find_upward_edges(build_import_graph(MODULES), PYTHON_LAYERS, ".") == []


def test_no_cpp_file_includes_a_higher_layer():
    source = ROOT / "cpp" / "src"
    # "speedirt/..." are the public headers, which every layer may include.
    pattern = re.compile(r'^\s*#\s*include "(?!speedirt/)([^"]+)"', re.MULTILINE)
    graph = {
        path.relative_to(source).as_posix(): set(pattern.findall(path.read_text(encoding="utf-8")))
        for path in source.rglob("*.[ch]pp")
    }
    assert set() < set().union(*graph.values()) <= graph.keys()
    assert {name.split("/")[0] for name in graph} <= set(CPP_LAYERS)
    assert find_upward_edges(graph, CPP_LAYERS, "/") == []


def test_only_the_late_binding_module_names_a_module_in_a_string():
    """`import_module` would hide a dependency. The command line's table of its own subcommands is exempt."""
    found = {
        name
        for name, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
        and ast.unparse(node.func).endswith(("import_module", "resolve_name", "__import__"))
        and ("speedirt" in ast.unparse(node).replace("speedirt.cli.", "") or "resolve" in ast.unparse(node))
    }
    assert found == {"_late_binding"}


def test_no_module_uses_the_private_names_of_another():
    found = {name: find_private_accesses(tree) for name, tree in MODULES.items()}
    assert {name: private for name, private in found.items() if private} == {}


@pytest.mark.parametrize(
    "source",
    [
        "from speedirt.high import value",
        "lazy from speedirt import high",
        "def function():\n    import speedirt.high",
        "if TYPE_CHECKING:\n    from speedirt.high import Type",
    ],
)
def test_the_checker_detects_a_cycle(source):
    sources = {"low": "", "middle": "import speedirt.low", "high": "from speedirt import middle"}
    modules = {name: ast.parse(text) for name, text in sources.items()}
    assert find_cycle(build_import_graph(modules)) is None
    graph = build_import_graph(modules | {"low": ast.parse(source)})
    assert find_cycle(graph) == {"low", "middle", "high"}
    assert find_upward_edges(graph, list(sources), ".") == [("low", "high")]


def test_the_checker_detects_a_private_access():
    source = "from speedirt.a import _helper\nself._own, fit._values, fit.values, fit.__class__"
    assert find_private_accesses(ast.parse(source)) == {"_helper", "_values"}
