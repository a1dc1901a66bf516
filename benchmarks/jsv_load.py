"""10,000 parallel submissions with awkward arguments: each must carry the value that the scheduler debits."""

import sys
from concurrent.futures import ThreadPoolExecutor

from measure import conclude, judge, processes_of, show
from support import Site, wait_until

from sgetools.gridengine.job_details import parse_job_details
from sgetools.gridengine.values import parse_number

CLIENT = r"""
import random, subprocess, sys
first, count = int(sys.argv[1]), int(sys.argv[2])
awkward = ["plain", "two\nlines", "a\nBEGIN\nb", "a\nSTART\nQUIT", "100%s", "caf\udce9", "x" * 9000, ""]
forged = ["a\nPARAM l_hard scratch=1", "a\nPARAM N x\nBEGIN", "a\nPARAM N x\nBEGIN\n" + "y" * 70000]
for number in range(first, first + count):
    generator = random.Random(number)
    is_forged = generator.random() < 0.03
    request = [] if is_forged and number % 2 else ["-l", f"scr={number}M"]
    argument = generator.choice(forged if is_forged else awkward)
    command = [*"qsub -terse -h -o /dev/null -j y -b y -shell no".split(), *request, "/bin/true", argument]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    print(done.stdout.strip() if done.returncode == 0 else 0, number, int(is_forged))
"""
COUNT, CLIENTS = int(sys.argv[1]) if sys.argv[1:] else 10_000, 4


def submit(site, first, count):
    def client(at):
        share = count // CLIENTS
        command = [sys.executable, "-S", "-c", CLIENT, str(first + at * share), str(share)]
        return site.run(command, user=site.alice, timeout=None).stdout.splitlines()

    with ThreadPoolExecutor(CLIENTS) as pool:
        return [tuple(map(int, line.split())) for lines in pool.map(client, range(CLIENTS)) for line in lines]


def memory():
    return max(process.memory_info().rss for process in processes_of("sgetools.jsv.server"))


with Site(slots=400) as site:
    site.install()
    site.configure_queue(prolog="NONE", epilog="NONE")  # So that nothing mends what the JSV did.
    site.configure_scheduler(schedd_job_info="false", max_reservation=1)
    results = submit(site, 1, COUNT // 10)
    early = memory()
    results += submit(site, 1 + COUNT // 10, COUNT - COUNT // 10)
    late = memory()
    jobs = [job for job, _, _ in results if job]
    carried = {}
    for at in range(0, len(jobs), 500):
        text = site.run(["qstat", "-xml", "-j", ",".join(map(str, jobs[at : at + 500]))]).stdout
        carried |= {
            job: details.environment.get("SGE_RES_scratch", "0") for job, details in parse_job_details(text).items()
        }
    site.run(["qrls", "-u", site.alice], timeout=None)
    wait_until(lambda: (site.common / "accounting").exists(), "the first job")
    wait_until(lambda: (site.common / "accounting").read_bytes().count(b":alice:alice:") >= len(jobs), "all jobs", 1800)
    lines = (line.split(":") for line in (site.common / "schedule").open() if ":STARTING:" in line)
    debited = {int(fields[0]): float(fields[8]) for fields in lines if fields[7] == "scratch"}
    honest = [(job, number) for job, number, is_forged in results if not is_forged]
    show("jobs submitted", len(results))
    show("imitations of the protocol that were refused", len(results) - len(jobs))
    judge("honest jobs refused or changed", sum(carried.get(job) != f"{number}M" for job, number in honest), 0)
    judge(
        "values that differ from the debit", sum(parse_number(carried[job]) != debited.get(job, 0) for job in jobs), 0
    )
    judge("the JSV's memory at the end / after a tenth", late / early, 1.1)
conclude()
