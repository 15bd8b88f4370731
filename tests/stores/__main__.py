"""Writes this release's store: `python -m tests.stores`. Never run it for a release that is out."""

import asyncio
import getpass
import json
import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from remit.explorer import SimulatedUI, explore
from remit.models import ModelError
from remit.testing import ScriptedModel, save_task
from tests.players import PATTERNS
from tests.postgres import new_store, server, sql
from tests.server.serving import Site
from tests.stores.scene import (
    CONTENTS,
    DEPOT,
    DUMPS,
    HERE,
    MEMORIES,
    PASSWORD,
    PROJECT,
    SAVED,
    SEAL_KEY,
    STORE,
    TURNS,
    Scene,
)
from tests.world import eventually

AT_HOME_ANYWHERE = "UPDATE home SET place = NULL"
"""Or a test's copy would count as restored, and its tasks would be held. An upgrade is made in place."""


def add_knowledge(scene):
    project = scene.knowledge.project(PROJECT)
    project.instructions = "Answer in one sentence."
    project.upload("terms.md", b"# Refunds\n\nRefunds expire after 30 days.\n\n# Fleet\n\nOne automobile.\n")
    project.upload("prices.csv", "item,price\nCafé,4.50\n".encode())
    project.save("summary.md", "All is well.")
    for scope, whose in MEMORIES.items():
        memories = scene.knowledge.memory(scope, **whose)
        old = memories.add(f"The {scope} database is MySQL.", trusted=False)
        far = datetime(2200, 1, 1, tzinfo=UTC)
        memories.add(f"The {scope} database is PostgreSQL.", supersedes=old.id, expires=far)
        memories.search("database")

    ui = SimulatedUI({"Home": {"Help": "Help", "Join": ("Welcome", ["Email"])}, "Help": {}, "Welcome": {}})
    explore(ui, goal="join", until="Welcome", store=scene.store, project=PROJECT)


def add_tasks(scene):
    def options(name):
        return {"task_id": name, "caller": "ann", "project": PROJECT}

    for name in (*PATTERNS, "finished", "question", "unknown", "sealed", "cancelled", "purged"):
        scene.agent(name).run("Tell the buyer of order 7 that it shipped.", **options(name))
    # It calls no tools, so the one thing that it can wait for is its provider.
    scene.agent("direct", ScriptedModel([ModelError("No credit.")])).run("Hello.", **options("direct"))
    asyncio.run(scene.agent("queued").tasks.start("Mail her.", **options("queued")))

    for name in ("finished", "purged"):
        agent = scene.agent(name)
        agent.approve(name, agent.get(name).pending[0].id, arguments={"body": "Edited."}, by="bob")
    asyncio.run(scene.agent("purged").tasks.purge("purged", by="bob"))
    scene.agent("cancelled").cancel("cancelled", by="bob")


def add_depot(scene):
    for name, turns in TURNS.items():
        options = {"task_id": name, "caller": "ann", "project": DEPOT, "wait_out": name != "asleep"}
        scene.depot(*turns).run("See to the depot.", **options)
    agent = scene.depot(*TURNS["remembered"])
    agent.approve("remembered", "c1", by="ann", remember=agent.get("remembered").pending[0].rememberable)
    scene.depot().undo("undone", by="bob")
    agent = scene.depot(*TURNS["booked"])
    agent.fork("booked", step=2)
    agent.tell("booked", "Be polite.", untrusted=True, by="bob")
    gate = scene.depot().gate("gate", goal="Mail her.", caller="ann", project=DEPOT)
    gate.call("send_email", {"to": "gate"}, id="call_1")
    scene.depot().conversation("chat", caller="ann", project=DEPOT).send("Hello.")


def dump_of(file):
    """The same store on PostgreSQL, as this release's `store copy` writes it and pg_dump saves it."""
    with new_store() as database:
        subprocess.run([sys.executable, "-m", "remit", "store", "copy", file, database.url], check=True)
        sql(database.url, AT_HOME_ANYWHERE)
        return server().client("pg_dump", "--no-owner", "--no-privileges", "-n", "remit", database.url)


def add_accounts(scene):
    """Gives the keys' secrets, and what the store then holds."""
    with Site(scene.agent("server")).running() as site:
        admin, ann, gone = site.user("bob", "admin"), site.user("ann", scopes=["mail"]), site.user("cy")
        admin.delete(f"/v1/keys/{gone.key.id}").raise_for_status()
        site.settings(separate_approver=True, quota={"tokens_per_day": 1_000_000})
        ann.run("Mail her.", conversation=ann.post("/v1/conversations", json={}).json()["id"])
        race = ann.post("/v1/races", json={"goal": "Hello.", "patterns": ["react", "direct"]}).json()["id"]
        eventually(lambda: ann.get(f"/v1/races/{race}").json()["finished"])
        secrets = {client.key.user: client.key.key for client in (admin, ann, gone)}
        return {"secrets": secrets, "holds": scene.contents(admin, ann)}


def main():
    private = [getpass.getuser(), socket.gethostname(), str(Path.home()), str(HERE.parents[1]), PASSWORD]
    os.environ |= {"REMIT_SEAL_KEY": SEAL_KEY, "LOGNAME": "ann"}  # The explorer's caller is the login name.
    with TemporaryDirectory() as scratch:
        scene, compact = Scene(Path(scratch, "remit.db")), Path(scratch, STORE)
        add_knowledge(scene)
        add_tasks(scene)
        add_depot(scene)
        contents = json.dumps(add_accounts(scene), separators=(",", ":"))
        with closing(sqlite3.connect(scene.store)) as db:
            db.executescript(AT_HOME_ANYWHERE)
            db.execute("VACUUM INTO ?", [str(compact)])
        save_task(scene.agent("finished"), "finished", Path(scratch, SAVED))
        stored, saved = compact.read_bytes(), Path(scratch, SAVED).read_bytes()
        dump = dump_of(compact)

    # The schema's own table has a column "rootpage".
    written = stored.replace(b"rootpage", b"").replace(b'"root":', b"") + dump.replace(b'"root":', b"")
    if found := [word for word in (*private, scratch) if word.encode() in written]:
        raise SystemExit(f"The store would hold {found}, so it was not written.")
    folder = HERE / ".".join(version("remit").split(".")[:2])
    folder.mkdir(exist_ok=True)
    (folder / STORE).write_bytes(stored)
    (DUMPS / f"{folder.name}.sql").write_bytes(dump)
    (folder / SAVED).write_bytes(saved)
    (folder / CONTENTS).write_text(contents + "\n", encoding="utf-8")
    print(f"Wrote {folder}")


if __name__ == "__main__":
    main()
