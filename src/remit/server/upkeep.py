"""What a server does unasked: expire approvals, stop work past a quota, and call webhooks.

Each round works from the store alone, so a crash loses nothing and several nodes may take part.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx2

from remit.core.accounts import Project
from remit.core.errors import DecisionError, RemitError
from remit.core.status import RUNNABLE
from remit.core.task import Task
from remit.runtime.log import log_exception, logger
from remit.server import webhooks
from remit.server.service import Service

ROUND_SECONDS = 1.0
_TIDY_SECONDS = 600.0
_BATCH = 200
_MAX_DELIVERIES = 64
_CLOCK_SLACK = 60.0


async def expire_approvals(service: Service, project: Project, task: Task[Any]) -> None:
    if (seconds := project.settings.approval_seconds) is None:
        return
    waiting = {item.id for item in task.pending if item.kind == "approval"}
    for call in task.calls:
        if call.id in waiting and call.proposed_at.timestamp() + seconds < time.time():
            with suppress(DecisionError):  # A person got there first.
                reason = f"Nobody approved it within {seconds:g} seconds."
                await service.tasks_of(task.agent).reject(task.id, call.id, reason, by="remit.expiry")


class Upkeep:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._client: httpx2.AsyncClient | None = None
        self._deliveries: set[asyncio.Task[None]] = set()
        self._noticed: dict[str, float] = {}
        self._tidied = time.monotonic()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        rounds = asyncio.create_task(self._rounds())
        try:
            yield
        finally:
            for task in (unfinished := [rounds, *self._deliveries]):
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
            if self._client:
                await self._client.aclose()

    async def _rounds(self) -> None:
        while True:
            await asyncio.sleep(ROUND_SECONDS)
            await _logged(self._round())

    async def _round(self) -> None:
        service = self._service
        projects = await service.do(service.accounts.projects)
        for project in projects:
            await _logged(self._expire(project))
            await _logged(self._enforce_quotas(project))
        await self._notify([project.name for project in projects if project.webhook])
        if time.monotonic() - self._tidied > _TIDY_SECONDS:
            self._tidied = time.monotonic()
            service.admission.rates.tidy()
            await service.do(service.accounts.tidy)

    async def _expire(self, project: Project) -> None:
        if (seconds := project.settings.approval_seconds) is None:
            return
        tasks, cutoff = self._service.tasks, datetime.now(UTC) - timedelta(seconds=seconds)
        for summary in await tasks.list(
            project=project.name, status="approval_required", updated_before=cutoff, limit=_BATCH
        ):
            await expire_approvals(self._service, project, await tasks.get(summary.id))

    async def _enforce_quotas(self, project: Project) -> None:
        """Refusing new tasks is not enough: a thousand may have been let in before any of them spent."""
        service = self._service
        for caller in await service.admission.overspent(project):
            found = await service.tasks.list(
                project=project.name, caller=caller, status=RUNNABLE, limit=_BATCH
            )
            await asyncio.gather(*(service.tasks_of(t.agent).cancel(t.id, by="remit.quota") for t in found))

    async def _notify(self, projects: list[str]) -> None:
        service, before, now = self._service, self._noticed, time.time()
        for name in projects:
            await service.do(service.accounts.post_notices, name, before.get(name, 0) - _CLOCK_SLACK)
        self._noticed = dict.fromkeys(projects, now)
        if not projects:
            return
        # Making a client reads the certificate store.
        self._client = self._client or await asyncio.to_thread(httpx2.AsyncClient, timeout=webhooks.TIMEOUT)
        room = _MAX_DELIVERIES - len(self._deliveries)
        for notice in await service.do(service.accounts.claim_notices, room, 3 * webhooks.TIMEOUT):
            delivery = asyncio.create_task(_logged(webhooks.deliver(service, self._client, notice)))
            self._deliveries.add(delivery)
            delivery.add_done_callback(self._deliveries.discard)


async def _logged(work: Awaitable[None]) -> None:
    """One project's trouble must not end the rounds."""
    try:
        await work
    except RemitError as error:
        logger.error("%s", error)
    except Exception as error:
        log_exception("The server's upkeep", error)
