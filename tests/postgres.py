"""A real PostgreSQL server on loopback, started once for a test run.

from tests.postgres import postgres  # noqa: F401

def test_it(postgres):
    psycopg.connect(postgres.url)        # the owner of a new, empty database, with no other rights
    psycopg.connect(postgres.admin_url)  # a superuser, in the same database

The fixture `location`, in conftest.py, runs a test once on each kind of store.
"""

import atexit
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest


class Database(NamedTuple):
    url: str
    admin_url: str


class Server(NamedTuple):
    url: str
    address: str
    run: Callable

    def client(self, program, *arguments, input=None):
        done = subprocess.run([_programs() / program, *arguments], input=input, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    @contextmanager
    def crashed(self):
        self.run("pg_ctl", "stop", "-m", "immediate")
        try:
            yield
        finally:
            self.run("pg_ctl", "start", "-w", "-l", "log")


@pytest.fixture
def postgres():
    psycopg = pytest.importorskip("psycopg")
    name, password = f"test_{secrets.token_hex(4)}", secrets.token_hex(8)
    with psycopg.connect(f"{server().url}/postgres", autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{password}'")
    with _database(name, name, password, "template1") as database:
        yield database


@contextmanager
def new_store():
    """A database with pgvector and remit's empty tables. Copying one is quicker than migrating."""
    pytest.importorskip("psycopg")
    with _database(f"test_{secrets.token_hex(4)}", "stores", _template(), "stores") as database:
        yield database


def sql(url, statement, values=None):
    import psycopg

    with psycopg.connect(url, autocommit=True, options="-c search_path=remit,public") as db:
        cursor = db.execute(statement, values)
        return cursor.fetchall() if cursor.description else None


def files_after_compacting(url):
    """The bytes of remit's tables and indexes. PostgreSQL keeps deleted rows until they are rewritten."""
    from remit.store import open_store

    open_store(url).compact(always=True)
    admin = f"{server().url}/{url.rpartition('/')[2]}"
    sql(admin, "CHECKPOINT")
    paths = sql(
        admin,
        "SELECT current_setting('data_directory') || '/' || pg_relation_filepath(oid) FROM pg_class"
        " WHERE oid > 16383 AND relfilenode > 0 OR relname = 'pg_statistic'",
    )
    return b"".join(Path(path).read_bytes() for (path,) in paths)


@contextmanager
def _database(name, owner, password, template):
    admin = f"{server().url}/postgres"
    sql(admin, f"CREATE DATABASE {name} OWNER {owner} TEMPLATE {template}")
    yield Database(f"postgresql://{owner}:{password}@{server().address}/{name}", f"{server().url}/{name}")
    sql(admin, f"DROP DATABASE {name} WITH (FORCE)")


@cache
def _template():
    from remit.store import open_store

    password = secrets.token_hex(8)
    sql(f"{server().url}/postgres", f"CREATE ROLE stores LOGIN PASSWORD '{password}'")
    sql(f"{server().url}/postgres", "CREATE DATABASE stores OWNER stores")
    sql(f"{server().url}/stores", "CREATE EXTENSION vector SCHEMA public")
    store = open_store(f"postgresql://stores:{password}@{server().address}/stores")
    store.heads([])
    store.close()
    return password


def _programs():
    programs = (Path(__file__).parent.parent / ".cluster/env/bin").resolve()
    if not (programs / "initdb").exists():
        pytest.skip("PostgreSQL is not installed: run scripts/cluster install")
    return programs


@cache  # not a session fixture, which would run once for each module that imports it
def server():
    programs, password = _programs(), secrets.token_hex(8)
    folder = Path(tempfile.mkdtemp(prefix="remit-postgres-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (folder / "password").write_text(password)
    account = {}
    if os.name == "posix" and os.geteuid() == 0:  # PostgreSQL refuses to run as root
        import pwd

        nobody = pwd.getpwnam("nobody")
        account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        for path in (folder, folder / "password"):
            os.chown(path, nobody.pw_uid, nobody.pw_gid)

    def run(program, *arguments):
        command = [programs / program, "-D", folder / "data", *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **account)
        log = folder / "log"
        assert done.returncode == 0, done.stderr + (log.read_text() if log.exists() else "")

    run(
        "initdb",
        "-U",
        "postgres",
        "--pwfile=password",
        "-A",
        "scram-sha-256",
        "-E",
        "UTF8",
        "--no-locale",
        "-N",
    )
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with (folder / "data/postgresql.conf").open("a") as settings:
        settings.write(
            f"port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\nfsync = off\n"
            "scram_iterations = 1\nfull_page_writes = off\n"
        )
    run("pg_ctl", "start", "-w", "-l", folder / "log")
    atexit.register(run, "pg_ctl", "stop", "-m", "immediate")
    return Server(f"postgresql://postgres:{password}@127.0.0.1:{port}", f"127.0.0.1:{port}", run)
