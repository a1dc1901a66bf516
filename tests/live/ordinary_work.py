"""Ordinary and awkward things that users do, each as a shell script whose output says all that came of it.

A script runs as a user, in an empty directory. `sub` submits a job that writes to `out` there, with the script from
its input, and prints the job's number. `gone` waits until jobs have left the queue, and `until_state` for a state.
"""

from typing import NamedTuple

PREAMBLE = r"""
sub() { qsub -terse -cwd -S /bin/sh -j y -o out -q all.q "$@" | cut -d. -f1 | tee -a "$JOBS"; }
state() { qstat | awk -v job=$1 '$1 == job { print $5; exit }'; }
patiently() { n=0; until eval "$1"; do [ $((n += 1)) -gt 100 ] && echo "in vain: $1" && return; sleep 1; done; }
until_state() { patiently "[ \"\$(state $1)\" = '$2' ]"; }
gone() { for each; do until_state $each ""; done; }
run() { gone $(sub "$@"); cat out; }
try() { "$@" >/dev/null 2>&1; echo "$1 $2: $?"; }
rsh() { mkfifo input$$; timeout -s KILL 30 qrsh -q all.q "$@" <>input$$ 2>&1; echo "qrsh: $?"; }
shell() {
    mkfifo input$$; (sleep 4; echo "$1; sleep 1; exit 5") 1<>input$$ & shift
    timeout -s KILL 30 "$@" -now n -q all.q <>input$$ >out 2>&1; echo $?; grep -o 42th out
}
then_next() { next=$(echo 'echo the next ran' | sub -hold_jid $1 -o next); gone $1 $next; cat next; }
held() { job=$(echo 'echo "ran as $JOB_NAME $GIVEN"' | sub -h); }
release() { qrls $job >/dev/null || qdel $job >/dev/null; gone $job; cat out; }
"""


class Work(NamedTuple):
    sign: str
    """What its output holds if it worked, so that two failures do not pass for the same."""
    script: str


