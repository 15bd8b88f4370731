"""The development server has neither TLS nor keys, so a proxy in front of it stands in for both."""

import asyncio
import ssl
from contextlib import suppress

from hpack import Decoder

from remit.cluster import Temporal
from tests.certificates import certify


def requests_in(sent):
    """The headers of each request on an HTTP/2 connection."""
    decoder, at = Decoder(), 24
    while at + 9 <= len(sent):
        end = at + 9 + int.from_bytes(sent[at : at + 3])
        if sent[at + 3] == 1 and end <= len(sent):
            yield dict(decoder.decode(bytes(sent[at + 9 : end])))
        at = end


async def test_the_client_certificate_and_the_api_key_reach_temporal(temporal, world, tmp_path, monkeypatch):
    authority = certify(tmp_path, "ca")
    for name in ("temporal.test", "worker"):
        certify(tmp_path, name, authority)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "ca.pem")
    context.load_cert_chain(tmp_path / "temporal.test.pem", tmp_path / "temporal.test.key")
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])
    connections = []

    async def pipe(reader, writer, copy):
        with suppress(OSError, asyncio.CancelledError):
            while data := await reader.read(65_536):
                copy += data
                writer.write(data)
        writer.close()

    async def proxy(reader, writer):
        connections.append(sent := bytearray())
        far_reader, far_writer = await asyncio.open_connection(*temporal.address.split(":"))
        with suppress(asyncio.CancelledError):
            await asyncio.gather(pipe(reader, far_writer, sent), pipe(far_reader, writer, bytearray()))

    monkeypatch.setenv("TEMPORAL_API_KEY", "the-key")
    monkeypatch.setenv("TEMPORAL_TLS_SERVER_NAME", "temporal.test")
    for name, file in {
        "SERVER_CA_CERT": "ca.pem",
        "CLIENT_CERT": "worker.pem",
        "CLIENT_KEY": "worker.key",
    }.items():
        monkeypatch.setenv(f"TEMPORAL_TLS_{name}_PATH", str(tmp_path / file))
    listener = await asyncio.start_server(proxy, "127.0.0.1", 0, ssl=context)
    tasks = world.agent(["Done."], name="over-tls").tasks
    async with tasks.worker(carrier=Temporal(address=f"127.0.0.1:{listener.sockets[0].getsockname()[1]}")):
        task = await tasks.start("Hello")
        async with asyncio.timeout(40):
            assert [event.kind async for event in tasks.events(task.id)][-1] == "task_ended"
    listener.close()
    requests = [headers for sent in connections for headers in requests_in(sent)]
    assert {headers.get("authorization") for headers in requests} == {"Bearer the-key"}
