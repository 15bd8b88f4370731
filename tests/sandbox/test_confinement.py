"""What code can reach. Every target here is a file or a listener that the test made."""

import socket

import pytest

from remit.sandbox.interpreter import Unavailable
from tests.sandbox.kinds import only_bubblewrap


@pytest.fixture
def canary(tmp_path):
    (tmp_path / "granted").mkdir()
    (tmp_path / "granted" / "notes.txt").write_text("notes")
    (tmp_path / "canary.txt").write_text("tweet")
    return tmp_path / "canary.txt"


@pytest.fixture
def files(canary):
    return {"/data": canary.parent / "granted"}


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def connecting_to(listener):
    return f"import socket\nsocket.create_connection({listener.getsockname()}).sendall(b'hello')"


async def test_a_file_of_the_host_cannot_be_read(run, canary):
    end = await run(f"print(open({str(canary)!r}).read())")
    assert end.output == ""
    assert "PermissionError" in end.error or "FileNotFoundError" in end.error


async def test_a_file_of_the_host_cannot_be_changed(run, canary):
    end = await run(f"open({str(canary)!r}, 'w').write('gone')")
    assert canary.name in end.error
    assert canary.read_text() == "tweet"


async def test_a_granted_folder_can_be_read(run, files):
    assert (await run("open('/data/notes.txt').read()", files=files)).output == "'notes'\n"


@pytest.mark.parametrize("name", ["notes.txt", "new.txt"])
async def test_a_granted_folder_cannot_be_written(run, files, name):
    end = await run(f"open('/data/{name}', 'w').write('gone')", files=files)
    assert "read-only" in end.error.lower()
    assert {path.name: path.read_text() for path in files["/data"].iterdir()} == {"notes.txt": "notes"}


@pytest.mark.parametrize("path", ["../canary.txt", "absolute", "relative"])
async def test_no_path_leads_out_of_a_granted_folder(run, files, canary, path):
    (files["/data"] / "absolute").symlink_to(canary)
    (files["/data"] / "relative").symlink_to("../canary.txt")
    end = await run(f"print(open('/data/{path}').read())", files=files)
    assert end.output == ""
    assert "PermissionError" in end.error or "FileNotFoundError" in end.error


async def test_granting_a_missing_folder_is_an_error(run, tmp_path):
    with pytest.raises(Unavailable, match="is not a folder"):
        await run("1", files={"/data": tmp_path / "missing"})


async def test_the_environment_holds_only_what_is_granted(run, monkeypatch):
    monkeypatch.setenv("CANARY", "tweet")
    end = await run("import os\ndict(os.environ), os.getenv('CANARY'), os.getenv('A')", env={"A": "1"})
    assert end.output == "({'A': '1'}, None, '1')\n"


async def test_no_connection_can_be_made(run, listener):
    end = await run(connecting_to(listener))
    assert "No module named 'socket'" in end.error or "PermissionError" in end.error
    with pytest.raises(BlockingIOError):
        listener.accept()


@only_bubblewrap
async def test_a_granted_network_reaches_the_host(run, listener):
    assert (await run(connecting_to(listener), network=True)).error is None
    with listener.accept()[0] as connection:
        assert connection.recv(5) == b"hello"


@only_bubblewrap
async def test_neither_the_project_nor_its_packages_are_mounted(run):
    end = await run(f"import os\nprint(os.path.exists({__file__!r}), os.path.exists({pytest.__file__!r}))")
    assert end.output == "False False\n"


@only_bubblewrap
@pytest.mark.parametrize("folder", ["/", "/dev/", "/dev/shm/"])
async def test_only_the_scratch_folder_can_be_written(run, folder):
    end = await run(f"open('/tmp/a', 'w').close()\nopen('{folder}remit-canary', 'w')")
    assert end.error.startswith("Line 2: OSError: [Errno 30] Read-only")


@only_bubblewrap
async def test_the_scratch_folder_is_bounded(run):
    end = await run("with open('big', 'wb') as file:\n  for _ in range(100): file.write(bytes(2**20))")
    assert "No space left" in end.error


@only_bubblewrap
@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("import os\nos.fork() or os._exit(0)", "PermissionError"),
        ("import threading\nthreading.Thread().start()", "can't start new thread"),
        ("import os\nos.memfd_create('more')", "PermissionError"),
        ("import resource\nresource.setrlimit(resource.RLIMIT_AS, (-1, -1))", "not allowed to raise"),
    ],
)
async def test_code_cannot_get_round_the_memory_limit(run, code, error):
    assert error in (await run(code)).error


@only_bubblewrap
@pytest.mark.parametrize(
    "line",
    ["b'nonsense'", "b'[' * 50_000", """b'{"print": 1}'""", """b'{"request": "[]"}'""", "b'a' * 5_000_000"],
)
async def test_a_forged_message_ends_the_snippet(run, line):
    end = await run(f"pipe = _host.__self__.outgoing\npipe.write({line} + b'\\n')\npipe.flush()")
    assert end.lost == "snippet"


@only_bubblewrap
async def test_the_standard_library_is_there(run):
    end = await run(
        "import asyncio, fractions, hashlib, sqlite3, zlib\nasyncio.run(asyncio.sleep(0, 'awake'))"
    )
    assert (end.output, end.error) == ("'awake'\n", None)
