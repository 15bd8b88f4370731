"""Conversations. Each is one user's, and each of its turns is a task."""

from datetime import UTC, datetime
from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import Field

from remit.core.conversation import ConversationSummary
from remit.core.report import Report
from remit.core.status import Status
from remit.core.task import Pending, Task
from remit.core.values import FrozenModel
from remit.server.accounts import Name
from remit.server.authorisation import Allowed, Body, Routes, Served
from remit.server.errors import not_found
from remit.server.pagination import Before, Limit, Page, check_seen, cut
from remit.server.routes.tasks import Wait, as_json, once_at_rest
from remit.server.task_requests import ROOM_FOR_FILES, IdempotencyKey, TaskRequest, Turn, Words, new_id, start
from remit.tasks import conversations

routes = Routes("conversations")

_Search = Annotated[
    str | None,
    Query(
        max_length=conversations.MAX_SEARCH,
        description="Words in the title or in what was said, in any case.",
    ),
]


class Conversation(ConversationSummary):
    """Its turns are the tasks that name it."""


class Renaming(Body):
    title: Annotated[str, Field(min_length=1, max_length=conversations.MAX_TITLE)]


class MessageRequest(Turn):
    text: Words

    def as_task(self, conversation: str) -> TaskRequest:
        rest = {name: value for name, value in self if name != "text"}
        return TaskRequest.model_construct(goal=self.text, conversation=conversation, **rest)


class ConversationRequest(Body):
    agent: Name | None = None
    message: MessageRequest | None = None
    """Its first turn. If that is refused, no conversation is made."""


class Exchange(FrozenModel):
    """A message of the user's, and what came of it."""

    task: str
    text: str
    status: Status
    answer: str | None
    detail: str | None
    pending: tuple[Pending, ...]
    report: Report
    created_at: datetime


@routes("POST", "/v1/conversations", needs="member", status_code=201, openapi_extra=ROOM_FOR_FILES)
async def start_conversation(
    access: Allowed,
    service: Served,
    body: ConversationRequest | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Conversation:
    """Begin a conversation of your own."""
    conversation = ConversationSummary(
        id=new_id("v", access, idempotency_key),
        project=access.project,
        user=access.user,
        agent=service.agent_name(body.agent if body else None),
        created_at=datetime.now(UTC),
    )
    if body and body.message:
        await start(service, access, body.message.as_task(conversation.id), idempotency_key, conversation)
    return Conversation(**dict(await service.do(service.store.conversations.add, conversation)))


@routes("GET", "/v1/conversations", needs="viewer")
async def list_conversations(
    access: Allowed, service: Served, before: Before = None, limit: Limit = 50, search: _Search = None
) -> Page[Conversation]:
    """Your own, the last used first."""
    await check_seen(service, access, "conversation", before)
    found = await conversations.listed(
        service.tasks,
        project=access.project,
        caller=access.user,
        search=search,
        before=before,
        limit=limit + 1,
    )
    items, last = cut(
        [Conversation(**dict(each)) for each in found], limit, lambda conversation: conversation.id
    )
    return Page(items=items, next=last)


@routes("GET", "/v1/conversations/{conversation}", needs="viewer")
async def get_conversation(conversation: str, access: Allowed, service: Served) -> Conversation:
    """One of your own."""
    if (found := await service.do(service.store.conversations.get, access.project, conversation)) is None:
        raise not_found("conversation", conversation)
    return Conversation(**dict(found))


@routes("PUT", "/v1/conversations/{conversation}/title", needs="member")
async def rename_conversation(
    conversation: str, body: Renaming, access: Allowed, service: Served
) -> Conversation:
    """Give one of your own a title."""
    tasks = service.tasks_of((await get_conversation(conversation, access, service)).agent)
    chat = conversations.Conversation(tasks, conversation, project=access.project, caller=access.user)
    return Conversation(**dict(await chat.arename(body.title)))


@routes("DELETE", "/v1/conversations/{conversation}", needs="member", status_code=204)
async def delete_conversation(conversation: str, access: Allowed, service: Served) -> None:
    """Remove your own (an admin: anybody's), with its memories and its turns, which must have ended."""
    forget = service.knowledge.forget_conversation
    await conversations.Conversation(
        service.tasks, conversation, project=access.project, caller=access.owner.user, on_delete=forget
    ).adelete()


@routes("GET", "/v1/conversations/{conversation}/messages", needs="viewer")
async def list_messages(
    conversation: str, access: Allowed, service: Served, before: Before = None, limit: Limit = 50
) -> Page[Exchange]:
    """Its messages, newest first."""
    await check_seen(service, access, "task", before)
    found = await service.tasks.list(
        project=access.project, caller=access.user, conversation=conversation, before=before, limit=limit + 1
    )
    turns, last = cut(found, limit, lambda task: task.id)
    items = []
    for turn in turns:
        task = await service.tasks.get(turn.id)
        shared = {name: value for name, value in task if name in Exchange.model_fields}
        items.append(Exchange(task=task.id, text=task.goal, **shared))
    return Page(items=items, next=last)


@routes(
    "POST",
    "/v1/conversations/{conversation}/messages",
    needs="member",
    status_code=201,
    response_model=Task,
    openapi_extra=ROOM_FOR_FILES,
)
async def send_message(
    conversation: str,
    body: MessageRequest,
    request: Request,
    access: Allowed,
    service: Served,
    idempotency_key: IdempotencyKey = None,
    wait: Wait = 0,
) -> Response:
    """Start the next turn. Its history comes from the journal, never from the client."""
    starting = partial(start, service, access, body.as_task(conversation), idempotency_key)
    return as_json(access, await once_at_rest(request, access, service, wait, starting), 201)
