"""Who takes part, in which configurations, and the environments that they run in."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from platformdirs import user_cache_path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
CACHE = user_cache_path("remit", appauthor=False) / "peers"
REQUIREMENTS = {
    "agno": "agno[os,sqlite] openai",
    "langgraph": "langchain langchain-openai langgraph-checkpoint-sqlite",
    "openai-agents": "openai-agents",
    "pydantic-ai": "pydantic-ai-slim[dbos,openai]",
    "pydantic-ai-harness": "pydantic-ai-harness pydantic-ai-slim[openai]",
    "smolagents": "smolagents[openai]",
}


@dataclass(frozen=True)
class Contestant:
    name: str
    environment: str
    mode: str = "plain"
    setting: str = ""
    """What the mode turns on, as the tables say it."""

    @property
    def program(self) -> str:
        name = self.environment.removesuffix("-server").replace("-", "_")
        return "bare.py" if self == BARE else f"with_{name}.py"

    def __str__(self) -> str:
        return f"{self.name}, {self.setting}" if self.setting else self.name


REMIT = Contestant("remit", "remit")
BARE = Contestant("Bare loop", "remit")
PLAIN = [
    Contestant("Pydantic AI", "pydantic-ai"),
    Contestant("LangGraph", "langgraph"),
    Contestant("OpenAI Agents", "openai-agents"),
    Contestant("smolagents", "smolagents"),
    Contestant("Agno", "agno"),
]
DURABLE = [
    Contestant("Pydantic AI", "pydantic-ai", "dbos", "DBOS"),
    Contestant("Pydantic AI", "pydantic-ai-harness", "steps", "harness `StepPersistence`"),
    Contestant("LangGraph", "langgraph", "sqlite", "`SqliteSaver`"),
    Contestant("LangGraph", "langgraph", "delta", "`SqliteSaver` and `DeltaChannel`"),
    Contestant("OpenAI Agents", "openai-agents", "session", "`SQLiteSession`"),
    Contestant("Agno", "agno", "sqlite", '`checkpoint="tool-batch"`'),
]
REMIT_SERVER = Contestant("remit", "remit-server", "serve")
AGNO_SERVERS = [
    Contestant("Agno", "agno", "serve-sqlite", '`checkpoint="tool-batch"`'),
    Contestant("Agno", "agno", "serve", "storing nothing"),
]
WITH_TIMEOUTS = [
    Contestant("Pydantic AI", "pydantic-ai", "timeout", "`tool_timeout=2`"),
    Contestant("LangGraph", "langgraph", "timeout", "`step_timeout=2` under `ainvoke`"),
    Contestant("OpenAI Agents", "openai-agents", "timeout", "`timeout=2` on an async tool"),
]
WITH_LOOP_LIMITS = [
    Contestant("Pydantic AI", "pydantic-ai-harness", "loops", 'harness `DetectLoops(action="error")`'),
    Contestant("LangGraph", "langgraph", "limit", "`ModelCallLimitMiddleware(run_limit=10)`"),
    Contestant("Agno", "agno", "limit", "`tool_call_limit=10`"),
]


def command(environment: str, name: str = "python") -> Path:
    return CACHE / environment / "bin" / name


def upgrade() -> None:
    """Write the lock files again, with each peer's newest release."""
    for name, wanted in REQUIREMENTS.items():
        with NamedTemporaryFile("w", suffix=".in") as file:
            print(*wanted.split(), sep="\n", file=file, flush=True)
            bare = ("--no-header", "--no-annotate", "--python", sys.executable)
            _uv("pip", "compile", "--upgrade", *bare, file.name, "-o", HERE / "locks" / f"{name}.txt")


def set_up() -> None:
    """Each peer from its lock file, and this checkout, bare and with its server. All as bytecode."""
    for lock in sorted((HERE / "locks").glob("*.txt")):
        _uv("venv", "--allow-existing", "--python", sys.executable, CACHE / lock.stem)
        _uv("pip", "sync", "--compile-bytecode", "--python", command(lock.stem), lock)
    base = ("--locked", "--no-dev", "--no-editable", "--reinstall-package", "remit", "--compile-bytecode")
    for name, extras in {"remit": (), "remit-server": ("--extra", "server")}.items():
        _uv("sync", *base, *extras, "--python", sys.executable, UV_PROJECT_ENVIRONMENT=str(CACHE / name))


def _uv(*arguments: object, **variables: str) -> None:
    arguments = (ROOT / "scripts" / "uv", "--quiet", *arguments)
    subprocess.run(list(map(str, arguments)), cwd=ROOT, env=os.environ | variables, check=True)
