"""Finding this host's execd spool directory."""

from __future__ import annotations

import os
import socket

import psutil

from sgetools.gridengine import qconf
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.host_names import short_name


def find_execd_spool(cell: Cell) -> str:
    """A running execd works in it, so qmaster is asked only when there is none."""
    short = short_name(socket.gethostname())
    for process in psutil.process_iter(["name"]):
        if process.info["name"] == "sge_execd":
            try:
                # A user can give any process that name, but cannot make it root's.
                trusted = process.uids().real in (0, os.getuid())
                variables = process.environ()
                same_cell = variables.get("SGE_ROOT") == cell.root and variables.get("SGE_CELL", "default") == cell.name
                if trusted and same_cell and os.path.basename(process.cwd()) == short:
                    return process.cwd()
            except psutil.Error:
                continue
    return qconf.configured_execd_spool(cell)
