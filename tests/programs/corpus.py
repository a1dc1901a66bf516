"""Jobs made of real programs, and what `why` must say of each."""
# ruff: noqa: E501 (one job a line)

from typing import NamedTuple

# Each is built in the directory that jobs know as $BIN, from the source file that the command names.
BUILDS = {
    "Hog": "javac -d . Hog.java",
    "hog": "g++ -O0 -fopenmp -pthread -o hog hog.cc",
    "arrays": "gfortran -fstack-arrays -o arrays arrays.f90",
    "ranks": "mpicc -o ranks ranks.c",
}
SHELLS = ("bash", "dash", "bsd-csh", "tcsh", "ksh", "zsh")


class Job(NamedTuple):
    script: str
    options: str
    expected: str
    """The reason, limit and cause that apply, or for a warning `completed` and words that it holds."""
    needs: str = ""
    """Commands, keys of BUILDS, and `numpy`."""

    @property
    def text(self):
        return self.script if self.script.startswith("#") else f"#!/bin/bash\n{self.script}\n"

    def is_explained_by(self, answer):
        """Whether the keys of `why --json` say what is expected, and no more."""
        said = " ".join(filter(None, map(answer.get, ("reason", "limit", "cause"))))
        if self.expected.startswith("completed "):
            return said == "completed" and self.expected.split()[1] in answer.get("warning", "")
        if said == "limit_exceeded h_vmem" and answer.get("evidence", "").startswith("execd: "):
            said += " allocation_failed"  # execd adds up the processes, and may kill before one of them is refused.
        return said == self.expected and "warning" not in answer


def python(code):
    return f"/usr/bin/python3 -c '{code}'"


def java(options, arguments):
    return f"java {options} -cp $BIN Hog {arguments}"


def snakemake(command):
    rule = f'rule all:\n    output: "result"\n    shell: """{command}; touch result"""'
    return f"cd $TMPDIR; cat > Snakefile <<'END'\n{rule}\nEND\nsnakemake --cores 1"


def in_shell(shell, lines):
    return f"#!/usr/bin/{shell}\n{lines}\n"


MEMORY, THREADS = "limit_exceeded h_vmem allocation_failed", "limit_exceeded h_vmem threads"
GIGABYTE = python("bytearray(1 << 30)")
MPIRUN = "mpirun --mca btl self,tcp --mca rtc ^hwloc --bind-to none $BIN/ranks"
ON_TWO_HOSTS = "-pe spread 2"
BASHISMS = 'NAME=x\nexport NAME\nfor n in 1 2; do echo "$NAME$(echo $n)"; done\n'
WRAPPED = "import subprocess, sys; f = lambda n: f(n - 1) if n else subprocess.run(sys.argv[1:], check=True); f(5)"

