"""ReAct (Yao et al., 2022): think, act, observe, and go round again until there is an answer."""

from remit.core.messages import Message, ToolCall, ToolResult
from remit.core.tool import ASK_USER, Signature, WayOut
from remit.patterns.decorator import pattern
from remit.runtime.episode import Episode
from remit.runtime.interrupts import GiveUp
from remit.runtime.pattern import Refusal


def _way_out(name: str, description: str, parameter: str) -> WayOut:
    schema = {"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]}
    return WayOut(name=name, description=description, parameters=schema)


ASK = _way_out(ASK_USER, "Ask the user to clarify an unclear request.", "question")
REFUSE = _way_out("refuse", "Decline a request that you must not carry out.", "reason")
GIVE_UP = _way_out("give_up", "Stop, because the task cannot be done.", "reason")
REPLAN = _way_out("replan", "Plan again, because a step failed or a result changes what to do.", "reason")
_MAX_EMPTY_REPLIES = 3


class Replan(GiveUp):
    """The model has given up its plan, and not the task."""


@pattern("react", version=1)
async def react(episode: Episode, *, ask_user: bool = True) -> str:
    """Think, act, observe, and go round again. With `ask_user` off, the model cannot stop to ask."""
    return await act_until_answered(episode, episode.opening(), toolbox(episode, ask_user))


def toolbox(episode: Episode, ask_user: bool = True, replan: bool = False) -> list[Signature]:
    """The task's tools, and the ways out. A tool of the same name takes the place of a way out."""
    taken = {tool.name for tool in episode.tools}
    ways_out = [*[ASK] * ask_user, REFUSE, GIVE_UP, *[REPLAN] * replan]
    return [*(way for way in ways_out if way.name not in taken), *episode.tools]


async def act_until_answered(
    episode: Episode, messages: list[Message], tools: list[Signature], final: bool = True
) -> str:
    """The loop itself. It appends to `messages` everything but its answer: the task's, if `final`."""
    while not isinstance(outcome := await act(episode, messages, tools, final), str):
        pass
    return outcome


async def act(
    episode: Episode, messages: list[Message], tools: list[Signature], final: bool
) -> str | list[ToolCall]:
    """One turn of the loop. It gives the model's answer, or else those of its calls that succeeded."""
    ways_out = {tool.name for tool in tools if isinstance(tool, WayOut)}
    for _ in range(_MAX_EMPTY_REPLIES):
        reply = await episode.ask(messages, tools=tools, label="react", final=final)
        if reply.finish == "refusal":
            return Refusal(reply.text or "The model declined to answer.")
        if reply.calls:
            break
        if reply.finish == "length":
            raise GiveUp("The answer was cut off by the model's output limit.", reason="output_truncated")
        if reply.text.strip():
            return reply.text.strip()
        messages.append(Message.instruction("Your reply was empty. Call a tool, or answer."))
    else:
        raise GiveUp("The model kept replying with nothing.", reason="invalid_output")

    messages.append(reply.message)
    if (way_out := next((call for call in reply.calls if call.name in ways_out), None)) is None:
        results = await episode.call_all(reply.calls)
        messages += [result.message for result in results]
        return [call for call, result in zip(reply.calls, results, strict=True) if result.succeeded]
    # A model that asks, or stops, has not decided to act. Calls made in the same breath are not run.
    messages += [_acknowledge(call, call is way_out) for call in reply.calls]
    words = _words(way_out)
    if way_out.name == REFUSE.name:
        return Refusal(words or "The model declined the request.")
    if way_out.name == GIVE_UP.name:
        raise GiveUp(words or "The model gave up.")
    if way_out.name == REPLAN.name:
        raise Replan(words or "The plan no longer holds.")
    messages.append(Message.user(await episode.ask_user(words or "Can you say more about what you need?")))
    return []


def _acknowledge(call: ToolCall, taken: bool) -> Message:
    text = "Noted." if taken else "Not run. Make the call again if it is still needed."
    return Message(role="tool", parts=(ToolResult(id=call.id, name=call.name, text=text),))


def _words(call: ToolCall) -> str:
    return " ".join(value for value in call.arguments.values() if isinstance(value, str)).strip()
