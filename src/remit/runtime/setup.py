"""The host's side of a task: the code and configuration that every run needs, and that no journal holds."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from remit.core.budget import Budget
from remit.core.caller import TaskContext
from remit.core.events import TaskBriefed, TaskCreated
from remit.core.model import Settings
from remit.core.policy import Policy
from remit.core.secrets import Secrets
from remit.core.tool import Tool
from remit.core.values import storable, whole_characters
from remit.runtime.asking.router import Router
from remit.runtime.concurrency.job import invoke
from remit.runtime.pattern import Pattern
from remit.tools.function import FunctionTool


@dataclass(frozen=True, kw_only=True)
class Setup:
    name: str
    source: Callable[[], dict[str, str] | None]
    router: Router
    settings: Settings
    tools: Mapping[str, Tool]
    policy: Policy
    pattern: Pattern
    budget: Budget
    instructions: str | Callable[[TaskContext], Any]
    standing: str
    """What the runtime adds to the instructions."""
    deps: Callable[..., Any] | None
    secrets: Secrets
    output: Any

    def reach(self) -> Iterator["Setup"]:
        """This agent, and every agent that it can hand work to."""
        yield self
        for tool in self.tools.values():
            if isinstance(tool, AgentTool):
                yield from tool.setup.reach()

    async def enter(self, created: TaskCreated, goal: str, stack: AsyncExitStack) -> TaskContext:
        """Build the dependencies of one run. A context manager is held on `stack`, until the run ends."""
        task = TaskContext(
            task_id=created.id,
            goal=goal,
            caller=created.caller,
            project=created.project,
            context=storable(created.context),
            deps=None,
        )
        if self.deps is None:
            return task
        deps = await invoke(partial(self.deps, task) if _needs_argument(self.deps) else self.deps)
        if isinstance(deps, AbstractAsyncContextManager):
            deps = await stack.enter_async_context(deps)
        elif isinstance(deps, AbstractContextManager):
            deps = stack.enter_context(deps)
        return replace(task, deps=deps)

    async def brief(self, created: TaskCreated, task: TaskContext) -> TaskBriefed:
        text = self.instructions
        if callable(text):
            text = await invoke(partial(text, task))
        if not isinstance(text, str):
            raise TypeError(f"the instructions function returned {type(text).__name__}, not text")
        allowed = self.tools if created.allowlist is None else created.allowlist
        return TaskBriefed(
            pattern=self.pattern.name,
            version=self.pattern.version,
            tools=tuple(tool.spec for name, tool in self.tools.items() if name in allowed),
            instructions=whole_characters(f"{text}\n\n{self.standing}".strip()),
        )


class AgentTool(FunctionTool[[str], None]):
    """Another agent, as a tool. It is never invoked: the gate has it run as a branch of the task."""

    def __init__(self, setup: Setup, name: str, description: str) -> None:
        def delegate(request: str) -> None: ...

        effects = [tool.spec.effect for tool in setup.tools.values()]
        gravest = max(effects, key=("read", "write", "external", "irreversible").index, default="read")
        super().__init__(delegate, name, description, {"effect": gravest, "delegates": True}, None, {})
        self.setup = setup


def _needs_argument(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return True
    except ValueError:  # A built-in, such as dict, has no signature.
        pass
    return False
