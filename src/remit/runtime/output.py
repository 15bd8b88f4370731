"""From what a pattern returns to a task's answer, of the agent's output type if it has one."""

from typing import Any

from remit.core.events import TaskEnded
from remit.core.messages import Message
from remit.core.values import as_text, storable
from remit.runtime.episode import Episode
from remit.runtime.pattern import Pattern, Refusal
from remit.runtime.typed import shape_of
from remit.runtime.unwind import Stop


async def conclude(episode: Episode, pattern: Pattern, output: Any) -> TaskEnded:
    """Typed output is checked and repaired here, so that no pattern has to know about it."""
    shape = None if output is None else shape_of(output)
    if shape:
        episode._instructions += f"\n\nGive your final answer as {shape.request}"
    result = await episode._run(pattern)
    if result is None:
        raise Stop("pattern_error", f"The pattern {pattern.name} returned None. It must return the answer.")
    answer = as_text(storable(result))
    if isinstance(result, Refusal):
        return TaskEnded(reason="refused", answer=answer)
    if shape is None:
        return TaskEnded(reason="answered", answer=answer)
    try:
        return TaskEnded(reason="answered", answer=answer, output=shape.read(answer))
    except ValueError as error:
        messages, tools = episode._dialogue.latest
        messages = [*messages, Message.assistant(answer), Message.data(str(error), "tool", "validator")]
    value = await episode._ask_for_json(shape, messages, label="repair", tools=tools, tool_choice="none")
    return TaskEnded(reason="answered", answer=as_text(value), output=value)
