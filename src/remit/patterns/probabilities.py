"""Asks a question that one token answers, and reads how likely each answer was."""

import math
from collections.abc import Collection, Sequence

from remit.core.messages import Message
from remit.core.model import Reply, Settings
from remit.runtime.episode import Episode

_BRIEF = Settings(max_output_tokens=16)  # The least that every provider takes.


async def ask_briefly(episode: Episode, messages: Sequence[Message], label: str) -> Reply:
    return await episode.ask(messages, logprobs=True, settings=_BRIEF, role="fast", label=label)


def probabilities(reply: Reply, answers: Collection[str]) -> dict[str, float] | None:
    """They add up to one. None without log probabilities, or if the model mostly had other words in mind."""
    shares = dict.fromkeys(answers, 0.0)
    for token, logprob in (reply.logprobs or {}).items():
        if (answer := token.strip(" .(")) in shares:
            shares[answer] += math.exp(min(logprob, 0))
    total = sum(shares.values())
    return {answer: share / total for answer, share in shares.items()} if total >= 0.5 else None
