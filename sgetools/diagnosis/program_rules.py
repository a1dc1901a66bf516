"""The rules for a job that Grid Engine did not stop: the kernel did, or the program gave up. rules.py orders them."""

from __future__ import annotations

from signal import SIGILL, SIGKILL, SIGSEGV, SIGXCPU, SIGXFSZ

from sgetools.diagnosis import causes, signatures
from sgetools.diagnosis.evidence import Evidence, Limit
from sgetools.diagnosis.phrases import after, describe, killed_at, over_limit, signal_name, wallclock
from sgetools.diagnosis.verdict import INFERRED, OBSERVED, Verdict
from sgetools.gridengine.limits import VMEM_LIMITS
from sgetools.gridengine.values import format_bytes

STACK_RLIMITS = ("h_stack", "s_stack")
_MEMORY_RLIMITS = (*VMEM_LIMITS, "h_data", "s_data")
# Under systemd, Open Cluster Scheduler gives a job's scope the lower of these.
_MEMORY_MAX = ("h_rss", "h_vmem")
_FILE_RLIMITS = ("h_fsize", "s_fsize")
# Address space beside its heap: the class space and the code cache, and a malloc arena for each of its own threads.
_JVM_RESERVES, _JVM_PER_CORE = 1536 << 20, 64 << 20
# Beside its stack: an arena, and OpenBLAS's buffer.
_PER_THREAD, _USUAL_STACK = 160 << 20, 8 << 20
_SHELLS_COMPLAINTS = (signatures.SHELL_SYNTAX, causes.COMMAND_NOT_FOUND, causes.NO_INTERPRETER)


def has_reached(cpu: float, limit: float) -> bool:
    """Return whether a process that was killed with this CPU time had reached this limit.

    The kernel kills by clock ticks and reports by a finer clock, which reads lower on a busy host.
    """
    return cpu >= limit - min(0.3 * limit, max(2.5, 0.03 * limit))


def _lowest(evidence: Evidence, names: tuple[str, ...]) -> tuple[str, Limit] | None:
    limits = evidence.attempt.limits
    return min(((name, limits[name]) for name in names if name in limits), key=lambda x: x[1].total, default=None)


def from_output(evidence: Evidence, verdict: Verdict) -> Verdict:
    """Return the verdict with the finding in the output as its evidence."""
    finding = evidence.finding
    proof = f"its {'output' if finding.is_on_stdout else 'error output'} has {finding.signature.what}"
    return verdict._replace(evidence=proof, signature=finding.signature.name)


def _ended_because(evidence: Evidence, cause: str, wording: str = "") -> Verdict:
    assert evidence.usage
    status, signal = evidence.usage.exit_status, evidence.usage.signal
    how = f"Died of {signal_name(signal)}" if signal else f"Exited with status {status}"
    message = f"{how}{after(evidence)} because {wording or causes.CAUSES[cause].wording}."
    return Verdict("signal" if signal else "exit_status", INFERRED, message, cause=cause)


def _after_because(verdict: Verdict) -> str:
    return verdict.message.partition(" because ")[2]


def out_of_memory(evidence: Evidence) -> Verdict | None:
    kill, usage = evidence.oom_kill, evidence.usage
    if not (kill.text and usage and (kill.certain or evidence.died_of(SIGKILL))):
        return None
    confidence, proof = OBSERVED if kill.certain and evidence.died_of(SIGKILL) else INFERRED, f"kernel: {kill.text}"
    full = kill.full_cgroup.rpartition("/")[2]
    if full and full == evidence.attempt.cgroup and (lowest := _lowest(evidence, _MEMORY_MAX)):
        return killed_at(evidence, *lowest, None, confidence, proof)
    what = (
        f"the cgroup {full} reached its limit on memory, and the kernel" if full else "the kernel ran out of memory and"
    )
    return Verdict("out_of_memory", confidence, f"Ended{after(evidence)} because {what} killed a process of it.", proof)


