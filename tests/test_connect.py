"""`connect`, `disconnect` and `doctor`."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.harness import BIN, cli, records, write_rules
from tests.talk import Talk

pytestmark = pytest.mark.slow

MINE = """\
# 我的配置
- id: llm-deepseek   # the model
  config:
    maxTokens: !!js "1000 + 234"
    apiKeyEnv: 'DEEPSEEK_API_KEY'
- id: session-title-llm
  disabled: !!js process.platform !== 'plan9'
"""


@pytest.fixture
def patch():
    (home := Path(os.environ["DSH_HOME"])).mkdir()
    return home / "cordis.patch.yml"


def profile_patch(patch, name, config):
    (folder := patch.parent / "profiles" / name).mkdir(parents=True, exist_ok=True)
    return write_rules(folder / patch.name, [{"id": "llm-deepseek", "config": config}])


def findings(*arguments, status):
    return {
        each["check"]: each
        for each in map(json.loads, cli("doctor", "--json", *arguments, status=status).stdout.splitlines())
    }


@pytest.mark.parametrize(
    "before",
    [
        None,
        "",
        "# DSH's note\n[]\n",
        "# only a comment",
        "# above\n---\n- id: other\n",
        "- id: llm-deepseek\n  config:\n    # maxTokens: 5\n",
        MINE,
        "\ufeff" + MINE.replace("\n", "\r\n"),
        "[{id: other, disabled: true}]",
    ],
)
def test_connect_twice_then_disconnect_gives_back_the_same_bytes(patch, before):
    if before is not None:
        patch.write_bytes(before.encode())
    assert "+" in cli("connect", "--dry-run").stdout
    assert patch.exists() == (before is not None)
    assert "needs `dsh-budget serve` running" in cli("connect").stdout
    connected = patch.read_bytes()
    assert "already" in cli("connect").stdout
    assert patch.read_bytes() == connected
    urls = [row["config"]["baseURL"] for row in yaml.load(connected, yaml.BaseLoader) if "config" in row]
    assert urls == ["http://127.0.0.1:8787", "http://127.0.0.1:8787/v1"]
    assert all(line in connected.decode() for line in (before or "").splitlines() if "[" not in line and line != "---")
    cli("disconnect")
    assert "nothing changed" in cli("disconnect").stdout
    assert {file.name: file.read_bytes() for file in patch.parent.iterdir()} == (
        {patch.name: before.encode()} if before else {}
    )


def test_the_real_dsh_follows_connect_with_its_other_keys_intact(patch, serve, standin, workspace, monkeypatch):
    patch.write_text(MINE, "utf-8")
    for name in ("DEEPSEEK_BASE_URL", "DEEPSEEK_SEARCH_BASE_URL"):
        monkeypatch.setenv(name, standin.url)
    cli("connect", "--port", serve().port)
    subprocess.run([BIN / "dsh", "--profile", "headless", "Hello."], cwd=workspace, capture_output=True, check=True)
    assert [seen.body["max_tokens"] for seen in standin.seen] == [1234]
    assert len(records("log")) == 1
    assert {findings(status=0)[check]["status"] for check in ("proxy", "chat", "search", "account", "rules")} == {"ok"}


def test_edits_made_while_connected_survive_disconnect(patch):
    patch.write_text(MINE, "utf-8")
    cli("connect")
    patch.write_text(
        patch.read_text("utf-8").replace("234", "999") + "# later\n- id: mine\n  disabled: true\n", "utf-8"
    )
    cli("connect", "--port", 9000)
    cli("disconnect")
    text = patch.read_text("utf-8")
    assert text.startswith(MINE.replace("234", "999"))
    assert "# later" in text
    assert "id: mine" in text
    assert "127.0.0.1" not in text
    assert "web-search" not in text


def test_a_profiles_keys_are_carried_and_handed_back(patch):
    profile_patch(patch, "web", {"maxTokens": 1000})
    cli("connect")
    assert yaml.safe_load(patch.read_text())[0]["config"]["maxTokens"] == 1000
    profile_patch(patch, "web", {"maxTokens": 2000})
    assert "overrides maxTokens" in cli("doctor", status=1).stdout
    cli("disconnect")
    profile_patch(patch, "desktop", {"maxTokens": 5})
    assert "--profile" in cli("connect", status=1).stderr
    assert not patch.exists()


def test_serve_sends_on_to_the_gateway_that_an_earlier_release_replaced(patch, launch, standin):
    def row(address):
        return [{"id": "llm-deepseek", "config": {"baseURL": address, "apiKey": "sk-secret"}}]

    write_rules(patch.with_name(f"{patch.name}.before-dsh-budget"), row(f"{standin.url}/gateway"))
    write_rules(patch, row("http://127.0.0.1:8787"))
    told = cli("connect", "--port", 8788).stdout
    assert "sk-secret" not in told
    assert f"{standin.url}/gateway before" in told
    assert "8787" not in patch.read_text()
    proxy = launch()
    assert f"upstream {standin.url}/gateway" in proxy.output
    assert proxy.send(Talk()).status == 200
    assert standin.seen[0].path == "/gateway/v1/messages"


@pytest.mark.parametrize("broken", [b"- id: [", b"id: not a list", "# 注释".encode("gbk")])
def test_a_patch_that_cannot_be_read_is_left_alone(patch, broken):
    patch.write_bytes(broken)
    assert str(patch) in cli("connect", status=1).stderr
    assert [file.read_bytes() for file in patch.parent.iterdir()] == [broken]


def test_doctor_names_the_layer_and_gives_a_fix_for_each_problem(patch, serve, tmp_path):
    saved = profile_patch(patch, "web", {"baseURL": "https://me:secret@gateway.test"})
    (patch.parent / ".credentials.yaml").write_text("records: {deepseek-account-platform/default: {}}")
    serve({"models": {name: {"prices": [{"since": "2020-01-01"}]} for name in ("deepseek-flash", "deepseek-v4-pro")}})
    found = findings(status=1)
    assert f"https://gateway.test, set by {saved}" in found["chat"]["detail"]
    assert "dsh-budget connect" in found["chat"]["fix"]
    assert all(
        found[check]["status"] != "ok" and found[check]["fix"]
        for check in ("chat", "search", "account", "offload", "prices")
    )
    (tmp_path / "rules.yml").write_text("budgte: {}")
    assert "did you mean budget?" in findings(status=1)["rules"]["detail"]
