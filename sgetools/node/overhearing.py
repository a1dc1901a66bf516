"""Learning the last line that a program prints, while all that it prints still reaches this process's own output."""

from __future__ import annotations

import contextlib
import os
import select
from functools import partial

from sgetools.system.children import fork
from sgetools.system.text import decode, printable

_KEPT, _QUOTED, _PIPE_SIZE = 4096, 300, 1 << 16


class Overhearing:
    def __init__(self) -> None:
        # One pipe keeps the order of what is bound for one file.
        pipes = [os.pipe() for _ in range(1 if os.path.sameopenfile(1, 2) else 2)]
        self._streams = {reading: stream for stream, (reading, _) in enumerate(pipes, 1)}
        self.ends = [writing for _, writing in pipes]
        for writing in self.ends:
            os.fchmod(writing, 0o622)  # A hook that is not root's may open /dev/stderr.
        self._tail = b""

    def let_go(self) -> None:
        """Call it once the program's process has the pipes."""
        while self.ends:
            os.close(self.ends.pop())

    def pass_on(self, wait: float | None) -> None:
        for reading in select.select(list(self._streams), [], [], wait)[0]:
            if data := os.read(reading, _PIPE_SIZE):
                self._tail = (self._tail + data)[-_KEPT:]
                with contextlib.suppress(OSError):
                    os.write(self._streams[reading], data)
            else:
                del self._streams[reading]
                os.close(reading)

    def finish(self) -> str:
        """Return the last line that is not blank. A process that the program has left behind can go on printing."""
        self.pass_on(0)
        self.pass_on(0)
        for reading, stream in self._streams.items():
            fork(partial(self._stay_behind, reading, stream), keep=reading)
            os.close(reading)
        lines = filter(None, map(str.strip, reversed(decode(self._tail).splitlines())))
        return printable(next(lines, ""))[:_QUOTED]

    def _stay_behind(self, reading: int, stream: int) -> None:
        os.setsid()
        self._streams = {reading: stream}
        while self._streams:
            self.pass_on(None)
