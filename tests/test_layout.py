"""Imports point one way, and what runs inside Grid Engine needs only the standard library."""

import ast
import subprocess
import sys

import pytest
from support import CHECKOUT

# A package may import from the lines below its own, and not from its neighbours.
LAYERS = (
    "__main__", "cli", "web", "admin sandbox", "actions", "views sensor", "history", "hooks watcher", "jsv", "node",
    "records", "diagnosis placement", "resources", "grants", "settings", "home", "gridengine", "system",
    "errors __init__",
)  # fmt: skip
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}
PACKAGE = CHECKOUT / "sgetools"


def imports(part="."):
    """Each file, its package, and a module that it imports."""
    for path in sorted((PACKAGE / part).rglob("*.py")):
        own = path.relative_to(PACKAGE).with_suffix("").parts[0]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield from ((path.name, own, f"{node.module}.{alias.name}") for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from ((path.name, own, alias.name) for alias in node.names)


def test_imports_point_one_way():
    ours = [(file, own, name.split(".")[1]) for file, own, name in imports() if name.startswith("sgetools.")]
    wrong = [
        found for found in ours if found[2] not in (found[1], "__version__") and DEPTH[found[2]] <= DEPTH[found[1]]
    ]
    assert len(ours) > 500 and wrong == []


def test_every_package_has_its_place_and_the_top_holds_only_the_public_modules():
    assert {path.relative_to(PACKAGE).with_suffix("").parts[0] for path in PACKAGE.rglob("*.py")} == set(DEPTH)
    assert {path.stem for path in PACKAGE.glob("*.py")} == {"__init__", "__main__", "errors", "resources"}


def test_the_tests_mirror_the_package():
    folders = {path.parent.name for path in CHECKOUT.glob("tests/*/test_*.py")}
    assert folders - set(DEPTH) == {"live"}


def test_judging_reads_no_file_and_no_clock():
    pure = {"reconcile.py", "lineage.py", "pairing.py", "corrections.py", "circumstances.py", "attempt.py", "job.py"}
    pure |= {"overtaken.py"}
    names = (
        [found for found in imports("history") if found[0] in pure]
        + list(imports("diagnosis"))
        + list(imports("placement"))
    )
    impure = ("os", "time", "subprocess", "pathlib", "io", "sgetools.system.files", "sgetools.history.sources")
    assert [found for found in names if f"{found[2]}.".startswith(tuple(f"{name}." for name in impure))] == []


@pytest.mark.parametrize(
    "package", ["jsv", "hooks", "sensor", "history", "node", "diagnosis", "placement", "gridengine"]
)
def test_no_third_party_code_runs_inside_grid_engine(package):
    names = [
        ".".join(path.relative_to(CHECKOUT).with_suffix("").parts)
        for path in CHECKOUT.glob(f"sgetools/{package}/**/*.py")
    ]
    code = f"import sys; sys.path.insert(0, {str(CHECKOUT)!r}); import {', '.join(names)}"
    subprocess.run([sys.executable, "-I", "-S", "-c", code], check=True)


def test_no_call_that_a_python_built_for_old_linux_lacks():
    """conda's is built so, and clusters often use it."""
    lacking = {"memfd_create", "pidfd_open", "pidfd_send_signal", "copy_file_range", "getrandom", "setns", "eventfd"}
    nodes = (node for path in CHECKOUT.glob("sgetools/**/*.py") for node in ast.walk(ast.parse(path.read_text())))
    assert {node.attr for node in nodes if isinstance(node, ast.Attribute)} & lacking == set()


def test_no_assignment_in_a_subscript_which_python_3_9_cannot_parse():
    """Neither ruff nor `ast.parse` for that version objects to it."""
    nodes = (
        (path, node) for path in CHECKOUT.glob("sgetools/**/*.py") for node in ast.walk(ast.parse(path.read_text()))
    )
    assert [path for path, node in nodes if isinstance(getattr(node, "slice", None), ast.NamedExpr)] == []
