"""The rules that every HTTP request follows. tests/models/ tries the connections, TLS and proxies."""

import asyncio
import html
import json
import os
from urllib.parse import quote

import pytest
from httpx2 import URL

from remit import http
from tests.provider import Provider, Say


@pytest.mark.parametrize(
    ("url", "listed", "direct"),
    [
        *(
            ("https://llm.corp.test", listed, True)
            for listed in ("corp.test", ".corp.test", "*.corp.test", "a.test, LLM.corp.test:443", "a.test,*")
        ),
        ("https://llm.corp.test", "https://llm.corp.test", True),
        *(
            ("https://llm.corp.test", listed, False)
            for listed in ("", ",", "orp.test", "llm.corp.test:80", "http://llm.corp.test", "10.0.0.0/8")
        ),
        ("https://llm.corp.test.", "a.test,", False),
        ("https://192.0.2.7", "192.0.2.0/24", True),
        ("https://192.0.2.7:8443", "192.0.2.7:8443", True),
        ("https://192.0.2.7", "2.7", False),
        ("https://[2001:db8::1]", "2001:db8::/32", True),
        ("https://[2001:db8::1]:8443", "[2001:db8::1]:8443", True),
        *((f"https://{host}", "", True) for host in ("localhost", "127.0.0.2", "[::1]", "0.0.0.0")),
    ],
)
def test_no_proxy_and_loopback_are_reached_directly(url, listed, direct, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:9")
    monkeypatch.setenv("NO_PROXY", listed)
    assert (http.proxy_for(URL(url)) is None) == direct


@pytest.mark.parametrize("escape", [str, quote, html.escape, lambda key: json.dumps(key).replace("/", r"\/")])
def test_a_credential_is_redacted_however_it_is_escaped(escape):
    key = 'k3y/with&odd"characters'
    said = http.Client(URL("http://localhost"), secrets=[key, "x"]).redact(f"{escape(key)} x extra")
    assert said.replace('"', "") == "[redacted] [redacted] extra"


async def test_what_a_server_sends_before_the_tls_handshake_is_not_taken_for_its_reply():
    async def speak_first(reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        await reader.read()
        writer.close()

    async with await asyncio.start_server(speak_first, "127.0.0.1", 0) as listener:
        stream = await http._AsyncioBackend().connect_tcp(*listener.sockets[0].getsockname())
        await stream._changed.wait()
        with pytest.raises(Exception, match="before the TLS handshake"):
            await stream.start_tls(http.tls_context(), "localhost")


def test_an_agent_runs_under_uvloop_which_uvicorn_picks_if_it_is_installed(world, monkeypatch):
    uvloop = pytest.importorskip("uvloop")
    with Provider([Say(calls=[("find_order", {"order_id": 7})]), "Done."]) as provider:
        for name, value in provider.env.items():
            monkeypatch.setenv(name, value)
        agent = world.agent([]).replace(model="openai:gpt-4o-mini")
        task = uvloop.run(agent.arun("Find order 7."))

    assert (task.answer, task.calls[0].outcome) == ("Done.", "succeeded")
