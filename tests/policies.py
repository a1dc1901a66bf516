"""A made-up cell's configuration, and a job put to a policy in it."""

from support import CAPTURES

from sgetools.gridengine.complexes import parse_complexes
from sgetools.gridengine.inventory import Inventory
from sgetools.home.places import Home
from sgetools.jsv.policy.applying import apply_rules
from sgetools.jsv.policy.rules import parse_policy
from sgetools.jsv.surroundings import KnownCell, Surroundings
from sgetools.jsv.testing import make_job
from sgetools.settings.loading import parse_settings

COMPLEXES = (CAPTURES / "soge-8.1.9/qconf-sc.txt").read_text()
COMPLEXES += "seat seat INT <= YES YES 2 0\nd_rt d_rt TIME <= YES NO 0 0\nhimem hm BOOL == YES NO 0 0\n"
COMPLEXES += "rcpus rcpus INT <= YES YES 0 0\n"
HOSTS = ("node1", "node2", "node3")


def cell(queues, groups):
    usual = {"hostlist": "@all", "slots": "999", "qtype": "BATCH", "pe_list": "smp mpi mpi2", "h_rt": "INFINITY"}
    offered = {"complex_values": "seat=9999,rcpus=9999,gpu=4"}
    return KnownCell(
        Inventory(
            list(parse_complexes(COMPLEXES)),
            {name: usual | own for name, own in queues.items()},
            dict.fromkeys(HOSTS, offered),
            {name: {"hostlist": hosts} for name, hosts in {"@all": " ".join(HOSTS), **groups}.items()},
            dict.fromkeys(("smp", "mpi", "mpi2"), {"slots": "999", "allocation_rule": "$fill_up"}),
            usersets={
                "staff": {"type": "ACL", "entries": "carol,@wheel"},
                "physics": {"type": "ACL DEPT", "entries": "alice"},
                "visitors": {"type": "DEPT", "entries": "@users"},
            },
        )
    )


CELL = cell({"short.q": {"h_rt": "3600"}, "long.q": {}, "gpu.q": {"h_rt": "3600"}}, {"@big": "node2 node3"})


def policy(text):
    return parse_policy(parse_settings(Home("/nowhere"), text.encode()).document, parse_complexes(COMPLEXES), "/")


def job_for(options, known=CELL, **who):
    job = make_job(options, complexes=COMPLEXES, **who)
    job.surroundings = Surroundings(known)
    return job


def verified(text, options="", known=CELL, **who):
    apply_rules(policy(text).rules, job := job_for(options, known, **who))
    return job


def rules(*bodies):
    return "".join(f'[[rule]]\nname = "r{at}"\n{body}\n' for at, body in enumerate(bodies, 1))
