"""The program that runs inside bubblewrap. It is passed as text, and has only the standard library.

It talks to the host in lines of JSON. Nothing here is a defence but the rlimits, which cannot be raised
again: a snippet can change all the rest.
"""

import io
import json
import os
import random
import resource
import sys
import time
import types
from typing import Any

assert sys.platform == "linux"

_PRINT_CHARS = 2**16
_ERROR_CHARS = 2000


class Host(io.TextIOBase):
    """The pipes to the host. It is also where `print` writes."""

    def __init__(self) -> None:
        self.incoming, self.outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        self.now, self.room = 0.0, 0
        null = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(null, descriptor)

    def send(self, **message: object) -> None:
        self.outgoing.write(json.dumps(message).encode() + b"\n")
        self.outgoing.flush()

    def receive(self) -> Any:
        message = json.loads(self.incoming.readline() or os._exit(0))
        self.now = message.get("now", self.now)
        return message

    def request(self, text: str) -> Any:
        self.send(request=text)
        return self.receive()["reply"]

    def write(self, text: str) -> int:
        shown = text[: self.room]
        self.room -= len(shown)
        for start in range(0, len(shown), _PRINT_CHARS):
            self.send(print=shown[start : start + _PRINT_CHARS])
        return len(text)


def make_repeatable(host: Host, entropy: random.Random) -> None:
    """Take the time and random bytes from the host, which can give the same ones again."""
    localtime, gmtime, strftime = time.localtime, time.gmtime, time.strftime
    vars(time).update(
        time=lambda: host.now,
        time_ns=lambda: int(host.now * 1e9),
        localtime=lambda seconds=None: localtime(host.now if seconds is None else seconds),
        gmtime=lambda seconds=None: gmtime(host.now if seconds is None else seconds),
        strftime=lambda format, moment=None: strftime(format, moment or localtime(host.now)),
    )
    vars(os)["urandom"] = vars(random)["_urandom"] = entropy.randbytes
    # Without their C halves, these modules fall back on Python that asks `time.time`.
    absent: Any = None
    sys.modules.update(_datetime=absent, _zoneinfo=absent)


def describe(error: BaseException, filename: str) -> str:
    line, message, frames = None, str(error), error.__traceback__
    if isinstance(error, SyntaxError) and error.filename == filename:
        line, message = error.lineno, error.msg
    elif frames and frames.tb_next:
        line = frames.tb_next.tb_lineno
    return f"{f'Line {line}: ' if line else ''}{type(error).__name__}: {message[:_ERROR_CHARS]}"


def serve() -> None:
    os.write(1, b"ready\n")
    host, entropy = Host(), random.Random()
    terms = host.receive()
    for limit, value in (
        (resource.RLIMIT_AS, terms["memory"]),
        (resource.RLIMIT_NOFILE, 64),
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_MSGQUEUE, 0),
    ):
        resource.setrlimit(limit, (value, value))
    os.environ.clear()
    os.environ.update(terms["env"])
    make_repeatable(host, entropy)
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main)["_host"] = host.request
    sys.stdout = sys.stderr = host

    while True:
        snippet = host.receive()
        host.room = terms["output"] + 1
        entropy.seed(snippet["seed"])
        random.seed(entropy.getrandbits(128))
        try:
            exec(compile(snippet["code"], "<snippet>", "exec"), vars(main))
        except MemoryError:
            os.write(host.outgoing.fileno(), b'{"out_of_memory": true}\n')  # This needs no memory.
        except BaseException as error:
            host.send(finished=describe(error, "<snippet>"))
        else:
            host.send(finished=None)


if __name__ == "__main__":
    serve()
