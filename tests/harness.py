"""Ways to run the product: as the installed command, and its engine alone, in this process."""

import http.client
import json
import os
import re
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import yaml

from dsh_budget.config.watching import WatchedRules
from dsh_budget.engine.attempt import Answer, Incoming, Outcome
from dsh_budget.engine.engine import Engine
from dsh_budget.store.sqlite.store import SqliteStore
from dsh_budget.wire.endpoints import CHAT, MESSAGES, RESPONSES
from tests import oracle
from tests.standin import PrefixCache, Seen

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
COMMAND = [sys.executable, "-m", "dsh_budget"]
CLOCKED = (sys.executable, str(ROOT / "tests/clock.py"))  # with the `clock` fixture
KEY = "sk-dummy-0123456789"
DIALECTS = {"messages": MESSAGES, "chat": CHAT}


def cli(*arguments, status=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, encoding="utf-8", timeout=120, **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def records(*arguments):
    return [json.loads(line) for line in cli(*arguments, "--json").stdout.splitlines()]


def eventually(condition):
    for _ in range(1500):
        if found := condition():
            return found
        time.sleep(0.02)
    raise AssertionError("it never happened")


def logged(count):
    """Every row, once there are this many. A row is written just after its reply has passed."""
    return eventually(lambda: rows if len(rows := records("log", "--all")) >= count else None)


def deny(**limits):
    return {"budget": limits | {"mode": "deny"}}


def write_rules(path, rules):
    draft = path.with_suffix(".new")
    draft.write_text(yaml.safe_dump(rules), "utf-8")
    draft.replace(path)
    return path


def pointer_file(text):
    """The first file that one of our pointers names."""
    return Path(re.search(r"(?:is in\n|read it in )(.*?ctx-[0-9a-f]{16}(?:\.wrapped)?\.txt)", text)[1])


@dataclass
class Got:
    status: int
    headers: dict
    content: bytes

    def json(self):
        return json.loads(self.content)


class Proxy:
    """`dsh-budget serve` in a process of its own."""

    def __init__(
        self,
        folder,
        *arguments,
        command=(*COMMAND, "serve", "--port", "0"),
        ready=r"http://127\.0\.0\.1:(\d+)",
        **options,
    ):
        self._log = folder / f"proxy-{time.time_ns()}.txt"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen([*command, *map(str, arguments)], stdout=log, stderr=log, **options)
        eventually(lambda: re.search(ready, self.output) or self.process.poll() is not None)
        assert self.process.poll() is None, self.output
        self.port = int(re.search(ready, self.output)[1])
        self.url = f"http://127.0.0.1:{self.port}"

    @property
    def output(self):
        return self._log.read_text("utf-8", "replace")

    @property
    def token(self):
        return eventually(lambda: re.search(r"token=(\S+)\s", self.output))[1]

    def stop(self, kill=False):
        (self.process.kill if kill else self.process.terminate)()
        self.process.wait(30)

    def open(self, method, path, content=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(method, path, content, headers or {})
        return connection

    def request(self, method, path, content=None, headers=None):
        with closing(self.open(method, path, content, headers)) as connection:
            response = connection.getresponse()
            return Got(response.status, {key.lower(): value for key, value in response.getheaders()}, response.read())

    def headers_for(self, talk):
        session = {"x-deepseek-harness-session-id": talk.session} if talk.session else {}
        return {"content-type": "application/json", "x-api-key": KEY} | session | talk.headers

    def send(self, talk, prefix="", raw=None):
        return self.request("POST", prefix + talk.path, raw or talk.raw(), self.headers_for(talk))

    def post(self, path, body, session=None, **headers):
        headers |= {"x-deepseek-harness-session-id": session} if session else {}
        return self.request("POST", path, body if isinstance(body, bytes) else json.dumps(body), headers)

    def start(self, talk):
        return self.open("POST", talk.path, talk.raw(), self.headers_for(talk))

    def api(self, name, form=None):
        return self.request(
            "GET" if form is None else "POST", f"/context/api/{name}", None if form is None else json.dumps(form)
        )


class Bench:
    """The engine over a real store, without sockets. The oracle validates, and the stand-in's cache bills."""

    def __init__(self, home, rules="lean"):
        self.home = home
        self.rules_file = home.parent / f"{home.name}-rules.yml"
        self.answer = None  # to the last request, if the engine gave it
        self.row = None
        self._cache = PrefixCache()
        self.edit(rules)
        self._start()

    def _start(self):
        self.rules = WatchedRules(str(self.rules_file))
        self.store = SqliteStore(self.home, for_proxy=True)
        self.ledger = self.store.ledger
        self.engine = Engine(self.store, self.rules.current)

    def edit(self, rules):
        write_rules(self.rules_file, {"extends": rules} if isinstance(rules, str) else rules)
        os.utime(self.rules_file, ns=(time.time_ns(), time.time_ns()))

    def restart(self):
        self.store.close()
        self._start()

    def begin(self, talk, **given):
        headers = {"x-deepseek-harness-session-id": talk.session} | talk.headers
        return self.engine.begin(
            Incoming((DIALECTS | {"responses": RESPONSES})[talk.dialect], talk.raw(), headers, **given)
        )

    def send(self, talk, usage=None, calls=(), hit_rate=None, **given):
        """What was forwarded, or None if the engine answered. `usage` is uncached, cached and output tokens."""
        forward = self.begin(talk, **given)
        if isinstance(forward, Answer):
            self.answer = forward
            self.row = self.ledger.row(self.ledger.last_id())
            return None
        raw = forward.content or talk.raw()
        seen = Seen(talk.path, {}, raw, talk.dialect, json.loads(raw), oracle.rendered(talk.dialect, raw))
        self._cache.serve(seen)
        if hit_rate is not None:
            seen.cached = round(seen.tokens * hit_rate)
        reply = _reply(talk.dialect, usage or (seen.tokens - seen.cached, seen.cached, 20), calls)
        self.row = self.engine.finish(forward.ticket, Outcome(200, json.dumps(reply).encode(), answered=True))
        return seen

    def fail(self, talk, status=429):
        self.row = self.engine.finish(self.begin(talk).ticket, Outcome(status, answered=True))

    def alerts(self, kind):
        return [str(alert.text) for alert in self.ledger.alerts() if alert.kind == kind]


def _reply(dialect, usage, calls):
    fresh, cached, out = usage
    if dialect == "chat":
        return {"usage": {"prompt_tokens": fresh + cached, "prompt_cache_hit_tokens": cached, "completion_tokens": out}}
    if dialect == "responses":
        details = {"input_tokens_details": {"cached_tokens": cached}}
        return {"usage": {"input_tokens": fresh + cached, "output_tokens": out} | details}
    return {
        "usage": {"input_tokens": fresh, "cache_read_input_tokens": cached, "output_tokens": out},
        "content": [{"type": "tool_use", "name": name, "input": given} for name, given in calls],
    }


def assert_only_grows(requests):
    assert len(requests) > 1
    for earlier, later in pairwise(requests):
        assert later.prompt.startswith(earlier.prompt)
