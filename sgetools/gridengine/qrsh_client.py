"""Saying a last word to the qrsh or qlogin that waits for a job, as its shepherd would once the job ran.

A hook's output does not reach that client, and the engine tells it nothing of a job that is not started.
"""

from __future__ import annotations

import socket

from sgetools.gridengine.spool import JobSpool
from sgetools.system.text import encode

_STDERR, _REGISTER, _UNREGISTER = b"\2", b"\4", b"\5"
_TIMEOUT = 3


def dismiss_client(spool: JobSpool, text: str) -> None:
    """Have the client print one line and exit with 1. Raises OSError if it cannot be reached, as under TLS.

    The address is the user's text, so call this as them.
    """
    host, _, port = spool.config("qrsh_control_port").rpartition(":")
    with socket.create_connection((host, int(port)), _TIMEOUT) as client:
        if spool.has_external_login:
            client.sendall(encode(f"1:{text}\n\0"))
            return
        ends = f'<dst host="{host}" comp="qrsh_ijs" id="1"></dst><rdata host="{spool.host}" comp="shepherd_ijs" id="0">'
        greeting = f'<cm version="0.4"><df>bin</df><ct>message</ct>{ends}</rdata><port>0</port><ac>disabled</ac></cm>'
        client.sendall(_framed(greeting))
        _await(client, b'"connected"')
        client.sendall(_message(1, _REGISTER + b" "))
        _await(client, b"noshell")
        client.sendall(_message(2, _STDERR + encode(f"{text}\r\n")) + _message(3, _UNREGISTER + b"1"))
        _await(client, b"</mih>\6")


def _framed(header: str) -> bytes:
    return b"<gmsh><dl>%d</dl></gmsh>%s" % (len(encode(header)), encode(header))


def _message(number: int, data: bytes) -> bytes:
    fields = f"<mid>{number}</mid><dl>{len(data)}</dl><df>bin</df><mat>nak</mat><tag>0</tag><rid>0</rid>"
    return _framed(f'<mih version="0.1">{fields}</mih>') + data


def _await(client: socket.socket, text: bytes) -> None:
    received = b""
    while text not in received:
        if not (data := client.recv(1 << 16)):
            raise OSError("the client hung up")
        received = received[-len(text) :] + data
