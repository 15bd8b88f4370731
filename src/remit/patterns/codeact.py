"""CodeAct (Wang et al., 2024): act by writing Python that calls the tools, and read what it prints."""

import os
import re
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field

from remit.core.batch import Batch
from remit.core.budget import Budget
from remit.core.messages import Message, Text
from remit.core.model import Reply
from remit.core.paths import expand_home
from remit.core.task import Call
from remit.core.values import as_text, shorten
from remit.patterns.decorator import pattern
from remit.runtime.episode import Episode, Result
from remit.runtime.interrupts import GiveUp, Suspend
from remit.runtime.model_requests.tool_media import as_data
from remit.runtime.pattern import Refusal
from remit.sandbox.interpreter import Kind, Sandbox, Unavailable
from remit.sandbox.session import Ending, Request, Session
from remit.sandbox.stubs import ANSWER, MISCALL, QUESTION, prelude, signatures

INSTRUCTIONS = """\
Work by writing Python. Reply with one ```python block, and you will see what it prints. Variables are kept.
To finish, call final_answer(value), or reply with no code. ask_user(question) returns the user's reply."""
REPEATED = "That code gave the same result before. Change course, or answer now in words, with no code."
DIALECTS = {
    "monty": "You can import json, re, math, datetime, collections, itertools. Do not use yield or del.",
    "bubblewrap": "You can import the standard library. Do not start threads or processes.",
}
LOST = {
    "snippet": "The code was stopped. Variables are as they were before it.",
    "session": "The session could not be restored, so this code did not finish. All variables are lost.",
}
_BLOCK = re.compile(
    r"```(?:python3?|py)[ \t\r]*\n(?P<code>.*?)(?:(?P<closed>```)[ \t\r]*$|\Z)", re.I | re.M | re.S
)
_UNLABELLED = re.compile(r"^```[ \t\r]*\n(?P<code>(?:(?!```).)*)(?P<closed>```)\s*\Z", re.M | re.S)
_SHOWS = r"(?:print|final_answer)\("
_ENDS_AS_CODE = re.compile(rf"^(?:[ \t]*{_SHOWS}|{_SHOWS}.*(?:\n[ \t].*)*\n).*\)(?:[ \t]*#.*)?\Z", re.M)
_MAX_UNUSABLE_REPLIES = 3
_MAX_REPEATS = 3
_MAX_FAILED_CALLS = 100
"""Limit on failed calls in a row, in one snippet: {_MAX_FAILED_CALLS}. Past it: at that many, the task fails.
"""


@pattern("codeact", version=1, budget=Budget(max_steps=20))
async def codeact(
    episode: Episode,
    *,
    sandbox: Kind = "monty",
    seconds: Annotated[float, Field(gt=0, le=86_400)] = 10,
    memory_mb: Annotated[int, Field(ge=64, le=2**20)] = 256,
    output_chars: Annotated[int, Field(gt=0, le=10**6)] = 4000,
    files: Mapping[Annotated[str, Field(pattern=r"^(/[\w-][\w.-]*)+$")], Path] = {},
    env: Sequence[str] = (),
    network: bool = False,
) -> str:
    """Write Python that calls the tools, run it in a sandbox, read the output, and go round again.

    `seconds` and `output_chars` limit each snippet. `files` grants folders to read, by their path inside,
    and `env` the host's variables of those names. What code does with a `network` does not pass the gate.
    """
    folders = {inside: expand_home(folder).absolute() for inside, folder in files.items()}
    variables = {name: os.environ[name] for name in env if name in os.environ}
    terms = Sandbox(sandbox, seconds, memory_mb, output_chars, folders, variables, network)
    if files or network:
        episode.distrust()
    tools = episode.all_tools.values()
    effects = {tool.name for tool in tools if tool.changes_things and episode.format > 1}
    try:
        async with aclosing(Session(terms, prelude(tools, watched=effects))) as session:
            return await _act(episode, session, _instructions(episode, terms))
    except Unavailable as error:
        raise Suspend("setup_error", str(error)) from None


async def _act(episode: Episode, session: Session, instructions: str) -> str:
    messages, unusable = episode.opening(), 0
    seen: Counter[tuple[str, str]] = Counter()
    while True:
        reply = await episode.ask(messages, instructions=instructions, label="codeact")
        if reply.finish == "refusal":
            return Refusal(reply.text or "The model declined to answer.")
        blocks = _blocks(reply.text) if episode.format > 1 else _blocks_of_format_1(reply.text)
        if fault := _fault_in(reply, blocks):
            if (unusable := unusable + 1) == _MAX_UNUSABLE_REPLIES:
                raise fault
            messages.append(Message.instruction(f"{fault} Reply with one short ```python block, or answer."))
            continue
        if not blocks:
            return reply.text.strip()

        code, unusable = textwrap.dedent(blocks[0]["code"]).rstrip(), 0
        end, calls = await episode.branch(partial(_execute, session=session, code=code))
        if isinstance(end, str):
            return end
        observation, media = _observe(end, calls), [each for call in calls for each in call.media]
        seen[code, observation] += 1
        if seen[code, observation] == _MAX_REPEATS:
            raise GiveUp("The model kept running the same code, with the same result.", reason="loop")
        messages += [_up_to(blocks[0].end(), reply.message), as_data(observation, "python", media)]
        if seen[code, observation] > 1:
            messages.append(Message.instruction(REPEATED))
        if len(blocks) > 1:  # The later ones were written without knowing what the first would print.
            messages.append(Message.instruction("Only your first block was run."))


