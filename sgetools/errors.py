"""The base of every error that is meant for a person to read."""


class SgetoolsError(Exception):
    """Its text names the cause and, where there is one, the fix. The command prints it as one line."""
