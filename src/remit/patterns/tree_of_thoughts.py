"""Tree of Thoughts (Yao et al., 2023): propose next thoughts, evaluate them, prune, and search on."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, PositiveInt, TypeAdapter, create_model

from remit.core.budget import Budget
from remit.core.messages import Message
from remit.core.model import Settings
from remit.core.tool import CALL_FOUND_TOOL
from remit.patterns.decorator import pattern
from remit.patterns.react import act_until_answered, toolbox
from remit.runtime.episode import Episode
from remit.runtime.interrupts import GiveUp
from remit.runtime.model_requests.own_tools import unwrapped
from remit.runtime.model_requests.tool_media import as_data

LOOK_UP = Message.instruction("If the next step needs a fact from a tool, look it up now.")
PROPOSE = Message.instruction("Propose different options for the single next step. Keep each one short.")
VALUE = Message.instruction(
    "What is left to work out after these steps? Give null only if they already hold the whole solution. "
    "Then say how surely they lead to it."
)
VOTE = Message.instruction("Which of the numbered options is the most promising, and which come next?")
CONCLUDE = Message.instruction("Those steps are the best line of thought. Follow them to fulfil the request.")
WORTH = {"solved": 1.0, "sure": 0.9, "maybe": 0.5, "impossible": 0.0}
_VERDICT = re.compile(
    r"(?P<negated>(?:\bnot|n['\u2019]t|\bnever) (?:[a-z]+ )?)?"
    r"(?<![a-z])(?P<word>sure|maybe|impossible)[^a-z\d\n]*$",
    re.MULTILINE,
)
_THOUGHTS, _SCORE = TypeAdapter(list[Any]), TypeAdapter(FiniteFloat)
_PROMPT: TypeAdapter[str] = TypeAdapter(Annotated[str, Field(min_length=1)])


class Value(BaseModel):
    # A model that is asked only for an outlook calls any promising first step "solved".
    model_config = ConfigDict(json_schema_extra={"required": ["left", "outlook"]})
    left: str | None = Field(default_factory=lambda: None, max_length=300)
    outlook: Literal["solved", "sure", "maybe", "impossible"]


@dataclass(frozen=True)
class Node:
    thoughts: tuple[str, ...] = ()
    evidence: tuple[Message, ...] = ()
    score: float = 0.0
    solved: bool = False

    def told(self, episode: Episode) -> list[Message]:
        steps = "\n".join(f"{number}. {thought}" for number, thought in enumerate(self.thoughts, 1))
        so_far = [Message.data(f"Steps so far:\n{steps}", origin="model")] if steps else []
        return [*episode.opening(), *self.evidence, *so_far]


@pattern("tree-of-thoughts", version=1, budget=Budget(max_steps=120))
async def tree_of_thoughts(
    episode: Episode,
    *,
    search: Literal["beam", "depth-first"] = "beam",
    evaluation: Literal["value", "vote"] = "value",
    depth: PositiveInt = 3,
    proposals: PositiveInt = 3,
    beam: PositiveInt = 2,
    voters: PositiveInt = 3,
    prune_at: float = 0.0,
    proposer: Callable[[str, tuple[str, ...]], Any] | None = None,
    evaluator: Callable[[str, tuple[str, ...]], Any] | None = None,
    value_prompt: Callable[[str, tuple[str, ...]], Any] | None = None,
    goal_test: Callable[[str, tuple[str, ...]], Any] | None = None,
) -> str:
    """Search a tree of partial solutions, then act on the best path.

    The four functions take the goal and a path's thoughts, and give a list of next thoughts, a score, a
    prompt and a bool. A path that scores `prune_at` or less is dropped. The search only reads; effects come
    after it.
    """
    reads = [tool for tool in episode.tools if tool.effect == "read"]

    def on_path(function: Callable[[str, tuple[str, ...]], Any], node: Node) -> Callable[[], Any]:
        return partial(function, episode.goal, node.thoughts)

    async def propose(episode: Episode, node: Node) -> list[Node]:
        if proposer:
            thoughts = await episode.record("propose", on_path(proposer, node), _THOUGHTS)
        else:
            node = await _look_up(episode, node, reads) if reads else node
            asked = [*node.told(episode), PROPOSE]
            thoughts = (await episode.ask_for(_options_type(proposals), asked, label="propose")).options
        return [Node((*node.thoughts, str(thought)), node.evidence) for thought in dict.fromkeys(thoughts)]

    async def value(episode: Episode, node: Node) -> Node:
        if evaluator:
            score = await episode.record("value", on_path(evaluator, node), _SCORE)
            return replace(node, score=score)
        if value_prompt:
            prompt = await episode.record("value prompt", on_path(value_prompt, node), _PROMPT)
            return replace(node, score=await _judge(episode, prompt))
        verdict = await episode.ask_for(Value, [*node.told(episode), VALUE], role="fast", label="value")
        outlook = "sure" if verdict.left and verdict.outlook == "solved" else verdict.outlook
        return replace(node, score=WORTH[outlook], solved=outlook == "solved" and not goal_test)

    async def expand(nodes: list[Node]) -> list[Node]:
        """Their children that are worth keeping, best first."""
        families = await episode.parallel(partial(propose, node=node) for node in nodes)
        children = [child for family in families for child in family]
        for child in children if goal_test else ():
            if goal_test and await episode.record("goal", on_path(goal_test, child)):
                return [replace(child, solved=True)]
        if goal_test and len(nodes[0].thoughts) + 1 == depth:
            return []  # Leaves that fail the test are dead, whatever an evaluator would make of them.
        if evaluation == "vote" and not (evaluator or value_prompt):
            children = await _vote(episode, children, voters, beam)
        else:
            children = await episode.parallel(partial(value, node=child) for child in children)
        return sorted((child for child in children if child.score > prune_at), key=lambda child: -child.score)

    async def descend(nodes: list[Node]) -> Node | None:
        """Beam search goes on with the best few together. Depth-first takes each in turn, and backtracks."""
        if not nodes or nodes[0].solved or len(nodes[0].thoughts) == depth:
            return nodes[0] if nodes else None
        for group in [nodes[:beam]] if search == "beam" else [[node] for node in nodes]:
            if found := await descend(await expand(group)):
                return found
        return None

    if (best := await descend([Node()])) is None:
        raise GiveUp(f"No line of thought led to a solution within a depth of {depth}.")
    episode.note("path", best.thoughts)
    episode.keep("\n".join(best.thoughts))
    return await act_until_answered(episode, [*best.told(episode), CONCLUDE], toolbox(episode))


@cache
def _options_type(most: int) -> Any:
    thought = Annotated[str, Field(min_length=1, max_length=400)]
    return create_model("Options", options=(list[thought], Field(min_length=1, max_length=most)))


@cache
def _vote_type(options: int, beam: int) -> Any:
    number: Any = Annotated[int, Field(ge=1, le=options)]
    others: Any = list[number], Field(default_factory=list, max_length=beam - 1)
    both = ConfigDict(json_schema_extra={"required": ["best", "runners_up"]})
    return create_model("Vote", __config__=both, best=number, runners_up=others)


async def _look_up(episode: Episode, node: Node, reads: Sequence[Any]) -> Node:
    reply = await episode.ask([*node.told(episode), LOOK_UP], tools=reads, label="look up")
    names = {tool.name for tool in reads}
    found = {name for name, tool in episode.all_tools.items() if tool.effect == "read"}
    calls = [
        meant
        for call in reply.calls
        if (meant := unwrapped(call)).name in (found if call.name == CALL_FOUND_TOOL else names)
    ]
    results = await episode.call_all(calls)
    facts = [
        as_data(result.text, call.name, result.media) for call, result in zip(calls, results, strict=True)
    ]
    return replace(node, evidence=(*node.evidence, *facts))


async def _judge(episode: Episode, prompt: str) -> float:
    """The reply is free text, so that the model can work before its verdict. With none, the path is open."""
    reply = await episode.ask([Message.data(prompt, origin="model")], role="fast", label="value")
    verdicts = [found["word"] for found in _VERDICT.finditer(reply.text.casefold()) if not found["negated"]]
    if not verdicts:
        episode.note("no verdict", reply.text)
    return WORTH[verdicts[-1] if verdicts else "maybe"]


async def _vote(episode: Episode, nodes: list[Node], voters: int, beam: int) -> list[Node]:
    """Each voter ranks enough to fill the beam. A node with no vote is last, and not impossible."""
    if len(nodes) < 2:
        return [replace(node, score=1.0) for node in nodes]
    lines = []
    for path, family in groupby(enumerate(nodes, 1), key=lambda each: each[1].thoughts[:-1]):
        lines += [f"After: {' Then: '.join(path)}"] * bool(path)
        lines += [f"Option {number}: {node.thoughts[-1]}" for number, node in family]
    messages = [*episode.opening(), Message.data("\n".join(lines), origin="model"), VOTE]

    async def vote(episode: Episode, seed: int) -> list[int]:
        settings, shape = Settings(temperature=0.7, seed=seed), _vote_type(len(nodes), beam)
        ballot = await episode.ask_for(shape, messages, settings=settings, role="fast", label="vote")
        return list(dict.fromkeys([ballot.best, *ballot.runners_up]))

    points: defaultdict[int, float] = defaultdict(float)
    for ranking in await episode.parallel(partial(vote, seed=seed) for seed in range(voters)):
        for place, number in enumerate(ranking, 1):
            points[number] += 1 / place
    return [replace(node, score=(points[number] + 0.1) / voters) for number, node in enumerate(nodes, 1)]
