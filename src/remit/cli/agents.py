"""From flags to an agent and a store."""

import json
import os
from collections.abc import Mapping
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from remit.agent import Agent
from remit.config import load_agent
from remit.config.python import split_reference
from remit.config.toml import store_named_in
from remit.core.caller import Caller
from remit.core.errors import UsageError
from remit.core.paths import expand_home
from remit.store import open_store
from remit.tasks.create import local_user
from remit.tasks.service import TaskService

_NEARBY = "remit.toml"
_LASTING: tuple[Literal["project", "user", "long_term"], ...] = ("project", "user", "long_term")


def agent_file(given: str | None) -> str | None:
    return given or (_NEARBY if Path(_NEARBY).is_file() else None)


def agent_for_run(
    file: str | None, store: str | None = None, project: str | None = None, **flags: str | bool | None
) -> Agent[Any]:
    """With no agent's file and no workspace, whatever the user has put in the `project` is attached."""
    file = agent_file(file)
    given = {name: value for name, value in flags.items() if value is not None}
    if project and not file and "workspace" not in given:
        given = _held_in(project, store) | given
    return _build(_load(file, store) if file else None, store, {k: str(v) for k, v in given.items()})


def _held_in(project: str, store: str | None) -> dict[str, str | bool]:
    from remit.knowledge import Knowledge

    with closing(open_store(store, create=False)) as opened, Knowledge(opened) as knowledge:
        own = knowledge.project(project)
        scopes = (knowledge.memory(scope, project=project, user=local_user()) for scope in _LASTING)
        held = {"documents": own.count(), "memory": own.instructions or any(s.list() for s in scopes)}
    return {name: True for name, some in held.items() if some}


def local_caller(tasks: TaskService[Any], scopes: list[str] | None, roles: list[str] | None) -> Caller:
    tasks.spec.policy.check_roles(roles or ())
    return Caller(id=local_user(), scopes=tuple(scopes or ()), roles=tuple(roles or ()))


class Place:
    """Where an existing task is, and how to get its agent back."""

    def __init__(self, file: str | None, store: str | None) -> None:
        self.file, self._store = file, store

    @cached_property
    def tasks(self) -> TaskService[Any]:
        """Every task in the store. No agent's code is loaded unless only that can say where the store is."""
        file = agent_file(self.file)
        if self._store or file is None:
            return TaskService(open_store(self._store, create=False))
        if file.lower().endswith(".toml"):
            return TaskService(open_store(store_named_in(expand_home(file)), create=False))
        return TaskService(self.named.tasks.store)

    def agent_going_on(self, task_id: str, chosen: Agent[Any]) -> Agent[Any] | None:
        """The task's agent, if it had flags that `chosen` was not given. Those that it was given stand."""
        then, now = self.tasks.load(task_id).created.source or {}, chosen.locator.source()
        if then.get("agent") != now.get("agent") or not then.keys() - now.keys() - {"default_model"}:
            return None
        flags = {
            name: value for name, value in now.items() if name not in ("agent", "folder", "default_model")
        }
        flags |= (
            {"workspace": str(expand_home(flags["workspace"]).absolute())} if "workspace" in flags else {}
        )
        return self.agent_of(task_id, **flags)

    def agent_of(self, task_id: str, model: str | None = None, **flags: str) -> Agent[Any]:
        """The task's agent, with the flags that it was started with, apart from these."""
        source = dict(self.tasks.load(task_id).created.source or {})
        if not source and not self.file:
            raise UsageError(f"Task {task_id} does not say where its agent is defined. Name it with --agent.")
        file, folder = source.pop("agent", None), source.pop("folder", None)
        if "workspace" in source and folder:
            source["workspace"] = str(Path(folder, source["workspace"]))
        if not self.file and folder and Path(folder).is_dir():
            os.chdir(folder)  # Relative paths in the agent and its tools must mean what they meant.
        base = self.named if self.file else load_agent(file) if file else None
        if inherited := source.pop("default_model", None):
            source |= {} if "model" in source or (base and base.model) else {"model": inherited}
        return _build(
            base,
            self.tasks.store.address,
            source | flags | ({"model": model} if model else {}),
        )

    @cached_property
    def named(self) -> Agent[Any]:
        """The agent that --agent names."""
        assert self.file is not None
        return _load(self.file, self._store)


def _load(file: str, store: str | None) -> Agent[Any]:
    """A second store would know nothing of the effects made so far, nor of what is left of a cap."""
    agent = load_agent(file)
    if not store and agent.store and "://" not in str(agent.store) and not Path(agent.store).exists():
        beside = split_reference(file)[0].absolute().parent / agent.store
        if beside.is_file():
            raise UsageError(
                f'The agent\'s store "{agent.store}" would be a new one in the current folder, but '
                f"there is {beside}. Run the command in that folder, or choose with --store."
            )
    return agent


def _build(base: Agent[Any] | None, store: str | None, flags: Mapping[str, str]) -> Agent[Any]:
    changes: dict[str, Any] = {**flags, **({"store": store} if store else {})}
    for name in changes.keys() & {"documents", "memory", "coding"}:  # Flags are kept as text.
        changes[name] = changes[name] == "True" and ((base and getattr(base, name)) or True)
    if "dot_files" in changes:
        changes["dot_files"] = json.loads(changes["dot_files"])
    if changes.pop("wait_tool", None):
        from remit.tools import wait

        changes["tools"] = [*(each for each in (base.tools if base else ()) if each is not wait), wait]
    agent = base.replace(**changes) if base else Agent(**changes)
    agent.locator.given = {**(base.locator.source() if base else {}), "folder": str(Path.cwd()), **flags}
    return agent
