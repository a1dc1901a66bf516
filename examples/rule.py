"""A rule that TOML cannot say. Name it in sgetools.toml:

    [[rule]]
    name = "large-memory"
    python = "rule.py"

It is also a whole JSV: make it executable with your Python on its first line, and give it to `qsub -jsv`.
"""

from sgetools.jsv import Duration, Job, Memory, Reject, run


def verify(job: Job) -> None:
    """The more memory a job takes, the sooner it must give it back."""
    total = job.hard.amount("h_vmem") * job.slots
    if total > Memory("64G"):
        longest = Duration("24:00:00") * (Memory("64G") / total)
        if job.hard.setdefault("h_rt", longest) > longest:
            raise Reject(f"With {total} of memory a job may run for {longest}. Ask for -l h_rt={longest}.")
        job.reserve = True


if __name__ == "__main__":
    run(verify)
