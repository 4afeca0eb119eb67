"""Every route that the real DSH can take, under `run` and `connect`."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

from dsh_budget.agents.dsh.home import adopt_proxy_variables
from dsh_budget.config.addresses import Upstream
from tests.harness import BIN, cli, deny, logged, records, write_rules
from tests.standin import Say, StandIn, call
from tests.talk import Talk

pytestmark = pytest.mark.slow

HEADLESS = [BIN / "dsh", "--profile", "headless", "Say hello."]
UNTITLED = {"id": "session-title-llm", "disabled": True}


@pytest.fixture
def gateway(monkeypatch):
    monkeypatch.setenv("GATEWAY_KEY", "sk-gateway")
    server = StandIn()
    server.more_endings = {"/responses": "responses"}
    yield server
    server.close()


@pytest.fixture
def dsh_home(standin, monkeypatch):
    """With DeepSeek's own addresses on loopback, in case a call goes round the proxy."""
    for name in ("DEEPSEEK_BASE_URL", "DEEPSEEK_SEARCH_BASE_URL"):
        monkeypatch.setenv(name, standin.url)
    (folder := Path(os.environ["DSH_HOME"])).mkdir()
    return folder


def use_gateway(home, gateway, api="openai-completions"):
    models = [{"id": "deepseek-v4-flash", "contextWindow": 1_000_000, "maxTokens": 8000}]
    route = {"api": api, "baseURL": f"{gateway.url}/v1", "apiKeyEnv": "GATEWAY_KEY", "models": models}
    if api == "anthropic-messages":
        route["baseURL"] = gateway.url
    rows = [
        {"id": "llm-pi-ai", "config": {"providers": {"gw": route}}},
        {"id": "agent-default-model", "config": {"provider": "gw", "model": "deepseek-v4-flash"}},
    ]
    write_rules(home / "cordis.patch.yml", [*rows, UNTITLED])


def doctor(status):
    return {each["check"]: each for each in map(json.loads, cli("doctor", "--json", status=status).stdout.splitlines())}


@pytest.mark.parametrize("api", ["openai-completions", "openai-responses", "anthropic-messages"])
def test_run_meters_and_gates_another_provider_and_its_key_goes_only_there(standin, gateway, dsh_home, workspace, api):
    use_gateway(dsh_home, gateway, api)
    gateway.script.append(call("bash", command="seq 5000", description="Count"))
    done = cli("run", "--upstream", standin.url, "--rules", "lean", "--", *HEADLESS, cwd=workspace)
    rows = records("log", "--all")
    assert done.stdout.strip() == "done"
    assert "gw at list price" in done.stderr
    assert "did not come through" not in done.stderr
    assert [(row["provider"], row["step"], row["status"]) for row in rows] == [("gw", 1, "ok"), ("gw", 2, "ok")]
    assert rows[0]["session"].startswith("session-")
    assert rows[1]["sent_tokens"] == pytest.approx(gateway.seen[1].tokens, rel=0.002)
    assert "dsh-budget" in gateway.seen[1].results[0]
    assert "sk-gateway" in str(gateway.seen[0].headers)
    assert "dsh-budget" not in str(gateway.seen[0].headers)
    assert not standin.seen


def test_doctor_finds_a_bypass_and_after_connect_a_limit_holds_there(serve, gateway, dsh_home, workspace):
    use_gateway(dsh_home, gateway)
    proxy = serve(deny(perDayCost=0.00001))
    subprocess.run(HEADLESS, cwd=workspace, capture_output=True, check=True)
    found = doctor(1)
    assert (found["provider"]["status"], "default model is on gw" in found["provider"]["detail"]) == ("fail", True)
    assert "1 call to gw" in found["bypass"]["detail"]
    assert "billed: false" in cli("connect", "--port", proxy.port).stdout
    denied = subprocess.run(HEADLESS, cwd=workspace, capture_output=True, text=True)
    assert "perDayCost" in denied.stderr
    assert len(gateway.seen) == 1
    assert {doctor(0)[check]["status"] for check in ("provider", "bypass")} == {"ok"}
    proxy.stop()
    found = doctor(1)
    assert f"serve --port {proxy.port}" in found["proxy"]["fix"]
    assert "`dsh-budget connect" not in found["chat"]["fix"]


def test_run_names_a_provider_that_a_script_reached_without_it(standin, gateway, dsh_home, workspace):
    use_gateway(dsh_home, gateway)
    done = cli("run", "--upstream", standin.url, "--", "sh", "-c", '"$0" "$@"', *HEADLESS, cwd=workspace)
    assert "1 call to gw that did not come through" in done.stderr


def test_a_request_cannot_choose_where_it_goes(serve, standin, gateway):
    proxy = serve()
    for name in ("0" * 32, f"127.0.0.1:{gateway.port}", "..%2Fledger.db"):
        assert proxy.post(f"/_to/{name}/v1/messages", Talk().raw()).status == 409
    assert standin.seen == gateway.seen == []


