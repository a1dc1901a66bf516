"""The JSVs that some sites have published, written anew as rules. Each file in sites/ names its source."""

from pathlib import Path

import pytest
from policies import cell, verified

from sgetools.jsv import Reject

NAMES = "short.q long.q slice.q whole.q gpu.q cpu.q barracuda.q shark.q"
GROUPS = {"@intelhosts": "node1", "@amdhosts": "node2", "@ihosts": "node1", "@xhpc": "node2 node3"}
CELL = cell(dict.fromkeys(NAMES.split(), {}), GROUPS)
ONE, MORE = (f"short.q@@{group},long.q@@{group}" for group in ("ihosts", "xhpc"))
SITES = {
    "by-run-time": {
        "": {"l_hard": "h_rss=2G", "q_hard": "short.q"},
        "-l h_rt=6::,h_rss=1G": {"l_hard": "h_rt=21600,h_rss=1G,d_rt=21600", "q_hard": "short.q"},
        "-l d_rt=7::,h_rss=1G": {"q_hard": "long.q"},
        "-l d_rt=168::,h_rss=1G -pe ompi 2": {"q_hard": "very_long.q", "R": "y"},
        "-l d_rt=169::,h_rss=1G -pe smp 1": {"q_hard": "infinite.q"},
        "-l d_rt=169::,h_rss=1G -q long.q": {},
    },
    "slices-and-whole-hosts": {
        "-q gpu.q": {},
        "-q long.q": {"q_hard": "slice.q", "l_hard": "h_vmem=4G"},
        "-pe smp 2-3": {"q_hard": "slice.q", "l_hard": "h_vmem=12G"},
        "-pe smp 12 -l h_vmem=1G": {"q_hard": "whole.q", "l_hard": None},
        "-l h_vmem=128G": {"q_hard": "whole.q", "l_hard": "himem=TRUE"},
        "qlogin -pe smp 4 -l h_vmem=9G": {"q_hard": "slice.q", "l_hard": "h_vmem=3906250K,h_rt=86400", "pe_name": None},
    },
    "binding-by-vendor": {
        "": {"binding_amount": "1"},
        "-pe smp 8": {},
        "-pe smp 8 -q gpu.q": {"binding_amount": "8"},
        "-pe smp 4-8 -q gpu.q": {},
        "-pe mpi 32 -q long.q@@intelhosts": {"binding_amount": "16", "R": "y"},
        "-pe mpi 32 -q long.q@node2": {"binding_amount": "32"},
        "-pe mpi 128 -q *@@amdhosts": {"binding_amount": "64", "R": "y"},
        "-pe mpi 128 -q *@@amdhosts -binding linear:2": {},
    },
    "cores-kept-for-gpus": {
        "-q gpu.q -l rcpus=10": {"l_hard": "rcpus=1"},
        "-q cpu.q": {"l_hard": "rcpus=10"},
        "-q ?pu.q": {"l_hard": "rcpus=1", "q_hard": "(?pu.q)&!cpu.q"},
    },
    "whole-hosts-by-queue": {
        "-q shark.q": {},
        "-q shark.q -pe mpi 40": {},
        "-q shark.q -pe mpi 8": "multiple of 20",
        "-q barracuda.q -pe mpi 4-8": "one multiple of 4",
        "-q long.q -pe mpi 7": {},
    },
    "every-job-parallel": {
        "": {"pe_name": "smp", "pe_max": "1", "binding_amount": "1", "q_hard": ONE},
        "-binding linear:1": {},
        "-binding linear:2": "2 cores need a parallel environment",
        "-pe smp 4": {"binding_amount": "8", "q_hard": MORE},
        "-pe orte 2-4 -binding linear:3": {"pe_max": "3", "q_hard": MORE},
        "-pe mpi 4": "mpi is not allowed",
    },
}


@pytest.mark.parametrize("site, options", [(site, options) for site, cases in SITES.items() for options in cases])
def test_the_rules_do_what_the_sites_jsv_does(site, options):
    text, expected = (Path(__file__).parent / f"sites/{site}.toml").read_text(), SITES[site][options]
    how = text, options.removeprefix("qlogin") + " true", CELL
    if isinstance(expected, str):
        with pytest.raises(Reject, match=expected):
            verified(*how)
        return
    changes = verified(*how, interactive=options.startswith("qlogin")).parameters.changes
    implied = ("binding_strategy", "binding_type", "pe_min", *["pe_max"] * ("pe_max" not in expected))
    assert {name: value for name, value in changes.items() if name not in implied} == expected
