"""`sgetools job`."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import Any

import click

from sgetools.cli.common import accounting_option, json_option, open_sources, print_json
from sgetools.cli.tables import print_table
from sgetools.cli.terminal import print_field, styled
from sgetools.cli.why import print_answers
from sgetools.gridengine.values import format_bytes, format_duration
from sgetools.history.one_job import read_job
from sgetools.system.text import printable, printable_lines
from sgetools.views.columns import JOB_COLUMNS, cell_text, format_event, format_time, format_typed, format_usage
from sgetools.views.job.files import read_script
from sgetools.views.job.overview import describe_job
from sgetools.views.job_reference import parse_reference

_FACTS = (
    "owner", "project", "state", "task_states", "percent", "slots", "queue", "host", "priority",
    "submission_time", "start_time", "end_time", "wallclock", "cpu", "exit_status",
)  # fmt: skip
_BAR = 20
_LABEL = 12
_OUTPUT_LINES = 50


@click.command("job")
@click.argument("job", metavar="JOB[.TASK]")
@click.option("--script", is_flag=True, help="Print only the job's script.")
@click.option("--env", "with_environment", is_flag=True, help="Also list its environment.")
@json_option
@accounting_option
def command(job: str, script: bool, with_environment: bool, as_json: bool, accounting: Sequence[str]) -> None:
    """Show one job in depth, from its submission to its end."""
    reference = parse_reference(job)
    with open_sources(accounting) as sources:
        history = read_job(sources, *reference)
        if script:
            text = read_script(sources, history)
            if as_json:
                print_json({"script": text})
            else:
                click.echo(printable_lines(text), nl=False)
            return
        described = describe_job(sources, history)
        if as_json:
            print_json(described.as_json())
            return
        print_answers(described.answers)
        view = described.parts
        _heading("Job")
        for key in _FACTS:
            _field(JOB_COLUMNS[key].title.lower(), cell_text(view, key, JOB_COLUMNS))
        if view["is_restricted"]:
            click.echo(f"\nThe rest is for {view['owner']} and the cell's managers.")
            return
        _print_properties(view, with_environment)
        _print_use(view)
        _print_tables(view)


def _heading(text: str) -> None:
    click.echo("\n" + styled(printable(text), bold=True))


def _field(label: str, text: object) -> None:
    if text:
        print_field(label, text, width=_LABEL)


def _print_properties(view: dict[str, Any], with_environment: bool) -> None:
    properties, progress = view["properties"], view["progress"]
    _field("progress", progress and f"{progress['percent']:g}% {progress['message']}".strip())
    _field("time left", view["time_left"] is not None and format_duration(view["time_left"]))
    _field("command", "command" in properties and shlex.join([properties["command"], *properties["arguments"]]))
    for label, key in (("directory", "cwd"), ("parallel", "pe"), ("reservation", "reservation")):
        _field(label, properties.get(key))
    shares = (share["host"] + f" x{share['slots']}" * bool(share["slots"]) for share in view["allocations"])
    _field("hosts", ", ".join(shares))
    _field("binding", view["binding"])
    _field("devices", ", ".join(f"{device['name']} {device['id']} on {device['host']}" for device in view["devices"]))
    for at, (name, value) in enumerate(properties.get("environment", {}).items() if with_environment else ()):
        _field("" if at else "environment", f"{name}={value}")


def _print_use(view: dict[str, Any]) -> None:
    if view["usage"]:
        _heading("Use")
    for bar in view["usage"]:
        filled = min(_BAR, round(_BAR * bar["used"] / bar["available"])) if bar["available"] else None
        picture = " " * (_BAR + 2) if filled is None else f"[{'#' * filled}{'.' * (_BAR - filled)}]"
        click.echo(f"  {styled(bar['what'].ljust(_LABEL), dim=True)} {picture} {format_usage(bar)}")
    for advice in view["waste"]:
        _field("advice", advice)


def _section(heading: str, titles: Sequence[str], cells: Sequence[Sequence[str]], right: Sequence[int] = ()) -> None:
    if cells:
        _heading(heading)
        print_table(titles, cells, right, indent=2)


def _print_tables(view: dict[str, Any]) -> None:
    resources = [
        (item["name"], item["request"], "" if item["granted"] is None else format_typed(item["granted"], item["type"]))
        for item in view["resources"]
    ]
    _section("Resources", ("Name", "Requested", "Granted in all"), resources, (1, 2))
    processes = [
        [str(process[key]) for key in ("host", "pid", "group", "name", "state")]
        + [format_bytes(process["rss"]), format_bytes(process["vmem"]), format_duration(process["cpu"])]
        for process in view["processes"]
    ]
    titles = ("Host", "PID", "Group", "Name", "State", "Resident", "Virtual", "CPU")
    _section("Processes", titles, processes, (1, 2, 5, 6, 7))
    activity = [(format_time(line["time"]), format_event(line), line["detail"]) for line in view["activity"]]
    if left_out := view["activity_left_out"]:
        activity.insert(1, ("", "...", f"{left_out} lines are left out."))
    _section("Activity", ("When", "What", "Detail"), activity)
    for tail in view["output"]:
        if tail["screen"] or tail["problem"]:
            _heading(f"End of {tail['path']}")
            lines = ("".join(text for _, text in line) for line in tail["screen"][-_OUTPUT_LINES:])
            click.echo("\n".join(lines) or printable(f"(cannot be read: {tail['problem']})"))
