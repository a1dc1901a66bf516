import os
import subprocess
import sys

import pytest

CODE = """import os
from sgetools.system.scheduling import take_short_turns
os.nice(3); take_short_turns()
print(os.nice(0) - os.getpriority(os.PRIO_PROCESS, os.getppid()), open("/proc/self/sched").read())"""


def test_the_slice_is_short_and_the_share_is_as_it_was():
    words = subprocess.run([sys.executable, "-c", CODE], capture_output=True, text=True).stdout.split()
    if "se.slice" not in words or tuple(map(int, os.uname().release.split(".")[:2])) < (6, 12):
        pytest.skip("needs Linux 6.12")
    assert (words[0], words[words.index("se.slice") + 2]) == ("3", "100000")
