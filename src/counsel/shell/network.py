"""Gives the shell's side a network of its own, and makes the sockets that the launcher serves in it.

Run as a program, it tries whether this host allows such a network, and says why not.
With `--privileged` it tries that as systemd does for a system unit.
"""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import sys
from contextlib import suppress

_NEW_MOUNTS, _NEW_USER, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_SET_FLAGS, _UP_LOOPBACK_RUNNING = 0x8914, 0x49
_READ_ONLY = 1

# Services that look up names for their clients. A name can carry data out.
RESOLVERS = ("/run/systemd/resolve", "/run/nscd", "/run/avahi-daemon")
_BUSES = ("/run/dbus", "/run/user")

_libc = ctypes.CDLL(None, use_errno=True)


def isolate(*, keeps_bus: bool = False) -> None:
    """Leave the host's network for good. This is for where no unit does it, and needs no privilege."""
    user, group = os.getuid(), os.getgid()
    _unshare(_NEW_USER | _NEW_NETWORK | _NEW_MOUNTS)
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    _start_loopback()
    for folder in filter(os.path.isdir, (*RESOLVERS, *_BUSES[keeps_bus:])):
        if _libc.mount(b"tmpfs", folder.encode(), b"tmpfs", _READ_ONLY, None):
            raise OSError(ctypes.get_errno(), f"cannot hide {folder}")


def listen(forwarded: list[tuple[str, int]]) -> list[socket.socket]:
    """The proxy's port comes first. Of the forwarded ones, any that is taken or privileged is left out."""
    listeners = [socket.create_server(("127.0.0.1", 0))]
    for host, port in forwarded:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with suppress(OSError):  # the jobs of one unit share its network, and so the port
            listeners.append(socket.create_server((host, port), family=family, reuse_port=True))
    return listeners


def isolation_obstacle(*, as_system_unit: bool = False) -> str | None:
    """Why a shell cannot have a network of its own here, if it cannot."""
    command = [sys.executable, "-I", "-m", __name__, *["--privileged"] * as_system_unit]
    tried = subprocess.run(command, env={}, capture_output=True, text=True, check=False)
    return tried.stderr.strip() if tried.returncode else None


def _unshare(flags: int) -> None:
    if _libc.unshare(flags):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _start_loopback() -> None:
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP_LOOPBACK_RUNNING))


if __name__ == "__main__":
    try:
        if "--privileged" in sys.argv:
            _unshare(_NEW_NETWORK)
            _start_loopback()
        else:
            isolate()
    except OSError as error:
        sys.exit(error.strerror)
