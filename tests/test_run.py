"""`run`, `run --intercept`, and company networks."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import zstandard

from dsh_budget.config.addresses import Upstream
from tests.harness import BIN, COMMAND, assert_only_grows, cli, records, write_rules
from tests.network import Authority, CompanyProxy, Http2Server
from tests.standin import Say, StandIn, call
from tests.talk import Talk

pytestmark = pytest.mark.slow

SHOW_ENVIRONMENT = [sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))"]
POST = """
import os, sys, urllib.request as web
for name, path in (("DEEPSEEK_BASE_URL", "/v1/messages"), ("DEEPSEEK_SEARCH_BASE_URL", "/messages")):
    web.urlopen(web.Request(os.environ[name] + path, sys.argv[1].encode(), {"x-deepseek-harness-session-id": str(os.getpid())})).read()
print("the child's own output")
"""
HEADLESS = [BIN / "dsh", "--profile", "headless", "Say hello."]


def posting():
    return [sys.executable, "-c", POST, Talk().raw().decode()]


def save_base_url(url):
    (home := Path(os.environ["DSH_HOME"])).mkdir(exist_ok=True)
    return write_rules(home / "cordis.patch.yml", [{"id": "llm-deepseek", "config": {"baseURL": url}}])


@pytest.fixture
def closing():
    opened = []
    yield lambda server: opened.append(server) or server
    for server in opened:
        server.close()


def test_run_meters_the_real_dsh_and_leaves_nothing_behind(standin, workspace, home):
    standin.script.append(call("web_search", queries=["x"]))
    done = cli("run", "--upstream", standin.url, "--rules", "lean", "--", *HEADLESS, cwd=workspace)
    assert done.stdout.strip() == "done"
    assert "/context/" in done.stderr
    assert "2 steps" in done.stderr
    assert "saved" in done.stderr
    assert len(records("log")) == len(standin.seen) == 4
    assert {file.name for file in home.iterdir()} == {"ledger.db", "decisions.db", "standby.json"}
    assert not Path(os.environ["DSH_HOME"], "cordis.patch.yml").exists()


def test_the_exit_status_and_signals_pass_through(standin):
    run = ["run", "--upstream", standin.url, "--", sys.executable, "-c"]
    assert "no traffic came" in cli(*run, "exit(7)", status=7).stderr
    assert "no such program" in cli(*run[:4], "no-such-dsh", status=127).stderr
    assert "Permission denied" in cli(*run[:4], __file__, status=126).stderr
    waiting = (
        "import signal, time; signal.signal(signal.SIGINT, lambda *_: exit(42)); print(flush=True); time.sleep(60)"
    )
    for number, status in ((signal.SIGINT, 42), (signal.SIGTERM, 143)):
        with subprocess.Popen(
            [*COMMAND, *run, waiting], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True
        ) as wrapper:
            wrapper.stdout.readline()
            wrapper.send_signal(number)
            assert wrapper.wait(30) == status


def test_dsh_works_unchanged_after_the_wrapper_is_killed(standin, workspace):
    script = "import os, signal; os.kill(os.getppid(), signal.SIGKILL)"
    cli("run", "--upstream", standin.url, "--", sys.executable, "-c", script, status=-9)
    direct = os.environ | {"DEEPSEEK_BASE_URL": standin.url, "DEEPSEEK_SEARCH_BASE_URL": standin.url}
    assert not Path(os.environ["DSH_HOME"]).exists()
    assert subprocess.run(HEADLESS, env=direct, cwd=workspace, capture_output=True).stdout.strip() == b"done"


def test_the_users_own_base_urls_become_upstreams_and_runs_share_a_ledger(standin, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_BASE_URL", f"{standin.url}/chat")
    monkeypatch.setenv("DEEPSEEK_SEARCH_BASE_URL", f"{standin.url}/search/v1")
    runs = [
        subprocess.Popen([*COMMAND, "run", "--", *posting()], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        for _ in range(3)
    ]
    for run in runs:
        output, summary = run.communicate()
        assert output == "the child's own output\n"
        assert "2 steps" in summary
        assert "warning" not in summary
    assert (
        sorted(seen.path for seen in standin.seen if seen.dialect)
        == ["/chat/v1/messages"] * 3 + ["/search/v1/messages"] * 3
    )
    assert len(records("log", "--all")) == 6


def test_a_running_proxy_is_reused_not_chained(serve, monkeypatch, tmp_path):
    monkeypatch.setenv("DEEPSEEK_BASE_URL", serve().url)
    assert "already running" in cli("run", "--rules", "lean", "--", *posting()).stderr
    assert [row["rules"] for row in records("log")] == ["lean"] * 2
    assert (
        "cannot apply"
        in cli(
            "run", "--rules", write_rules(tmp_path / "b.yml", {"currency": "CNY"}), "--", *posting(), status=1
        ).stderr
    )


def test_a_saved_base_url_is_metered_and_still_gets_its_calls(standin, workspace, closing):
    save_base_url((other := closing(StandIn())).url)
    done = cli("run", "--upstream", standin.url, "--", *HEADLESS, cwd=workspace)
    assert len(records("log")) == sum(bool(seen.dialect) for seen in other.seen) == 2
    assert not standin.seen
    assert "warning" not in done.stderr


def test_a_saved_base_url_that_a_script_takes_round_us_is_named(standin, closing):
    patch = save_base_url(closing(StandIn()).url)
    assert str(patch) in cli("run", "--upstream", standin.url, "--", *SHOW_ENVIRONMENT).stderr


def test_plain_run_does_not_break_an_account_sign_in(standin):
    (home := Path(os.environ["DSH_HOME"])).mkdir()
    (home / ".credentials.yaml").write_text(
        "version: 1\nrecords:\n  deepseek-account-platform/default: {kind: grant, payload: {}}\n"
    )
    done = cli("run", "--upstream", standin.url, "--", *SHOW_ENVIRONMENT)
    assert "DEEPSEEK_BASE_URL" not in json.loads(done.stdout)
    assert "Use --intercept" in done.stderr


def test_intercept_catches_the_real_dsh_at_a_saved_https_address(standin, workspace, home):
    save_base_url("https://api.deepseek.test/anthropic")
    command = ["env", f"DEEPSEEK_SEARCH_BASE_URL={standin.url}", *HEADLESS]
    done = cli("run", "--intercept", "--upstream", standin.url, "--rules", "lean", "--", *command, cwd=workspace)
    assert done.stdout.strip() == "done"
    assert standin.steps[0].path == "/v1/messages"
    assert "load_tools" in standin.steps[0].tools
    assert len(records("log")) == 2
    assert not list(home.glob("ca-*"))
    assert not list(Path.home().glob(".mitmproxy"))


NODE_CLIENT = """
const [http, http2, tls] = ["http", "http2", "tls"].map(require), proxy = new URL(process.env.HTTPS_PROXY);
const secure = (host, ALPNProtocols) => new Promise((done) => http.request({host: proxy.hostname, port: proxy.port, method: "CONNECT", path: host + ":443"})
  .on("connect", (_, socket) => { const link = tls.connect({socket, servername: host, ALPNProtocols}, () => done(link)); }).end());
