"""Naming this process, so that another on the same machine can tell when it has died."""

import os
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path

from remit.core.values import digest


def this_process() -> str:
    return _name(os.getpid())


def is_dead(process: str) -> bool:
    """True only if it is certain. A process on another machine, or in another container, may be alive."""
    pid, _, rest = process.partition("@")
    if rest.partition("/")[0] != _machine() or not pid.isdigit():
        return False
    if int(pid) == os.getpid():
        return process != this_process()
    import psutil

    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return not psutil.pid_exists(int(pid))  # /proc may be hiding another user's process.
    except psutil.AccessDenied:
        return False


@cache
def _name(pid: int) -> str:
    return f"{pid}@{_machine()}/{os.urandom(4).hex()}"


@cache
def _machine() -> str:
    """Equal for two processes only if they see the same process ids."""
    facts = [socket.gethostname()]
    with suppress(OSError):
        facts += [
            Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii"),
            str(Path("/proc/self/ns/pid").readlink()),
        ]
    return digest(facts)
