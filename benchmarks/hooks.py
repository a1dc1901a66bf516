"""What the prolog and epilog cost, beside a bare Python and a prolog that asks qstat.

The installed scripts are run as the shepherd runs them, from the spool directory of a real job.
"""

import os
import sys

from measure import conclude, judge, medians, show, submit_held
from support import SGETOOLS, Site, wait_until

from sgetools.sandbox.tour import start_watcher

BUSY_SITE = '[devices.gpu]\nids = [0, 1, 2, 3]\nvariables = "CUDA_VISIBLE_DEVICES"\n'
LOG_LINE = (
    b'12/25/2026 11:01:53|  main|node1|W|job 8.1 exceeds job soft limit "s_vmem" of queue "q@h" (2.0 > limit:1.0)\n'
)


def connections(site):
    return int(site.run(["grep", "Tcp:", "/proc/net/snmp"]).stdout.splitlines()[1].split()[5])


def ended_job(site, script, options=""):
    job = site.finish(site.submit(script, options))
    return job, site.spool(job)


def in_directory(directory, command):
    """The shell stays, as the parent whose working directory a hook goes by."""
    return ["sh", "-c", f'cd {directory} && "$@"; true', "sh", *command]


with Site() as site:
    site.install()
    site.configure(execd_params="KEEP_ACTIVE=true")
    site.configure_scheduler(schedule_interval="0:0:15", flush_submit_sec=1)
    # The prolog takes the signature out of `environment`, so each round gets the file as execd wrote it.
    keep = site.write("keep", "#!/bin/sh\ncd $SGE_JOB_SPOOL_DIR\ncp environment original\ncp -a ../../jobs .\n", 0o755)
    ours = site.run(["qconf", "-sq", "all.q"], env={"SGE_SINGLE_LINE": "1"}).stdout.split("prolog", 1)[1].split("\n")[0]
    site.configure_queue(prolog=f"root@{keep}")
    watcher = start_watcher(site, "node1")
    _, succeeded = ended_job(site, "true", "-l scr=88G,gpu=1")
    site.configure_queue(prolog=ours.strip())
    restore = {"restore": ["cp", "original", "environment"]}
    hooks = {name: ["/usr/bin/env", "-i", site.home / name] for name in ("prolog", "epilog")}
    talker = {"talker": ["sh", "-c", 'echo result > out; exec "$@" >> out', "sh", *hooks["epilog"]]}
    bare = {"bare": [sys.executable, "-I", "-S", "-c", "pass"]}
    killed_job, killed = ended_job(site, "sleep 100", "-l h_rt=1")
    running = site.submit("sleep 3600", "-l scr=88G")
    site.await_state(running, "r")
    site.configure(jsv_url="none")  # Its look at the complexes twice a minute would count below.
    site.configure_scheduler(flush_submit_sec=0)
    submit_held(site, 10_000)

    site.run(["cp", "-a", "jobs", "../.."], cwd=succeeded)  # execd has removed its copy of the job.
    for label, settings in (("", ""), (" with a device", BUSY_SITE)):
        with site.settings(settings):
            took = medians(site, bare | restore | hooks, 60, cwd=succeeded)
        show("python -I -S -c pass", 1000 * took["bare"], "ms")
        for name in hooks:
            show(f"{name}{label}", 1000 * took[name], "ms")
            judge(f"{name}{label} / bare Python", took[name] / took["bare"], 5)
        if not label:
            judge("prolog and epilog / bare Python", (took["prolog"] + took["epilog"]) / took["bare"], 4)
    took = medians(site, bare | talker, 30, cwd=succeeded)
    judge("epilog of a job with output / bare Python", took["talker"] / took["bare"], 5)
    watcher.stop()  # It takes a prolog run by hand for a job that lost its epilog, and asks qstat about that.
    before = connections(site)
    for settings in ("", BUSY_SITE):
        with site.settings(settings):
            medians(site, restore | hooks | talker, 30, cwd=succeeded)
    for name in ("watcher.json", "judged"):
        site.run(["rm", "-r", site.execd_spool() / "sgetools" / name])
    took = medians(site, bare | {"epilog": hooks["epilog"]}, 30, cwd=succeeded)
    judge("epilog on a host without a watcher / bare Python", took["epilog"] / took["bare"], 5)
    assert "SGE_GRANTED_scratch=94489280512" in (succeeded / "environment").read_text()
    (killed / "abort_reason").unlink()  # With its shepherd gone none is written again, so each round judges afresh.
    small = medians(site, bare | {"abort": hooks["epilog"]}, 30, cwd=killed)
    show("epilog after a kill", 1000 * small["abort"], "ms")
    judge("epilog after a kill / bare Python", small["abort"] / small["bare"], 5)
    judge("connections to qmaster by the hooks", connections(site) - before, 0)
    before = connections(site)
    scraping = medians(site, {"qstat": ["sh", "-c", f"qstat -j {running} | grep resource_list"]}, 20)["qstat"]
    show("a `qstat -j | grep` prolog with 10,000 jobs pending", 1000 * scraping, "ms")
    show("its connections to qmaster, each", (connections(site) - before) / 20)

    other = site.execd_spool().with_name("long-log")
    site.run(["cp", "-a", site.execd_spool(), other])
    real = (other / "messages").read_bytes()
    with (other / "messages").open("wb") as file:
        file.writelines([LOG_LINE * 10_000] * ((1 << 30) // (10_000 * len(LOG_LINE))) + [real])
    os.sync()
    spools = {"short": killed, "long": other / "active_jobs" / killed.name}
    took = medians(site, {name: in_directory(spool, hooks["epilog"]) for name, spool in spools.items()}, 40)
    for spool in spools.values():
        assert "its limit h_rt" in site.run(in_directory(spool, hooks["epilog"])).stderr
        assert not (spool / "abort_reason").exists()
    judge("epilog with 1 GB of messages / with a few lines", took["long"] / took["short"], 1.25)

    site.run(["qdel", "-u", site.alice], timeout=None)
    wait_until(lambda: not site.state(running), "the queue to empty")
    homes = {"few": site.home, "many": site.home.with_name("full-home")}
    site.run(["cp", "-a", *homes.values()])
    (record,) = site.home.glob(f"records/jobs/*/{killed_job}/*")
    for job in range(10, 100_010):  # Ten tasks each, as links to save the disk.
        if job % 5000 == 10:
            source = site.write(f"record-{job}", record.read_text())
        os.makedirs(directory := f"{homes['many']}/records/jobs/{job // 1000}/{job}", exist_ok=True)
        for task in range(1, 11):
            os.link(source, f"{directory}/{job}-{task}-1-node1")
    os.sync()
    lookups = {name: ["env", f"SGETOOLS_HOME={home}", *SGETOOLS, "why", killed_job] for name, home in homes.items()}
    assert str(homes["many"]) in site.run([*map(str, lookups["many"]), "--path"]).stdout
    took = medians(site, lookups, 30)
    judge("why with a million records / with one", took["many"] / took["few"], 1.25)
conclude()
