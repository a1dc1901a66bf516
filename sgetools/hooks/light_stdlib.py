"""Stand-ins for the few names that a hook needs from modules which cost more to import than Python does to start.

Only our own modules get them, and only in a hook's process: see quick_start.py. Any other name imports the real module
when it is first used, so new code can be slower here, but not wrong. The tests hold each stand-in to its original.
"""

import _collections_abc
import sys
from _operator import _compare_digest, itemgetter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class StandIn:
    """A module of which only these names are at hand."""

    def __init__(self, module: str, /, **names: object) -> None:
        self._module = module
        vars(self).update(names)

    def __getattr__(self, name: str) -> object:
        return getattr(__import__(self._module), name)


class _Fields(tuple["Any", ...]):
    """What every named tuple can do. The original compiles code for each class."""

    __slots__ = ()
    _fields: "tuple[str, ...]"
    _field_defaults: "dict[str, object]"

    def __new__(cls, /, *values: object, **named: object) -> "Any":
        if named or len(values) != len(cls._fields):
            rest, known = cls._fields[len(values) :], cls._field_defaults | named
            if len(values) > len(cls._fields) or not named.keys() <= set(rest) <= known.keys():
                raise TypeError(f"{cls.__name__} takes {', '.join(cls._fields)}")
            values += tuple(map(known.get, rest))
        return tuple.__new__(cls, values)

    @classmethod
    def _make(cls, values: "Any") -> "Any":
        if len(values := tuple(values)) != len(cls._fields):
            raise TypeError(f"{cls.__name__} takes {', '.join(cls._fields)}")
        return cls(*values)

    def _asdict(self) -> "dict[str, object]":
        return dict(zip(self._fields, self))

    def _replace(self, /, **changes: object) -> "Any":
        return type(self)(*{**self._asdict(), **changes}.values())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"

    def __getnewargs__(self) -> "tuple[object, ...]":
        return tuple(self)


class _Declaration(type):
    """Turns the body of `class X(NamedTuple)` into a tuple's class."""

    def __new__(cls, name: str, bases: "tuple[type, ...]", body: "dict[str, Any]") -> "Any":
        if not bases:
            return super().__new__(cls, name, bases, body)
        fields = tuple(body["__annotations__"])
        defaults = {field: body[field] for field in fields if field in body}
        getters = {field: property(itemgetter(at)) for at, field in enumerate(fields)}
        own = {"__slots__": (), "_fields": fields, "_field_defaults": defaults}
        return type(name, (_Fields,), body | getters | own)


class NamedTuple(metaclass=_Declaration):
    pass


class suppress:
    def __init__(self, *kinds: "type[BaseException]") -> None:
        self._kinds = kinds

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: object, __: object) -> bool:
        return isinstance(error, self._kinds)


class cached_property:
    def __init__(self, compute: "Callable[[Any], object]") -> None:
        self._compute = compute

    def __get__(self, owner: object, _: object) -> object:
        value = vars(owner)[self._compute.__name__] = self._compute(owner)
        return value


def _hmac_digest(key: bytes, message: bytes, algorithm: str) -> bytes:
    """RFC 2104 over Python's own hash, since `hmac` loads OpenSSL. Some builds have only that."""
    try:
        hashed = getattr(__import__("_sha2" if sys.version_info >= (3, 12) else "_sha256"), algorithm)
    except (ImportError, AttributeError):
        return bytes(__import__("hmac").digest(key, message, algorithm))
    block = hashed().block_size
    key = (key if len(key) <= block else hashed(key).digest()).ljust(block, b"\0")
    inner, outer = (bytes(byte ^ pad for byte in key) for pad in (0x36, 0x5C))
    return bytes(hashed(outer + hashed(inner + message).digest()).digest())


class _JsonOptions:
    strict, object_hook, object_pairs_hook = True, None, None
    parse_float, parse_int, parse_constant = float, int, float


def _json_load(file: "Any") -> object:
    """Python's own scanner, for a binary file as we write it. Anything else is left to the original."""
    data = file.read()
    with suppress(Exception):
        value, end = __import__("_json").make_scanner(_JsonOptions)(text := data.decode(), 0)
        if end == len(text):
            return value
    return __import__("json").loads(data)


def _built_in(module: str, *names: str) -> "dict[str, object]":
    """Return those of the names that this Python has in the module behind a public one."""
    found = vars(__import__(module))
    return {name: found[name] for name in names if name in found}


_INFINITY = float("inf")
_SIGNAL_NAMES = (
    "SIGALRM", "SIGHUP", "SIGPIPE", "SIGXFSZ", "SIGXCPU", "SIG_DFL", "SIG_IGN", "SIG_UNBLOCK", "SIG_SETMASK",
    "ITIMER_REAL", "setitimer", "signal", "pthread_sigmask",
)  # fmt: skip
STAND_INS = {name: StandIn(name) for name in ("glob", "re", "shutil", "subprocess")} | {
    "__future__": StandIn("__future__", annotations=None),
    "collections.abc": _collections_abc,
    "contextlib": StandIn("contextlib", suppress=suppress),
    "functools": StandIn("functools", cached_property=cached_property, **_built_in("_functools", "partial")),
    "hmac": StandIn("hmac", digest=_hmac_digest, compare_digest=_compare_digest),
    "json": StandIn("json", load=_json_load),
    "math": StandIn("math", inf=_INFINITY, isfinite=lambda number: -_INFINITY < number < _INFINITY),
    "signal": StandIn("signal", **_built_in("_signal", *_SIGNAL_NAMES)),
    "typing": StandIn("typing", NamedTuple=NamedTuple, TYPE_CHECKING=False, Any=object, NoReturn=None),
}
