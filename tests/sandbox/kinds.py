"""The sandboxes as test parameters, and what tests of either need."""

import shutil

import psutil
import pytest

BUBBLEWRAP = pytest.param(
    "bubblewrap",
    marks=pytest.mark.skipif(not shutil.which("bwrap"), reason="needs: sudo apt-get install bubblewrap"),
)
KINDS = ["monty", BUBBLEWRAP]
only_bubblewrap = pytest.mark.parametrize("kind", [BUBBLEWRAP])


async def unrecorded(label, compute):
    return await compute()


def descendants():
    return set(psutil.Process().children(recursive=True))


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
