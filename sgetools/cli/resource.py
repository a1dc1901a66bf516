"""`sgetools resource`."""

from __future__ import annotations

import json
import math

import click

from sgetools.errors import SgetoolsError
from sgetools.gridengine.values import format_plain
from sgetools.resources import Resource, job_resources


@click.command("resource")
@click.argument("name", required=False)
@click.option("--request", is_flag=True, help="Print the request as it was typed, not the granted total.")
@click.option("--default", metavar="VALUE", help="Print this if the job has no such resource.")
@click.option("--json", "as_json", is_flag=True, help="Print the request and the granted total as JSON.")
def command(name: str | None, request: bool, default: str | None, as_json: bool) -> None:
    """Print how much of NAME this job was granted on this host, in bytes, seconds or units.

    For use in a job, a prolog or an epilog. For a limit it prints the request. Without NAME it lists all.
    """
    resources = job_resources()
    if name is None and as_json:
        click.echo(json.dumps([_as_json(resource) for resource in resources.values()]))
    elif name is None:
        for resource in resources.values():
            click.echo(f"{resource.name} request={resource.request} granted={_total(resource)}")
    elif name in resources:
        resource = resources[name]
        click.echo(json.dumps(_as_json(resource)) if as_json else resource.request if request else _total(resource))
    elif default is not None:
        click.echo(default)
    else:
        raise SgetoolsError(f"this job has no resource {name}. By their full names, it has: {', '.join(resources)}.")


def _total(resource: Resource) -> str:
    return format_plain(resource.requested if resource.granted is None else resource.granted)


def _as_json(resource: Resource) -> dict[str, object]:
    return {key: None if value == math.inf else value for key, value in resource._asdict().items()}
