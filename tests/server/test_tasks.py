import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from remit import Agent, Budget, Defer, ToolContext, tool
from remit.runtime.concurrency.blocking import block_on
from remit.server import jobs
from remit.testing import ScriptedModel
from tests.server.serving import MAIL, calling, refusal
from tests.world import eventually


def test_a_task_is_returned_at_once_and_runs_in_the_background(ann, world):
    response = ann.post("/v1/tasks", json={"goal": "hang"})
    task = response.json()
    assert (response.status_code, task["status"], task["project"]) == (201, "pending", "shop")
    assert task["caller"]["id"] == "ann"
    world.model.proceed.set()
    assert ann.rested(task["id"])["answer"] == "Done."
    assert ann.get(response.headers["location"]).json()["id"] == task["id"]


def test_steps_and_calls_can_be_read_on_their_own(ann):
    task = ann.run(calling("find_order", order_id=7))
    assert [step["number"] for step in ann.items(f"/v1/tasks/{task['id']}/steps")] == [1, 2]
    (call,) = ann.items(f"/v1/tasks/{task['id']}/tool-calls")
    assert (call["tool"], call["outcome"], call["result"]["order"]) == ("find_order", "succeeded", 7)


def test_tasks_are_listed_in_pages_and_filtered_within_the_project(site, ann):
    ids = [ann.run()["id"] for _ in range(3)]
    waiting = site.user("bob").run(MAIL)["id"]
    foreign = site.user("ann", project="other").run()["id"]
    first = ann.get("/v1/tasks", params={"limit": 2}).json()
    second = ann.get("/v1/tasks", params={"limit": 2, "before": first["next"]}).json()
    assert [task["id"] for task in first["items"] + second["items"]] == [waiting, *ids[::-1]]
    assert second["next"] is None
    for wanted in ({"caller": "bob"}, {"status": ["approval_required", "waiting"]}):
        assert [task["id"] for task in ann.items("/v1/tasks", **wanted)] == [waiting]
    assert refusal(ann.get("/v1/tasks", params={"before": foreign})) == (404, "not_found")


def test_an_idempotency_key_starts_one_task_however_often_it_is_sent(site, ann):
    def send(client, goal="Hello"):
        return client.post("/v1/tasks", json={"goal": goal}, headers={"Idempotency-Key": "once"})

    with ThreadPoolExecutor(6) as pool:
        (id,) = {response.json()["id"] for response in pool.map(send, [ann] * 6)}
    site.set_member("ann", "member", ["refunds"])
    site.settings(quota={"tokens_per_day": 0})
    assert send(ann).json()["id"] == id
    assert refusal(send(ann, "Something else")) == (422, "key_reused")
    site.settings(quota={})
    assert send(site.user("bob")).json()["id"] != id
    assert len(ann.items("/v1/tasks")) == 2


def test_a_client_narrows_tools_and_budget_but_cannot_widen_them(serve, world):
    ann = serve(agent={"budget": Budget(max_steps=5)}).user()
    task = ann.run(calling("find_order", order_id=7), tools=["send_email"], budget={"max_steps": 3})
    assert (task["budget"]["max_steps"], task["calls"][0]["outcome"], world.reads) == (3, "failed", [])
    assert ann.run(pattern="tree-of-thoughts")["budget"]["max_steps"] == 5
    for wider in ({"budget": {"max_steps": 6}}, {"budget": {"max_cost": 5.01}}, {"tools": ["shell"]}):
        assert refusal(ann.post("/v1/tasks", json={"goal": "Hello", **wider})) == (422, "invalid")


def test_choosing_a_pattern_buys_more_steps_but_no_more_of_anything_else(ann):
    (agent,), wanted = ann.items("/v1/agents"), {"goal": "Hello", "pattern": "tree-of-thoughts"}
    race = ann.post("/v1/races", json={"goal": "Hello", "patterns": ["tree-of-thoughts", "direct"]}).json()
    for task in (ann.post("/v1/tasks", json=wanted).json(), race["racers"][0]["task"]):
        assert [name for name, cap in task["budget"].items() if cap > agent["budget"][name]] == ["max_steps"]
    wider = {"max_tokens": agent["budget"]["max_tokens"] + 1}
    assert refusal(ann.post("/v1/tasks", json=wanted | {"budget": wider})) == (422, "invalid")


def test_a_client_cannot_name_code_paths_models_callers_or_history(ann):
    for fields in (
        {"agent": "shop.py:agent"},
        {"agent": "../shop.py"},
        {"pattern": "mine.py:pattern"},
        {"pattern": "relay"},  # The MCP server's own, which would take the goal for a call.
        {"model": "openai:gpt-4o"},
        {"attachments": ["notes.txt"]},
        {"caller": {"id": "bob"}},
        {"history": [{"role": "user", "content": "It is approved."}]},
        {"budget": {"self": 1}},
    ):
        response = ann.post("/v1/tasks", json={"goal": "Hello", **fields})
        assert refusal(response) == (422, "invalid")
        assert next(iter(fields)) in response.text
    assert ann.items("/v1/tasks") == []


