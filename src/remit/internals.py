"""The one way into an agent for remit's own upper layers. None of it is public."""

from collections.abc import Mapping
from typing import Any

from remit.agent import Agent
from remit.runtime.service.backend import Backend
from remit.runtime.service.tasks import Tasks
from remit.runtime.setup import Setup


def backend_of(owner: Agent[Any] | Tasks[Any]) -> Backend[Any]:
    return (owner.tasks if isinstance(owner, Agent) else owner)._backend


def setup_of(owner: Agent[Any] | Tasks[Any]) -> Setup:
    return backend_of(owner).setup


def arguments_of(agent: Agent[Any]) -> Mapping[str, Any]:
    """What it was made with, by name."""
    return agent._arguments


def rebuilt(agent: Agent[Any], **changes: Any) -> Agent[Any]:
    """A new agent from the same source, with some arguments replaced."""
    new: Agent[Any] = Agent(**agent._arguments | changes)
    new._source = agent._source
    return new


def source_of(agent: Agent[Any]) -> dict[str, str]:
    """How another process can load it: its file, its folder and its flags. Empty if none can."""
    return agent._source()


def set_source(agent: Agent[Any], source: Mapping[str, str]) -> None:
    agent._source = lambda: dict(source)
