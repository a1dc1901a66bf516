"""Ordinary and awkward things that users do, each as a shell script whose output says all that came of it.

A script runs as a user, in an empty directory. `sub` submits a job that writes to `out` there, with the script from
its input, and prints the job's number. `gone` waits until jobs have left the queue, and `until_state` for a state.
"""

PREAMBLE = r"""
sub() { qsub -terse -cwd -S /bin/sh -j y -o out -q all.q "$@" | cut -d. -f1 | tee -a "$JOBS"; }
state() { qstat | awk -v job=$1 '$1 == job { print $5; exit }'; }
patiently() { n=0; until eval "$1"; do [ $((n += 1)) -gt 100 ] && echo "in vain: $1" && return; sleep 0.7; done; }
until_state() { patiently "[ \"\$(state $1)\" = '$2' ]"; }
gone() { for each; do until_state $each ""; done; }
run() { gone $(sub "$@"); cat out; }
try() { "$@" >/dev/null 2>&1; echo "$1 $2: $?"; }
rsh() { mkfifo input; qrsh -q all.q "$@" <>input 2>&1; echo "qrsh: $?"; }
drmaa() { "$PYTHON" "$DRMAA_JOB" "$LIBDRMAA" "$@" 2>/dev/null; }
then_next() { next=$(echo 'echo the next ran' | sub -hold_jid $1 -o next); gone $1 $next; cat next; }
held() { job=$(echo 'echo "ran as $JOB_NAME $GIVEN"' | sub -h); }
release() { qrls $job >/dev/null || qdel $job >/dev/null; gone $job; cat out; }
"""

