"""The child process of a local model. It reports on one line of JSON, then serves until its input closes."""

import json
import os
import secrets
import sys
import threading
from pathlib import Path
from typing import Any

import psutil

from remit.core.errors import UsageError
from remit.models.local.weights import find_weights


def start_server(path: Path, context_window: int, slots: int, key: str) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [key]
    params.ui = params.warmup = params.endpoint_slots = False
    params.n_ctx, params.n_parallel, params.verbosity = context_window * slots, slots, 0
    params.n_batch = 256  # A cancelled request stops between batches.
    params.cache_ram_mib = 2048
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    return xllamacpp.Server(params)


def _threads() -> int:
    """A thread a physical core. Where there are only a couple, hyperthreads help too."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, max(psutil.cpu_count(logical=False) or allowed, 4))


def _exit_with_parent() -> None:
    while os.read(0, 1):
        pass
    os._exit(0)


def main(source: str, context_window: int, slots: int) -> None:
    watcher = threading.Thread(target=_exit_with_parent, daemon=True)
    watcher.start()
    report, silence = os.fdopen(os.dup(1), "w"), os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    try:
        weights = find_weights(source)
        print(f"Model: {weights.name}, on this machine.{weights.remark}", file=sys.stderr, flush=True)
        os.dup2(silence, 2)
        server = start_server(weights.path, context_window, slots, key := secrets.token_hex(16))
    except Exception as error:
        advice = (
            "" if isinstance(error, UsageError) else " Check the file, and the free disk space and memory."
        )
        print(json.dumps({"error": f"{str(error).rstrip('.')}.{advice}"}), file=report, flush=True)
        os._exit(1)
    ready = {"name": weights.name, "url": f"{server.listening_address}/v1", "key": key}
    print(json.dumps(ready), file=report, flush=True)
    watcher.join()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
