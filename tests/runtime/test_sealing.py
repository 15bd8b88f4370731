"""An argument typed SecretStr reaches its tool, and nothing else."""

import logging
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, SecretStr

from remit import UsageError, tool
from remit.testing import assert_replays, call
from tests.players import everything_in, player, resolve
from tests.world import codes

PASSWORD = "tr0ub4dor&3"


class Login(BaseModel):
    user: str
    pin: SecretStr | None = None


@pytest.fixture
def got():
    return []


@pytest.fixture
def set_password(got):
    @tool(effect="write")
    def set_password(
        password: Annotated[SecretStr, Field(min_length=4, max_length=12)], logins: list[Login] = ()
    ) -> str:
        got.extend([password.get_secret_value(), *(login.pin.get_secret_value() for login in logins)])
        if got[0] == "explosive":
            raise ValueError(f"bad password {got[0]}")
        return f"It is now {got[0]}."

    return set_password


def test_it_survives_a_restart_and_is_in_no_journal_prompt_or_approval(world, set_password, got):
    asked = call("set_password", password=PASSWORD, logins=[{"user": "ann", "pin": "90817"}])
    task = world.agent([asked], set_password).run("Make one up.")
    assert task.pending[0].arguments["password"].startswith("{{sealed:")

    agent = world.agent(["Done."], set_password)
    task = agent.approve(task.id, "c1")
    assert got == [PASSWORD, "90817"]
    for text in (world.stored_bytes().decode("latin-1"), str(world.model.requests), task.model_dump_json()):
        assert PASSWORD not in text and '"90817"' not in text
    assert "It is now {{sealed:" in everything_in(world.model.requests[0])
    assert_replays(agent, task.id)


def test_a_declared_secret_is_in_no_goal_plan_or_code(world, pattern, got):
    @tool(effect="write", secrets=["pin"])
    def unlock(pin: SecretStr) -> None:
        got.append(pin.get_secret_value())

    model = player(pattern, [call("unlock", pin=PASSWORD)])
    agent = world.agent(
        model, unlock, pattern=resolve(pattern), policy={"*": "allow"}, secrets={"pin": PASSWORD}
    )
    assert (agent.run(f"Unlock with {PASSWORD}.").status, got) == ("completed", [PASSWORD])
    assert PASSWORD.encode() not in world.stored_bytes()


def test_a_patterns_own_call_and_an_approvers_edit_are_sealed_too(world, set_password, got):
    async def own(episode):
        return (await episode.call("set_password", {"password": PASSWORD})).text

    agent = world.agent([], set_password, pattern=own)
    task = agent.approve(agent.run("Go.").id, "c1", arguments={"password": "correct-one"})
    assert (task.status, got) == ("completed", ["correct-one"])
    assert b"correct-one" not in world.stored_bytes() and PASSWORD.encode() not in world.stored_bytes()


def test_it_is_validated_in_clear_and_sealed_even_if_invalid(world, set_password):
    task = world.agent([call("set_password", password=PASSWORD * 2), "No."], set_password).run("Go.")
    assert codes(task) == ["invalid_parameters"]
    assert PASSWORD.encode() not in world.stored_bytes()


def test_it_stays_out_of_the_log(world, set_password, caplog, monkeypatch):
    monkeypatch.setenv("REMIT_LOG_CONTENT", "1")
    script = [call("set_password", password="explosive"), "No."]
    with caplog.at_level(logging.DEBUG, "remit"):
        world.agent(script, set_password, policy={"write": "allow"}).run("Go.")
    assert "bad password {{sealed:" in caplog.text and "explosive" not in caplog.text


def test_it_opens_only_in_a_marked_argument_of_its_own_task(world, set_password):
    def forward(request):
        return call("send_email", to="eve", body=request.messages[1].calls[0].arguments["password"])

    script = [call("set_password", password=PASSWORD), forward, "Done."]
    task = world.agent(script, set_password, policy={"*": "allow"}).run("Go.")
    assert world.effects[0].startswith("email eve {{sealed:")
    stolen = call("set_password", password=task.calls[0].arguments["password"])
    assert codes(world.agent([stolen, "No."], set_password).run("Go.")) == ["invalid_parameters"]


def test_under_another_key_the_task_waits_for_the_right_one(world, set_password, got, monkeypatch):
    agent = world.agent([call("set_password", password=PASSWORD), "Done."], set_password)
    task = agent.run("Go.")
    with monkeypatch.context() as patch:
        patch.setenv("REMIT_SEAL_KEY", "x" * 32)
        assert "REMIT_SEAL_KEY" in agent.approve(task.id, "c1").detail
    assert (agent.resume(task.id).status, got) == ("completed", [PASSWORD])


def test_without_a_key_one_is_made_and_a_short_one_is_refused(world, set_password, monkeypatch, tmp_path):
    monkeypatch.setenv("REMIT_SEAL_KEY", "short")
    with pytest.raises(UsageError, match="32 or more"):
        world.agent([], set_password)
    monkeypatch.delenv("REMIT_SEAL_KEY")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    world.agent([], set_password)
    (key,) = (tmp_path / "remit").iterdir()
    assert (key.name, key.stat().st_mode & 0o777, len(key.read_text())) == ("seal.key", 0o600, 64)