def cpu_limit_by_the_kernel(evidence: Evidence) -> Verdict | None:
    if not (usage := evidence.usage):
        return None
    used = max(usage.cpu, evidence.peaks.cpu)
    for name, number in (("s_cpu", SIGXCPU), ("h_cpu", SIGXCPU), ("h_cpu", SIGKILL)):
        if (limit := evidence.attempt.limits.get(name)) and evidence.died_of(number) and has_reached(used, limit.total):
            proof = f"died of {signal_name(number)} with {used:.2f} s of CPU time"
            return killed_at(evidence, name, limit, round(used, 2), INFERRED, proof)
    return None


def file_too_large(evidence: Evidence) -> Verdict | None:
    signalled, lowest = evidence.died_of(SIGXFSZ), _lowest(evidence, _FILE_RLIMITS)
    if not lowest or not (signalled or evidence.finding.kind == signatures.FILE_TOO_LARGE):
        return None
    message = f"Stopped{after(evidence)} because it tried to make a file larger than {describe(*lowest)}."
    verdict = over_limit(*lowest, None, INFERRED, message, "died of SIGXFSZ")
    return verdict if signalled else from_output(evidence, verdict)


def stack_overflow(evidence: Evidence) -> Verdict | None:
    if not (lowest := _lowest(evidence, STACK_RLIMITS)):
        return None
    message = f"Crashed{after(evidence)} because its stack outgrew {describe(*lowest)}."
    verdict = over_limit(*lowest, None, INFERRED, message, f"kernel: {evidence.stack_fault.text}")
    if evidence.finding.kind == signatures.STACK_OVERFLOW:
        return from_output(evidence, verdict)
    if evidence.died_of(SIGSEGV) and evidence.output.is_fortran_silent:
        return verdict._replace(evidence="a gfortran program died of SIGSEGV with no stack left for its own report")
    return verdict if evidence.died_of(SIGSEGV) and evidence.stack_fault.text else None


def windows_line_ends(evidence: Evidence) -> Verdict | None:
    script, kind = evidence.script, evidence.finding.kind
    if not (evidence.usage and script and script.has_windows_line_ends):
        return None
    if not (kind == causes.NO_INTERPRETER or (script.is_run_by_a_shell and kind in _SHELLS_COMPLAINTS)):
        return None
    return from_output(evidence, _ended_because(evidence, causes.LINE_ENDINGS))


def wrong_shell(evidence: Evidence) -> Verdict | None:
    script = evidence.script
    if not (evidence.usage and script and script.better_shell and evidence.finding.kind == signatures.SHELL_SYNTAX):
        return None
    verdict = _ended_because(evidence, causes.WRONG_SHELL, f"it was run by {script.shell}, and is not written for that")
    return from_output(evidence, verdict._replace(subject=script.better_shell))


def memory_limit_by_the_kernel(evidence: Evidence) -> Verdict | None:
    """An allocation or a thread that an rlimit refused. `needed` is what the job then lacked, as far as is known."""
    finding, lowest = evidence.finding, _lowest(evidence, _MEMORY_RLIMITS)
    if not lowest or finding.kind not in (causes.ALLOCATION_FAILED, causes.THREADS):
        return None
    name, needed, limit = finding.signature.name, finding.size, describe(*lowest)
    stack = _lowest(evidence, STACK_RLIMITS)
    for_threads = evidence.cores * (_PER_THREAD + int(stack[1].total if stack else _USUAL_STACK))
    if name.startswith("jvm_"):
        heap = finding.size or (evidence.script.java_heap if evidence.script else 0)
        needed, cause = _for_java(heap, evidence.cores), _java_lacks(heap, limit)
    elif finding.kind == causes.THREADS:
        needed, cause = for_threads, f"{limit} left no room for another thread"
        if stack and stack[1].total > _PER_THREAD:
            cause += f", each of which reserves {describe(*stack)}"
    elif name == signatures.LIBRARY_MAP:
        needed, cause = for_threads, f"{limit} left no room to load a library"
    elif needed:
        cause = f"it asked for {format_bytes(needed)} more memory, which {limit} did not allow"
    else:
        cause = f"it asked for more memory than {limit} allows"
    verdict = over_limit(*lowest, None, INFERRED, f"Failed{after(evidence)} because {cause}.", "")
    return from_output(evidence, verdict._replace(cause=finding.kind, needed=needed or None))


