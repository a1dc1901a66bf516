"""The field trial: builds a throwaway Debian machine, runs the tests beside this file in it, and cuts its power."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import zlib
from pathlib import Path

from sgetools.sandbox.packages import cache_directory, unpacked_packages

CHECKOUT = Path(__file__).absolute().parent.parent
SUITE = "bookworm"
PACKAGES = (
    "linux-image-cloud-amd64", "systemd-sysv", "udev", "dbus", "nfs-kernel-server", "iproute2", "procps", "netbase",
    "busybox-static", "python3-venv", "python3-pytest", "libhwloc15", "libtirpc3", "libjemalloc2", "libmunge2",
    "libdb5.3", "python3-fusepy", "fuse3", "binutils",
)  # fmt: skip
BOOT_SECONDS = 1800
SERVICE = """[Unit]
After=multi-user.target
[Service]
Environment=SGETOOLS_SANDBOX_BINARIES=/opt/engine PYTHONPATH=/opt/checkout/tests PYTHONUNBUFFERED=1
ExecStart=/bin/sh /opt/checkout/trial/boot
StandardOutput=tty
TTYPath=/dev/ttyS1
OOMScoreAdjust=-500
[Install]
WantedBy=multi-user.target
"""


def run(*command):
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)


def debian():
    """Return the cached tree of a bare system."""
    tree = cache_directory() / f"trial-{SUITE}-{zlib.crc32(repr(PACKAGES).encode()):x}"
    if not tree.is_dir():
        print("Fetching Debian ...", flush=True)
        shutil.rmtree(partial := tree.with_suffix(".partial"), ignore_errors=True)
        tree.parent.mkdir(parents=True, exist_ok=True)
        run("mmdebstrap", "--quiet", "--variant=apt", f"--include={','.join(PACKAGES)}", SUITE, partial)
        partial.rename(tree)
    return tree


def make_disk(work):
    """sgetools is installed as on a site with no network: from a folder of wheels."""
    tree = work / "tree"
    run("cp", "-a", debian(), tree)
    run("cp", "-a", os.environ.get("SGETOOLS_SANDBOX_BINARIES") or unpacked_packages(), tree / "opt/engine")
    checkout = shutil.copytree(CHECKOUT, tree / "opt/checkout", symlinks=True, ignore=shutil.ignore_patterns(".*"))
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--wheel-dir", tree / "opt/wheels", checkout)
    shutil.rmtree(checkout / "sgetools")
    run("chroot", tree, "/usr/bin/python3", "-m", "venv", "--system-site-packages", "/opt/sgetools")
    run("chroot", tree, "/opt/sgetools/bin/pip", "--isolated", "install", "--no-index", "-f", "/opt/wheels", "sgetools")
    (tree / "etc/hostname").write_text("node1\n")
    (tree / "etc/fstab").write_text("/dev/vda / ext4 defaults 0 0\n")
    (tree / "etc/systemd/system/trial.service").write_text(SERVICE)
    run("chroot", tree, "systemctl", "--quiet", "enable", "trial.service")
    run("mke2fs", "-q", "-t", "ext4", "-d", tree, work / "disk", "4G")
    shutil.rmtree(tree)


def boot(work, tests):
    """Run one file of tests, and return whether they passed. The machine is then killed, never shut down."""
    kernel, initrd = (next(debian().glob(f"boot/{name}-*")) for name in ("vmlinuz", "initrd.img"))
    command = ["qemu-system-x86_64", "-accel", "tcg", "-m", "768M", "-smp", "2", "-nodefaults"]
    command += ["-nic", "none", "-display", "none", "-serial", f"file:{work}/console", "-serial", "stdio"]
    command += ["-drive", f"file={work}/disk,format=raw,if=virtio", "-kernel", kernel, "-initrd", initrd]
    command += ["-append", f"root=/dev/vda rw quiet console=ttyS0 mitigations=off tsc=reliable TRIAL={tests}"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, errors="replace") as qemu:
        (timer := threading.Timer(BOOT_SECONDS, qemu.kill)).start()
        try:
            for line in qemu.stdout:
                if line.startswith("trial ended with "):
                    return line.split()[-1] == "0"
                print(line, end="", flush=True)
        finally:
            timer.cancel()
            qemu.kill()
    print(f"The machine stopped early. Its console:\n{(work / 'console').read_text(errors='replace')[-3000:]}")
    return False


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="sgetools-trial-") as directory:
        make_disk(Path(directory))
        passed = [boot(Path(directory), tests) for tests in sys.argv[1:] or ("first_boot.py", "second_boot.py")]
    sys.exit(not all(passed))
