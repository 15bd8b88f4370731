"""One class for each interface. A method is a feature, used as a person or a program would use it.

Each is given what the library has made ready, and checks its result. One that returns a function is timed
only for that.
"""

import asyncio
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters

from remit import Agent
from remit.knowledge import Knowledge
from remit.loop_thread import LoopThread
from tests.console.browsing import button, chromium

AGENT = f"{Path(__file__).with_name('agent.py')}:agent"
REMIT = [sys.executable, "-m", "remit"]
ANSWER = "All done."


def check(condition: object, what: object) -> None:
    if not condition:
        raise SystemExit(f"That went wrong: {str(what)[:2000]}")


def answered(task: dict[str, Any]) -> None:
    check(task["status"] == "completed", task)


class Library:
    def __init__(self, agent: Agent[Any], project: str) -> None:
        self.agent, self.project, self.knowledge = agent, project, Knowledge(agent.tasks.store)
        self._loop = asyncio.Runner()

    def run(self, goal: str) -> None:
        answered(vars(self.agent.run(goal, project=self.project)))

    def approve(self, task: str, call: str) -> None:
        answered(vars(self.agent.approve(task, call)))

    def turn(self, chat: str, goal: str) -> None:
        answered(vars(self.agent.conversation(chat, project=self.project).send(goal)))

    def show(self, task: str) -> None:
        answered(vars(self.agent.get(task)))

    def fork(self, task: str, step: int) -> None:
        answered(vars(self.agent.fork(task, step=step)))

    def undo(self, task: str) -> None:
        answered(vars(self.agent.undo(task)))

    def search_tasks(self, word: str) -> None:
        check(self._loop.run(self.agent.tasks.list(project=self.project, search=word)), word)

    def effects(self, word: str) -> None:
        check(word in str(self._loop.run(self.agent.tasks.effects(project=self.project))), word)

    def add_documents(self, folder: Path) -> None:
        check(self.knowledge.project(f"{self.project}-new").add(folder).added, folder)

    def search_documents(self, word: str) -> None:
        check(self.knowledge.project(self.project).search(word), word)

    def memories(self, word: str) -> None:
        check(word in str(self.knowledge.memory("project", project=self.project).list()), word)

    def gate(self, parcels: list[str]) -> None:
        gate = self.agent.gate(parcels[0], goal="Send them.", project=self.project)
        for parcel in parcels:
            check(gate.call("send", {"parcel": parcel}, id=parcel).outcome == "succeeded", parcel)


class Cli:
    def __init__(self, project: str) -> None:
        self._in = ["--project", project]

    def __call__(self, *words: object, typed: str = "") -> str:
        command = [*REMIT, *map(str, words), "--agent", AGENT]
        done = subprocess.run(command, input=typed, capture_output=True, text=True)
        check(done.returncode == 0, done.stderr)
        return done.stdout

    def run(self, goal: str) -> None:
        check(ANSWER in self("run", goal, "--no-stdin", *self._in), goal)

    def approve(self, task: str, call: str) -> None:
        check(ANSWER in self("approve", task, call), task)

    def turn(self, chat: str, goal: str) -> None:
        check(ANSWER in self("chat", "--conversation", chat, *self._in, typed=f"{goal}\n"), chat)

    def show(self, task: str) -> None:
        check(ANSWER in self("show", task), task)

    def fork(self, task: str, step: int) -> None:
        check(ANSWER in self("fork", task, "--step", step), task)

    def undo(self, task: str) -> None:
        check("Undone" in self("undo", task), task)

    def search_tasks(self, word: str) -> None:
        check(word in self("tasks", "--search", word, *self._in), word)

    def effects(self, word: str) -> None:
        check(word in self("effects", *self._in), word)

    def add_documents(self, folder: Path) -> None:
        self("docs", "add", folder, "--project", f"{self._in[1]}-new")

    def search_documents(self, word: str) -> None:
        check(word in self("docs", "search", word, *self._in), word)

    def memories(self, word: str) -> None:
        check(word in self("memory", "list", *self._in), word)


class Api:
    def __init__(self, url: str, key: str, project: str) -> None:
        headers, self._project = {"authorization": f"Bearer {key}"}, project
        self._http = httpx2.Client(base_url=f"{url}/v1", headers=headers, timeout=120, trust_env=False)

    def __call__(self, method: str, path: str, body: object = None, data: Any = None, **query: Any) -> Any:
        query = {"project": self._project} | query
        response = self._http.request(method, path, json=body, content=data, params=query)
        check(response.is_success, response.text)
        return response.json()

    def _finish(self, path: str, body: object) -> None:
        answered(self("GET", f"/tasks/{self('POST', path, body)['id']}", wait=60))

    def run(self, goal: str) -> None:
        answered(self("POST", "/tasks", {"goal": goal}, wait=60))

    def approve(self, task: str, call: str) -> None:
        self._finish(f"/tasks/{task}/calls/{call}/approve", {})

    def turn(self, chat: str, goal: str) -> None:
        answered(self("POST", f"/conversations/{chat}/messages", {"text": goal}, wait=60))

    def show(self, task: str) -> None:
        answered(self("GET", f"/tasks/{task}"))

    def fork(self, task: str, step: int) -> None:
        self._finish(f"/tasks/{task}/fork", {"step": step})

    def undo(self, task: str) -> None:
        self._finish(f"/tasks/{task}/undo", {})

    def search_tasks(self, word: str) -> None:
        check(self("GET", "/tasks", q=word)["items"], word)

    def effects(self, word: str) -> None:
        check(word in str(self("GET", "/effects")), word)

    def add_documents(self, folder: Path) -> None:
        for file in folder.iterdir():
            self("PUT", f"/documents/{file.name}", data=file.read_bytes(), project=f"{self._project}-new")

    def search_documents(self, word: str) -> None:
        check(word in str(self("GET", "/search", q=word)), word)

    def memories(self, word: str) -> None:
        check(word in str(self("GET", "/memories", scope="project")), word)


