"""A task's events as server-sent events. Nothing is queued for a client, so a slow one costs no more."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress

from fastapi.sse import EventSourceResponse, format_sse_event
from starlette.types import Receive, Scope, Send

from remit.core.errors import StoreError, TaskNotFound
from remit.core.events import Delta, Event, ValueRecorded
from remit.core.state import BRIEF
from remit.server.errors import Refused
from remit.server.service import Service

_PRIVATE = {
    "source",
    "nonce",
    "process",
    "instructions",
    "memories",
    "history",
    "attachments",
    "media",
    "before",
    "digest",
}
"""The operator's own, the caller's own, snapshots, and bulk. Everybody in the project can read the rest."""


class Stream(EventSourceResponse):
    """Sends for itself, so that a refusal or a shutdown ends the stream even while the client is not reading.

    FastAPI's generator routes cannot do that, and their keep-alive is fixed at 15 s.
    """

    def __init__(self, frames: AsyncGenerator[bytes], heartbeat: float, if_cut: bytes = b"") -> None:
        """`if_cut` is sent last if the frames did not all come."""
        self._frames, self._heartbeat, self._last = frames, heartbeat, if_cut
        self.status_code, self.background = 200, None
        self.init_headers({"X-Accel-Buffering": "no", "Cache-Control": "no-store"})

    def _endings(self) -> list[Awaitable[object]]:
        return []

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(body: bytes, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": body, "more_body": more})

        async def relay() -> None:
            with suppress(TaskNotFound):  # It was deleted meanwhile.
                async with aclosing(self._frames):
                    async for frame in self._frames:
                        await write(frame)
                        await asyncio.sleep(0)  # A long journal must not hold the loop.
                self._last = b""

        async def keep_alive() -> None:
            while True:
                await asyncio.sleep(self._heartbeat)
                await write(format_sse_event(comment="keep-alive"))

        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        await first_of(relay(), keep_alive(), self.listen_for_disconnect(receive), *self._endings())
        await write(self._last, more=False)


class EventStream(Stream):
    """One of a user's open streams. It ends at a shutdown, and once they are no longer authorised."""

    def __init__(
        self,
        service: Service,
        user: str,
        frames: AsyncGenerator[bytes],
        authorise: Callable[[], Awaitable[object]],
        if_cut: bytes = b"",
    ) -> None:
        super().__init__(frames, service.options.heartbeat, if_cut)
        self._service, self._user, self._authorise = service, user, authorise

    def _endings(self) -> list[Awaitable[object]]:
        return [self._until_refused(), self._service.closing.wait()]

    async def _until_refused(self) -> None:
        with suppress(Refused, StoreError):
            while True:
                await asyncio.sleep(self._heartbeat)
                await self._authorise()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._service.quotas.streaming(self._user):
            await super().__call__(scope, receive, send)


async def framed(events: AsyncGenerator[Event | Delta]) -> AsyncGenerator[bytes]:
    async with aclosing(events):
        async for event in events:
            yield _frame(event)


async def first_of(*work: Awaitable[object], seconds: float | None = None) -> None:
    """Wait for any one, or for `seconds`, and cancel the rest."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


def _frame(event: Event | Delta) -> bytes:
    # An agent that is used as a tool has its instructions and memories in such a value.
    is_brief = isinstance(event, ValueRecorded) and event.position.endswith(f".{BRIEF}")
    hidden = {"value"} if is_brief else _PRIVATE
    data = event.model_dump_json(exclude=hidden, exclude_none=True, ensure_ascii=True)
    return format_sse_event(data_str=data, id=None if isinstance(event, Delta) else str(event.seq))
