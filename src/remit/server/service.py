"""What the routes share: the served agents, the accounts, and the workers that run tasks."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any, ParamSpec, TypeVar

from remit.agent import Agent
from remit.core.caller import Caller, is_member
from remit.core.errors import UsageError, did_you_mean
from remit.core.task import Task
from remit.evals.variants import fenced, serves_in_turn
from remit.knowledge import Knowledge
from remit.runtime.concurrency.job import invoke
from remit.runtime.concurrency.threads import Threads
from remit.server.accounts import Owner, includes, standing
from remit.server.accounts.store import Accounts, open_accounts
from remit.server.oidc import Issuer
from remit.server.options import Options
from remit.server.quotas import Quotas
from remit.store.sqlite import SqliteStore
from remit.tasks.service import DEFAULT_NAME, TaskService

P = ParamSpec("P")
T = TypeVar("T")

AT_ONCE, AT_ONCE_IN_TURN = 1_000, 2
_SHORT_JOURNAL = 100


class Service:
    def __init__(self, agents: Sequence[Agent[Any]], options: Options, *, is_worker: bool = False) -> None:
        _check(agents)
        self.options, self.url = options, options.url
        """Where people reach the server. If no option says, it is known once `serve` listens."""
        only_relays = options.temporal and not is_worker and not options.concurrency
        store = agents[0].tasks.store
        self.accounts = open_accounts(store)
        self._at_hand = open_accounts(store) if isinstance(store, SqliteStore) else None
        self.agents = {agent.spec.name: self._watched(agent) for agent in agents}
        self.racers = {name: _racer(agent) for name, agent in self.agents.items()}
        self._runners = {
            tasks.spec.name: (tasks, 0 if only_relays else options.concurrency or _room_for(agent))
            for name, agent in self.agents.items()
            for tasks in (agent.tasks, self.racers[name])
        }
        self.store = self.agents[self.agent_name(None)].tasks.store
        self.tasks: TaskService[Any] = TaskService(self.store)
        """Every task in the store, whether or not its agent is served here."""
        self.issuer = Issuer(options.oidc) if options.oidc else None
        self.quotas = Quotas(self.tasks, self.accounts, options)
        self.closing = asyncio.Event()
        known = (agent.knowledge for agent in self.agents.values() if agent.knowledge)
        self.knowledge = next(known, None) or Knowledge(self.store)
        self._threads = Threads("remit-accounts", limit=2)
        self._readers, self._writers = Threads("remit-search", limit=4), Threads("remit-upload", limit=2)
        self._senders = Threads("remit-mail", limit=8)

    def do(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Awaitable[T]:
        """Short, blocking work on the accounts. It never queues behind the journals' writes."""
        return self._threads.run(partial(work, *args, **kwargs))

    async def glance(self, read: Callable[[Accounts], T]) -> T:
        """A read of a few rows, by key. On SQLite it is done here, on a connection that never writes.

        Under load, a thread waits for the interpreter lock a hundred times longer than such a read takes.
        """
        return read(self._at_hand) if self._at_hand else await self.do(read, self.accounts)

    async def read_task(self, task_id: str, owner: Owner) -> Task[Any]:
        """For a status read. A short journal is a glance too, unless it refers to earlier turns."""
        if owner.head > _SHORT_JOURNAL or owner.conversation:
            return await self.tasks.get(task_id)
        return await self.tasks.viewed(await self.glance(lambda _: self.tasks.load(task_id)))

    def consult(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Awaitable[T]:
        """Work on documents and memories, which may have to wait for an embedder."""
        return self._readers.run(partial(work, *args, **kwargs))

    def ingest(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Awaitable[T]:
        """Indexing, which can take minutes, and must not keep a search waiting."""
        return self._writers.run(partial(work, *args, **kwargs))

    def post(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Awaitable[T]:
        """Sending mail, which waits for another server."""
        return self._senders.run(partial(work, *args, **kwargs))

    def agent_name(self, wanted: str | None) -> str:
        """The first agent is the default."""
        if wanted is not None and wanted not in self.agents:
            raise UsageError(f'No agent "{wanted}" is served here{did_you_mean(wanted, self.agents)}')
        return wanted or next(iter(self.agents))

    def tasks_of(self, agent: str) -> TaskService[Any]:
        """Only a task's own agent can check an edit, redact its secrets and stream its replies."""
        return self._runners[agent][0] if agent in self._runners else self.tasks

    def records_of(self, agent: str) -> TaskService[Any]:
        """As `tasks_of`, but it runs nothing: the undo that a cancel may start is left to the workers."""
        tasks: TaskService[Any] = TaskService(self.store)
        tasks.io = self.tasks_of(agent).io  # So that the agent's runs and workers hear of it at once.
        return tasks

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        stacks = [AsyncExitStack() for _ in self._runners]
        try:
            for stack, (tasks, at_once) in zip(stacks, self._runners.values(), strict=True):
                worker = tasks.worker(
                    concurrency=at_once, drain=self.options.drain, carrier=self.options.temporal
                )
                await stack.enter_async_context(worker)
            yield
        finally:
            self.closing.set()
            await asyncio.gather(*(stack.aclose() for stack in stacks))

    def close(self) -> None:
        self.accounts.close()
        if self._at_hand:
            self._at_hand.close()

    def _watched(self, agent: Agent[Any]) -> Agent[Any]:
        own = agent.recheck

        async def recheck(caller: Caller, project: str) -> Caller | None:
            if is_member(caller):
                member = standing(
                    await self.glance(lambda accounts: accounts.memberships(caller.id)), project
                )
                if member is None or not includes(member.role, "member"):
                    return None
                caller = caller.within(member.as_caller())
            if own is None:
                return caller
            theirs = await invoke(partial(own, caller, project))
            return None if theirs is None else caller.within(theirs)

        watched = agent.replace(recheck=recheck)
        # So that `remit approve` only records its decision, and the task goes on here, under the recheck.
        watched.locator.given = {}
        return watched


def _room_for(agent: Agent[Any]) -> int:
    return AT_ONCE_IN_TURN if serves_in_turn(agent) else AT_ONCE


def _racer(agent: Agent[Any]) -> TaskService[Any]:
    """The agent with every effect denied. It has a name of its own, which `remit race` never uses."""
    return TaskService(agent.tasks.store, fenced(agent.spec, "race", allow_effects=False))


def _check(agents: Sequence[Agent[Any]]) -> None:
    names = [agent.spec.name for agent in agents]
    if not names or DEFAULT_NAME in names:
        raise UsageError("A server needs at least one agent, and each needs a name: Agent(name=...).")
    for name in names:
        if names.count(name) > 1 or f"{name}.race" in names:
            raise UsageError(f'Two of the agents are called "{name}". Give each a name of its own.')
    if len(stores := {agent.tasks.store.location for agent in agents}) > 1:
        raise UsageError(
            f"A server has one store, and its agents name {len(stores)}. Choose one with --store."
        )
