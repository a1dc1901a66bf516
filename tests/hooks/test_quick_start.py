"""A hook's cheap imports behave as the usual ones do."""

import hmac
import io
import json
import math
import pickle
import subprocess
import sys
import typing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgetools.admin.deploy import deploy_library, read_code
from sgetools.hooks.light_stdlib import STAND_INS

HEAVY = {"typing", "re", "enum", "collections", "functools", "contextlib", "json", "_hashlib"}
DESCRIBE = """
import json
found = {}
for name in sys.argv[2:]:
    exec(f"import {name}", {"__name__": "sgetools.test"})
    for kind in vars(sys.modules[name]).values():
        if isinstance(kind, type) and issubclass(kind, tuple) and kind.__module__ == name:
            found[f"{name}.{kind.__name__}"] = repr(kind._make(range(len(kind._fields)))), list(kind._field_defaults)
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    deploy_library(path := str(tmp_path_factory.mktemp("lib") / "code"), read_code())
    return path


def run(library, code, *arguments, light=True):
    start = "import sys; sys.path.insert(0, sys.argv[1]); __name__ = 'sgetools.test'\n"
    start += "from sgetools.hooks.quick_start import lighten_imports; lighten_imports()\n" * light
    command = [sys.executable, "-I", "-S", "-B", "-c", start + code, library, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_hooks_of_a_plain_job_import_nothing_heavy(library):
    code = "from sgetools.hooks import main, prolog, epilog, dead_steps; print(*sys.modules)"
    assert HEAVY & set(run(library, code).split()) == set()
    assert {"typing", "re"} <= set(run(library, code, light=False).split())


def test_nor_do_devices_scratch_and_the_site_s_own_hooks(library):
    code = """from sgetools.hooks import kept, provision
from sgetools.node import devices, outcome, removal, scratch, site_hooks
kept.expand("root@/hook $job_owner", {}, []), kept.run_program(["/bin/true"], {}, kept.Account.named("root"), 5)
print(*sys.modules)"""
    assert HEAVY & set(run(library, code).split()) == set()


def test_all_that_a_hook_may_import_loads_and_has_the_same_tuples(library):
    fronts = ("cli", "web", "admin", "sandbox", "actions", "views", "watcher", "__main__.py")
    names = [
        path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        for path in read_code()
        if path.startswith("sgetools/") and path.split("/")[1] not in fronts and "light_stdlib" not in path
    ]
    light, usual = (json.loads(run(library, DESCRIBE, *names, light=light)) for light in (True, False))
    assert light == usual and len(light) > 80


def test_a_module_without_its_compiled_file_is_imported_as_usual(tmp_path):
    deploy_library(path := str(tmp_path / "code"), read_code())
    for compiled in (*tmp_path.glob("code/*/node/__pycache__/*"), *tmp_path.glob("code/*/*/__pycache__/spool.*")):
        compiled.unlink()
    code = "from sgetools.hooks.prolog import judged; print(judged.TaskKey(7, 1), judged.__file__)"
    assert run(path, code) == f"7.1 {path}/sgetools/node/judged.py\n"


def declared_with(base):
    class Point(base):
        __annotations__ = {"x": "int", "count": "int", "tags": "tuple"}
        count, tags = 1, ()

        @property
        def double(self):
            return 2 * self.x

    return Point


Light, Usual = declared_with(STAND_INS["typing"].NamedTuple), declared_with(typing.NamedTuple)


def outcome(make):
    try:
        made = make()
    except (TypeError, ValueError):
        return None
    return repr(made), made, hash(made), made._asdict(), made.double, made.count


@given(
    st.lists(st.integers(), max_size=4), st.dictionaries(st.sampled_from(["x", "count", "tags", "y"]), st.integers())
)
def test_a_named_tuple_is_made_and_changed_alike(values, named):
    assert outcome(lambda: Light(*values, **named)) == outcome(lambda: Usual(*values, **named))
    assert outcome(lambda: Light(5)._replace(**named)) == outcome(lambda: Usual(5)._replace(**named))
    assert outcome(lambda: Light._make(values)) == outcome(lambda: Usual._make(values))


def test_a_named_tuple_is_fixed_and_can_be_pickled(library):
    with pytest.raises(AttributeError):
        Light(1).x = 2
    code = "import pickle; from sgetools.gridengine.task_key import TaskKey; print(pickle.dumps(TaskKey(7, 2)).hex())"
    assert str(pickle.loads(bytes.fromhex(run(library, code)))) == "7.2"


@given(st.binary(max_size=200), st.binary(max_size=200), st.sampled_from(["sha256", "sha1"]))
def test_the_signature_is_the_same(key, message, algorithm):
    assert STAND_INS["hmac"].digest(key, message, algorithm) == hmac.digest(key, message, algorithm)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@given(VALUES, st.sampled_from(["{}", " {}", "{}\n", "\ufeff{}", "{},", "[{}"]))
def test_json_is_read_or_refused_alike(value, form):
    def read(load):
        try:
            return load(io.BytesIO(form.format(json.dumps(value, indent=1)).encode()))
        except ValueError as error:
            return type(error), str(error)

    assert read(STAND_INS["json"].load) == read(json.load)


@given(st.floats())
def test_finite_is_the_same(number):
    assert STAND_INS["math"].isfinite(number) == math.isfinite(number)


def test_suppress_lets_other_errors_through_and_other_names_are_the_real_ones():
    with STAND_INS["contextlib"].suppress(KeyError, OSError):
        raise FileNotFoundError
    with pytest.raises(ValueError), STAND_INS["contextlib"].suppress(OSError):
        raise ValueError
    assert STAND_INS["typing"].TypeVar is typing.TypeVar
