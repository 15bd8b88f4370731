"""Starting, reading and following tasks."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import Annotated, Any

from fastapi import Header, Query, Request, Response

from remit.core.audit import ListedTask
from remit.core.events import Delta, Event, TaskEnded
from remit.core.status import ENDED, RUNNABLE, Status
from remit.core.task import Call, Step, Task
from remit.runtime.journal.subscribe import follow, rested
from remit.server.accounts import Name, User
from remit.server.authorisation import Access, Allowed, Routes, Served, authorise
from remit.server.pagination import Before, Limit, Page, Search, Since, Until, check_seen, cut
from remit.server.service import Service
from remit.server.sse import EventStream, first_of, framed
from remit.server.task_requests import IdempotencyKey, TaskRequest, start
from remit.server.teammates import events_for_teammates
from remit.tasks.service import TaskService

MAX_WAIT = 60
"""Limit on a request's `wait`: {MAX_WAIT} s. Past it: 422."""
Wait = Annotated[
    float,
    Query(ge=0, le=MAX_WAIT, description="Seconds to hold the reply until the task ends or needs a person."),
]
routes = Routes("tasks")


def as_json(access: Access, task: Task[Any], status: int = 200) -> Response:
    """A task is valid already, and checking it again is most of what a status read would cost."""
    headers = {"Location": f"/v1/tasks/{task.id}"} if status == 201 else None
    return Response(access.shown(task).model_dump_json(), status, headers, "application/json")


async def once_at_rest(
    request: Request,
    access: Access,
    service: Service,
    seconds: float,
    get: Callable[[], Awaitable[Task[Any]]],
) -> Task[Any]:
    """What `get` gives, or the same task once it has ended or needs a person, if that is within `seconds`."""
    if not seconds:
        return await get()
    with service.quotas.streaming(access.user):  # First, so that a refusal starts no task.
        task = await get()
        if task.status not in RUNNABLE and (task.pending or not task.wakes_at):
            return task
        resting = asyncio.create_task(rested(service.tasks_of(task.agent).io, task.id))
        await first_of(resting, service.closing.wait(), seconds=seconds)
    await authorise(request, "viewer")
    return await (
        service.tasks.get(task.id) if resting.cancelled() else service.tasks.viewed(resting.result())
    )


@routes("POST", "/v1/tasks", needs="member", status_code=201, response_model=Task)
async def start_task(
    body: TaskRequest,
    request: Request,
    access: Allowed,
    service: Served,
    idempotency_key: IdempotencyKey = None,
    wait: Wait = 0,
) -> Response:
    """Record a task. It runs in the background, with your scopes."""
    starting = partial(start, service, access, body, idempotency_key)
    return as_json(access, await once_at_rest(request, access, service, wait, starting), 201)


@routes("GET", "/v1/tasks/{task}", needs="viewer", response_model=Task)
async def get_task(task: str, request: Request, access: Allowed, service: Served, wait: Wait = 0) -> Response:
    """The task as it is now."""
    reading = partial(service.read_task, task, access.owner)
    return as_json(access, await once_at_rest(request, access, service, wait, reading))


@routes("GET", "/v1/tasks", needs="viewer")
async def list_tasks(
    access: Allowed,
    service: Served,
    status: Annotated[list[Status] | None, Query(description="Repeatable.")] = None,
    agent: Name | None = None,
    caller: User | None = None,
    conversation: Name | None = None,
    q: Search = None,
    tool: Name | None = None,
    approver: User | None = None,
    since: Since = None,
    until: Until = None,
    before: Before = None,
    limit: Limit = 50,
) -> Page[ListedTask]:
    """The project's tasks, newest first. `q` looks in goals, answers, messages and calls' arguments."""
    await check_seen(service, access, "task", before)
    found = await service.tasks.list(
        project=access.project,
        status=status,
        agent=agent,
        caller=caller,
        conversation=conversation,
        search=q,
        tool=tool,
        approver=approver,
        since=since,
        until=until,
        before=before,
        limit=limit + 1,
    )
    items, last = cut(found, limit, lambda task: task.id)
    return Page(items=await service.tasks.outlined(items), next=last)


@routes("GET", "/v1/tasks/{task}/steps", needs="viewer")
async def list_steps(task: str, service: Served) -> Page[Step]:
    """Every model request, in order."""
    return Page(items=(await service.tasks.get(task)).steps)


@routes("GET", "/v1/tasks/{task}/tool-calls", needs="viewer")
async def list_calls(task: str, access: Allowed, service: Served) -> Page[Call]:
    """Every call, in the order they were proposed."""
    return Page(items=access.shown(await service.tasks.get(task)).calls)


@routes(
    "GET",
    "/v1/tasks/{task}/events",
    needs="viewer",
    response_class=Response,
    responses={
        200: {"description": "Each event's `id` is its `seq`.", "content": {EventStream.media_type: {}}},
        204: {"description": "Nothing more will come. An EventSource stops reconnecting."},
    },
)
async def follow_events(
    task: str,
    request: Request,
    access: Allowed,
    service: Served,
    after: Annotated[int, Query(ge=0, le=10**12, description="Start after this `seq`.")] = 0,
    last_event_id: Annotated[int | None, Header(ge=0, le=10**12, description="Replaces `after`.")] = None,
    through_waits: Annotated[bool, Query(description="Stay open while the task waits for a person.")] = False,
    deltas: Annotated[bool, Query(description="Also send replies as they are written.")] = False,
) -> Response:
    """The task's journal, then its new events, until it ends or waits for a person."""
    after, owner = after if last_event_id is None else last_event_id, access.owner
    at_rest = owner.status in ENDED if through_waits else owner.status not in RUNNABLE
    tasks = service.tasks_of(owner.agent)
    if (
        at_rest
        and after >= owner.head
        and (owner.status in ENDED or not await _only_sleeps(tasks, task, after))
    ):
        return Response(status_code=204)
    events = _through_sleep(tasks, task, after, through_waits, deltas)
    if owner.user != access.user:
        events = events_for_teammates(await service.read_task(task, owner), events)
    return EventStream(service, access.user, framed(events), partial(authorise, request, "viewer"))


async def _through_sleep(
    tasks: TaskService[Any], task: str, after: int, through_waits: bool, deltas: bool
) -> AsyncGenerator[Event | Delta]:
    """A sleeping task goes on by itself, so its stream stays open."""
    while True:
        async with aclosing(
            follow(tasks.io, task, after, deltas=deltas, through_waits=through_waits)
        ) as news:
            last = None
            async for last in news:
                after = after if isinstance(last, Delta) else last.seq
                yield last
        if isinstance(last, TaskEnded) or not await _only_sleeps(tasks, task, after):
            return
        async with aclosing(follow(tasks.io, task, after, deltas=False, through_waits=True)) as news:
            await anext(news, None)


async def _only_sleeps(tasks: TaskService[Any], task: str, seq: int) -> bool:
    """As of that event, since it may have woken already."""
    state = await tasks.io.read(lambda: tasks.io.fold(task, tasks.store.read(task)[:seq]))
    return state.is_asleep and not state.waiting_for()
