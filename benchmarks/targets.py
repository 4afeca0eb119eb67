"""The proxies under test, each on loopback with a dummy key, a throwaway home and telemetry off. Linux only."""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

KEY = "sk-dummy-benchmark"
BARE = "mitmproxy"
_LITELLM_LOCAL = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


class Target:
    offload_folder = None

    def __init__(self, name, command, folder, environment=None):
        self.name, self.port, self.process, self.connection = name, free_port(), None, None
        self._command = [str(word).replace("{port}", str(self.port)) for word in command]
        self._home = folder / name
        self._home.mkdir()
        self._environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self._home),
            "DSH_BUDGET_HOME": str(self._home / "state"),
        } | (environment or {})

    def start(self):
        """Returns the seconds until it accepts connections."""
        began = time.perf_counter()
        with (self._home / "output.txt").open("ab") as output:
            self.process = subprocess.Popen(self._command, env=self._environment, stdout=output, stderr=output)
        while time.perf_counter() < began + 120 and self.process.poll() is None:
            try:
                self.connection = self.connect()
                return time.perf_counter() - began
            except OSError:
                time.sleep(0.01)
        raise SystemExit(f"{self.name} did not start:\n{(self._home / 'output.txt').read_text()[-2000:]}")

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait(60)

    def connect(self):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        connection.connect()
        return connection

    def post(self, path, body, session="", connection=None):
        """The response, once its headers are in, and when the request began."""
        headers = {"content-type": "application/json", "x-api-key": KEY, "authorization": f"Bearer {KEY}"}
        headers |= {"anthropic-version": "2023-06-01", "x-deepseek-harness-session-id": session}
        connection = connection or self.connection
        for retry in (False, True):
            began = time.perf_counter()
            try:
                connection.request("POST", path, body, headers)
                response = connection.getresponse()
                break
            except (ConnectionError, http.client.BadStatusLine):  # it closed an idle connection
                connection.close()
                if retry:
                    raise
        if response.status != 200:
            raise RuntimeError(f"{self.name}: {response.status} {response.read()[:300]}")
        return response, began

    def step(self, path, body, session, connection=None):
        """Seconds to the first byte of the body, and to its end."""
        response, began = self.post(path, body, session, connection)
        response.read(1)
        first = time.perf_counter() - began
        response.read()
        return first, time.perf_counter() - began

    def megabytes(self):
        return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024


class Upstream(Target):
    def __init__(self, folder):
        root = str(Path(__file__).parents[1])
        super().__init__(
            "direct", [sys.executable, "-m", "benchmarks.upstream", "{port}"], folder, {"PYTHONPATH": root}
        )
        self.url = f"http://127.0.0.1:{self.port}"

    def will_say(self, text, calls=(), repeat=1, pace=0):
        self.step("/_reply", json.dumps({"text": text, "calls": calls, "repeat": repeat, "pace": pace}), "")


def proxies(folder, url, headroom, litellm):
    """`headroom` and `litellm` are their virtual environments; one that is not given is skipped."""
    bare = [
        Path(sys.executable).with_name("mitmdump"),
        "-q",
        "--listen-host",
        "127.0.0.1",
        "-p",
        "{port}",
        "--mode",
        f"reverse:{url}",
    ]
    yield Target(BARE, [*bare, "-s", Path(__file__).with_name("only_stream.py")], folder)
    for pack in ("observe", "lean"):
        rules = folder / f"{pack}-limited.yml"
        rules.write_text(json.dumps({"extends": pack, "budget": {"perDayCost": 100_000, "mode": "deny"}}))
        serve = [sys.executable, "-m", "dsh_budget", "serve", "--port", "{port}", "--upstream", url, "--rules", rules]
        ours = Target(pack, serve, folder)
        ours.offload_folder = folder / pack / "state/offload"
        yield ours
    tokenizers = next(litellm.glob("lib/*/site-packages/litellm/*/tokenizers"), "") if litellm else ""
    if headroom:
        command = [
            headroom / "bin/headroom",
            "proxy",
            "--host",
            "127.0.0.1",
            "--port",
            "{port}",
            "--anthropic-api-url",
            url,
            "--openai-api-url",
            url,
        ]
        command += [
            "--no-telemetry",
            "--no-subscription-tracking",
            "--disable-kompress",
            "--no-rate-limit",
            "--no-cache",
        ]
        tokenizers = tokenizers or next(headroom.glob("lib/*/site-packages/litellm/*/tokenizers"), "")
        offline = {
            "HEADROOM_OFFLINE": "1",
            "HF_HUB_OFFLINE": "1",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "TIKTOKEN_CACHE_DIR": str(tokenizers),
        }
        yield Target("Headroom", command, folder, offline)
    if litellm:
        model = {
            "model_name": "deepseek-flash",
            "litellm_params": {"model": "anthropic/deepseek-flash", "api_base": url, "api_key": KEY},
        }
        (config := folder / "litellm.yml").write_text(
            json.dumps({"model_list": [model], "litellm_settings": {"drop_params": True}})
        )
        offline = {f"LITELLM_LOCAL_{name}": "True" for name in _LITELLM_LOCAL} | {
            "LITELLM_TELEMETRY_DISABLED": "true",
            "HF_HUB_OFFLINE": "1",
        }
        command = [litellm / "bin/litellm", "--host", "127.0.0.1", "--port", "{port}", "--config", config]
        yield Target("LiteLLM", command, folder, offline | {"LITELLM_MASTER_KEY": KEY})
