"""What the released stores hold, and how it is read back.

The stores' waiting tasks depend on these tools' names, schemas and effects, so add to them and change none.
"""

import asyncio
import json
from pathlib import Path

from pydantic import SecretStr

from remit import Agent, Cap, Defer, Mandate, ToolContext, tool
from remit.explorer import stored_experiences
from remit.knowledge import Knowledge
from remit.store import remembered
from remit.testing import ScriptedModel, call
from tests.knowledge.stand_ins import WordEmbedder
from tests.players import player, resolve, results_in

HERE = Path(__file__).parent
STORE, CONTENTS, SAVED = "remit.sqlite", "contents.json", "saved.jsonl"
DUMPS = HERE / "postgres"
DEPOT = "depot"
"""The project of what came with 0.2: mandates, claims, undo, forks, sleep, gated tasks and steering."""
PROJECT, PASSWORD = "shop", "correct horse battery"
SEAL_KEY = "the key of the released stores, which guards nothing"
MEMORIES = {
    "project": {"project": PROJECT},
    "user": {"project": PROJECT, "user": "ann"},
    "conversation": {"project": PROJECT, "user": "ann", "conversation": "thread"},
    "long_term": {"user": "ann"},
}
TURNS = {
    "mandate": [call("transfer", invoice=name, iban="DE1") for name in ("A-1", "A-2")],
    "remembered": [call("send_email", to="kept")],
    "undone": [call("book", room="Atlas")],
    "booked": [call("book", room="Birch"), call("send_email", to="booked")],
    "asleep": [call("read_manual")],
    "manual": [call("read_manual")],
}
"""The calls of the depot's tasks."""


class Scene:
    """The agents of one store. `ran` lists each time that a tool really ran."""

    def __init__(self, store):
        self.store, self.ran = store, []
        self.knowledge = Knowledge(store, embedder=WordEmbedder())

        def happen(what):
            self.ran.append(what)
            return "ok"

        @tool(effect="read")
        def find_order(order_id: int) -> dict:
            """Look an order up."""
            happen(f"find {order_id}")
            return {"order": order_id, "buyer": "Zoë"}

        @tool(effect="write")
        def save_note(text: str) -> str:
            return happen(f"note {text}")

        @tool(effect="external", targets=["to"])
        def send_email(to: str, body: str = "It shipped.") -> str:
            return happen(f"email {to}")

        @tool(effect="irreversible")
        def pay(amount: int) -> str:
            happen(f"pay {amount}")
            raise ConnectionError("the reply was lost")

        @tool(effect="external")
        def sign_in(password: SecretStr) -> str:
            return happen(f"sign in with {password.get_secret_value()}")

        @tool(effect="irreversible", targets=["iban"], once=["invoice"])
        def transfer(invoice: str, iban: str) -> str:
            return happen(f"transfer {invoice}")

        @tool(effect="write", undo=lambda room: happen(f"free {room}"))
        def book(room: str) -> str:
            return happen(f"book {room}")

        @tool(effect="read")
        def read_manual(context: ToolContext) -> str:
            if not context.deferrals:
                raise Defer(retry_after=2)
            return "Keep the forklift dry. " * 100

        self._tools = [find_order, save_note, send_email, pay, sign_in]
        self._depot = [send_email, transfer, book, read_manual]

    def depot(self, *turns):
        """It makes these calls in turn, and then answers."""
        mandate = Mandate(known={"iban": ["DE1"]}, caps=[Cap(1, per="task")])
        policy = {"transfer": mandate, "book": "allow"}
        return Agent(player("react", turns), name=DEPOT, tools=self._depot, policy=policy, store=self.store)

    def agent(self, name, model=None, **options):
        """The agent of the task with this name. Under a pattern's name, it reads, writes and then mails."""
        mail = call("send_email", to=name)
        turns = {
            "finished": [call("search_documents", query="refunds"), mail],
            "question": [call("ask_user", question="Which order?"), mail],
            "unknown": [call("pay", amount=5)],
            "sealed": [call("sign_in", password=PASSWORD)],
        }
        if name == "finished":
            options |= {"documents": self.knowledge, "memory": self.knowledge}
            model = player("react", turns[name], "After 30 days [terms.md, Refunds].")
        elif name == "server":
            model = ScriptedModel(lambda request: "Done." if results_in(request) else mail)
        elif name == "direct":
            options, model = {"pattern": name}, model or ScriptedModel(["Done."])
        elif name in ("question", "unknown", "sealed", "queued", "cancelled", "purged"):
            model = player("react", turns.get(name, [mail]))
        else:
            options = {"pattern": resolve(name)}
            model = player(name, [call("find_order", order_id=7), call("save_note", text=name), mail])
        policy = {"save_note": "allow", "pay": "allow"}
        return Agent(model, name=name, tools=self._tools, policy=policy, store=self.store, **options)

    def contents(self, admin, ann):
        """All that the store holds, as JSON, through the library and a server's two clients."""
        tasks, project = self.agent("server").tasks, self.knowledge.project(PROJECT)

        listed = admin.items("/v1/tasks")

        async def export(ids):
            return [json.loads(line) async for line in tasks.export(ids)]

        in_depot = [task.id for task in asyncio.run(self.depot().tasks.list(project=DEPOT))]
        with tasks.store.database.reading() as db:  # At any date, though they expire.
            approvals = remembered.in_project(db, DEPOT, now=0)

        def dump(values):
            return [value.model_dump(mode="json") for value in values]

        conversations = ann.items("/v1/conversations")
        files = [(each.name, made) for made in (False, True) for each in project.list(generated=made)]
        return {
            "listed": listed,
            "tasks": asyncio.run(export([task["id"] for task in listed])),
            "depot": asyncio.run(export(in_depot)) if in_depot else [],
            "remembered": dump(approvals),
            "effects": dump(asyncio.run(tasks.effects(project=DEPOT))),
            "spending": dump(asyncio.run(tasks.usage(by=["day", "model", "caller"], days=36_500))),
            "instructions": [project.instructions],
            "documents": dump([*project.list(), *project.list(generated=True)]),
            "files": [project.download(name, generated=made).decode() for name, made in files],
            "passages": dump(passage for each in project.list() for passage in project.read(each.name)),
            "memories": dump(
                memory
                for scope, whose in MEMORIES.items()
                for memory in self.knowledge.memory(scope, **whose).list(all=True)
            ),
            "experiences": dump(stored_experiences(self.store, project=PROJECT)),
            "projects": admin.items("/v1/projects"),
            "members": admin.items(f"/v1/projects/{PROJECT}/members"),
            "keys": admin.items("/v1/keys"),
            "conversations": conversations,
            "messages": [
                m for c in conversations for m in ann.items(f"/v1/conversations/{c['id']}/messages")
            ],
            "races": admin.items("/v1/races"),
        }
