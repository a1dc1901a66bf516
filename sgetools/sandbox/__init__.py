"""A throwaway, real Grid Engine cell in its own namespaces, for the demo, the tests and the benchmarks."""

from sgetools.sandbox.cell import Sandbox
from sgetools.sandbox.errors import SandboxError
from sgetools.sandbox.processes import Spawned

__all__ = ["Sandbox", "SandboxError", "Spawned"]
