"""Limits at their edge and just past it, and ordinary work at ten times its usual size.

    python benchmarks/limits.py [edges|growth|NAME...]

Each try is a child process with 2 GB of memory and 120 s of CPU. Its figures include making the input. At the
edge the work must be done, and past it refused in words that name the limit. Ten times the work may take at
most twenty times the CPU. It needs Linux, and talks only to servers of its own, on loopback.
"""

import asyncio
import io
import json
import logging
import os
import random
import re
import resource
import sqlite3
import sys
import tempfile
import time
import zipfile
from functools import reduce
from pathlib import Path
from typing import Any

sys.path.insert(0, str(ROOT := Path(__file__).resolve().parent.parent))
from remit import Agent, Budget, RemitError, ToolError, tool, tools
from remit.config import load_agent
from remit.core.messages import Message
from remit.evals import evaluate
from remit.knowledge import Knowledge
from remit.models import resolve_model
from remit.patterns import configure
from remit.testing import ScriptedModel, assert_replays, call, save_task
from tests.server.serving import Obedient, Site, outside_server

MIB, MEMORY, CPU_SECONDS = 2**20, 2 * 2**30, 120
ROOMY = Budget(max_steps=10**5, max_tokens=10**12)
WORDS = [f"{a}{b}{c}" for a in ("ba", "ko", "mi", "tu") for b in "dlnrs" for c in range(500)]


class Refusal(Exception):
    """What a task, a call, an import or a server said instead of doing the work."""


