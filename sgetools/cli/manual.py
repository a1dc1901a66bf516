"""Man pages from the commands' help. `scripts/man` writes them into `man/`, from where the wheel takes them."""

from __future__ import annotations

import inspect
from collections.abc import Iterator

import click

from sgetools import __version__
from sgetools.cli.main import group


def man_pages() -> dict[str, str]:
    """Return each command's page, by its file's name."""
    return {f"{'-'.join(words)}.1": _page(words, command) for words, command in _commands(["sgetools"], group)}


def _commands(words: list[str], command: click.Command) -> Iterator[tuple[list[str], click.Command]]:
    yield words, command
    for name, below in _subcommands(command).items():
        yield from _commands([*words, name], below)


def _subcommands(command: click.Command) -> dict[str, click.Command]:
    if not isinstance(command, click.Group):
        return {}
    context = click.Context(command)
    return {name: own for name in command.list_commands(context) if (own := command.get_command(context, name))}


def _page(words: list[str], command: click.Command) -> str:
    name, below = "-".join(words), _subcommands(command)
    arguments = [_usage(each) for each in command.params if isinstance(each, click.Argument)]
    options = [each for each in command.params if isinstance(each, click.Option) and not each.hidden]
    paragraphs = inspect.cleandoc(f"{command.help}").split("\n\n") + [command.epilog] * bool(command.epilog)
    lines = [f'.TH {name.upper()} 1 "" "sgetools {__version__}"', ".SH NAME", _text(f"{name} - {_summary(command)}")]
    lines += [".SH SYNOPSIS", _text(" ".join([*words, "[OPTIONS]", *arguments, *["COMMAND"] * bool(below)]))]
    lines += [".SH DESCRIPTION", "\n.PP\n".join(_text(str(paragraph)) for paragraph in paragraphs)]
    lines += _list("OPTIONS", {_usage(option): option.help or "" for option in options})
    lines += _list("COMMANDS", {f"{name}-{own}(1)": _summary(each) for own, each in below.items()})
    lines += [".SH SEE ALSO", _text(f"{'-'.join(words[:-1])}(1)" if words[1:] else "qsub(1), qstat(1), qacct(1)")]
    return "".join(f"{line}\n" for line in lines)


def _summary(command: click.Command) -> str:
    return f"{command.help}".split("\n\n")[0].partition(". ")[0].rstrip(".")


def _usage(parameter: click.Option | click.Argument) -> str:
    if isinstance(parameter, click.Argument):
        name = f"{parameter.name}".upper()
        return parameter.metavar or (name if parameter.required else f"[{name}]") + "..." * (parameter.nargs < 0)
    choices = getattr(parameter.type, "choices", ())
    value = "" if parameter.is_flag else parameter.metavar or "|".join(choices) or "VALUE"
    return f"{', '.join([*parameter.opts, *parameter.secondary_opts])} {value}".strip()


def _list(title: str, entries: dict[str, str]) -> list[str]:
    items = (f".TP\n\\fB{_text(term)}\\fR\n{_text(meaning)}" for term, meaning in entries.items())
    return [f".SH {title}", *items] if entries else []


def _text(text: str) -> str:
    """The zero-width mark keeps roff from taking a first dot or quote for a request."""
    return "\\&" + " ".join(text.split()).replace("\\", "\\e").replace("-", "\\-").replace("`", "")