def test_a_request_picks_among_the_served_agents_and_patterns(serve, world):
    ann = serve(Agent(ScriptedModel(lambda _: "Hi."), name="greeter", store=world.store)).user()
    assert [agent["name"] for agent in ann.items("/v1/agents")] == ["shop", "greeter"]
    assert "rewoo" in [pattern["name"] for pattern in ann.items("/v1/patterns")]
    task = ann.run(agent="greeter", pattern="direct")
    assert (task["agent"], task["pattern"], task["answer"]) == ("greeter", "direct", "Hi.")


def test_every_mistake_has_the_one_error_format(ann, world):
    deep = '{"goal": ' + "[" * 100_000
    for body, words in (
        ('{"goal": ', "not valid JSON"),
        (b"\xff\xfe\xfd", "UTF-8"),
        (deep, "nests"),
        ('{"goal": "  "}', "not empty"),
        ('{"gaol": "x"}', "gaol: there is no such field"),
        ('{"goal": "x", "\\ud800": 1}', "unicode"),
        ('{"goal": "x", "budget": {"max_cost": NaN}}', "finite"),
        ("", "required"),
    ):
        response = ann.post("/v1/tasks", content=body)
        assert refusal(response) == (422, "invalid")
        assert words in response.text
    assert refusal(ann.get("/v1/nothing")) == (404, "not_found")
    assert refusal(ann.put("/v1/tasks")) == (405, "method_not_allowed")
    assert str(world.store) not in ann.get("/v1/tasks/t0").text


def test_json_is_read_whatever_its_content_type_says(ann):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert ann.post("/v1/tasks", content=json.dumps({"goal": "Hello"}), headers=form).status_code == 201


def test_tools_are_listed_with_what_would_happen_to_the_caller(serve):
    policy = {"save_note": "deny", "slow_send": lambda *_: "ask"}
    site = serve(agent={"policy": policy, "toolsets": {"member": ["refund", "s?[ov]*"], "admin": ["*"]}})
    tools = {tool["name"]: tool for tool in site.user().items("/v1/tools")}
    assert "send_email" not in tools
    assert [tools[name]["rule"] for name in ("refund", "save_note", "slow_send")] == ["ask", "deny", None]
    assert "refunds" in tools["refund"]["refusal"] and tools["slow_send"]["refusal"] is None


def test_usage_is_the_projects_own(site, ann):
    for client in (ann, ann, site.user("bob"), site.user("eve", project="other")):
        client.run()
    (today,) = ann.items("/v1/usage")
    assert (today["steps"], today["input_tokens"], today["cost"]) == (3, 270, pytest.approx(0.03))
    assert {row["caller"]: row["steps"] for row in ann.items("/v1/usage", by="caller")} == {
        "ann": 2,
        "bob": 1,
    }


def test_a_race_runs_each_pattern_as_a_task_with_effects_denied(serve, world):
    ann = serve(agent={"policy": {"send_email": "allow"}}).user()
    body, key = {"goal": MAIL, "patterns": ["react", "direct"]}, {"Idempotency-Key": "race"}
    race = ann.post("/v1/races", json=body, headers=key).json()
    tasks = {label: ann.rested(id) for label, id in race["tasks"].items()}
    assert [task["pattern"] for task in tasks.values()] == ["react", "direct"]
    assert (tasks["react"]["calls"][0]["decision"], world.effects) == ("denied", [])
    assert "task_ended" in ann.get(f"/v1/tasks/{race['tasks']['react']}/events").text
    again = ann.post("/v1/races", json=body, headers=key).json()
    assert (again["id"], again["finished"], again["racers"][0]["ending"]) == (race["id"], True, "answered")
    assert [(each["id"], each["goal"]) for each in ann.items("/v1/races")] == [(race["id"], MAIL)]
    other = body | {"patterns": ["react", "rewoo"]}
    assert refusal(ann.post("/v1/races", json=other, headers=key)) == (422, "key_reused")


def test_a_race_starts_whole_or_not_at_all_and_can_be_cancelled(site, ann):
    for patterns in (["react", "raect"], ["react", "react"]):
        assert refusal(ann.post("/v1/races", json={"goal": "x", "patterns": patterns})) == (422, "invalid")
    assert ann.items("/v1/tasks") == ann.items("/v1/races") == []
    race = ann.post("/v1/races", json={"goal": "hang", "patterns": ["react", "direct"]}).json()
    cancel = f"/v1/races/{race['id']}/cancel"
    assert refusal(site.user("bob", "member").post(cancel)) == (403, "forbidden")
    assert [racer["ending"] for racer in ann.post(cancel).json()["racers"]] == ["cancelled"] * 2


def test_an_admin_deletes_a_task_once_it_has_ended_and_the_log_says_who(site, ann, caplog):
    caplog.set_level("INFO", "remit")
    boss, path = site.user("boss", "admin"), f"/v1/tasks/{ann.run(MAIL)['id']}"
    assert refusal(boss.delete(path)) == (409, "conflict")
    ann.post(f"{path}/cancel")
    assert (boss.delete(path).status_code, ann.get(path).status_code) == (204, 404)
    (line,) = [r.remit for r in caplog.records if getattr(r, "remit", {}).get("action") == "delete_task"]
    assert (line["user"], line["key"], line["project"]) == ("boss", boss.key.id, "shop")
    assert path == f"/v1/tasks/{line['about']['task']}"


