"""What the stock profiles change in the sandbox's defaults: each engine's installed settings, and a site's scripts."""

from __future__ import annotations

from sgetools.sandbox.layout import Layout, write

SUBORDINATE_QUEUE = "low.q"

_HOOK = '#!/bin/sh\necho "site $1 of $2 as $(id -un)"\nexit 0 # Under qrsh its output is closed.\n'
_JSV = """#!/bin/bash
jsv_on_start() { :; }
jsv_on_verify() {
    if [ "$(jsv_get_param N)" = forbidden ]; then
        jsv_reject "the site does not take that name"
    else
        [ -n "$(jsv_sub_get_param l_hard h_rt)" ] || jsv_sub_add_param l_hard h_rt 3600
        jsv_correct "the site has set a run time"
    fi
}
. "$SGE_ROOT/util/resources/jsv/jsv_include.sh"
jsv_main
"""


def global_configuration(layout: Layout, is_ocs: bool) -> dict[str, object]:
    """Return what Open Cluster Scheduler's installer writes, or else Debian's package. None removes a setting."""
    flush = "00:00:01" if is_ocs else "00:00:15"
    first_user = layout.accounts.users[0]
    return {
        "shell_start_mode": "unix_behavior" if is_ocs else "posix_compliant",
        "login_shells": "sh,bash,ksh,csh,tcsh",
        "min_uid": 0 if is_ocs else min(1000, first_user.uid),
        "min_gid": 0 if is_ocs else min(1000, first_user.gid),
        "load_report_time": "00:00:15" if is_ocs else "00:00:40",
        "execd_params": "none",
        "reporting_params": f"accounting=true reporting=false flush_time={flush} joblog=false sharelog=00:00:00",
        **({"jsv_allowed_mod": None} if is_ocs else {}),
        **(_site_scripts(layout) if layout.profile.has_site_scripts else {}),
    }


def _site_scripts(layout: Layout) -> dict[str, object]:
    hook, jsv = layout.directory / "site" / "hook", layout.directory / "site" / "jsv"
    write(hook, _HOOK, mode=0o755)
    write(jsv, _JSV, mode=0o755)
    prolog = f"{layout.accounts.superuser.name}@{hook} prolog $job_owner"
    return {"prolog": prolog, "epilog": f"{hook} epilog $job_owner", "jsv_url": jsv}


def scheduler(is_ocs: bool) -> dict[str, object]:
    flush = int(is_ocs)
    return {
        "schedule_interval": "0:0:10" if is_ocs else "0:0:15",
        "flush_submit_sec": flush,
        "flush_finish_sec": flush,
        "schedd_job_info": "false",
    }


def queue(layout: Layout, is_ocs: bool) -> dict[str, object]:
    csh = {"shell": layout.commands / "csh", "shell_start_mode": "posix_compliant"}
    return {"rerun": "FALSE", "notify": "00:00:60", **({} if is_ocs else csh)}
