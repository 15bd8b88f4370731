"""A runtime for tool-using LLM agents that can be left alone with real side effects."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from remit.agent import Agent as Agent
    from remit.core.budget import Budget as Budget
    from remit.core.caller import Caller as Caller
    from remit.core.caller import TaskContext as TaskContext
    from remit.core.caller import ToolContext as ToolContext
    from remit.core.errors import DecisionError as DecisionError
    from remit.core.errors import RemitError as RemitError
    from remit.core.errors import StoreError as StoreError
    from remit.core.errors import TaskBusy as TaskBusy
    from remit.core.errors import TaskNotFound as TaskNotFound
    from remit.core.errors import UsageError as UsageError
    from remit.core.events import Delta as Delta
    from remit.core.events import Event as Event
    from remit.core.messages import Message as Message
    from remit.core.model import Settings as Settings
    from remit.core.task import Task as Task
    from remit.core.tool import ToolError as ToolError
    from remit.runtime.asking.router import RateLimit as RateLimit
    from remit.tools.function import tool as tool
else:
    # Names load on first use, so that `remit --help` does not wait for pydantic.
    _HOMES = {
        "agent": ["Agent"],
        "core.budget": ["Budget"],
        "core.caller": ["Caller", "TaskContext", "ToolContext"],
        "core.errors": [
            "DecisionError",
            "RemitError",
            "StoreError",
            "TaskBusy",
            "TaskNotFound",
            "UsageError",
        ],
        "core.events": ["Delta", "Event"],
        "core.messages": ["Message"],
        "core.model": ["Settings"],
        "core.task": ["Task"],
        "core.tool": ["ToolError"],
        "runtime.asking.router": ["RateLimit"],
        "tools.function": ["tool"],
    }
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __getattr__(name):
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"remit.{module}"), name)
        raise AttributeError(f"module 'remit' has no attribute {name!r}")

    def __dir__():
        return __all__
