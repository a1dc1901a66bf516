"""The record store: `jobs/<job // 1000>/<job>/<attempt>`, so that a lookup reads one job's directory."""

from __future__ import annotations

import os

from sgetools.files import write_atomically


def attempt_name(job_id: int, task_number: int, dispatched: int, host: str, pe_task: str = "") -> str:
    """Unique in the cell, and fit for a file name."""
    return f"{job_id}-{task_number}-{dispatched}-{host}{f'-{pe_task}' if pe_task else ''}"


class RecordStore:
    def __init__(self, directory: str) -> None:
        self.directory = directory
        self.jobs = f"{directory}/jobs"
        self.hosts = f"{directory}/hosts"

    def job_directory(self, job_id: int) -> str:
        return f"{self.jobs}/{job_id // 1000}/{job_id}"

    def path_of(self, attempt_name: str) -> str:
        return f"{self.job_directory(int(attempt_name.partition('-')[0]))}/{attempt_name}"

    def write(self, path: str, data: bytes, *, replace: bool = True) -> None:
        # Never the store itself: if that is missing, its file system is probably not mounted.
        if not os.path.isdir(self.directory):
            raise OSError(f"the record store {self.directory} is missing")
        os.makedirs(os.path.dirname(path), 0o755, exist_ok=True)
        write_atomically(path, data, replace=replace)
