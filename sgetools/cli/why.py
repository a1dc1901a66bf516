"""`sgetools why`."""

from __future__ import annotations

import json

import click

from sgetools.diagnosis.advice import advise
from sgetools.diagnosis.lookup import find_records
from sgetools.diagnosis.store import RecordStore
from sgetools.errors import SgetoolsError
from sgetools.home import Home
from sgetools.settings import load_settings


@click.command("why")
@click.argument("job")
@click.option("--json", "as_json", is_flag=True)
def command(job: str, as_json: bool) -> None:
    """Say why JOB[.TASK] ended."""
    number, _, task = job.partition(".")
    store = RecordStore(load_settings(Home.from_environment()).records)
    records = find_records(store, int(number), int(task) if task else None, [])
    if not records:
        raise SgetoolsError(f"there is no record of job {job}.")
    if as_json:
        click.echo(json.dumps(records))
        return
    for record in records:
        click.echo(f"Job {job}: {record['reason']}\n  {record['message']}\n  {advise(record, {})}")
