"""The page in headless Chromium, and its API."""

import re
import shutil

import pytest

from tests.harness import COMMAND, records
from tests.standin import Say
from tests.talk import TOOLS, Talk, output

HOSTILE = "<img src=x onerror=window.hacked=1>"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("the page tests need Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def visit(browser):
    contexts, problems = [], []

    def open_page(proxy, place="", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url.startswith(proxy.url) or problems.append(request.url))
        page.goto(f"{proxy.url}/context/#{place}")
        page.wait_for_selector("main[data-view]")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems


def test_a_change_applies_at_once_survives_a_restart_and_outranks_the_file(serve):
    proxy = serve(rules := {"budget": {"perSession": 900_000}})
    assert (
        proxy.api("budget", {"perSession": 10, "mode": "deny"}).status
        == proxy.api("overflow", {"warnThreshold": 0.5}).status
        == 200
    )
    assert proxy.send(Talk()).status == 400
    for bad, named in (
        ({"perTurn": 5, "mode": "x"}, "mode"),
        ({"perTurn": -1}, "perTurn"),
        ({"perTurm": None}, "perTurn"),
        ({"alertThreshold": 0.4}, "alertThreshold"),
        ({"perTurn": [1]}, "perTurn"),
        ([], "object"),
    ):
        got = proxy.api("budget", bad)
        assert got.status == 400
        assert named in got.json()["error"]
    proxy.stop()
    proxy = serve(rules)
    budget = proxy.api("budget").json()
    assert (budget["perTurn"], budget["perSession"], budget["warnThreshold"]) == (0, 10, 0.5)
    assert proxy.send(Talk()).status == 400
    assert {"key": "perSession", "value": 10, "source": "override", "rules_value": 900_000} in budget["settings"]
    assert proxy.api("budget", {"perSession": None}).json()["perSession"] == 900_000
    assert proxy.send(Talk()).status == 200


def test_the_api_gives_the_same_figures_as_the_cli(serve):
    proxy, talk = serve("lean"), Talk()
    proxy.send(talk)
    proxy.send(talk.bash(output(900)))
    sessions = proxy.api("sessions").json()
    assert sessions["sessions"] == records("sessions")
    assert sessions["today"]["cost"] == pytest.approx(sessions["sessions"][0]["cost"])
    assert proxy.api("session").json()["rows"][::-1] == records("log")
    assert proxy.api("tools").json()["tools"] == records("tools")
    assert all(proxy.api(name).json() == records(name) for name in ("ab", "sweep", "skills"))
    assert [proxy.api("audit").json()] == records("audit")


def test_a_slow_query_does_not_stall_a_stream(serve, standin, tmp_path):
    stuck = (
        "import time, dsh_budget.web.views as views; views.VIEWS['tools'] = lambda _: time.sleep(600); import "
        "dsh_budget.cli as cli; cli.main()"
    )
    proxy = serve(command=[COMMAND[0], "-c", stuck, "serve", "--port", "0"])
    waiting = [proxy.open("GET", "/context/api/tools") for _ in range(8)]
    standin.script.append(Say("word " * 500))
    assert proxy.send(Talk()).content == standin.seen[0].response
    for connection in waiting:
        connection.close()


def test_the_empty_state_gives_way_to_traffic_and_traffic_stays_text(serve, standin, visit):
    proxy = serve("lean")
    page = visit(proxy)
    assert f"dsh-budget connect --port {proxy.port}" in page.inner_text("main")
    talk = Talk(session=HOSTILE, cwd=HOSTILE, tools=TOOLS).user(
        f"<system-reminder>\n<available_skills>\n- `{HOSTILE}`: x\n</available_skills>"
    )
    proxy.send(talk)
    proxy.send(talk.read(HOSTILE, ["a"]))
    page.click("td a")
    page.click("button:text-is('1.2')")
    assert HOSTILE in page.inner_text("dialog section")
    assert HOSTILE in page.inner_text("main h1")
    page.keyboard.press("Escape")
    page.click("text=Tools and skills")
    page.wait_for_selector("main[data-view=tools]")
    assert HOSTILE in page.inner_text("main")
    assert page.evaluate("window.hacked") is None
    assert not page.locator("main img").count()


def test_the_room_bar_changes_at_each_level(serve, visit):
    proxy = serve({"models": {"deepseek-flash": {"window": 331_536}}})
    levels = []
    for lines in (100, 700, 765, 900):
        proxy.send(talk := Talk(ask=output(lines)))
        levels.append(visit(proxy, f"session/{talk.session}").get_attribute("[role=meter]", "data-level"))
    assert levels == ["ok", "warn", "alert", "critical"]


def test_the_budget_form_works_by_keyboard_and_names_a_bad_value(serve, visit):
    proxy = serve()
    page = visit(proxy, "budget")
    page.get_by_label("Tokens per turn").fill("lots")
    page.keyboard.press("Enter")
    page.wait_for_selector("[role=alert]:has-text('perTurn')")
    page.get_by_label("Tokens per turn").fill("200k")
    page.keyboard.press("Enter")
    page.wait_for_selector("text=Set here; the rules say 0.")
    assert [each["key"] for each in proxy.api("budget").json()["settings"] if each["source"] == "override"] == [
        "perTurn"
    ]
    assert page.evaluate("document.activeElement.name") == "perTurn"


def test_it_polls_only_while_visible(serve, browser):
    proxy, page, asked = serve(), browser.new_page(), []
    page.clock.install()
    page.goto(f"{proxy.url}/context/")
    page.wait_for_selector("main[data-view]")
    page.evaluate(
        "Object.defineProperty(document, 'hidden', {value: true, configurable: true}); calls = 0; fetch = "
        "() => new Promise(() => calls++); 0"
    )
    for hidden in (True, False):
        page.evaluate("hidden => Object.defineProperty(document, 'hidden', {value: hidden}) && 0", hidden)
        page.clock.run_for(10_000)
        asked.append(page.evaluate("calls"))
    page.close()
    assert asked[0] == 0 < asked[1]


def test_the_demo_fills_every_view_in_a_narrow_dark_chinese_panel(launch, visit, home):
    demo = launch(command=[*COMMAND, "demo"])
    page = visit(demo, viewport={"width": 340, "height": 700}, locale="zh-CN", color_scheme="dark")
    assert "模拟数据" in page.inner_text("#notices")
    assert page.get_attribute("html", "data-theme") == "dark"
    page.locator("td a").first.press("Enter")
    page.wait_for_selector(".chart canvas")
    page.locator("tr:has(.tag.bad) button").press("Enter")
    assert "DSH 改动了提示词，位置：系统提示词" in page.inner_text("dialog section")
    for view in ("tools", "ab", "budget", "sessions"):
        page.evaluate("view => location.hash = view", view)
        page.wait_for_selector(f"main[data-view={view}] td")
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
        assert not any(
            re.search("[a-z]{3} [a-z]{3}", text) for text in page.locator("h2, th, label, nav a").all_inner_texts()
        )
    assert demo.send(Talk()).status == 403
    assert not home.exists()
