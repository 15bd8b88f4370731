import socket
from contextlib import contextmanager

from remit import tool
from tests.server.serving import MAIL, calling, events_in, refusal
from tests.world import eventually


@contextmanager
def following(client, task_id, **params):
    with client.stream("GET", f"/v1/tasks/{task_id}/events", params=params) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        yield response.iter_lines()


def test_a_stream_resumes_from_the_last_event_id_and_says_when_nothing_is_left(ann):
    task_id = ann.start("One\u2028line")
    path = f"/v1/tasks/{task_id}/events"
    whole = ann.get(path).text.splitlines()
    events = list(events_in(whole))
    assert [line for line in whole if line.startswith("id")] == [f"id: {n + 1}" for n in range(len(events))]
    assert (events[0]["goal"], events[-1]["kind"]) == ("One\u2028line", "task_ended")
    rest = ann.get(path, params={"after": 1}, headers={"Last-Event-ID": "3"})
    assert list(events_in(rest.text.splitlines())) == events[3:]
    assert ann.get(path, headers={"Last-Event-ID": str(len(events))}).status_code == 204
    assert refusal(ann.get(path, headers={"Last-Event-ID": "soon"})) == (422, "invalid")


def test_a_stream_can_last_through_a_wait_with_keep_alives_and_deltas(serve):
    ann = serve(heartbeat=0.05, agent={"instructions": "The operator's own."}).user()
    task = ann.run(MAIL)
    whole = ann.get(f"/v1/tasks/{task['id']}/events").text
    assert "run_paused" in whole and "operator's own" not in whole and "process" not in whole
    with following(ann, task["id"], through_waits=True, deltas=True) as lines:
        assert ": keep-alive" in lines
        ann.decide(task, "approve")
        kinds = [event["kind"] for event in events_in(lines)]
    assert (kinds[0], kinds[-1]) == ("call_decided", "task_ended") and "text" in kinds


def test_a_stream_ends_when_its_key_is_revoked(serve):
    site = serve(heartbeat=0.05)
    ann = site.user()
    with following(ann, ann.start("hang")) as lines:
        assert ": keep-alive" in lines
        site.accounts.revoke_key(ann.key.id)
        assert "task_ended" not in "".join(lines)


def test_a_dropped_stream_frees_its_place_and_leaves_the_task_running(serve, world):
    ann = serve(max_streams=1).user()
    done, hanging = ann.run()["id"], ann.start("hang")
    with following(ann, hanging):
        assert refusal(ann.get(f"/v1/tasks/{done}/events")) == (429, "rate_limited")
    eventually(lambda: ann.get(f"/v1/tasks/{done}/events").is_success)
    world.model.proceed.set()
    assert ann.rested(hanging)["status"] == "completed"


def test_a_reader_that_never_reads_holds_up_no_task_no_reader_and_no_shutdown(serve, world):
    @tool(effect="read")
    def flood() -> str:
        return "x" * 6_000_000

    site = serve(agent={"tools": [flood], "policy": {"flood": "ask"}})
    ann = site.user()
    task, idle = ann.run(calling("flood")), ann.start("hang")
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", ann.base_url.port))
        head = f"Host: localhost\r\nAuthorization: Bearer {ann.key.key}"
        stalled.sendall(
            f"GET /v1/tasks/{task['id']}/events?through_waits=true HTTP/1.1\r\n{head}\r\n\r\n".encode()
        )
        ann.decide(task, "approve")
        assert '"task_ended"' in ann.get(f"/v1/tasks/{task['id']}/events").text[-300:]
        connections = site._server.server_state.connections
        assert any(each.transport.get_write_buffer_size() for each in list(connections)), "it never stalled"
        with following(ann, idle) as lines:
            site.stop()
            assert "task_ended" not in "".join(lines)
