import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from remit import StoreError, UsageError
from remit.core.errors import StoreUnavailable
from remit.core.events import CancelRequested
from remit.runtime.concurrency.blocking import block_on
from remit.store import database, open_store
from remit.store.schema import MIGRATIONS
from remit.testing import call


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


@pytest.fixture
def used(world):
    agent = world.agent(["Done."])
    agent.run("Go.", task_id="t")
    agent.tasks.store.close()
    return world.store


def test_a_new_store_is_versioned_and_in_wal_mode(used):
    assert (sql(used, "PRAGMA user_version"), sql(used, "PRAGMA journal_mode")) == (
        [(len(MIGRATIONS),)],
        [("wal",)],
    )


def test_the_store_and_its_log_are_readable_by_their_owner_only(world):
    world.store.touch(0o666)
    (agent := world.agent(["Done."])).run("Go.")

    assert [path.stat().st_mode & 0o777 for path in world.store.parent.glob("remit.db*")] == [0o600] * 3
    agent.tasks.store.close()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: sql(path, "PRAGMA user_version = 99"), "newer remit"),
        (lambda path: sql(path, "PRAGMA application_id = 7"), "another program's"),
        (lambda path: path.write_bytes(b"a letter, not a database " * 99), "corrupt, or is not a database"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "corrupt"),
    ],
)
def test_a_store_that_cannot_be_used_is_refused_untouched(world, used, spoil, message):
    spoil(used)
    used.chmod(0o644)
    before = used.read_bytes()
    with pytest.raises(StoreError, match=message) as raised:
        world.agent([]).run("Go.")

    assert not isinstance(raised.value, StoreUnavailable)
    assert (used.read_bytes(), used.stat().st_mode & 0o777) == (before, 0o644)


@pytest.mark.parametrize(
    "damage", ["DELETE FROM events WHERE seq = 3", "UPDATE events SET body = '{' WHERE seq = 3"]
)
def test_a_damaged_journal_is_named_and_not_half_read(world, used, damage):
    sql(used, damage)

    with pytest.raises(StoreError, match=r"task t .* corrupt"):
        world.agent([]).get("t")


def test_a_long_result_is_stored_small_and_read_whole(world):
    text = "Zoë's parcel is at the depot. " * 500
    task = world.agent([call("fetch_page", text=text), "Done."]).run("Go.", task_id="t")

    [(size,)] = sql(world.store, "SELECT length(body) FROM events WHERE kind = 'call_finished'")
    assert size < len(text) / 10
    assert world.agent([]).get("t").calls[0].result == task.calls[0].result == text

    sql(world.store, "UPDATE events SET body = substr(body, 1, 20) WHERE kind = 'call_finished'")
    with pytest.raises(StoreError, match=r"task t .* corrupt"):
        world.agent([]).get("t")


def test_a_migration_runs_once_and_one_that_fails_changes_nothing(world, used, monkeypatch):
    def add_table(db):
        db.execute("CREATE TABLE extra (a)")

    monkeypatch.setattr(database, "MIGRATIONS", [*MIGRATIONS, add_table, lambda db: db.execute("nonsense")])
    with pytest.raises(StoreError):
        world.agent([]).get("t")
    assert sql(used, "PRAGMA user_version") == [(len(MIGRATIONS),)]

    monkeypatch.setattr(database, "MIGRATIONS", [*MIGRATIONS, add_table])
    assert [world.agent([]).get("t").answer for _ in range(2)] == ["Done.", "Done."]
    assert sql(used, "SELECT * FROM extra") == []


def test_a_locked_store_says_so(world, used, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT", 0.05)
    with closing(sqlite3.connect(used, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreUnavailable, match="locked by another program"):
            world.agent([]).run("Go.")


def test_when_the_disk_fills_no_effect_starts_unrecorded_and_the_task_goes_on_later(world):
    note = call("save_note", text="x" * 100_000)
    agent = world.playing("react", note, policy={"*": "allow"})
    with agent.tasks.store.database.reading() as db:
        db.execute("PRAGMA max_page_count = 8")
    with pytest.raises(StoreUnavailable, match="disk is full"):
        agent.run("Go.", task_id="t")
    assert world.effects == []

    assert world.playing("react", note, policy={"*": "allow"}).resume("t").status == "completed"
    assert len(world.effects) == 1


def test_an_append_at_a_taken_position_changes_nothing(used):
    store = open_store(used)
    before = store.read("t")

    assert not store.append(
        "t", [CancelRequested(seq=len(before), by="a")], "pending", lease=None, durable=False
    )
    assert store.read("t") == before


def test_an_effects_intent_is_synced_before_it_runs(world):
    agent = world.playing("react", call("save_note", text="x"), policy={"*": "allow"})
    store, synced = agent.tasks.store, []
    append = store.append

    def spy(task_id, events, status, **options):
        done = append(task_id, events, status, **options)
        with store.database.reading() as db:
            if any(event.kind == "call_started" for event in events):
                synced.append((db.execute("PRAGMA synchronous").fetchone(), world.effects))
        return done

    store.append = spy
    agent.run("Go.")

    assert synced == [((2,), [])]


def test_several_processes_create_and_share_one_store(world):
    program = (
        "import sys; from remit import Agent; from remit.testing import ScriptedModel;"
        "agent = Agent(ScriptedModel(lambda request: 'Done.'), store=sys.argv[1]);"
        "[agent.run('Go.') for _ in range(10)]"
    )
    processes = [subprocess.Popen([sys.executable, "-c", program, world.store]) for _ in range(4)]

    assert [process.wait() for process in processes] == [0] * 4
    assert len(block_on(world.agent([]).tasks.list(status="completed"))) == 40


def test_the_store_comes_from_the_argument_then_the_environment_then_the_data_folder(tmp_path, monkeypatch):
    assert open_store(tmp_path / "a.db").location == str(tmp_path / "a.db")
    assert open_store(None).location == os.environ["REMIT_STORE"]
    monkeypatch.delenv("REMIT_STORE")
    assert open_store(None).location.endswith(f"remit{os.sep}remit.db")


def test_an_unsupported_url_is_refused_without_repeating_its_password():
    with pytest.raises(UsageError, match=r'"mysql://\.\.\." is not supported'):
        open_store("mysql://ann:hunter2@db/remit")
