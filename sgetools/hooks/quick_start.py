"""What the entry scripts start. Imports would be most of a hook's time, so it makes them cheap, and then runs `main`.

- Our modules are read straight from the files that `install` compiled. What is not found there, as for a Python of
  another version, is imported as usual.
- They get the stand-ins of light_stdlib.py.
"""

import builtins
import marshal
import sys
from _frozen_importlib_external import MAGIC_NUMBER

from sgetools.hooks.light_stdlib import STAND_INS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

# Python's own loader too runs such a file without a look at its source.
_UNCHECKED, _HEADER_BYTES = MAGIC_NUMBER + b"\1\0\0\0", 16
_LIBRARY = __file__.rsplit("/", 3)[0]
_usual_import = builtins.__import__


def start() -> None:
    lighten_imports()
    from sgetools.hooks.main import main

    main()


def lighten_imports() -> None:
    builtins.__import__ = _import  # type: ignore[assignment]


def _import(
    name: str, globals: "Any" = None, locals: "Any" = None, fromlist: "Sequence[str]" = (), level: int = 0
) -> "Any":
    if globals and globals.get("__name__", "").startswith("sgetools."):
        if name in STAND_INS:
            return STAND_INS[name]
        if name.startswith("sgetools.") and _load(name) and "__path__" in vars(sys.modules[name]):
            for member in fromlist or ():
                _load(f"{name}.{member}")
    return _usual_import(name, globals, locals, fromlist, level)


def _load(name: str) -> bool:
    """Return whether the module is loaded now."""
    parent, _, own = name.rpartition(".")
    if name in sys.modules or not _load(parent) or name in sys.modules:  # A package may import its own modules.
        return name in sys.modules
    directory = f"{_LIBRARY}/{parent.replace('.', '/')}"
    for place, stem in ((directory, own), (f"{directory}/{own}", "__init__")):
        try:
            with open(f"{place}/__pycache__/{stem}.{sys.implementation.cache_tag}.pyc", "rb", 0) as file:
                data = file.read()
        except OSError:
            continue
        if data.startswith(_UNCHECKED):
            module = sys.modules[name] = type(sys)(name)
            vars(module).update({"__path__": [place]} if place != directory else {}, __file__=f"{place}/{stem}.py")
            try:
                exec(marshal.loads(data[_HEADER_BYTES:]), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
            setattr(sys.modules[parent], own, module)
            return True
    return False
