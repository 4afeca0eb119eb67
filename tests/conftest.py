import os
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.harness import KEY, ROOT, Bench, Proxy, write_rules
from tests.standin import StandIn

DATA = Path(os.environ.get("DSH_BUDGET_TEST_DATA", ROOT.parent / "shared" / "data"))

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Throwaway homes, a dummy key, telemetry off, and none of the developer's own settings."""
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or (
            name.startswith(("DEEPSEEK_", "DSH_")) and not name.startswith("DSH_BUDGET_TEST")
        ):
            monkeypatch.delenv(name)
    monkeypatch.delenv("NODE_EXTRA_CA_CERTS", raising=False)
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)  # where the developer's own service is
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or each command compiles all that it imports
    (tmp_path / "user").mkdir()
    values = {
        "DSH_BUDGET_HOME": tmp_path / "state", "DSH_HOME": tmp_path / "dsh", "HOME": tmp_path / "user",
        "DEEPSEEK_API_KEY": KEY, "DSH_TELEMETRY_MODE": "DISABLED", "DSH_PERMISSION_MODE": "danger-full-access",
    }  # fmt: skip
    for name, value in values.items():
        monkeypatch.setenv(name, str(value))
    return tmp_path / "state"


@pytest.fixture
def standin(monkeypatch):
    server = StandIn()
    monkeypatch.setenv("DSH_TELEMETRY_OTLP_URL", server.url)
    yield server
    server.close()


@pytest.fixture
def launch(tmp_path):
    started = []

    def start(*arguments, **options):
        started.append(Proxy(tmp_path, *arguments, **options))
        return started[-1]

    yield start
    for proxy in started:
        proxy.stop(kill=True)
        assert "Traceback" not in proxy.output


@pytest.fixture
def serve(launch, standin, tmp_path):
    def start(rules="observe", upstream=None, *arguments, **options):
        source = rules if isinstance(rules, str | Path) else write_rules(tmp_path / "rules.yml", rules)
        return launch("--upstream", upstream or standin.url, "--rules", source, *arguments, **options)

    return start


@pytest.fixture
def bench(home):
    made = []

    def make(rules="lean"):
        made.append(Bench(home, rules))
        return made[-1]

    yield make
    for each in made:
        each.store.close()


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("the public recordings are not here; set DSH_BUDGET_TEST_DATA to their folder")
    return DATA


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "项目 one"
    folder.mkdir()
    return folder


@pytest.fixture
def dsh(tmp_path, workspace, standin):
    """Starts the real DSH, pointed at a base URL."""
    from deepseek_harness import DeepSeekHarness

    started = []

    def start(url, patch=None, model="deepseek-flash", **options):
        patches = (str(write_rules(tmp_path / "extra.patch.yml", patch)),) if patch else ()
        environment = {"DEEPSEEK_SEARCH_BASE_URL": f"{url}/v1"}
        started.append(
            DeepSeekHarness(
                dsh_home=os.environ["DSH_HOME"],
                cwd=str(workspace),
                model=model,
                base_url=url,
                api_key=KEY,
                env=environment,
                patches=patches,
                **options,
            )
        )
        return started[-1]

    yield start
    for each in started:
        each.close()


@pytest.fixture
def clock(tmp_path, monkeypatch):
    def set_to(moment):
        (tmp_path / "next").write_text(moment)
        (tmp_path / "next").replace(tmp_path / "clock")

    monkeypatch.setenv("TEST_CLOCK", str(tmp_path / "clock"))
    set_to("2027-03-09T10:00+08:00")  # a Tuesday, at peak
    return set_to


@pytest.fixture
def zone(monkeypatch):
    yield lambda name: (monkeypatch.setenv("TZ", name), time.tzset())
    monkeypatch.undo()
    time.tzset()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI everything is installed, so a skip is a test that silently stopped running. Only the data may be absent."""
    report = yield
    is_excused = "data" in item.fixturenames and not DATA.is_dir()
    if report.skipped and os.environ.get("DSH_BUDGET_TEST_NO_SKIPS") and not is_excused:
        report.outcome = "failed"
    return report