def prose(chars, seed=0):
    return " ".join(random.Random(seed).choices(WORDS, k=chars // 4 + 1))[:chars]


def filled(size):
    return prose(min(size, 10_000)).ljust(10_000) * (size // 10_000) + "x" * (size % 10_000)


def nested(levels):
    return reduce(lambda inner, _: {"a": inner}, range(levels), 1)


def write(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


@tool(effect="read")
def give(chars: int, seed: int = 0, ignored: Any = None) -> str:
    """Give some text."""
    return filled(chars) if chars > MIB else prose(chars, seed)


def agent(*script, **options):
    model = ScriptedModel([*script, "Done."] if script else lambda request: "Done.", context_window=10**7)
    return Agent(**{"model": model, "tools": [give], "store": "remit.db", "budget": ROOMY, **options})


def done(task):
    """A call that waits for approval has passed every check, and is never run."""
    for made in task.calls:
        if made.error:
            raise Refusal(made.error.message)
    if task.status not in ("completed", "approval_required"):
        raise Refusal(task.detail)
    return task


def run(goal="Go.", **options):
    return done(agent().run(goal, **options))


def calling(made, /, **arguments):
    return done(agent(call(made.spec.name, **arguments), tools=[made]).run("Go."))


def in_workspace(name, /, **arguments):
    Path("w").mkdir(exist_ok=True)
    return done(agent(call(name, **arguments), workspace="w").run("Go.")).calls[0].result


def complete(text, cut_short):
    if re.search(cut_short, text):
        raise Refusal(text[-300:] + text[:300])


def project():
    return Knowledge("remit.db", embedder=None).project("p")


def imported(result):
    for refused in result.refused:
        raise Refusal(refused.cause)


def upload(name, content):
    imported(project().upload(name, content.encode() if isinstance(content, str) else content))


def result_of(size):
    complete(str(calling(give, chars=size - 2).calls[0].result), "limit is")


def answer_of(chars):
    task = (asking := agent(call("ask_user", question="Which?"))).run("Go.")
    done(asking.answer(task.id, filled(chars)))


def history_of(size):
    overhead = len(Message.user("x").model_dump_json()) - 1
    run(history=[Message.user(filled(size // 8 + (n < size % 8) - overhead)) for n in range(8)])


def provider_reply(size):
    reply = {"choices": [{"message": {"content": "Done."}}], "padding": ""}
    reply["padding"] = "x" * (size - len(json.dumps(reply)))
    with outside_server(lambda *_: (200, reply)) as url:
        done(agent(model=resolve_model("openai:gpt-4o-mini", base_url=url, api_key="k")).run("Go."))


def files(count, text=lambda n: "", suffix="md"):
    for n in range(count):
        write(f"w/{n}.{suffix}", text(n))
    return "w"


def docx(size, depth=0):
    start = '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body>'
    body = "<w:x>" * depth + "<w:p><w:r><w:t>Text.</w:t></w:r></w:p>" + "</w:x>" * depth
    end, packed = "</w:body></w:document>", io.BytesIO()
    room = max(size - len(start + body + end), 0)
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        padding = "<w:p/>".ljust(1_000) * (room // 1_000) + " " * (room % 1_000)
        archive.writestr("word/document.xml", start + body + padding + end)
    upload("a.docx", packed.getvalue())


def pdf(pages):
    from tests.knowledge import samples

    upload("a.pdf", bytes(samples.pdf(*(f"Page {n}." for n in range(pages)))))


def memories(count):
    knowledge = Knowledge("remit.db", embedder=None)
    for n in range(count):
        knowledge.memory("project", project="default").add(prose(100, n))
    assert done(agent(memory=knowledge).run(prose(100))).memories


def dataset(rows, chars, size=0):
    table = "question,answer\n" + f"{prose(chars)},1\n" * rows
    evaluate(agent(), write("rows.csv", table.ljust(size, "\n")), limit=1)


def sql(chars):
    sqlite3.connect("shop.db").executescript("CREATE TABLE sales (total)")
    calling(tools.sql_tools("shop.db")[1], sql="SELECT".ljust(chars - 1) + "1")


def mail(recipients=1, subject=1, body=1):
    to = [f"a{n}@example.com" for n in range(recipients)]
    sender = tools.email_tool("localhost", sender="shop@example.com")
    calling(sender, to=to, subject="s" * subject, body="b" * body)


def report(markdown, path="a.html"):
    writer = tools.document_tool(".")
    script = call(writer.spec.name, path=path, markdown=markdown)
    done(agent(script, tools=[writer], policy={"write": "allow"}).run("Go."))


def snippet(code):
    script = f"```python\n{code}\nfinal_answer('Ran.')\n```"
    coder = agent(script, model=(model := ScriptedModel([script, "No."])), pattern=configure("codeact"))
    if done(coder.run("Go.")).answer != "Ran.":
        raise Refusal(model.requests[-1].messages[-1].text)


def mcp(*script, count=1, **plan):
    listed = [{"name": f"t{n}", "inputSchema": {"type": "object"}} for n in range(count)]
    write("plan.json", json.dumps({"tools": listed, **plan}))
    arguments = [str(ROOT / "tests/mcp_protocol/standin.py"), str(Path.cwd())]
    server = tools.MCPServer("s", command=sys.executable, args=arguments, tools={"*": {"effect": "read"}})
    done(agent(*script, tools=[server]).run("Go."))


def mcp_message(size):
    result = {"content": [], "_meta": {"padding": ""}}
    result["_meta"]["padding"] = "x" * (size - len(json.dumps({"jsonrpc": "2.0", "id": 1, "result": result})))
    mcp(call("s__t0"), reply={"result": result})


def saved_task(size):
    save_task(tested := agent(), done(tested.run("Go.")).id, "a.jsonl")
    write("a.jsonl", Path("a.jsonl").read_bytes().ljust(size))
    assert_replays(tested, "a.jsonl")


def traced(count):
    @tool(effect="write")
    def send(to: list[str]) -> str:
        return "Sent."

    to = [f"a{n}@example.com" for n in range(count)]
    script = call("give", chars=100), call("send", to=to)
    task = agent(*script, tools=[give, send], policy={"send": "guarded"}).run(" ".join(to))
    if task.pending:
        raise Refusal(task.pending[0].model_dump_json(exclude={"arguments"}))


def request(method, path, **options):
    with Site(agent(model=Obedient(), name="shop")).running() as site:
        if not (response := site.user().request(method, path, **options)).is_success:
            raise Refusal(f"{response.status_code} {response.text}")


def sign_in(size):
    with Site(agent(name="shop")).running() as site:
        body, headers = json.dumps({"key": site.listening.key}).ljust(size), {"X-Requested-With": "remit"}
        if not (response := site.client().post("/v1/session", content=body, headers=headers)).is_success:
            raise Refusal(response.text)


EDGES = {
    # The limit, what tries a given size, and what a refusal must say if that is not the limit itself.
    "goal": (10**6, lambda n: run(filled(n))),
    "answer": (10**6, answer_of),
    "name": (128, lambda n: run(project="p" * n)),
    "caller": (256, lambda n: run(caller="c" * n)),
    "context": (16 * MIB, lambda n: run(context={"a": filled(n - 8)})),
    "depth": (100, lambda n: run(context=nested(n))),
    "arguments": (16 * MIB, lambda n: calling(give, chars=1, ignored=filled(n - 24))),
    "result": (16 * MIB, result_of),
    "history": (64 * MIB, history_of, "64 MB"),
    "attachments": (32 * MIB, lambda n: run(attachments=[b"%PDF-1.7".ljust(n)]), "32 MB"),
    "calls": (1_000, lambda n: done(agent([call("give", chars=9, seed=s) for s in range(n)]).run("Go."))),
    "traced": (500, traced),
    "listed": (10_000, lambda n: asyncio.run(agent().tasks.list(limit=n))),
    "reply": (64 * MIB, provider_reply, "64 MiB"),
    "file-read": (8 * MIB, lambda n: in_workspace("read_file", path=write("w/a", filled(n))[2:]), "8"),
    "path": (
        1_000,
        lambda n: in_workspace("read_file", path=write("w/a.md", "a")[2:].rjust(n, "/").replace("//", "./")),
    ),
    "file-query": (2_000, lambda n: in_workspace("search_files", query=prose(n))),
    "entries": (10_000, lambda n: complete(files(n) and in_workspace("read_file", path="."), "Stopped")),
    "expression": (2_000, lambda n: tools.calculate("1+" * 999 + "1" * (n - 1_998))),
    "nesting": (50, lambda n: tools.calculate("-" * n + "1")),
    "digits": (1_000, lambda n: tools.calculate("9" * n)),
    "exponent": (100, lambda n: tools.calculate("1^" + "9" * n)),
    "saved-file": (10**8, lambda n: project().save("a.bin", bytes(n))),
    "document-text": (2 * 10**7, lambda n: upload("a.txt", filled(n))),
    "passages": (50_000, lambda n: upload("a.md", "".join(f"# {s}\nText.\n" for s in range(n)))),
    "docx": (10**8, docx, "100 MB"),
    "pdf": (10_000, pdf),
    "import": (200_000, lambda n: imported(project().add(files(n, suffix="bin")))),
    "file-name": (255, lambda n: upload("a" * n, "Text.")),
    "query": (10_000, lambda n: upload("a.txt", prose(MIB)) or project().search(prose(n))),
    "xml-depth": (256, lambda n: docx(0, n - 5)),
    "hits": (1_000, lambda n: upload("a.txt", prose(2 * MIB)) or project().search(prose(999), limit=n)),
    "instructions": (20_000, lambda n: setattr(project(), "instructions", "x" * n)),
    "memory": (2_000, lambda n: Knowledge("remit.db").memory("project", project="p").add("x" * n)),
    "memories": (10_000, memories),
    "toml": (MIB, lambda n: load_agent(write("a.toml", f'instructions = "{filled(n - 17)}"')), "1 MB"),
    "mcp-file": (16 * MIB, lambda n: tools.mcp_servers(write("a.json", '{"servers": {}}'.ljust(n))), "16 MB"),
    "mcp-tools": (10_000, lambda n: mcp(count=n)),
    "mcp-message": (64 * MIB, mcp_message, "64 MB"),
    "saved-task": (512 * MIB, saved_task, "512 MB"),
    "dataset": (128 * MIB, lambda n: dataset(133_000, 1_000, n), "128 MB"),
    "dataset-rows": (500_000, lambda n: dataset(n, 250)),
    "sql": (100_000, sql),
    "recipients": (50, lambda n: mail(recipients=n)),
    "subject": (500, lambda n: mail(subject=n)),
    "mail": (10**6, lambda n: mail(body=n)),
    "webhook": (40_000, lambda n: calling(tools.webhook_tool("http://localhost"), text="x" * n)),
    "web-query": (400, lambda n: calling(tools.searxng_tool("http://localhost"), query="x" * n)),
    "url": (8_000, lambda n: calling(tools.fetch_tool(["*"]), url="https://example.com/".ljust(n, "x"))),
    "markdown": (250_000, lambda n: report(filled(n), "a.docx")),
    "paragraphs": (33_333, lambda n: report("a\n\n" * n)),
    "lists": (20, lambda n: report("- " * n + "a")),
    "columns": (63, lambda n: report(f"{'|a' * n}|\n{'|-' * n}|\n", "a.docx")),
    "snippet-call": (MIB, lambda n: snippet(f"give(1, ignored='x' * {n - 58})"), "1 MB"),
    "body": (8 * MIB, lambda n: request("POST", "/v1/tasks", content='{"goal": "Go."}'.ljust(n))),
    "anonymous-body": (4_096, sign_in),
    "page": (200, lambda n: request("GET", f"/v1/tasks?limit={n}")),
}


def steps(count, chars=2_000):
    done(agent(*(call("give", chars=chars, seed=n) for n in range(count))).run("Go."))


def many_tools(count):
    def declared(n):
        def function(text: str) -> str:
            return text

        function.__name__, function.__doc__ = f"t{n}", prose(100, n)
        return tool(effect="read")(function)

    done(agent(tools=[declared(n) for n in range(count)]).run(prose(100)))


def guarded(count):
    @tool(effect="external", targets=["to"])
    def send(to: str, body: str) -> str:
        return "Sent."

    pairs = (
        (call("give", chars=2_000, seed=n), call("send", to="ann@a.com", body=f"{n}")) for n in range(count)
    )
    script = (made for pair in pairs for made in pair)
    task = agent(*script, tools=[give, send], policy={"send": "guarded"}).run("Write to ann@a.com.")
    assert done(task).status == "completed"


def turns(count):
    talker, history = agent(), []
    for n in range(count):
        history = done(talker.run(prose(500, n), history=history)).transcript()


def documents(count):
    imported((found := project()).add(files(count, lambda n: prose(3_000, n))))
    assert found.search(prose(100))
    found.remove("0.md")


GROWTH = {
    # The usual size, and the work.
    "steps": (100, steps),
    "guarded-steps": (30, guarded),
    "tools": (100, many_tools),
    "result-size": (100_000, lambda n: steps(10, n)),
    "answer-size": (50_000, lambda n: done(agent(call("give", chars=n), prose(n, 1)).run("Go.")).report),
    "messages": (1_000, lambda n: run(history=[Message.user(prose(500, s)) for s in range(n)])),
    "agent-instructions": (100_000, lambda n: done(agent(instructions=prose(n)).run("Go."))),
    "turns": (20, turns),
    "tasks": (100, lambda n: [done(one.run("Go.")) for one in [agent()] * n]),
    "documents": (300, documents),
    "recall": (500, memories),
    "rows": (100, lambda n: evaluate(agent(), [{"goal": f"{s}?", "answer": "Done."} for s in range(n)])),
    "workspace": (
        500,
        lambda n: files(n, lambda s: prose(3_000, s)) and in_workspace("search_files", query="bad1"),
    ),
}


def attempt(work, size, warm_up=False):
    """How it ended, what it said, its seconds of CPU, and the peak memory of its process in MB."""
    reading, writing = os.pipe()
    with tempfile.TemporaryDirectory() as folder:
        if not (child := os.fork()):
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
            resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
            ending, said, started = "done", "", time.process_time()
            try:
                if warm_up:  # Imports would hide the growth.
                    os.chdir(tempfile.mkdtemp(dir=folder))
                    work(2)
                os.chdir(folder)
                started = time.process_time()
                work(size)
            except (Refusal, RemitError, ToolError) as error:
                ending, said = "refused", str(error)
            except BaseException as error:
                ending, said = "crashed", repr(error)
            os.write(writing, json.dumps([ending, said[:600], time.process_time() - started]).encode())
            os._exit(0)
        os.close(writing)
        usage = os.wait4(child, 0)[2]
        told = os.read(reading, 2**16) or json.dumps(["killed", "", usage.ru_utime])
        os.close(reading)
    return *json.loads(told), usage.ru_maxrss / 1024


def edge(name):
    limit, work, *words = EDGES[name]
    at, past = attempt(work, limit), attempt(work, limit + 1)
    named = any(word in past[1] for word in words or (f"{limit:,}", str(limit)))
    return at[0] == "done" and past[0] == "refused" and named, f"{limit:,}", at, past


def growth(name):
    usual, work = GROWTH[name]
    small, large = attempt(work, usual, True), attempt(work, usual * 10, True)
    ratio = large[2] / small[2]
    most = 100 if name == "turns" else 20  # Each turn is handed all the turns before it.
    return small[0] == large[0] == "done" and ratio <= most, f"{usual:,}, x{ratio:.1f}", small, large


def main():
    logging.disable()
    wanted, failures = sys.argv[1:], 0
    for kind, table, check in (("edges", EDGES, edge), ("growth", GROWTH, growth)):
        for name in (name for name in table if not wanted or kind in wanted or name in wanted):
            good, size, *tries = check(name)
            figures = "".join(f"{ending:>9}{cpu:6.2f} s{peak:5.0f} MB" for ending, _, cpu, peak in tries)
            print(f"{'ok' if good else 'FAIL':5}{name:19}{size:>15}{figures}", flush=True)
            if not good:
                failures += 1
                print(*(f"     {said}" for _, said, _, _ in tries if said), sep="\n", flush=True)
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
