"""Resource values that compare and calculate like numbers, and print as `qsub -l` reads them."""

from __future__ import annotations

from typing import TypeVar

from sgetools.gridengine.values import BadValue, format_duration, format_exact_bytes, format_plain, parse_number

Self = TypeVar("Self", bound="Amount")


def _number(value: float | str) -> float:
    return parse_number(value) if isinstance(value, str) else float(value)


class Amount(float):
    """A count or other plain number. Text, here and in comparisons, is read as Grid Engine reads it."""

    def __new__(cls: type[Self], value: float | str) -> Self:
        return super().__new__(cls, _number(value))

    def __str__(self) -> str:
        return format_plain(float(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    def __format__(self, specification: str) -> str:
        return format(float(self), specification) if specification else str(self)

    def __hash__(self) -> int:
        return hash(float(self))

    def __eq__(self, other: object) -> bool:
        try:
            return isinstance(other, (int, float, str)) and float(self) == _number(other)
        except BadValue:
            return False

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __lt__(self, other: float | str) -> bool:
        return float(self) < _number(other)

    def __le__(self, other: float | str) -> bool:
        return float(self) <= _number(other)

    def __gt__(self, other: float | str) -> bool:
        return float(self) > _number(other)

    def __ge__(self, other: float | str) -> bool:
        return float(self) >= _number(other)

    def __add__(self: Self, other: float | str) -> Self:
        return type(self)(float(self) + _number(other))

    def __sub__(self: Self, other: float | str) -> Self:
        return type(self)(float(self) - _number(other))

    def __mul__(self: Self, other: float) -> Self:
        return type(self)(float(self) * float(other))

    def __truediv__(self: Self, other: float) -> Self:
        return type(self)(float(self) / float(other))

    def __radd__(self: Self, other: float) -> Self:
        return self + other

    def __rmul__(self: Self, other: float) -> Self:
        return self * other


class Memory(Amount):
    """Bytes. `Memory("4G")` is 4 GiB and `Memory("4g")` 4,000,000,000."""

    def __str__(self) -> str:
        return format_exact_bytes(float(self))


class Duration(Amount):
    """Seconds. `Duration("1:30:00")`."""

    def __str__(self) -> str:
        return format_duration(float(self)) if self >= 0 else super().__str__()


BY_TYPE = {"MEMORY": Memory, "TIME": Duration, "INT": Amount, "DOUBLE": Amount, "RSMAP": Amount, "BOOL": Amount}