async def _execute(episode: Episode, session: Session, code: str) -> tuple[Ending | str, list[Call]]:
    """How the snippet ended, or the final answer that it gave; and the calls that it made."""
    event, failures, batch = await session.start(code, episode.record), 0, Batch()
    while isinstance(event, Request):
        if event.name == ANSWER:
            return as_text(event.arguments.get("value")), []
        if event.name == QUESTION:
            answer = await episode.ask_user(as_text(event.arguments.get("value")))
            event = await session.reply(episode.record, answer)
            continue
        if event.name == MISCALL:
            batch.skip(shorten(as_text(event.arguments.get("value")), 100))
            event = await session.reply(episode.record, None)
            continue
        result = await episode.call(event.name, event.arguments, batch=batch)
        # A call that the gate denies costs no budget, so code could retry it until the deadline.
        if (failures := 0 if result.succeeded else failures + 1) == _MAX_FAILED_CALLS:
            raise GiveUp(
                f"The code made {failures} failed calls in a row. {_error(result)}", reason="invalid_calls"
            )
        event = await session.reply(episode.record, result.value, _error(result))
    return event, episode.calls_so_far()


def _instructions(episode: Episode, terms: Sandbox) -> str:
    lines = [INSTRUCTIONS, DIALECTS[terms.kind]]
    if terms.files:
        lines.append(f"You can read the files in {', '.join(terms.files)}.")
    if episode.tools:
        lines += ["These functions are defined, and raise ToolError if they fail:", signatures(episode.tools)]
    return "\n".join(lines)


def _blocks(text: str) -> list[re.Match[str]]:
    """Small models leave out the label, or the whole fence. Their code must not be taken for the answer.

    An unlabelled block with words after it may be only an example, so it is not run.
    """
    unlabelled = _UNLABELLED.finditer(text if "```" in text else f"```\n{text}\n```")
    return list(_BLOCK.finditer(text)) or [b for b in unlabelled if _ENDS_AS_CODE.search(b["code"].rstrip())]


def _blocks_of_format_1(text: str) -> list[re.Match[str]]:
    """What such a task took for an answer, say in an earlier attempt, must not run when it is replayed."""
    bare = "```" not in text and re.search(r"^[ \t]*print\(.*\)\Z", text.rstrip(), re.M)
    return list(_BLOCK.finditer(f"```python\n{text}\n```" if bare else text))


def _up_to(end: int, message: Message) -> Message:
    """Words after the code guess at what it prints, and a model would believe them over what it did print.

    A reply with reasoning stays whole, since a provider may have signed it.
    """
    is_plain = all(isinstance(part, Text) for part in message.parts)
    return Message.assistant(message.text[:end]) if is_plain and message.text[end:].strip() else message


def _fault_in(reply: Reply, blocks: list[re.Match[str]]) -> GiveUp | None:
    if reply.calls:
        return GiveUp("The reply called a tool directly, and not from code.", reason="invalid_calls")
    if blocks and blocks[0]["closed"]:
        return None
    if reply.finish == "length":
        return GiveUp("The reply was cut off by the output limit.", reason="output_truncated")
    if blocks:
        return GiveUp("The reply's code block was not closed.", reason="invalid_output")
    return None if reply.text.strip() else GiveUp("The reply was empty.", reason="invalid_output")


def _error(result: Result) -> str | None:
    if result.succeeded or result.error is None:
        return None
    # Only the text has the user's reply to a tool that asked for one.
    return f"{result.error.code}: {result.text if result.error.then == 'ask' else result.error.message}"


def _observe(end: Ending, calls: list[Call]) -> str:
    lines = [end.output.rstrip(), end.error, end.lost and LOST[end.lost]]
    for call in calls:
        made = f"{call.tool} {shorten(as_text(call.arguments), 200)}"
        if call.decision == "edited":
            lines.append(f"A person changed the arguments of a call: {made}")
        # A model mends failed code by running all of it again.
        if (end.error or end.lost) and call.effect != "read" and call.outcome == "succeeded":
            lines.append(f"Already done: {made}")
    return "\n".join(filter(None, lines)) or "The code ran, and printed nothing."