JOBS = {
    # Memory
    "java, a heap above the limit": Job(java("-Xmx6g", 1), "-l h_vmem=2G", MEMORY, "Hog"),
    "java, the same with -j y": Job(java("-Xmx6g", 1), "-j y -l h_vmem=2G", MEMORY, "Hog"),
    "java, a heap just below the limit": Job(java("-Xmx1800m", 1), "-l h_vmem=2G", MEMORY, "Hog"),
    "java, no -Xmx": Job(java("", 1), "-l h_vmem=1G", MEMORY, "Hog"),
    "java, a tiny limit": Job(java("-Xmx3g", 1), "-l h_vmem=200M", MEMORY, "Hog"),
    "java, a full heap": Job(java("-Xmx64m", 200), "-l h_vmem=8G", "exit_status java_heap", "Hog"),
    "java, a full heap and no limit": Job(java("-Xmx64m", 200), "", "exit_status java_heap", "Hog"),
    "java, threads": Job(java("-Xmx64m -Xss8m", "1 200"), "-l h_vmem=4G", THREADS, "Hog"),
    "R, a vector": Job("Rscript -e 'x <- numeric(2e8)'", "-l h_vmem=1G", MEMORY, "Rscript"),
    "R, no room to start": Job("Rscript -e 'x <- 1'", "-l h_vmem=40M", MEMORY, "Rscript"),
    "numpy, one large array": Job(python("import numpy; numpy.empty(1_500_000_000)"), "-l h_vmem=1G", MEMORY, "numpy"),
    "numpy, per slot": Job(python("import numpy; numpy.empty(10**9)"), "-pe smp 4 -l h_vmem=500M", MEMORY, "numpy"),
    "numpy, its libraries": Job(python("import numpy"), "-l h_vmem=45M", MEMORY, "numpy"),
    "numpy, its threads": Job(python("import numpy"), "-l h_vmem=400M,h_stack=400M", THREADS, "numpy"),
    "python, MemoryError": Job(GIGABYTE, "-l h_vmem=200M", MEMORY),
    "python, h_data": Job(GIGABYTE, "-l h_data=200M,h_vmem=500M", "limit_exceeded h_data allocation_failed"),
    "python, threads that outlive the failure": Job(
        python("import threading as t, time; [t.Thread(target=time.sleep, args=[8]).start() for _ in range(30)]"),
        "-l h_vmem=200M,h_stack=8M",
        THREADS,
    ),
    "python, threads": Job(
        python("import threading as t, time; [t.Thread(target=time.sleep, args=[1]).start() for _ in range(30)]"),
        "-l h_vmem=200M,h_stack=8M",
        THREADS,
    ),
    "python, in a subprocess": Job(f"{python(WRAPPED)} {GIGABYTE}", "-l h_vmem=200M", MEMORY),
    "python, in a pool": Job(
        python("import multiprocessing as m; m.Pool(1).map(eval, [\"len(bytearray(1 << 30))\"])"), "-l h_vmem=600M", MEMORY
    ),
    "python, raised from": Job(
        python("\ntry: bytearray(1 << 30)\nexcept MemoryError as e: raise RuntimeError(1) from e"),
        "-l h_vmem=200M",
        MEMORY,
    ),
    "snakemake": Job(snakemake(python("bytearray(1 << 31)")), "-l h_vmem=1500M", MEMORY, "snakemake"),
    "make": Job("printf 'all:\\n\\t$(BIN)/hog memory 600\\n' | make -f -", "-l h_vmem=200M", MEMORY, "make hog"),
    "perl": Job("perl -e '$n = 2**29; $x = 1 x $n'", "-l h_vmem=100M", MEMORY, "perl"),
    "c++, bad_alloc": Job("$BIN/hog memory 600", "-l h_vmem=200M", MEMORY, "hog"),
    "c++, threads": Job("$BIN/hog threads 100", "-l h_vmem=100M", THREADS, "hog"),
    "openmp": Job("$BIN/hog openmp 64", "-l h_vmem=100M,h_stack=8M", THREADS, "hog"),
    "fortran, allocate": Job("$BIN/arrays allocate 5000", "-l h_vmem=500M", MEMORY, "arrays"),
    "sort": Job("head -c 300M /dev/zero | sort > /dev/null", "-l h_vmem=100M", MEMORY),
    # Stack, time and file size
    "fortran, an automatic array": Job("$BIN/arrays automatic 100", "-l h_stack=8M", "limit_exceeded h_stack", "arrays"),
    "fortran, the same under h_vmem": Job(
        in_shell("dash", "exec $BIN/arrays automatic 300"), "-l h_stack=8M,h_vmem=200M", "limit_exceeded h_stack", "arrays"
    ),
    "c++, recursion": Job("$BIN/hog stack 30", "-l h_stack=4M", "limit_exceeded h_stack", "hog kmsg"),
    "mpi, a rank at h_cpu": Job(f"{MPIRUN} 6", f"{ON_TWO_HOSTS} -l h_cpu=3", "parallel_task_failed h_cpu", "ranks"),
    "mpi, the same on one host": Job(f"{MPIRUN} 6", "-pe smp 2 -l h_cpu=2", "limit_exceeded h_cpu", "ranks"),
    "h_cpu in a subprocess": Job(f"{python(WRAPPED)} $BIN/hog cpu 4", "-l h_cpu=2", "limit_exceeded h_cpu", "hog"),
    "h_cpu, with little h_rt to spare": Job("exec $BIN/hog cpu 9", "-l h_cpu=1,h_rt=8", "limit_exceeded h_cpu", "hog"),
    "s_rt just below h_rt": Job("exec sleep 9", "-l s_rt=3,h_rt=5", "limit_exceeded s_rt"),
    "h_fsize": Job("head -c 3M /dev/zero > $TMPDIR/big", "-l h_fsize=1M", "limit_exceeded h_fsize"),
    # The script and its surroundings
    "windows line ends": Job("#!/bin/bash\r\necho hello\r\n", "", "start_failed line_endings"),
    "windows line ends, by env": Job("#!/usr/bin/env bash\r\necho hello\r\n", "", "exit_status line_endings"),
    "windows line ends, by -S": Job(
        "#!/bin/bash\r\n\r\nif true; then\r\n  echo hello\r\nfi\r\n", "-q csh.q -S /bin/bash", "exit_status line_endings"
    ),
    "no interpreter": Job("#!/opt/none/python\nprint(1)\n", "", "start_failed no_interpreter"),
    "no interpreter, by env": Job("#!/usr/bin/env pythn\nprint(1)\n", "", "exit_status no_interpreter"),
    "no shell": Job("true", "-q csh.q -S /opt/none/bash", "start_failed no_interpreter"),
    "no output directory": Job("true", "-o logs/", "start_failed no_output_directory"),
    "no directory for an output file": Job("true", "-e more/logs/errors", "start_failed no_output_directory"),
    "a closed output directory": Job("true", "-o /usr/out", "start_failed output_not_writable"),
    "no working directory": Job("true", "-wd /opt/none", "start_failed no_working_directory"),
    "no input file": Job("cat", "-i none", "start_failed no_input_file"),
    "bash run by csh": Job(BASHISMS, "-q csh.q", "exit_status wrong_shell", "tcsh"),
    "bash with no #! run by csh": Job(f"#$ -N job\n{BASHISMS}", "-q csh.q", "exit_status wrong_shell", "tcsh"),
    "python run by csh": Job("#!/usr/bin/python3\nimport os\nprint(os.sep)\n", "-q csh.q", "exit_status wrong_shell", "tcsh"),
    "bash run by dash": Job("a=(1 2)", "-q csh.q -S /bin/dash", "exit_status wrong_shell", "dash"),
    "a missing library": Job(
        "cd $TMPDIR; echo 'int f() {return 0;}' | gcc -shared -o libgone.so -x c -\n"
        "echo 'int f(); int main() {return f();}' | gcc -x c - -L. -lgone; ./a.out",
        "", "exit_status missing_library", "gcc",
    ),
    "a missing library in python": Job(python('import ctypes; ctypes.CDLL("libgone.so")'), "", "exit_status missing_library"),
    "a missing python module": Job(python("import nmupy"), "", "exit_status missing_module"),
    "a missing R package": Job("Rscript -e 'library(gone)'", "", "exit_status missing_module", "Rscript"),
    "a missing perl module": Job("perl -e 'use Gone'", "", "exit_status missing_module", "perl"),
    "an illegal instruction": Job("exec $BIN/hog instruction 0", "", "signal illegal_instruction", "hog"),
    "an illegal instruction in a child": Job("$BIN/hog instruction 0; exit $?", "", "exit_status illegal_instruction", "hog"),
    "a full disk, cp": Job("cp /bin/bash $FULL/copy", "", "exit_status disk_full"),
    "a full disk, tar": Job("tar cf $FULL/all.tar -C /bin bash", "", "exit_status disk_full"),
    "a full disk, python": Job(python('open("/dev/full", "w").write("x" * 99999)'), "", "exit_status disk_full"),
    "a command not found in snakemake": Job(snakemake("samtols view"), "", "exit_status command_not_found", "snakemake"),
    # No false blame
    "an exception under a limit": Job(python("1 / 0"), "-l h_vmem=200M", "exit_status"),
    "the words, then another failure": Job(
        "echo MemoryError, std::bad_alloc, x: command not found, No space left on device >&2; ls /none", "-l h_vmem=200M", "exit_status"
    ),
    "the words on stdout": Job("echo java.lang.OutOfMemoryError: Java heap space; echo MemoryError; exit 1", "-l h_vmem=200M", "exit_status"),
    "a handled MemoryError, then another": Job(
        python("\nimport traceback\ntry: bytearray(1 << 30)\nexcept MemoryError: traceback.print_exc()\n{}[1]"),
        "-l h_vmem=200M", "exit_status",
    ),
    "a command not found, then exit 3": Job("modul load x; exit 3", "", "exit_status"),
    "exit 127": Job("exit 127", "", "exit_status"),
    "an error in R": Job("Rscript -e 'stop(\"no data\")'", "-l h_vmem=2G", "exit_status", "Rscript"),
    "an exception in java": Job(java("-Xmx64m", "x"), "-l h_vmem=8G", "exit_status", "Hog"),
    "a null pointer under h_stack": Job("exec $BIN/hog null 0", "-l h_stack=8M", "signal", "hog"),
    "the same in fortran": Job("exec $BIN/arrays null 0", "-l h_stack=8M", "signal", "arrays"),
    "a rank that is killed": Job(f"{MPIRUN} 0 9", f"{ON_TWO_HOSTS} -l h_cpu=30", "exit_status", "ranks"),
    "csh runs it well, and it fails": Job("ls /none", "-q csh.q", "exit_status", "tcsh"),
    "csh runs it well, and misses a command": Job("samtols", "-q csh.q", "exit_status command_not_found", "tcsh"),
    "python with windows line ends fails": Job("#\r\n1 / 0\r\n", "-q csh.q -S /usr/bin/python3", "exit_status"),
    "the words, then success": Job(
        "echo MemoryError >&2; echo Killed 3 birds >&2; echo 'Segmentation fault is fixed' >&2", "-l h_vmem=200M,h_cpu=99", "completed"
    ),
    # A step dies, and the script goes on.
    "a step out of memory": Job(f"true\n{GIGABYTE}\nseq 5000 >&2", "-l h_vmem=200M", "completed h_vmem"),
    "a step of java's": Job(f"{java('-Xmx6g', 1)}\necho done", "-l h_vmem=2G", "completed h_vmem", "Hog"),
    "a step of R's": Job("Rscript -e 'x <- numeric(2e8)'\necho done", "-l h_vmem=1G", "completed h_vmem", "Rscript"),
    "a step of c++'s": Job("$BIN/hog memory 600\necho done", "-l h_vmem=200M", "completed h_vmem", "hog"),
    "a step at h_cpu": Job("$BIN/hog cpu 9\necho done", "-l h_cpu=2", "completed h_cpu", "hog"),
    "steps that csh cannot run": Job("export A=1\necho done", "-q csh.q", "completed csh", "tcsh"),
}  # fmt: skip
for shell in SHELLS:
    JOBS |= {
        f"{shell}, not found": Job(in_shell(shell, "samtols view"), "", "exit_status command_not_found", shell),
        f"{shell}, not executable": Job(in_shell(shell, "/etc/passwd"), "", "exit_status not_executable", shell),
        f"{shell}, an illegal instruction": Job(
            in_shell(shell, "$BIN/hog instruction 0 && true"), "", "exit_status illegal_instruction", f"{shell} hog"
        ),
    }
    if shell != "zsh":  # It says nothing of a child's death.
        fill = "dd if=/dev/zero of=$TMPDIR/big bs=1M count=3 status=none"
        JOBS |= {
            f"{shell}, a step at h_fsize": Job(in_shell(shell, f"{fill}\necho done"), "-l h_fsize=1M", "completed h_fsize", shell),
            f"{shell}, a step that crashes": Job(
                in_shell(shell, "$BIN/hog null 0\necho done"), "", "completed SIGSEGV", f"{shell} hog"
            ),
        }  # fmt: skip
