"""The sandbox's one error."""

from sgetools.errors import SgetoolsError


class SandboxError(SgetoolsError):
    """The sandbox cannot start, or a command in it failed."""
