"""A cell of two hosts whose queues differ in every way that can shut a job out, and random requests for it."""

import contextlib

from support import Site


@contextlib.contextmanager
def unlike_site(**options):
    with Site(hosts=2, slots=4, **options) as site:
        site.hurry()
        site.configure_scheduler(schedd_job_info="false")
        one, two = map(site.engine_name, site.hosts)
        site.add_resource("special sp BOOL == FORCED NO 0 0")
        site.add_resource("cpu_type ct RESTRING == YES NO NONE 0")
        site.add_resource("seat seat INT <= YES YES 2 0")
        for host, values in ((one, "gpu=4,scratch=100G,cpu_type=fast,slots=10"), (two, "scratch=40G,cpu_type=slow")):
            site.run(["qconf", "-dattr", "exechost", "complex_values", "gpu", host])
            site.run(["qconf", "-mattr", "exechost", "complex_values", values, host], check=False)
        site.run(["qconf", "-au", "nobody", "staff"])
        site.run(["qconf", "-au", site.alice, "students"])
        site.add_project("lab")
        site.add_project("secret", acl="staff")
        site.qconf_add("-Ahgrp", group_name="@second", hostlist=two)
        site.add_pe("four", allocation_rule=4)
        site.add_pe("closed", user_lists="staff")
        site.add_pe("small", slots=3, allocation_rule="$fill_up")
        site.configure_queue(h_rt="1:00:00", h_vmem="8G", slots=f"4,[{one}=6]", xprojects="lab")
        site.add_queue("long.q", hostlist="@second", h_rt="100:00:00", h_vmem="2G,[@second=4G]", pe_list="smp", slots=2)
        site.add_queue("staff.q", user_lists="staff", slots=32)
        site.add_queue("lab.q", hostlist=one, projects="lab secret", h_vmem="64G", slots=8, complex_values="seat=6")
        site.add_queue("special.q", hostlist=two, complex_values="special=TRUE", slots=12, h_rt="200:00:00")
        site.add_queue("exam.q", xuser_lists="students", pe_list="mpi")
        site.add_queue("login.q", qtype="INTERACTIVE", pe_list="NONE")
        site.add_quota("gpus", f"users {{{site.alice}}} to gpu=3")
        site.add_quota(
            "spread", "projects lab to slots=8", "users {*} queues special.q hosts {*} to slots=$num_proc*99"
        )
        site.add_quota("mpi", "name each users {@students} pes mpi to slots=9")
        yield site


def random_options(site, generator):
    def maybe(share, *choices):
        return [generator.choice(choices)] if generator.random() < share else []

    one, two = map(site.engine_name, site.hosts)
    queues = ("all.q", "long.q", "staff.q", "lab.q", "special.q", "exam.q", "login.q", "l*", "*@@second", f"*@{one}")
    slots = ("2", "3", "4", "6", "8", "9", "10", "12", "16", "3-5", "7-", "64,2")
    options = [
        *maybe(0.4, *(f"-l h_rt={hours}:00:00" for hours in (1, 2, 100, 150, 201))),
        *maybe(0.3, *(f"-l h_vmem={size}" for size in ("1G", "4G", "5G", "8G", "9G", "65G"))),
        *maybe(0.25, *(f"-l gpu={count}" for count in (1, 3, 4, 5))),
        *maybe(0.3, *(f"-l scratch={size}" for size in ("5G", "20G", "40G", "50G", "101G"))),
        *maybe(0.15, "-l special"),
        *maybe(0.1, "-l seat=0", "-l seat=1", "-l seat=7"),
        *maybe(0.12, "-l cpu_type=fast", "-l cpu_type=s*", "-l cpu_type=fast|slow", "-l cpu_type=none"),
        *maybe(0.1, "-l mem_free=1M", "-l mem_free=9999G", "-l arch=lx*", "-l arch=sol*", "-l num_proc=999"),
        *maybe(0.1, f"-l hostname={one}", f"-l h={two}", "-l hostname=node*", "-l qname=long.q"),
        *maybe(0.3, *(f"-q {queue}" for queue in queues), "-q long.q,lab.q"),
        *maybe(0.2, "-P lab"),
        *maybe(
            0.5,
            *(f"-pe {pe} {n}" for pe in ("smp", "smp", "mpi", "mpi", "four", "closed", "small", "*") for n in slots),
        ),
    ]
    if options and options[-1].startswith("-pe"):
        options += maybe(0.15, "-masterq all.q", f"-masterq *@{two}")
    return " ".join(options)