class Console:
    """From the change of address, the click or the key, until the page has painted what was wanted."""

    _PAINTED = """async ([text, times]) => {
        const frame = () => new Promise(requestAnimationFrame), end = performance.now() + 15000;
        while (document.querySelector("main").textContent.split(text).length <= times) {
            if (performance.now() > end) throw new Error(`No ${text} in ${document.body.innerText}`);
            await frame();
        }
        await frame();
    }"""

    def __init__(self, page: Any, project: str) -> None:
        self._page, self._project = page, project

    def _go(self, place: str, text: str) -> None:
        self._page.evaluate("place => { location.hash = place }", f"/{self._project}/{place}")
        self._see(text)

    def _see(self, text: str, times: int = 1) -> None:
        self._page.evaluate(self._PAINTED, [text, times])

    def _opening(self, place: str, text: str) -> Callable[[], None]:
        self._go("usage", "Usage")
        return lambda: self._go(place, text)

    def _typing(self, box: Any, words: str, text: str, times: int = 1) -> Callable[[], None]:
        box.fill(words)
        return lambda: (self._page.keyboard.press("Enter"), self._see(text, times))

    def approve(self, task: str, call: str) -> Callable[[], None]:
        self._opening(f"tasks/{task}", "Approve")()
        self._page.wait_for_timeout(1000)  # A card that has just appeared ignores clicks.
        (approve := button(self._page, "Approve")).hover()
        return lambda: (approve.click(), self._see(ANSWER))

    def turn(self, chat: str, goal: str) -> Callable[[], None]:
        self._opening(f"chat/{chat}", ANSWER)()
        shown = self._page.locator("main").text_content().count(ANSWER)
        return self._typing(self._page.locator("main textarea"), goal, ANSWER, shown + 1)

    def show(self, task: str) -> Callable[[], None]:
        return self._opening(f"tasks/{task}", ANSWER)

    def search_tasks(self, word: str) -> Callable[[], None]:
        return self._opening(f"tasks?q={word}", f"{word} please")

    def effects(self, word: str) -> Callable[[], None]:
        return self._opening("effects", word)

    def search_documents(self, word: str) -> Callable[[], None]:
        self._opening("documents", ".md")()
        return self._typing(self._page.get_by_role("searchbox").first, word, f"{word} have left")

    def memories(self, word: str) -> Callable[[], None]:
        return self._opening("memory?scope=project", word)


class Mcp:
    def __init__(self, call: Callable[[str, dict[str, Any]], str]) -> None:
        self._call = call

    def run(self, goal: str) -> None:
        check(ANSWER in self._call("remit_run", {"goal": goal}), goal)

    def gate(self, parcels: list[str]) -> None:
        for parcel in parcels:
            check(f"sent {parcel}" in self._call("send", {"parcel": parcel}), parcel)


@contextmanager
def mcp_server(project: str, env: dict[str, str]) -> Iterator[Mcp]:
    """`remit mcp --tools`, on stdio, with the SDK's client."""
    words = [*REMIT[1:], "mcp", "--agent", AGENT, "--tools", "--project", project]
    thread, done = LoopThread("client"), asyncio.Event()

    def wait(work: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(work, thread.loop).result()

    async def connect() -> tuple[Client, asyncio.Task[None]]:
        async def hold() -> None:
            async with Client(StdioServerParameters(command=REMIT[0], args=words, env=env)) as client:
                ready.set_result(client)
                await done.wait()

        ready, holding = thread.loop.create_future(), asyncio.create_task(hold())
        return await ready, holding

    client, holding = wait(connect())
    try:
        yield Mcp(lambda tool, arguments: str(wait(client.call_tool(tool, arguments)).content))
    finally:
        thread.loop.call_soon_threadsafe(done.set)
        wait(asyncio.wait([holding]))
        thread.close()


@contextmanager
def server(user: str) -> Iterator[tuple[str, str]]:
    """`remit serve`. Gives its address, and a key with which the user may do anything."""
    made = Cli("")("keys", "create", "--user", user, "--project", "*", "--role", "admin", "--json")
    command = [*REMIT, "serve", "--agent", AGENT, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        try:
            yield json.loads(child.stdout.readline())["url"], json.loads(made)["key"]
        finally:
            child.terminate()


@contextmanager
def browser_page(url: str, key: str) -> Iterator[Any]:
    with chromium() as browser:
        check((context := browser.new_context()).request.post(f"{url}/v1/session", data={"key": key}).ok, url)
        (page := context.new_page()).goto(url)
        page.locator("main").wait_for()
        yield page
