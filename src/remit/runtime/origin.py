"""Where an agent was defined, so that another process can load it again without running the whole script."""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from types import FrameType

loading: ContextVar[bool] = ContextVar("loading", default=False)


class ScriptReachedItsWork(BaseException):
    """Raised into a file that is being loaded for its agent, at the point where it first uses one."""


def stop_if_loading() -> None:
    if loading.get():
        raise ScriptReachedItsWork


def locator(agent: object) -> Callable[[], dict[str, str]]:
    """Call this while the agent is being built. Its variable has no name until later, hence the delay."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    module = frame.f_globals if frame else {}
    file = module.get("__file__")
    path = Path(file).absolute() if isinstance(file, str) else None
    identity, folder = id(agent), str(Path.cwd()) if path else ""

    def locate() -> dict[str, str]:
        name = next((name for name, value in list(module.items()) if id(value) == identity), None)
        return {"agent": f"{path}:{name}", "folder": folder} if path and name and path.is_file() else {}

    return locate
