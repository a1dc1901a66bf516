"""What the entry scripts start: `main()`, with the home, the step and the step's arguments in `sys.argv`.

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
    home, shepherd, step, *arguments = sys.argv[2:]
    os.dup2(_JOB_STDERR, 2)  # Held back until now, to keep the noise of a failed start from the user.
    os.set_inheritable(_VERDICT, False)
    try:
        # The shepherd works in the job's spool directory. Unlike the environment, no user can change that.
        spool = JobSpool(os.readlink(f"/proc/{shepherd}/cwd"))
        os.write(_VERDICT, b"%d" % _run(step, arguments, Home(home), spool))
    except Exception as error:
        tell(f"{step}: {error or type(error).__name__}")
    os._exit(0)


def _run(step: str, arguments: list[str], home: Home, spool: JobSpool) -> int:
    with HookContext(home, spool) as context:
        if step == "prolog":
            from sgetools.hooks.prolog import run_prolog

            return run_prolog(context)
        from sgetools.hooks.epilog import run_epilog

        run_epilog(context)
        return 0
