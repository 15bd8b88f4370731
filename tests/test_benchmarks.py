"""The benchmarks are run seldom, so these tests notice when one names something that has moved."""

import ast
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SCRIPTS = sorted((ROOT / "benchmarks").rglob("*.py"))
EACH_IN_TURN = """
import runpy, sys
from pathlib import Path

sys.path.insert(0, sys.argv[1])
for script in map(Path, sys.argv[2:]):
    sys.path.insert(0, str(script.parent))
    try:
        runpy.run_path(str(script), run_name="imported")
    except ModuleNotFoundError as error:
        if error.name not in ("agentdojo", "atheris", "langchain", "mesa", "pydantic_ai"):  # Not in .venv.
            raise
    print(script.name)
"""


def python(folder, *arguments):
    env = os.environ | {"FAILOVER_TOOL_SECONDS": "0", "REMIT_STORE": ":memory:"}
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_every_benchmark_can_be_imported(tmp_path):
    """The peers' programs each need an environment of their own, and the explorer's apps are no scripts."""
    scripts = [script for script in SCRIPTS if not {"programs", "apps"} & set(script.relative_to(ROOT).parts)]
    assert python(tmp_path, "-c", EACH_IN_TURN, ROOT, *scripts) == [script.name for script in scripts]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_all_that_a_benchmark_imports_from_remit_exists(script):
    """Also inside a function, and after the import of a package that is not installed."""
    missing = []
    for node in ast.walk(ast.parse(script.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] in ("remit", "tests"):
            if node.module.startswith(("remit.integrations.", "tests.frameworks.")):
                continue  # The frameworks are in another environment.
            names = [alias.name for alias in node.names]
            __import__(node.module, fromlist=names)
            missing += [f"{node.module}.{n}" for n in names if not hasattr(import_module(node.module), n)]
    assert missing == []


def test_gate_checks_finds_checks_in_every_file_that_it_names(tmp_path):
    program = f"""
import sys
from pathlib import Path

sys.path.insert(0, {str(ROOT / "benchmarks")!r})
from gate_checks import GATE, ROOT, TESTS, prepare

print(*GATE.keys() - {{name.split()[0] for name in prepare(Path())}})
print(*(path for path in TESTS if not (ROOT / path).exists()))
"""
    assert python(tmp_path, "-c", program) == ["", ""]


def test_bfcl_scores_every_call_of_the_first_reply_and_none_of_a_later_one(tmp_path):
    program = f"""
import asyncio, sys
sys.path.insert(0, {str(ROOT)!r})
from benchmarks.bfcl import attempt
from remit.testing import ScriptedModel, call

parameters = {{"type": "dict", "properties": {{"n": {{"type": "integer"}}}}}}
row = {{
    "question": [[{{"content": "Count."}}]],
    "function": [{{"name": "count", "description": "Count.", "parameters": parameters}}],
}}
for first in ([call("count", n=n) for n in range(40)], call("count", n="invalid")):
    async def reply(request):
        await asyncio.sleep(0.2)
        return first if len(request.messages) == 1 else await asyncio.Future()

    print(len(asyncio.run(attempt(row, "react", ScriptedModel(reply)))["calls"]))
"""
    assert python(tmp_path, "-c", program) == ["40", "1"]
