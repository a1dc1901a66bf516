"""Imports point one way, and what runs inside Grid Engine needs only the standard library."""

import ast
import subprocess
import sys

import pytest
from support import CHECKOUT

# A module may import from its own layer and from those before it.
LAYERS = (
    ("__init__", "errors", "text", "files", "locks", "tables", "privileges", "processes", "children", "home"),
    ("hook_settings", "settings_file", "settings", "markers"),
    ("gridengine",),
    ("grants", "job_notes", "installation", "complex_cache", "consumables", "resources", "progress"),
    ("diagnosis",),
    ("snapshots", "jsv", "hooks"),
    ("watcher", "views", "admin", "sandbox"),
    ("web",),
    ("cli", "__main__"),
)
LAYER_OF = {name: number for number, names in enumerate(LAYERS) for name in names}
PEERS_MAY_IMPORT = (0, 1, 3, 8)


def imports():
    for path in sorted((CHECKOUT / "sgetools").rglob("*.py")):
        part = path.relative_to(CHECKOUT).with_suffix("").parts[1]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("sgetools."):
                yield path.name, part, node.module.split(".")[1]


def test_imports_point_one_way():
    def is_allowed(importer, imported):
        is_peer = LAYER_OF[imported] == LAYER_OF[importer] and LAYER_OF[importer] in PEERS_MAY_IMPORT
        return importer == imported or is_peer or LAYER_OF[imported] < LAYER_OF[importer]

    assert [found for found in imports() if not is_allowed(*found[1:])] == []


@pytest.mark.parametrize("package", ["jsv", "hooks", "diagnosis", "gridengine"])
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
