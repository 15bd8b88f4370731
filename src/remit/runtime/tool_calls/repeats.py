"""Finding the earlier effect that a call would make again: in its task, its history, or another task."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from weakref import WeakKeyDictionary

from remit.core.calls import CallState
from remit.core.errors import TaskNotFound
from remit.core.events import TaskCreated
from remit.core.once import Claim, Identity, generated, identify, made_in, partial_slots, resemblance, without
from remit.core.state import State, claim_of
from remit.core.store import TaskFilter
from remit.core.task import Call
from remit.core.tool import Tool, ToolSpec
from remit.core.values import Json, digest
from remit.runtime.journal.async_store import AsyncStore
from remit.runtime.journal.writer import Journal
from remit.runtime.secret_arguments import CannotUnseal, seal, unseal


@dataclass(frozen=True)
class Earlier:
    name: str
    """In words. A call of this task goes by its id."""
    call: CallState | None = None
    """Set if it is this task's, and is certainly the same effect."""

    @property
    def warning(self) -> str:
        doubt = ", whose outcome is unknown" if self.call and self.call.in_doubt else ""
        return f"It would repeat {self.name}{doubt}."


@dataclass(frozen=True)
class Elsewhere:
    """What other tasks have claimed of an effect, and the claim that this call would make."""

    claim: tuple[str, str, bool] | None = None
    rivals: Sequence[Claim] = ()


class _Index:
    """One task's effects, by identity. That goes by today's declarations, so it is no part of the fold."""

    def __init__(self, revision: int) -> None:
        self._revision, self._calls_read, self._starts_read = revision, 0, 0
        self._specs: dict[str, ToolSpec | None] = {}
        self.proposed: dict[str, Identity] = {}
        self.started: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        self.duplicates: defaultdict[str, list[str]] = defaultdict(list)
        self.counts: Counter[str] = Counter()

    def fits(self, state: State, tools: Mapping[str, Tool]) -> bool:
        return state.revision == self._revision and all(
            _counted(tools, name) is spec for name, spec in self._specs.items()
        )

    def catch_up(self, state: State, tools: Mapping[str, Tool]) -> None:
        new = list(islice(reversed(state.calls.values()), len(state.calls) - self._calls_read))
        for call in reversed(new):
            proposal = call.proposal
            if proposal.duplicate_of:
                self.duplicates[proposal.duplicate_of].append(call.id)
            if call.is_effect and proposal.verdict != "deny":
                proposed = without(proposal.arguments, proposal.generated or ())
                self.counts[digest([proposal.tool, proposed], 32)] += 1
                if spec := self._specs.setdefault(proposal.tool, _counted(tools, proposal.tool)):
                    self.proposed[call.id] = identify(spec, proposed)
        for call in map(state.calls.__getitem__, state.started[self._starts_read :]):
            if spec := self._specs.get(call.proposal.tool):
                slot, content = identify(spec, call.intended) if call.edited else self.proposed[call.id]
                self.started[slot].append((call.id, content))
        self._calls_read, self._starts_read = len(state.calls), len(state.started)


_indexes: WeakKeyDictionary[State, _Index] = WeakKeyDictionary()
"""The latest of each state, for its next run. A gated task has a run for every call."""