def with_refused_memory(evidence: Evidence, kill: Verdict) -> Verdict:
    """Add to execd's kill what the job had been refused. It counts all processes, so it may come during the exit."""
    if not (kill.limit in VMEM_LIMITS and (refused := memory_limit_by_the_kernel(evidence))):
        return kill
    message = f"{kill.message} Before that, {_after_because(refused)}"
    return kill._replace(message=message, cause=refused.cause, needed=refused.needed, signature=refused.signature)


def java_crashed_at_its_start(evidence: Evidence) -> Verdict | None:
    """Under a very small limit the JVM crashes before it can complain."""
    lowest, heap = _lowest(evidence, _MEMORY_RLIMITS), evidence.script.java_heap if evidence.script else 0
    if not (lowest and heap >= lowest[1].total and evidence.died_of(SIGSEGV) and (wallclock(evidence) or 0) <= 5):
        return None
    message = f"Crashed{after(evidence)} because {_java_lacks(heap, describe(*lowest))}."
    verdict = over_limit(*lowest, None, INFERRED, message, "it died of SIGSEGV at once, and its -Xmx cannot fit")
    return verdict._replace(cause=causes.ALLOCATION_FAILED, needed=_for_java(heap, evidence.cores))


def _for_java(heap: int, cores: int) -> int:
    """Return the address space that a JVM needs. With no `-Xmx`, its heap takes half of the limit."""
    own = _JVM_RESERVES + cores * _JVM_PER_CORE
    return own + (heap or own)


def _java_lacks(heap: int, limit: str) -> str:
    return f"{limit} does not hold Java's heap{f' of {format_bytes(heap)}' * bool(heap)} and the JVM's own reservations"


def named_in_the_output(evidence: Evidence) -> Verdict | None:
    signature = evidence.finding.signature
    is_a_cause = signature.finding in causes.CAUSES or signature.name.startswith(signatures.SITES)
    # With no memory limit, a library that cannot be mapped is on a file system that is mounted `noexec`.
    if not (evidence.usage and is_a_cause) or signature.name == signatures.LIBRARY_MAP:
        return None
    return from_output(evidence, _ended_because(evidence, signature.finding, signature.wording))


def illegal_instruction(evidence: Evidence) -> Verdict | None:
    """zsh does not report a child's death, so there its exit status has to do."""
    usage, script = evidence.usage, evidence.script
    if not (usage and evidence.died_of(SIGILL)):
        return None
    verdict = _ended_because(evidence, causes.ILLEGAL_INSTRUCTION)
    if evidence.finding.signal == SIGILL:
        return from_output(evidence, verdict)
    is_clear = usage.signal or (script and script.runner == "zsh")
    return verdict._replace(evidence="died of SIGILL") if is_clear else None


def output_disk_full(evidence: Evidence) -> Verdict | None:
    """A program that could not even write its complaint."""
    if not (evidence.usage and evidence.output.disk_is_full) or evidence.usage.signal:
        return None
    return _ended_because(evidence, causes.DISK_FULL)._replace(
        evidence="the file system of its output has no room left"
    )


PROGRAM_RULES = (
    out_of_memory,
    cpu_limit_by_the_kernel,
    file_too_large,
    stack_overflow,
    windows_line_ends,
    wrong_shell,
    memory_limit_by_the_kernel,
    java_crashed_at_its_start,
    named_in_the_output,
    illegal_instruction,
    output_disk_full,
)


def warning_for(evidence: Evidence) -> Verdict | None:
    """Return the verdict on a job that succeeded although a step of it died. `finding` is that step's."""
    finding = evidence.finding
    if not finding.kind:
        return None
    step = next(filter(None, (rule(evidence) for rule in PROGRAM_RULES)), None)
    if not (step or finding.signal):
        return None
    why = f"because {_after_because(step)}" if step else f"of {signal_name(finding.signal)}."
    warning = f"A step of it died {why} The script went on, so results may be missing."
    return from_output(evidence, Verdict("completed", OBSERVED, f"Completed{after(evidence)}.", warning=warning))
