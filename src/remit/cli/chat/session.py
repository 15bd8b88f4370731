"""Which conversation a chat is in, and what its next turn is given."""

import uuid
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from remit.agent import Agent
from remit.cli.task_ids import find
from remit.core.conversation import ConversationSummary
from remit.core.errors import TaskNotFound, UsageError
from remit.core.events import TaskCreated, TaskTold
from remit.core.status import ENDED
from remit.core.store import TaskFilter
from remit.core.task import Task
from remit.tasks.create import TaskOptions, caller_of

MAX_RECALLED = 200
"""Limit on tasks whose messages the chat recalls: {MAX_RECALLED}. Past it: older ones are not offered."""


class Session:
    def __init__(self, agent: Agent[Any], options: TaskOptions) -> None:
        self.agent, self.tasks, self.options = agent, agent.tasks, options
        self.project, self.caller = options.get("project", "default"), caller_of(options.get("caller"))
        self.attachments: list[str] = []
        self.last: Task[Any] | None = None
        self.open()

    def open(self, name: str | None = None) -> None:
        """Without a name, a new conversation."""
        name = f"c{uuid.uuid4().hex[:12]}" if name is None else name
        chat = self.agent.conversation(name, project=self.project, caller=self.caller)
        last = next(iter(chat.turns(limit=1)), None)
        if last and last.agent != self.tasks.spec.name:
            raise UsageError(f'The conversation "{name}" is with the agent "{last.agent}". Use that one.')
        self.conversation, self.last, self._is_branch = chat, last, False

    def open_latest(self) -> None:
        if not (found := self.listed(limit=1)):
            raise UsageError(f'You have no conversation with this agent in the project "{self.project}".')
        self.open(found[0].id)

    def open_after(self, id: str) -> None:
        """The conversation of that name, or that task's. Any other task becomes the history of a new one."""
        store = self.tasks.store.conversations
        if store.get(self.project, id):
            return self.open(id)
        task = self.agent.get(find(self.tasks, id))
        found = store.get(task.project, task.conversation or "")
        mine = (self.project, self.caller.id, self.tasks.spec.name)
        if found and (found.project, found.user, found.agent) == mine:
            return self.open(found.id)
        return self.branch(task)

    def go_on_with(self, agent: Agent[Any]) -> None:
        self.agent, self.tasks = agent, agent.tasks
        self.conversation = agent.conversation(self.conversation.id, project=self.project, caller=self.caller)

    def branch(self, task: Task[Any]) -> None:
        """A new conversation that goes on from this task."""
        self.open()
        self.last, self._is_branch = task, True

    def listed(self, search: str | None = None, limit: int = 20) -> list[ConversationSummary]:
        if search:
            return self.agent.conversations(
                project=self.project, caller=self.caller, limit=limit, search=search
            )
        return self.agent.conversations(project=self.project, caller=self.caller, limit=limit)

    def next_turn(self) -> TaskOptions:
        history = self.agent.get(self.last.id).transcript() if self.last and self._is_branch else []
        return self.options | {"history": history, "attachments": tuple(self.attachments)}

    def began(self, turn: Task[Any]) -> None:
        self.last, self._is_branch, self.attachments = turn, False, []

    def refresh(self) -> None:
        """Another process may have decided, purged or added a turn meanwhile."""
        if self._is_branch and self.last:
            self.last = self.agent.get(self.last.id)
        else:
            self.last = next(iter(self.conversation.turns(limit=1)), None)

    @property
    def open_turn(self) -> Task[Any] | None:
        return self.last if self.last and not self._is_branch and self.last.status not in ENDED else None

    @property
    def way_back(self) -> str | None:
        if self.last is None:
            return None
        flag = f"--after {self.last.id}" if self._is_branch else f"--conversation {self.conversation.id}"
        return f"To go on later, add: {flag}"

    def typed_before(self) -> Iterator[str]:
        """The user's own messages, newest first.

        They are read from the journals, so there is no second copy for redaction or a purge to miss.
        """
        store, mine = self.tasks.store, TaskFilter(project=self.project, caller=self.caller.id)
        for task in store.summaries(mine, None, MAX_RECALLED):
            with suppress(TaskNotFound):
                for event in reversed(store.read(task.id) if task.conversation else []):
                    match event:
                        case TaskCreated(goal=text, untrusted_goal=None) if text:
                            yield text
                        case TaskTold(text=text, untrusted=None, by=self.caller.id) if text:
                            yield text