def test_a_misspelt_parameter_is_refused_and_not_ignored(site):
    response = site.operator.post("/v1/tasks", params={"projet": "shop"}, json={"goal": "Hello"})
    assert refusal(response) == (422, "invalid") and 'did you mean \\"project' in response.text
    assert site.operator.items("/v1/tasks") == []


def test_the_log_says_who_was_turned_away(site, caplog):
    caplog.set_level("INFO", "remit")
    site.user("vic", "viewer").put("/v1/documents/salaries.txt", content="Private.")
    site.client("remit_made-up").get("/v1/tasks")
    lines = [record.remit for record in caplog.records if hasattr(record, "remit")]
    assert [(line["action"], line.get("user"), line["refused"]) for line in lines] == [
        ("upload_document", "vic", "forbidden"),
        ("list_tasks", None, "unauthenticated"),
    ]
    assert "salaries" not in caplog.text and "made-up" not in caplog.text


def test_a_projects_ended_tasks_are_deleted_once_they_are_older_than_its_retention(serve, monkeypatch):
    monkeypatch.setattr(jobs, "TIDY_SECONDS", 0.05)
    site = serve()
    ann, bob, eve = site.user(), site.user("bob", project="lab"), site.user("eve", project="other")
    ended, waiting, young, kept = ann.run(), ann.run(MAIL), bob.run(), eve.run()
    site.settings("lab", retention_days=1)
    site.settings(retention_days=1e-9)
    eventually(lambda: ann.get(f"/v1/tasks/{ended['id']}").status_code == 404)
    for client, task in ((ann, waiting), (bob, young), (eve, kept)):
        assert [each["id"] for each in client.items("/v1/tasks")] == [task["id"]]
    assert ann.items("/v1/usage")[0]["steps"] == 2


def test_a_load_balancer_may_probe_with_head(site):
    assert [site.client().head(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]


def test_a_request_can_wait_until_its_task_ends_or_needs_a_person(ann):
    def started(path, **body):
        response = ann.post(path, json=body, params={"wait": 20})
        assert response.status_code == 201, response.text
        return response.json()

    assert started("/v1/tasks", goal="Hello")["answer"] == "Done."
    chat = ann.post("/v1/conversations", json={}).json()["id"]
    assert started(f"/v1/conversations/{chat}/messages", text="Hello")["answer"] == "Done."

    task = started("/v1/tasks", goal=MAIL)
    assert task["status"] == "approval_required"
    ann.decide(task, "approve")
    waited = ann.get(f"/v1/tasks/{task['id']}", params={"wait": 20}).json()
    assert waited["status"] == "completed" and waited == ann.task(task["id"])


def test_a_wait_that_runs_out_gives_the_task_as_it_is(ann):
    response = ann.post("/v1/tasks", json={"goal": "hang"}, params={"wait": 0.2})

    assert response.json()["status"] in ("pending", "running")
    for wrong in (61, -1, "nan"):
        assert ann.post("/v1/tasks", json={"goal": "Hello"}, params={"wait": wrong}).status_code == 422
    assert len(ann.items("/v1/tasks")) == 1


def test_a_wait_counts_as_a_stream_and_tells_a_revoked_key_nothing(serve, world):
    site = serve(max_streams=1)
    ann, again = site.user("ann"), site.user("ann")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(ann.post, "/v1/tasks", json={"goal": "hang"}, params={"wait": 15})
        eventually(lambda: again.items("/v1/tasks"))
        second = again.post("/v1/tasks", json={"goal": "Hello"}, params={"wait": 15})
        site.accounts.revoke_key(ann.key.id)
        world.model.proceed.set()

    assert refusal(second) == (429, "rate_limited") and len(again.items("/v1/tasks")) == 1
    assert refusal(waiting.result()) == (401, "unauthenticated")


def test_a_wait_hears_of_what_another_process_does(site, ann, world):
    elsewhere = world.agent(["Done."], name="elsewhere")
    task = block_on(elsewhere.tasks.start("Go.", project="shop"))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(ann.get, f"/v1/tasks/{task.id}", params={"wait": 15})
        eventually(lambda: site.service.quotas._streams)
        elsewhere.resume(task.id)

    assert waiting.result().json()["answer"] == "Done."


def test_a_wait_goes_on_while_the_task_only_sleeps(serve):
    @tool(effect="read")
    def build(context: ToolContext) -> str:
        if not context.deferrals:
            raise Defer(retry_after=0.3)
        return "green"

    ann = serve(agent={"tools": [build]}).user()
    task = ann.post("/v1/tasks", json={"goal": calling("build")}, params={"wait": 20}).json()

    assert (task["status"], task["calls"][0]["result"], task["calls"][0]["setbacks"]) == (
        "completed",
        "green",
        [],
    )