(async () => {
  const other = await secure("other.test"), ours = await secure("api.deepseek.test", ["h2"]);
  console.log(other.getPeerCertificate().issuer.CN, ours.getPeerCertificate().issuer.CN, ours.alpnProtocol);
  const session = http2.connect("https://api.deepseek.test", {createConnection: () => ours});
  for (const _ of [1, 2]) for await (const _ of session.request({":method": "POST", ":path": "/v1/messages"}).end(process.argv[1]));
  process.exit();
})();
"""


def test_intercept_decrypts_one_host_speaks_http2_and_goes_through_the_company_proxy(
    standin, tmp_path, closing, monkeypatch
):
    if not (node := shutil.which("node")):
        pytest.skip("this test's HTTP/2 client needs Node.js")
    authority = Authority(tmp_path, "Company")
    api, other = (
        closing(Http2Server(authority.server("api.deepseek.test"), standin)),
        closing(StandIn(authority.server("other.test"))),
    )
    company = closing(CompanyProxy({"api.deepseek.test": api.port, "other.test": other.port}))
    for name, value in {
        "HTTPS_PROXY": company.url,
        "DEEPSEEK_BASE_URL": "https://api.deepseek.test",
        "NODE_EXTRA_CA_CERTS": authority.file,
    }.items():
        monkeypatch.setenv(name, str(value))
    done = cli("run", "--intercept", "--rules", "lean", "--", node, "-e", NODE_CLIENT, Talk().raw().decode())
    assert done.stdout.split() == ["Company", "mitmproxy", "h2"]
    assert set(company.hosts) == {
        "api.deepseek.test",
        "other.test",
    }
    assert (
        [(row["status"], row["usage"]["output"]) for row in records("log", "--all")]
        == [("ok", seen.output) for seen in standin.seen]
        != []
    )


def test_an_extra_ca_is_added_to_the_roots_and_verification_stays_on(serve, tmp_path, closing, monkeypatch):
    default, extra, stranger = (Authority(tmp_path, name) for name in ("Default", "Extra", "Stranger"))
    monkeypatch.setenv("SSL_CERT_FILE", str(default.file))
    for authority, status in ((default, 200), (extra, 200), (stranger, 502)):
        got = serve("observe", closing(StandIn(authority.server("127.0.0.1"))).url, "--ca", extra.file).send(Talk())
        assert got.status == status
    assert "--ca" in got.json()["error"]["message"]


def test_outgoing_calls_honour_https_proxy_and_no_proxy(serve, tmp_path, closing, monkeypatch):
    authority = Authority(tmp_path, "Company")
    gateway = closing(StandIn(authority.server("gateway.test")))
    company = closing(CompanyProxy({"gateway.test": gateway.port}))
    monkeypatch.setenv("HTTPS_PROXY", company.url.replace("//", "//me:p%40ss@"))
    proxy = serve("observe", "https://gateway.test/ds", "--ca", authority.file)
    assert [proxy.send(Talk()).status for _ in range(2)] == [200, 200]
    assert gateway.seen[0].path == "/ds/v1/messages"
    assert company.credentials[0] == "Basic bWU6cEBzcw=="
    assert "proxy-authorization" not in gateway.seen[0].headers
    assert "p%40ss" not in proxy.output
    monkeypatch.setenv("NO_PROXY", "example.test, .gateway.test")
    assert Upstream.parse("https://api.gateway.test").via is None
    assert Upstream.parse("https://elsewhere.test").via


def test_an_upstream_that_a_connected_proxy_would_ignore_is_refused(serve, standin):
    save_base_url(serve().url)
    assert "cannot apply" in cli("run", "--upstream", f"{standin.url}/other", "--", *posting(), status=1).stderr


@pytest.mark.parametrize("connected", [False, True])
def test_load_tools_is_no_unknown_tool_to_the_user_and_costs_no_tokens(standin, serve, workspace, connected):
    command = ["run", "--upstream", standin.url, "--rules", "lean", "--", *HEADLESS]
    if connected:
        cli("connect", "--port", serve("lean").port)
    standin.script.append(Say("", [("load_tools", {"names": ["workflow"]})] * 2))
    assert cli(*command, cwd=workspace).stdout.strip() == "done"
    (log,) = Path(os.environ["DSH_HOME"]).glob("sessions/*/*/*.zstd")
    events = zstandard.ZstdDecompressor().stream_reader(log.read_bytes(), read_across_frames=True).read().decode()
    assert events.count("dsh-budget gives the model") >= 2
    assert "unknown tool" not in events
    assert '"name":"load_tools","description"' not in events
    assert standin.steps[1].results == ["Ready to call: workflow."] * 2
    assert_only_grows(standin.steps)
