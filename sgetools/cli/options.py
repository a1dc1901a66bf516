"""Kinds of option that several commands take."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from functools import reduce
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

from sgetools.diagnosis.reasons import REASONS
from sgetools.errors import SgetoolsError
from sgetools.gridengine.limits import LIMITS
from sgetools.gridengine.values import parse_number
from sgetools.system.text import suggestion
from sgetools.views.times import parse_moment, seconds_in

F = TypeVar("F", bound=Callable[..., Any])


class Period(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """Seconds, `30m`, or Grid Engine's `1:30:00`."""

    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip()
        if (seconds := seconds_in(f"{text}s" if text[-1:].isdigit() else text)) is not None:
            return seconds
        if re.fullmatch(r"\d{1,9}:\d\d?:\d\d?", text, re.ASCII):
            return parse_number(text)
        self.fail(f"{text!r} is not a length of time: write it like 90, 30m, 2h or 1:30:00.")


class Days(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """`180d` or `2y`, as days. A unit is needed, and `m` is refused since it could mean months."""

    name = "age"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        if (text := str(value).strip())[-1:] not in "hdwy" or not (seconds := seconds_in(text)):
            self.fail(f"{text!r} is not an age: write it like 12h, 180d, 26w or 2y.")
        return seconds / 86400


class Moment(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """`7d` for that long ago, a date, or `all`."""

    name = "when"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return parse_moment(str(value).strip())
        except SgetoolsError as error:
            self.fail(str(error))


def words_option(*names: str, help: str, metavar: str, choices: Collection[str] = ()) -> Callable[[F], F]:
    """Given several times, or once with commas."""

    def split(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> list[str]:
        words = [word.strip() for value in values for word in value.split(",") if word.strip()]
        for word in words if choices else ():
            if word not in choices:
                raise click.BadParameter(f"{word!r} is not known.{suggestion(word, choices)}")
        return words

    def complete(_: click.Context, __: click.Parameter, begun: str) -> list[CompletionItem]:
        return [CompletionItem(word) for word in choices if word.startswith(begun)]

    return click.option(*names, multiple=True, callback=split, shell_complete=complete, help=help, metavar=metavar)


reason_option = words_option(
    "--reason",
    "-r",
    "reasons",
    metavar="REASON",
    help="A reason, or a limit such as h_rt.",
    choices=(*REASONS, *LIMITS),
)
columns_option = click.option(
    "--columns", "-o", metavar="A,B", help="The columns to show. +A,B adds to the usual ones."
)
sort_option = click.option("--sort", metavar="COLUMN", help="Sort by this column. --sort=-COLUMN reverses.")
csv_option = click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with numbers in bytes and seconds.")


def filter_options(*, whose: str, states: Collection[str]) -> Callable[[F], F]:
    """The options that select jobs."""
    options = (
        words_option("--user", "-u", "owners", metavar="NAME", help=whose),
        click.option("--all", "-a", "everyone", is_flag=True, help="Everyone's jobs."),
        words_option("--name", "-N", "names", metavar="PATTERN", help="By job name."),
        words_option("--state", "-s", "states", metavar="STATE", help=f"{', '.join(states)}.", choices=states),
        words_option("--queue", "-q", "queues", metavar="PATTERN", help="By the queue that it runs or ran in."),
        words_option("--host", "hosts", metavar="PATTERN", help="By the host that it runs or ran on."),
        words_option("--resource", "-l", "resources", metavar="NAME[=VALUE]", help="By what it requests."),
        reason_option,
    )
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)
