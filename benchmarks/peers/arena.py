"""Running a contestant's program in a process and a folder of its own, against the provider."""

import json
import os
import re
import resource
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from contestants import HERE, Contestant, command
from provider import Provider, Script

_CAPS = {resource.RLIMIT_DATA: 4 * 2**30, resource.RLIMIT_FSIZE: 2 * 2**30}
"""A process's memory, and the size of any file that it writes."""


@dataclass(frozen=True)
class Result:
    ending: str
    calls: int
    """How often the tool ran."""
    cpu: float
    wall: float
    process_cpu: float
    """Since the process started."""


@dataclass(frozen=True)
class Arena:
    provider: Provider
    scratch: Path
    repeats: int

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def start(
        self, who: Contestant, script: Script, folder: Path | None = None, **options: object
    ) -> "Process":
        """The options are those that programs/driver.py reads."""
        return Process(who, script, self.provider.url_for(script), folder or self.folder(), options)


def isolated(folder: Path, **variables: str) -> dict:
    """Options for a subprocess that must see none of the user's keys or settings."""
    return {
        "cwd": folder,
        "env": {"PATH": os.environ["PATH"], "HOME": str(folder), **variables},
        "text": True,
    }


class Process:
    def __init__(self, who: Contestant, script: Script, url: str, folder: Path, options: dict) -> None:
        self.who, self.script, self.folder = who, script, folder
        with (folder / "errors.txt").open("w") as errors:
            self._child = subprocess.Popen(
                [
                    command(who.environment),
                    HERE / "programs" / who.program,
                    json.dumps({"mode": who.mode, **options}),
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                **isolated(folder, OPENAI_BASE_URL=url, OPENAI_API_KEY="none"),
            )
        for what, most in _CAPS.items():
            resource.prlimit(self._child.pid, what, (most, most))

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self._child.kill()
        self._child.communicate()

    def order(self, verb: str, task: str) -> None:
        with suppress(BrokenPipeError):  # `result` will say why.
            os.write(self._child.stdin.fileno(), f"{verb} {task}\n".encode())

    def result(self, patience: float = 900) -> Result | None:
        """That of the last order. If there is none in time, the process is killed."""
        timer = threading.Timer(patience, self._child.kill)
        timer.start()
        try:
            for line in self._child.stdout:
                if line.startswith("RESULT "):
                    return Result(**json.loads(line.removeprefix("RESULT ")))
        finally:
            timer.cancel()
        if self._child.wait() != -9:
            raise self.failure("crashed")
        return None

    def complete(self, task: str, verb: str = "run", calls: int | None = None) -> Result:
        """A task that must go exactly as scripted, or its times would mean nothing."""
        calls, before = self.script.calls if calls is None else calls, self.script.requests
        self.order(verb, task)
        result = self.result()
        if not result or (result.ending, result.calls, self.script.requests - before) != (
            "done",
            calls,
            calls + 1,
        ):
            raise self.failure(f"went wrong: {result}")
        return result

    def address(self) -> tuple[int, str]:
        """A server's port and key, once it listens."""
        for line in self._child.stdout:
            if line.startswith("SERVING "):
                return tuple(json.loads(line.removeprefix("SERVING ")))
        raise self.failure("did not start")

    def cpu_seconds(self) -> float:
        return time.clock_gettime((~self._child.pid << 3) | 2)  # As clock_getcpuclockid gives it on Linux.

    def peak_megabytes(self) -> float:
        # Not ru_maxrss, which starts from that of the parent.
        return (
            int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self._child.pid}/status").read_text())[1]) / 1024
        )

    def failure(self, what: str) -> SystemExit:
        return SystemExit(f"{self.who} {what}\n{(self.folder / 'errors.txt').read_text()[-2000:]}")
