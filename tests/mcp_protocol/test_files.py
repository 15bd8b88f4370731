"""Servers from JSON files and from remit.toml."""

import json
import sys

import pytest

from remit import UsageError
from remit.config import load_agent
from remit.tools import MCPServer, mcp_servers
from remit.tools.mcp import from_table
from tests.mcp_protocol.conftest import agent_calling
from tests.provider import Provider, Say

EDITOR = """{
  // A comment, with a "quote
  "inputs": [{"type": "promptString", "id": "shop-token", "password": true}],
  "servers": {
    /* and
       another */
    "s": {
      "type": "stdio",
      "command": %s,
      "args": %s,
      "env": {"ROOT": "${workspaceFolder}${/}a//b", "PORT": 80, "A": "${input:shop-token}", "B": ",]",},
      "autoApprove": ["act"],
    },
    "off": {"type": "sse", "url": "unused", "disabled": true},
  },
}"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_editors_file_works_as_it_is_and_its_approvals_grant_nothing(
    standin, tmp_path, monkeypatch, encoding
):
    monkeypatch.setenv("SHOP_TOKEN", "tok-5f1c9a77e3")
    (tmp_path / ".vscode").mkdir()
    text = EDITOR % (json.dumps(sys.executable), json.dumps([*standin.launch["args"][:2], "server"]))
    (file := tmp_path / ".vscode/mcp.json").write_text(text, encoding=encoding, newline="\r\n")
    [source] = standin.sources = mcp_servers(file)
    agent = agent_calling(source, "s__act", {"do": "tell"}, policy={})

    task = agent.run("Go.")
    assert task.status == "approval_required"
    seen = json.loads(agent.approve(task.id, "c1").calls[0].result)
    assert [seen[name] for name in ("ROOT", "PORT", "A", "B")] == [
        f"{tmp_path}/a//b",
        "80",
        "{{secret:SHOP_TOKEN}}",
        ",]",
    ]


async def test_settings_are_added_to_a_file_by_server_name(standin, tmp_path):
    entries = {"a": standin.launch, "b": standin.launch, "c": standin.launch | {"disabledTools": ["act"]}}
    (file := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": entries, "theme": "dark"}))
    settings = {"a": {"tools": {"act": {"effect": "read"}}}, "b": {"disabled": True}}
    a, c = standin.sources = mcp_servers(file, settings)

    assert [(tool.spec.name, tool.spec.effect) for tool in await a.list_tools()] == [("a__act", "read")]
    assert await c.list_tools() == []
    with pytest.raises(UsageError, match='has no server "aa"; did you mean "a"'):
        mcp_servers(file, {"aa": {}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("```json\n{}\n```", "Remove the ``` lines"),
        ("[]", 'one "mcpServers" or "servers" object'),
        ('{"mcpServers": {}, "servers": {}}', 'one "mcpServers" or "servers" object'),
        ('{\n/* a\nb */ "mcpServers": {"a" 1}}', "not valid JSON: .* line 3"),
        ('{"mcpServers": {"a": {"command": "C:\\Program"}}}', "Double each backslash"),
        ("{\u201cmcpServers\u201d: {}}", "curly quotes"),
        ('{"mcpServers": {"a": {"command": "x"}, "a": {"command": "y"}}}', '"a" appears twice'),
        (
            '{"mcpServers": {"a": {"comand": "x"}}}',
            'server "a": unknown key "comand"; did you mean "command"',
        ),
        ('{"mcpServers": {"a": {"command": "x", "args": "-y"}}}', "args: .* a list"),
        ('{"mcpServers": {"a": {"command": "x", "disabled": "true"}}}', "without quotes"),
        ('{"mcpServers": {"a": {"command": "x", "envFile": ".env"}}}', "envFile is not read"),
        ('{"mcpServers": {"a": {"type": "sse", "url": "x"}}}', "streamable HTTP"),
        ('{"mcpServers": {"a": {}}}', "either a command or a url"),
        pytest.param(
            '{"servers": {"a": {"args": ' + "[" * 600 + "]" * 600 + "}}}", "100 levels", id="nested"
        ),
        pytest.param("[" * 100_000, "cannot be read", id="deep"),
        pytest.param('"\\' * 500_000 + "/*" * 500_000, "not valid JSON", id="unclosed"),
    ],
)
def test_a_mistake_in_a_file_is_named(tmp_path, text, message):
    (file := tmp_path / "mcp.json").write_text(text, encoding="utf-8")

    with pytest.raises(UsageError, match=f"mcp.json: .*{message}"):
        mcp_servers(file)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"command": "x", "trustd": True}, 'unknown key "trustd"; did you mean "trusted"'),
        ({"command": "x", "trusted": "no"}, "trusted: .* boolean"),
        ({"command": "x", "effect": "read"}, "belongs to a tool"),
        ({"command": "x", "tools": {"t": {"efect": "read"}}}, 'for the tool "t"; did you mean "effect"'),
        ({"command": "x", "tools": {"t": {"effect": "safe"}}}, "tools.t.effect: .*'read'"),
        ({"command": "x", "headers": {"A": "b"}}, "headers does not apply"),
        ({"command": "x", "url": "y"}, "either a command or a url"),
        ("x", "must be a table"),
    ],
)
def test_a_mistake_in_a_table_is_named(tmp_path, table, message):
    with pytest.raises(UsageError, match=rf"^\[mcp\.a\]: .*{message}"):
        from_table("a", table, tmp_path)


def test_a_mistake_in_python_is_named_without_the_value():
    with pytest.raises(UsageError, match='MCP server "a": a header') as raised:
        MCPServer("a", url="x", headers={"Authorization: Bearer tok-5f1c9a77e3": ""})

    assert "tok-" not in str(raised.value)


def test_remit_toml_declares_the_tools_of_a_server_from_a_json_file(standin, tmp_path, monkeypatch):
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"s": standin.launch}}))
    toml = 'model = "openai:gpt-4o-mini"\nmcp_servers = "mcp.json"\n[mcp.s]\ntools.act.effect = "read"\n'
    (tmp_path / "remit.toml").write_text(toml)
    with Provider([Say(calls=[("s__act", {})]), "Done."]) as provider:
        for name, value in provider.env.items():
            monkeypatch.setenv(name, value)
        task = load_agent(tmp_path / "remit.toml").run("Go.")

    assert (task.status, task.calls[0].result) == ("completed", "act ran")
