"""The model: an environment, its actors, and the four functions that move them on."""

from collections.abc import Awaitable, Callable, Hashable, Mapping
from dataclasses import KW_ONLY, dataclass
from random import Random
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from remit.agent import Agent

Environment = TypeVar("Environment")
Id = TypeVar("Id", bound=Hashable)
State = TypeVar("State")
Perception = TypeVar("Perception")
Action = TypeVar("Action")


@dataclass(frozen=True)
class Ask(Generic[State, Perception, Action]):
    """A `decide` that asks an agent. The action is the task's output, or its answer if there is no type."""

    agent: "Agent[Action]"
    goal: Callable[[State, Perception], str]
    _: KW_ONLY
    otherwise: Callable[[State, Perception, Random], Action] | None = None
    """Decides when the agent gives no usable answer. Without it, the simulation stops there."""


def _unchanged(state: State, perception: Any, action: Any) -> State:
    return state


@dataclass(frozen=True)
class Actor(Generic[Environment, Id, State, Perception, Action]):
    """One inhabitant. Its functions return new values, and leave their arguments as they are."""

    state: State
    perceive: Callable[[Environment, Id], Perception]
    decide: Callable[[State, Perception, Random], Action | Awaitable[Action]] | Ask[State, Perception, Action]
    update: Callable[[State, Perception, Action], State] = _unchanged


@dataclass(frozen=True)
class World(Generic[Environment, Id, State, Perception, Action]):
    environment: Environment
    actors: Mapping[Id, Actor[Environment, Id, State, Perception, Action]]
    transition: Callable[[Environment, Mapping[Id, Action], Random], Environment | Awaitable[Environment]]
    """The next environment, from everyone's actions. It settles conflicts between them."""