class Repeats:
    def __init__(
        self, journal: Journal, tools: Mapping[str, Tool], is_ours: Callable[[CallState], bool]
    ) -> None:
        """`is_ours` says whether a call was of these tools, and not of another agent's of the same name."""
        self._journal, self._tools, self._is_ours = journal, tools, is_ours
        self._history: dict[str, dict[str, str]] = {}
        self._backfilled: set[str] = set()
        self._index = _indexes.get(journal.state) or _Index(journal.state.revision)
        self._read: tuple[int, int, int] | None = None

    async def elsewhere(self, tool: ToolSpec, arguments: dict[str, Json]) -> Elsewhere:
        created, io = self._journal.state.created, self._journal.io
        has_kin = created.conversation or created.root_conversation or self._journal.state.has_family
        if not tool.is_counted or not (tool.once or has_kin):
            return Elsewhere()
        claim, arguments = claim_for(tool, arguments, created), _portable(tool, arguments, created)
        slots = [
            claim[0],
            *(digest([created.project, None, slot], 32) for slot in partial_slots(tool, arguments)),
        ]
        if tool.once and tool.name not in self._backfilled:
            name = digest([created.project, tool.name, sorted(tool.once)], 32)
            await io.write(io.store.backfill, name, partial(_stored_claims, io, tool, created.project))
            self._backfilled.add(tool.name)
        claims = await io.read(io.store.claims, slots)
        return Elsewhere(claim, [each for each in claims if each.task != created.id])

    def find(
        self,
        tool: ToolSpec,
        arguments: dict[str, Json],
        elsewhere: Elsewhere,
        *,
        but: str | None = None,
        ahead: Sequence[CallState] = (),
    ) -> Earlier | None:
        """`but` is the call itself. Those `ahead` of it in its reply count although they have not started."""
        if not tool.is_counted:
            return None
        state = self._catch_up()
        identity = self.identity(tool, state.calls[but]) if but else identify(tool, arguments)
        own = [(state.calls[id], content) for id, content in self._index.started[identity.slot] if id != but]
        # What a fork shares stands only while its claim does: the original may have been undone.
        own = [pair for pair in own if pair[0].may_have_happened and (elsewhere.rivals or not pair[0].shared)]
        for call in ahead:
            if call.proposal.tool == tool.name and not call.settled and call.proposal.verdict != "deny":
                slot, content = self._index.proposed[call.id]
                own += [(call, content)] if slot == identity.slot else []
        last = elsewhere.rivals[-1] if elsewhere.rivals else None
        rival = (
            f"{last.call} of task {last.task}"
            if last and elsewhere.claim and last.content == elsewhere.claim[1]
            else None
        )
        # What a fork shares is older than anything that the others have done since.
        if own and not (rival and own[-1][0].shared and own[-1][1] != identity.content):
            call, content = own[-1]
            name = f"{call.id}, and {rival}" if rival else call.id
            return (
                Earlier(name, call if self._is_ours(call) else None) if content == identity.content else None
            )
        if last or not state.created.past:
            return Earlier(rival) if rival else None
        slot, content = identify(tool, arguments, in_history=True)
        return (
            Earlier("a call of an earlier turn") if self._in_history(tool.name).get(slot) == content else None
        )

    def identity(self, tool: ToolSpec, call: CallState) -> Identity:
        self._catch_up()
        return (not call.edited and self._index.proposed.get(call.id)) or identify(tool, call.intended)

    def among(self, done: Sequence[Call], tool: ToolSpec, arguments: dict[str, Json]) -> Earlier | None:
        """As `find`, and more widely, among the calls that a pattern said not to make again."""
        calls = self._journal.state.calls
        found = {
            resemblance(tool, without(c.arguments, c.generated), arguments): c.id
            for c in done
            if c.tool == tool.name
        }
        if "same" in found:
            return Earlier(found["same"], calls.get(found["same"]))
        return Earlier(found["alike"]) if "alike" in found else None

    def was_turned_down(self, earlier: CallState, reply: int | str | None) -> bool:
        """Whether a model has read, before this reply, that a call would have repeated that one."""
        state = self._catch_up()
        duplicates = (state.calls[id] for id in self._index.duplicates[earlier.id])
        return any(call.settled and call.reply != reply for call in duplicates)

    def occurrence(self, tool: str, arguments: dict[str, Json]) -> int:
        self._catch_up()
        return self._index.counts[digest([tool, arguments], 32)]

    def _catch_up(self) -> State:
        state = self._journal.state
        if (now := (state.revision, len(state.calls), len(state.started))) == self._read:
            return state
        if not self._index.fits(state, self._tools):
            self._index = _Index(state.revision)
        self._index.catch_up(state, self._tools)
        _indexes[state], self._read = self._index, now
        return state

    def _in_history(self, name: str) -> dict[str, str]:
        """The latest content of each slot."""
        if name not in self._history:
            tool, created = self._tools[name], self._journal.state.created
            found = self._history[name] = {}
            for call in made_in(created.past, name, created.at):
                arguments = call.arguments
                with suppress(Exception):  # The tool may have changed since.
                    normal = arguments if tool.spec.marks_secrets else tool.normalise(arguments)
                    arguments = without(normal, list(generated(arguments, normal, tool.spec.parameters)))
                slot, found[slot] = identify(tool.spec, arguments, in_history=True)
        return self._history[name]


def _counted(tools: Mapping[str, Tool], name: str) -> ToolSpec | None:
    tool = tools.get(name)
    return tool.spec if tool and tool.spec.is_counted else None


def _portable(tool: ToolSpec, arguments: dict[str, Json], task: TaskCreated) -> dict[str, Json]:
    """With any secret argument sealed alike for every task of the project."""
    try:
        return seal(tool, unseal(tool, arguments, task.nonce), f"claims of {task.project}")[0]
    except CannotUnseal:
        return arguments


def claim_for(tool: ToolSpec, arguments: dict[str, Json], task: TaskCreated) -> tuple[str, str, bool]:
    slot, content = identify(tool, _portable(tool, arguments, task))
    return (
        digest([task.project, None if tool.once else task.family, slot], 32),
        content,
        bool(tool.once),
    )


def _stored_claims(io: AsyncStore, tool: ToolSpec, project: str) -> list[Claim]:
    """Those of the calls that were made before the tool had this `once`."""
    claims = []
    for task_id in io.store.mentioning(TaskFilter(project=project), "call_proposed", f'"tool":"{tool.name}"'):
        with suppress(TaskNotFound):
            state = io.load(task_id)
            claims += [
                claim_of(task_id, call, claim_for(tool, call.intended, state.created))
                for call in state.calls.values()
                if call.proposal.tool == tool.name and call.may_have_happened and call.arguments
            ]
    return claims
