"""The configuration that a new sandbox starts with: by default, every interval is cut to a second."""

from __future__ import annotations

from collections.abc import Mapping

from sgetools.sandbox import stock
from sgetools.sandbox.layout import Layout

# name, shortcut, type, consumable, default
CONSUMABLES = (
    ("scratch", "scr", "MEMORY", "YES", "0"),
    ("gpu", "gpu", "INT", "JOB", "0"),
    ("lic", "lic", "INT", "YES", "1"),
)
HOST_CAPACITY = "scratch=102400G,gpu=4"  # 100T, but Open Cluster Scheduler knows no T
GLOBAL_CAPACITY = "lic=100000"

_SCHEDULER = {
    "schedule_interval": "0:0:1",
    "flush_submit_sec": "1",
    "flush_finish_sec": "1",
    "params": "MONITOR=1",
    "max_reservation": "32",  # without reservations the schedule file stays empty
    "schedd_job_info": "true",
    "job_load_adjustments": "NONE",
}

_UNSET = (
    "load_sensor prolog epilog login_shells user_lists xuser_lists projects xprojects administrator_mail set_token_cmd "
    "pag_cmd token_extend_time shepherd_cmd qmaster_params auto_user_default_project jsv_url"
)
_ZERO = "min_uid min_gid max_u_jobs max_jobs auto_user_oticket auto_user_fshare"
_BUILTIN = "qlogin_command qlogin_daemon rlogin_command rlogin_daemon rsh_command rsh_daemon"
_OCS_ONLY = {
    "mail_tag": "none",
    "max_advance_reservations": "0",
    "gdi_request_limits": "none",
    "binding_params": "enabled=true,implicit=false,mode=default,default_unit=C,on_any_host=false,filter=NONE",
    "topology_file": "none",
}


def global_configuration(layout: Layout, is_ocs: bool) -> dict[str, object]:
    values = {
        "conf_version": 0,
        **dict.fromkeys(_UNSET.split(), "none"),
        **dict.fromkeys(_ZERO.split(), "0"),
        **dict.fromkeys(_BUILTIN.split(), "builtin"),
        "execd_spool_dir": layout.spool,
        "mailer": "/bin/true",
        "xterm": "/usr/bin/xterm",
        "shell_start_mode": "unix_behavior",
        "enforce_project": "false",
        "enforce_user": "auto",
        "load_report_time": "00:00:01",
        "max_unheard": "00:05:00",
        "reschedule_unknown": "00:00:00",
        "loglevel": "log_warning",
        "execd_params": "ENABLE_ADDGRP_KILL=true",
        "reporting_params": "accounting=true reporting=true flush_time=00:00:01 joblog=true sharelog=00:00:00",
        "finished_jobs": 100,
        "gid_range": gid_range(0),
        "max_aj_instances": 2000,
        "max_aj_tasks": 75000,
        "auto_user_delete_time": 86400,
        "delegated_file_staging": "false",
        "jsv_allowed_mod": "ac,h,i,e,o,j,M,N,p,w",
        **(_OCS_ONLY if is_ocs else {"reprioritize": 0}),
        **(stock.global_configuration(layout, is_ocs) if layout.profile.is_stock else {}),
    }
    return {name: value for name, value in values.items() if value is not None}


def scheduler(layout: Layout, is_ocs: bool) -> Mapping[str, object]:
    return stock.scheduler(is_ocs) if layout.profile.is_stock else _SCHEDULER


def gid_range(host_index: int) -> str:
    """The hosts share a process table, so with equal ranges each execd would count the other's jobs."""
    first = 20000 + 1000 * host_index
    return f"{first}-{first + 999}"


def queue(layout: Layout, slots: int, is_ocs: bool) -> dict[str, object]:
    first, *others = layout.hosts
    other_tmpdirs = (f"[{layout.profile.engine_name(host)}={layout.tmpdir(host)}]" for host in others)
    return {
        "hostlist": "@allhosts",
        "slots": slots,
        "load_thresholds": "NONE",
        "pe_list": "smp mpi",
        "rerun": "TRUE",
        "notify": "00:00:03",
        "shell": "/bin/sh",
        "shell_start_mode": "unix_behavior",
        "tmpdir": ",".join([str(layout.tmpdir(first)), *other_tmpdirs]),
        **(stock.queue(layout, is_ocs) if layout.profile.is_stock else {}),
    }


def parallel_environments(is_ocs: bool) -> list[dict[str, object]]:
    ocs_only = dict.fromkeys(("ign_sreq_on_mhost", "master_forks_slaves", "daemon_forks_slaves"), "FALSE")
    return [
        {
            "pe_name": name,
            "slots": 99999,
            **dict.fromkeys(("user_lists", "xuser_lists", "start_proc_args", "stop_proc_args"), "NONE"),
            "allocation_rule": rule,
            "control_slaves": control_slaves,
            "job_is_first_task": "TRUE",
            "urgency_slots": "min",
            "accounting_summary": "FALSE",
            **(ocs_only if is_ocs else {"qsort_args": "NONE"}),
        }
        for name, rule, control_slaves in (("smp", "$pe_slots", "FALSE"), ("mpi", "$round_robin", "TRUE"))
    ]
