"""The record store: `jobs/<job // 1000>/<job>/<attempt>`, so that a lookup reads one job's directory."""

from __future__ import annotations

import os

from sgetools.system.files import write_atomically

ALLOCATION_SUFFIX, WARNING_SUFFIX, GPU_SUFFIX = "+slots", "+warning", "+gpus"


class RecordStore:
    def __init__(self, directory: str) -> None:
        self.directory = directory
        self.jobs = f"{directory}/jobs"
        self.allocations = f"{directory}/allocations"
        self.warnings = f"{directory}/warnings"
        self.gpus = f"{directory}/gpus"
        self.hosts = f"{directory}/hosts"
        self.submissions = f"{directory}/submissions"

    def job_directory(self, job_id: int, tree: str = "") -> str:
        """Return a job's directory under `jobs`, or under `tree`."""
        return f"{tree or self.jobs}/{job_id // 1000}/{job_id}"

    def path_of(self, name: str) -> str:
        """Return where a file belongs that is named after its attempt."""
        trees = {ALLOCATION_SUFFIX: self.allocations, WARNING_SUFFIX: self.warnings, GPU_SUFFIX: self.gpus}
        tree = trees.get(name[name.rfind("+") :], "")
        return f"{self.job_directory(int(name.partition('-')[0]), tree)}/{name}"

    def write(self, path: str, data: bytes, *, replace: bool = True) -> None:
        self.make_directory(os.path.dirname(path))
        write_atomically(path, data, replace=replace)

    def make_directory(self, path: str, mode: int = 0o755) -> None:
        # Never the store itself: if that is missing, its file system is probably not mounted.
        if not os.path.isdir(self.directory):
            raise OSError(f"the record store {self.directory} is missing")
        os.makedirs(path, mode, exist_ok=True)
