import re
import tomllib
from pathlib import Path

import pytest

from remit import UsageError
from remit.config.builtin import from_table
from tests.tools.builtin.harness import Site, use

PAGE = Path(__file__).parents[3] / "docs/builtin-tools.md"


def load(text, folder):
    return from_table(tomllib.loads(text)["builtin"], folder)


def test_the_manuals_example_loads_with_paths_beside_the_file(tmp_path, monkeypatch):
    (text,) = re.findall(r"^```toml\n(.*?)^```", PAGE.read_text(encoding="utf-8"), re.M | re.S)
    (tmp_path / "shop.db").touch()
    (tmp_path / "reports").mkdir()
    monkeypatch.setenv("SMTP_PASSWORD", "hunter2")
    monkeypatch.setenv("SLACK_URL", "https://hook.test/hunter2")
    monkeypatch.setenv("STOCK_URL", "postgresql://ann:hunter2@db.test/stock")
    tools = load(text, tmp_path)
    assert [tool.spec.name for tool in tools] == [
        *("fetch", "web_search", "shop_schema", "shop_query", "shop_write", "stock_schema", "stock_query"),
        *("notify", "send_email", "write_document"),
    ]
    assert not any("hunter2" in tool.spec.model_dump_json() for tool in tools)
    assert all(tool.spec.description.count(". ") == 0 and tool.spec.tags for tool in tools)


def test_credentials_come_from_the_named_variables(tmp_path, monkeypatch):
    with Site((204, {}, b"")) as site:
        monkeypatch.setenv("HOOK", site.url)
        monkeypatch.setenv("TOKEN", "Bearer hunter2")
        (notify,) = load('[builtin.webhook]\nurl_env = "HOOK"\nheaders_env.Authorization = "TOKEN"', tmp_path)
        use(notify, text="a")
    assert site.seen[0].headers["Authorization"] == "Bearer hunter2"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[builtin.fecth]", 'unknown table [builtin.fecth]; did you mean "fetch"?'),
        ("[builtin.smtp]", 'did you mean "email"?'),
        ("[builtin]\nfetch = true", "[builtin.fetch]: it must be a table of keys."),
        ("[builtin.fetch]", "[builtin.fetch]: it needs hosts."),
        ("[builtin.fetch]\nhost = []", 'unknown key "host"; did you mean "hosts"?'),
        ("[builtin.fetch]\nhosts = 'a.test'", "[builtin.fetch]: hosts: give a list."),
        ("[builtin.fetch]\nhosts = ['a.test']\nname = 'a b'", "[builtin.fetch]: Tool a b: name:"),
        ("[builtin.brave]", "it needs api_key_env."),
        ("[builtin.brave]\napi_key = 'hunter2'", "named by api_key_env."),
        ("[builtin.brave]\napi_key_env = 'hunter2'", "must be the name of an environment variable"),
        ("[builtin.brave]\napi_key_env = 'NO_SUCH_KEY'", "the environment variable NO_SUCH_KEY is not set."),
        ("[builtin.sql]\ndatabase = 'postgresql://a:hunter2@db.test'", "named by database_env."),
        ("[builtin.sql]\ndatabase = 'a'\ndatabase_env = 'PATH'", "not both"),
        ("[builtin.document]\nfolder = ''", "is not a folder"),
    ],
)
def test_a_mistake_is_named_and_no_credential_is_repeated(tmp_path, text, message):
    with pytest.raises(UsageError) as raised:
        load(text, tmp_path)
    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)