def test_connect_leaves_a_gateway_to_the_plugin_and_its_key_never_reaches_the_upstream(
    serve, standin, gateway, dsh_home, workspace, monkeypatch
):
    config = {"baseURL": gateway.url, "apiKeyEnv": "GATEWAY_KEY", "maxTokens": 777}
    (profile := dsh_home / "profiles/headless").mkdir(parents=True)
    write_rules(profile / "cordis.patch.yml", [{"id": "llm-deepseek", "config": config}, UNTITLED])
    monkeypatch.setenv("DEEPSEEK_SEARCH_BASE_URL", f"{gateway.url}/v1")
    proxy = serve()
    cli("connect", "--port", proxy.port)
    assert "llm-deepseek" not in (dsh_home / "cordis.patch.yml").read_text()
    gateway.script.append(call("web_search", queries=["x"]))
    done = cli("run", "--", *HEADLESS, cwd=workspace)
    assert "already running" in done.stderr
    assert [(row["kind"], row["provider"]) for row in logged(3)] == [
        (kind, "127.0.0.1") for kind in ("step", "search", "step")
    ]
    assert (gateway.steps[0].body["max_tokens"], standin.steps) == (777, [])


def test_a_bundles_keys_survive_connect(dsh_home, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_BASE_URL")
    profile = dsh_home / "profiles/web"
    (bundle := profile / "node_modules/@acme/tuning").mkdir(parents=True)
    (profile / "package.json").write_text(json.dumps({"dsh": {"profile": {"bundles": ["dsh-base", "@acme/tuning"]}}}))
    (bundle / "package.json").write_text(json.dumps({"dsh": {"bundle": {"patch": "./own.yml"}}}))
    write_rules(bundle / "own.yml", [{"id": "llm-deepseek", "config": {"maxTokens": 77}}])
    cli("connect")
    chat = yaml.safe_load((dsh_home / "cordis.patch.yml").read_text())[0]
    assert chat["config"] == {"baseURL": "http://127.0.0.1:8787", "maxTokens": 77}


def test_connect_leaves_the_address_of_a_signed_in_users_search(dsh_home, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_SEARCH_BASE_URL")
    (dsh_home / ".credentials.yaml").write_text("records: {deepseek-account-platform/default: {}}")
    cli("connect")
    assert "web-search" not in (dsh_home / "cordis.patch.yml").read_text()


def test_a_review_call_counts_to_the_session_whose_call_it_judges(serve, standin):
    proxy, talks = serve(), [Talk(), Talk()]
    for talk in talks:
        standin.script.append(Say("", [("bash", {"command": f"rm {talk.session}", "description": "Tidy"})]))
        proxy.send(talk)
    action = {"name": "bash", "arguments": {"description": "Tidy", "command": f"rm {talks[0].session}"}}
    review = Talk(session="", tools=[])
    review.messages, review.headers = [], {"user-agent": "deepseek-harness/0.4.0"}
    for _ in range(2):
        proxy.send(review.fork("").user(f"ENVIRONMENT\n\n{{}}\n\nPENDING_ACTION\n\n{json.dumps(action)}"))
    assert [(row["session"], row["kind"]) for row in logged(4)[2:]] == [(talks[0].session, "other")] * 2
    proxy.stop()
    assert proxy.output.count("DSH 0.4.0 is newer") == 1


@pytest.mark.parametrize(
    ("environment", "file", "port"),
    [
        ({"ALL_PROXY": "http://all.test:2", "HTTP_PROXY": "http://plain.test:3"}, "", 2),
        ({"HTTP_PROXY": "plain.test:3"}, "", 3),
        ({"HTTPS_PROXY": "socks5://socks.test:4"}, "", None),
        ({}, "\ufeffHTTPS_PROXY='http://file.test:5'\r\n", 5),
        ({"https_proxy": "http://own.test:6"}, "HTTPS_PROXY=http://file.test:5", 6),
    ],
)
def test_the_company_proxy_is_the_one_that_dsh_would_take(dsh_home, monkeypatch, environment, file, port):
    monkeypatch.setattr(os, "environ", dict(os.environ) | environment)
    (dsh_home / ".env").write_text(file, "utf-8")
    adopt_proxy_variables()
    assert getattr(Upstream.parse("https://gateway.test").via, "port", None) == port


def test_a_busy_udp_port_does_not_stop_serve(serve, standin):
    with socket.socket(type=socket.SOCK_DGRAM) as busy:
        busy.bind(("127.0.0.1", 0))
        port = busy.getsockname()[1]
        assert serve("observe", f"https://127.0.0.1:{standin.port}", "--port", port).port == port


def test_deepseeks_own_address_is_caught_and_the_plugin_changes_no_request(standin, dsh_home, workspace, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", standin.url)  # whatever escapes stays on loopback, and fails
    web = {"id": "web", "config": {"searchProvider": "deepseek-search-api", "fetchProvider": "http"}}
    write_rules(dsh_home / "cordis.patch.yml", [web, UNTITLED])
    subprocess.run(HEADLESS, cwd=workspace, capture_output=True, check=True)
    standin.script.append(call("web_search", queries=["x"]))
    cli("run", "--upstream", standin.url, "--", *HEADLESS, cwd=workspace)
    direct, proxied, search, _ = standin.seen
    assert (direct.prompt, set(direct.headers)) == (proxied.prompt, set(proxied.headers))
    assert search.path == "/v1/tools/search"
    assert [row["kind"] for row in records("log")] == ["step", "search", "step"]