WORK = {
    "a script in the queue's shell": r"""
        printf 'echo hello\nexit 3\n' > job; job=$(qsub -terse -cwd -j y -o out -q all.q job | tee -a $JOBS)
        gone $job; cat out""",
    "a binary": "run -b y echo one two",
    "a binary without a shell": "run -b y -shell n /bin/echo 'a  b' '$HOME'",
    "default output files": r"""
        job=$(echo 'echo out; echo error >&2' | qsub -terse -cwd -S /bin/sh -q all.q -N plain | tee -a $JOBS)
        gone $job; cat plain.o$job plain.e$job""",
    "input from a file": "echo text > in; run -i in -b y cat",
    "awkward variables": r"""
        export A='x\y  z' B="$(printf 'one\ntwo')" C="$(printf 'caf\351')" PYTHONHOME=/opt/conda LD_BIND_NOW=1
        echo 'printf "[%s]" "$A" "$B" "$C" "$PYTHONHOME" "$LD_BIND_NOW"' | run -V""",
    "the job's variables and limits": r"""
        echo 'env | cut -d= -f1 | grep -Ev "^(SGE_(RES|GRANTED|ABORT)_|SHLVL)" | sort; ulimit -v; ulimit -t; umask
            grep -E "^Sig(Ign|Blk)" /proc/self/status' | run -l h_vmem=1G,h_cpu=50,scr=1G -pe smp 2""",
    "an argument of two lines": r"""echo 'echo "$1"' > job; run job "$(printf 'one\ntwo')" 2>&1 | cut -c1-20""",
    "an argument like the protocol": r"""
        echo 'echo ran' > job; run job "$(printf 'one\nPARAM USER root')" 2>&1 | cut -c1-20""",
    "a name that the site forbids": "echo 'echo ran' | run -N forbidden 2>&1 | grep -c 'does not take'",
    "an array": r"""
        job=$(echo 'echo task $SGE_TASK_ID; exit $SGE_TASK_ID' | sub -t 1-5:2 -tc 2 -o 'out.$TASK_ID')
        gone $job; cat out.*""",
    "a dependency": "then_next $(echo 'sleep 1' | sub)",
    "an array dependency": r"""
        first=$(echo 'echo $SGE_TASK_ID > made.$SGE_TASK_ID' | sub -t 1-2 -o /dev/null)
        gone $(echo 'cat made.$SGE_TASK_ID' | sub -t 1-2 -hold_jid_ad $first -o 'out.$TASK_ID'); cat out.*""",
    "-sync": "qsub -sync y -cwd -q all.q -o out -j y -b y -shell n /bin/sh -c 'exit 4' >/dev/null; echo $?",
    "a parallel job on two hosts": r"""
        echo 'for host in $(cut -d" " -f1 $PE_HOSTFILE | sort); do qrsh -inherit -nostdin $host hostname; done' |
        run -pe mpi 4""",
    "a reservation": r"""
        id=$(qrsub -terse -d 600 -q all.q 2>/dev/null || qrsub -d 600 -q all.q | tr -dc 0-9)
        echo 'echo reserved' | run -ar $id -l h_rt=60; qrdel $id >/dev/null""",
    "checkpointing": r"""
        job=$(echo 'echo start $RESTARTED; [ $RESTARTED = 0 ] && touch up && sleep 100; true' | sub -ckpt migrate -c x)
        patiently '[ -e up ]'; until_state $job r; qmod -sj $job >/dev/null; gone $job; cat out""",
    "suspension": r"""
        job=$(echo 'touch up; until [ -e go ]; do sleep 0.5; done; echo on' | sub); patiently '[ -e up ]'
        until_state $job r; qmod -sj $job >/dev/null; until_state $job s; touch go
        qmod -usj $job >/dev/null; gone $job; cat out""",
    "exit 99": "echo 'echo start $RESTARTED; [ $RESTARTED = 0 ] && exit 99; true' | run",
    "exit 100": "job=$(echo 'exit 100' | sub); until_state $job Eqw; qdel $job >/dev/null; cat out",
    "a bad output path": "job=$(echo true | sub -o /no/such/file); until_state $job Eqw; qdel $job >/dev/null",
    "a time limit": "echo 'exec sleep 100' | run -l h_rt=2",
    "qdel": r"""
        job=$(echo 'touch up; exec sleep 100' | sub); patiently '[ -e up ]'; until_state $job r
        qdel $job >/dev/null; gone $job; cat out""",
    "a small h_vmem": r"""
        job=$(echo 'echo ran' | sub -l h_vmem=8M); patiently "state $job | grep -q E || ! state $job | grep -q ."
        state $job; qdel $job >/dev/null 2>&1; grep -v ^sgetools: out""",
    "a small h_fsize": "echo 'echo ran' | run -l h_fsize=20K",
    "a terminal": "echo 'test -t 0 && echo terminal' | run -pty y",
    "output to a FIFO": r"""
        mkfifo pipe; job=$(echo 'echo through' | sub -o pipe); timeout 100 cat pipe; gone $job""",
    "a FIFO whose reader leaves": r"""
        mkfifo pipe; job=$(echo 'echo one; sleep 2' | sub -o pipe); timeout 100 head -1 pipe; gone $job""",
    "a removed directory": "mkdir w; then_next $(echo 'rm -r $PWD' | sub -wd $PWD/w -o $PWD/out)",
    "a renamed output directory": "mkdir w; then_next $(echo 'mv w done' | sub -o w/out)",
    "write-protected output": "mkdir w; then_next $(echo 'chmod -R a-w w' | sub -o w/); chmod -R u+w w",
    "qrsh": "rsh -now n 'echo out; exit 3'",
    "qrsh at once": "rsh echo out",
    "qrsh -pty n": "rsh -now n -pty n 'test -t 0 || echo no terminal'",
    "qrsh -pty y": "rsh -now n -pty y 'test -t 0 && echo terminal'",
    "qrsh for a shell": r"""
        mkfifo input; (sleep 1; echo 'echo $((6 * 7)); exit 5') 1<>input &
        qrsh -now n -q all.q <>input >out 2>&1; echo $?; grep -c 42 out""",
    "qrsh -pty n for a shell": r"""
        mkfifo input; (sleep 1; echo 'test -t 0 || echo $((6 * 7)); exit 5') 1<>input &
        qrsh -now n -pty n -q all.q <>input >out 2>&1; echo $?; grep -c 42 out""",
    "qlogin": r"""
        mkfifo input; (sleep 1; echo 'echo $((6 * 7))th; exit') 1<>input &
        qlogin -now n -q all.q <>input >out 2>&1; echo $?; grep -c 42th out""",
    "DRMAA": "drmaa '-q all.q -cwd -j y -o out' /bin/sh -c 'echo through; exit 6'; cat out",
    "DRMAA with a bad directory": "drmaa '-q all.q -wd /no/such' /bin/true",
    "qhold and qrls": r"""
        job=$(echo 'echo ran' | sub -a 203712310000); try qhold -h u $job; state $job; try qrls -h u $job; state $job
        qdel $job >/dev/null""",
    "qalter": r"""
        held; for option in '-N renamed' '-p -5' '-m n' '-r y' '-A other' '-ac k=v' '-js 2' '-R y' '-notify' \
            '-hold_jid 99999' '-a 202001010000' '-soft -l a=*' '-v GIVEN=later' "-wd $PWD" '-S /bin/sh' '-w p'
        do (set -f; try qalter $option $job); done; release""",
    "qalter -l and -q": "held; try qalter -l h_rt=100 $job; try qalter -q all.q $job; qdel $job >/dev/null",
    "qresub": r"""
        held; first=$job; job=$(qresub $first | tr -dc '0-9 ' | awk '{ print $1 }' | tee -a $JOBS)
        qdel $first >/dev/null; release""",
    "the subordinate queue": "echo 'echo in $QUEUE' | run -clear -cwd -S /bin/sh -j y -o out -q low.q",
}
# These need a cell without hooks, or a user would have nothing to compare: they hang or fail with any epilog.
BROKEN_BY_ANY_HOOK = (
    "output to a FIFO",
    "a FIFO whose reader leaves",
    "a removed directory",
    "a renamed output directory",
    "write-protected output",
)
# With any prolog, Open Cluster Scheduler puts the host in error for these.
BROKEN_BY_ANY_HOOK_ON_OCS = ("qrsh -pty n", "qrsh -pty n for a shell")