WORK = {
    "a script in the queue's shell": Work(
        "hello",
        r"""
        printf 'echo hello\nexit 3\n' > job; job=$(qsub -terse -cwd -j y -o out -q all.q job | tee -a $JOBS)
        gone $job; cat out""",
    ),
    "a binary": Work("one two", "run -b y echo one two"),
    "a binary without a shell": Work("a  b $HOME", "run -b y -shell n /bin/echo 'a  b' '$HOME'"),
    "default output files": Work(
        "error",
        r"""
        job=$(echo 'echo out; echo error >&2' | qsub -terse -cwd -S /bin/sh -q all.q -N plain | tee -a $JOBS)
        gone $job; cat plain.o$job plain.e$job""",
    ),
    "input from a file": Work("text", "echo text > in; run -i in -b y cat"),
    "awkward variables": Work(
        "[/opt/conda][1]",
        r"""
        export A='x\y  z' B="$(printf 'one\ntwo')" C="$(printf 'caf\351')" PYTHONHOME=/opt/conda LD_BIND_NOW=1
        echo 'printf "[%s]" "$A" "$B" "$C" "$PYTHONHOME" "$LD_BIND_NOW"' | run -V""",
    ),
    "the job's variables and limits": Work(
        "2097152",
        r"""
        echo 'env | cut -d= -f1 | grep -Ev "^(SGE_(RES|GRANTED|ABORT|DEAD)|SHLVL)" | sort; ulimit -v; ulimit -t; umask
            grep -E "^Sig(Ign|Blk)" /proc/self/status' | run -l h_vmem=1G,h_cpu=50,scr=1G -pe smp 2""",
    ),
    "an argument of two lines": Work(
        "one\n", r"""echo 'echo "$1"' > job; run job "$(printf 'one\ntwo')" 2>&1 | cut -c1-20"""
    ),
    "an argument like the protocol": Work(
        "",
        r"""
        echo 'echo ran' > job; run job "$(printf 'one\nPARAM USER root')" 2>&1 | cut -c1-20""",
    ),
    "a name that the site forbids": Work(
        "", "echo 'echo ran' | run -N forbidden 2>&1 | grep -o -e 'does not take' -e ^ran"
    ),
    "an array": Work(
        "task 5",
        r"""
        job=$(echo 'echo task $SGE_TASK_ID; exit $SGE_TASK_ID' | sub -t 1-5:2 -tc 2 -o 'out.$TASK_ID')
        gone $job; cat out.*""",
    ),
    "a dependency": Work("the next ran", "then_next $(echo 'sleep 1' | sub)"),
    "an array dependency": Work(
        "2\n",
        r"""
        rm -f out.*; first=$(echo 'sleep $((3 * SGE_TASK_ID)); echo $SGE_TASK_ID > made.$SGE_TASK_ID' |
            sub -h -t 1-2 -o /dev/null)
        second=$(echo 'cat made.$SGE_TASK_ID' | sub -t 1-2 -hold_jid_ad $first -o 'out.$TASK_ID')
        qrls $first >/dev/null; gone $first $second; cat out.*""",
    ),
    "-sync": Work(
        "4\n", "qsub -sync y -cwd -q all.q -o out -j y -b y -shell n /bin/sh -c 'exit 4' >/dev/null 2>&1; echo $?"
    ),
    "a parallel job on two hosts": Work(
        "node1\nnode2\n",
        r"""
        echo 'for host in $(cut -d" " -f1 $PE_HOSTFILE | sort); do qrsh -inherit -nostdin $host hostname; done' |
        run -pe mpi 4""",
    ),
    "a reservation": Work(
        "reserved",
        r"""
        id=$(qrsub -terse -d 600 -q all.q 2>/dev/null || qrsub -d 600 -q all.q | tr -dc 0-9)
        echo 'echo reserved' | run -ar $id -l h_rt=60; qrdel $id >/dev/null""",
    ),
    "checkpointing": Work(
        "start 1",
        r"""
        job=$(echo 'echo start $RESTARTED; [ $RESTARTED = 0 ] && touch up && sleep 100; true' | sub -ckpt migrate -c x)
        patiently '[ -e up ]'; until_state $job r; qmod -sj $job >/dev/null; gone $job; cat out""",
    ),
    "suspension": Work(
        "on\n",
        r"""
        job=$(echo 'echo $$ > up; until [ -e go ]; do sleep 0.5; done; echo on' | sub); patiently '[ -s up ]'
        until_state $job r; qmod -sj $job >/dev/null; until_state $job s
        patiently 'grep -qs "^State:.T" /proc/$(cat up)/status'; sleep 1; touch go
        qmod -usj $job >/dev/null; gone $job; cat out""",
    ),
    "exit 99": Work("start 1", "echo 'echo start $RESTARTED; [ $RESTARTED = 0 ] && exit 99; true' | run"),
    "exit 100": Work(
        "Eqw", "job=$(echo 'exit 100' | sub); until_state $job Eqw; state $job; qdel $job >/dev/null; cat out"
    ),
    "a bad output path": Work(
        "Eqw", "job=$(echo true | sub -o /no/such/file); until_state $job Eqw; state $job; qdel $job >/dev/null"
    ),
    "a time limit": Work("up\n", "echo 'echo up; exec sleep 100' | run -l h_rt=3"),
    "qdel": Work(
        "up\n",
        r"""
        job=$(echo 'echo up; touch up; exec sleep 100' | sub); patiently '[ -e up ]'; until_state $job r
        qdel $job >/dev/null; gone $job; cat out""",
    ),
    "a small h_vmem": Work(
        "",
        r"""
        job=$(echo 'echo ran' | sub -l h_vmem=12M); patiently "state $job | grep -q E || ! state $job | grep -q ."
        state $job; qdel $job >/dev/null 2>&1; grep -v ^sgetools: out""",
    ),
    "a small h_fsize": Work("ran", "echo 'echo ran' | run -l h_fsize=20K"),
    "a terminal": Work("terminal", "echo 'test -t 0 && echo terminal' | run -pty y"),
    "output to a FIFO": Work(
        "through",
        r"""
        mkfifo pipe; job=$(echo 'echo through' | sub -o pipe); timeout 100 cat pipe; gone $job""",
    ),
    "a FIFO whose reader leaves": Work(
        "one",
        r"""
        mkfifo pipe; job=$(echo 'echo one; sleep 2' | sub -o pipe); timeout 100 head -1 pipe; gone $job""",
    ),
    "a removed directory": Work("the next ran", "mkdir w; then_next $(echo 'rm -r $PWD' | sub -wd $PWD/w -o $PWD/out)"),
    "a removed directory, waited for": Work(
        "sync: ",
        r"""mkdir s d
        qsub -sync y -q all.q -wd $PWD/s -o /dev/null -j y -b y rmdir $PWD/s >/dev/null 2>&1; echo sync: $?
        $DRMAA "-q all.q -wd $PWD/d -o /dev/null -j y" /bin/rmdir $PWD/d 2>/dev/null""",
    ),
    "a renamed output directory": Work("the next ran", "mkdir w; then_next $(echo 'mv w done' | sub -o w/out)"),
    "write-protected output": Work(
        "the next ran", "mkdir w; then_next $(echo 'chmod -R a-w w' | sub -o w/); chmod -R u+w w"
    ),
    "qrsh": Work("out\nqrsh: 3", "rsh -now n 'echo out; sleep 1; exit 3'"),
    "qrsh at once": Work("out\nqrsh: 0", "rsh 'echo out; sleep 1'"),
    "qrsh -pty n": Work("no terminal", "rsh -now n -pty n 'test -t 0 || echo no terminal; sleep 1'"),
    "qrsh -pty y": Work("terminal", "rsh -now n -pty y 'test -t 0 && echo terminal; sleep 1'"),
    "qrsh for a shell": Work("42th", "shell 'echo $((6 * 7))th' qrsh"),
    "qrsh -pty n for a shell": Work("42th", "shell 'test -t 0 || echo $((6 * 7))th' qrsh -pty n"),
    "qlogin": Work("42th", "shell 'echo $((6 * 7))th' qlogin"),
    "DRMAA": Work(
        "exited 6", "$DRMAA '-q all.q -cwd -j y -o out' /bin/sh -c 'echo through; exit 6' 2>/dev/null; cat out"
    ),
    "DRMAA with a bad directory": Work("aborted", "$DRMAA '-q all.q -wd /no/such' /bin/true 2>/dev/null"),
    "qhold and qrls": Work(
        "hqw",
        r"""
        job=$(echo 'echo ran' | sub -a 203712310000); try qhold -h u $job; state $job; try qrls -h u $job; state $job
        qdel $job >/dev/null""",
    ),
    "qalter": Work(
        "ran as renamed",
        r"""
        held; for option in '-N renamed' '-p -5' '-m n' '-r y' '-A other' '-ac k=v' '-js 2' '-R y' '-notify' \
            '-hold_jid 99999' '-a 202001010000' '-soft -l a=*' '-v GIVEN=later' "-wd $PWD" '-S /bin/sh' '-w p'
        do (set -f; try qalter $option $job); done; release""",
    ),
    "qalter -l": Work("ran as", "held; try qalter -l h_rt=100 $job; release"),
    "qalter -q": Work("qalter -q", "held; try qalter -q all.q $job; qdel $job >/dev/null"),
    "qresub": Work(
        "ran as",
        r"""
        held; first=$job; job=$(qresub $first | tr -dc '0-9 ' | awk '{ print $1 }' | tee -a $JOBS)
        qdel $first >/dev/null; release""",
    ),
    "the subordinate queue": Work(
        "in low.q", "echo 'echo in $QUEUE' | run -clear -cwd -S /bin/sh -j y -o out -q low.q"
    ),
}
# With nothing installed too, a busy engine now and then loses qrsh's output, or a job that has -hold_jid_ad.
UNRELIABLE = [name for name in WORK if name.startswith(("qrsh", "qlogin", "an array dependency"))]
# These need a cell without hooks, or a user would have nothing to compare: they hang or fail with any epilog.
BROKEN_BY_ANY_HOOK = (
    "output to a FIFO",
    "a FIFO whose reader leaves",
    "a removed directory",
    "a removed directory, waited for",
    "a renamed output directory",
    "write-protected output",
)
# With any prolog, Open Cluster Scheduler puts the host in error for these.
BROKEN_BY_ANY_HOOK_ON_OCS = ("qrsh -pty n", "qrsh -pty n for a shell")
