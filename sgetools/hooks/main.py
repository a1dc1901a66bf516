"""What the entry scripts start: `main()`, with the home, the shepherd's pid and the step in `sys.argv`.

Further arguments are a site's kept hook, which is then run in place of our own work.

The verdict for Grid Engine is not this process's exit status, which a crash or a limit could set. It is a number
written to descriptor 3. Without one, the entry script knows that sgetools failed and picks the safe answer.
"""

from __future__ import annotations

import os
import sys

from sgetools.gridengine.spool import JobSpool
from sgetools.home import Home
from sgetools.hooks.context import HookContext, tell

_VERDICT, _JOB_STDERR = 3, 5


def main() -> None:
    home, shepherd, step, *kept = sys.argv[2:]
    os.dup2(_JOB_STDERR, 2)  # Held back until now, to keep the noise of a failed start from the user.
    try:
        # The shepherd works in the job's spool directory. Unlike the environment, no user can change that.
        spool = JobSpool(os.readlink(f"/proc/{shepherd}/cwd"))
        with HookContext(Home(home), spool) as context:
            os.write(_VERDICT, b"%d" % _run(context, step, shepherd, kept))
    except Exception as error:
        tell(f"{step}: {error or type(error).__name__}")
    os._exit(0)


def _run(context: HookContext, step: str, shepherd: str, kept: list[str]) -> int:
    if kept:
        from sgetools.hooks.kept import run_kept

        return run_kept(context, step, shepherd, kept)
    if step == "prolog":
        from sgetools.hooks.prolog import run_prolog

        return run_prolog(context)
    from sgetools.hooks.epilog import run_epilog

    return run_epilog(context)
