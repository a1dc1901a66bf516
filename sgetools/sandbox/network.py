"""The sandbox's network, set up by talking to the kernel so that `ip` need not be installed."""

from __future__ import annotations

import fcntl
import os
import socket
import struct

from sgetools.sandbox.profiles import Profile

# From a range reserved for documentation. No route leads out of the namespaces anyway.
ADDRESSES = {"node1": "192.0.2.1", "node2": "192.0.2.2"}
INTERFACE = "eth0"

_SIOCSIFFLAGS, _SIOCSIFADDR = 0x8914, 0x8916
_IFF_UP = 1
_RTM_NEWLINK = 16
_REQUEST_ACK_CREATE = 0x1 | 0x4 | 0x400
_IFLA_IFNAME, _IFLA_LINKINFO, _IFLA_NET_NS_PID = 3, 18, 19
_IFLA_INFO_KIND, _IFLA_INFO_DATA = 1, 2
_VETH_INFO_PEER = 1
_EMPTY_LINK_HEADER = bytes(16)


def hosts_file(hosts: tuple[str, ...], profile: Profile) -> str:
    """An address is looked up as its first name, which for an aliased host is not the engine's."""
    names = {name: host for host in hosts for name in (profile.dns_name(host), profile.engine_name(host))}
    lines = (f"{ADDRESSES[host]} {name} {name.partition('.')[0]}\n" for name, host in names.items())
    return "127.0.0.1 localhost\n" + "".join(lines)


def become_host(host: str, interface: str) -> None:
    """Give the current namespaces that host's name and address."""
    socket.sethostname(host)
    address = struct.pack("16sHH4s16x", interface.encode(), socket.AF_INET, 0, socket.inet_aton(ADDRESSES[host]))
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as control:
        fcntl.ioctl(control, _SIOCSIFADDR, address)
        for name in ("lo", interface):
            fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", name.encode(), _IFF_UP))


def connect_to(pid: int) -> None:
    """Make a veth pair with one end here and the other in that process's network namespace."""
    link = _EMPTY_LINK_HEADER + _attribute(_IFLA_IFNAME, INTERFACE.encode() + b"\0")
    peer = _attribute(_VETH_INFO_PEER, link + _attribute(_IFLA_NET_NS_PID, struct.pack("I", pid)))
    body = link + _attribute(_IFLA_LINKINFO, _attribute(_IFLA_INFO_KIND, b"veth") + _attribute(_IFLA_INFO_DATA, peer))
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(struct.pack("IHHII", 16 + len(body), _RTM_NEWLINK, _REQUEST_ACK_CREATE, 1, 0) + body)
        (status,) = struct.unpack_from("i", kernel.recv(4096), 16)
    if status:
        raise OSError(-status, f"a second host needs the kernel's veth module: {os.strerror(-status)}")


def _attribute(kind: int, value: bytes) -> bytes:
    return struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)
