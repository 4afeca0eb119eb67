"""The page in headless Chromium, with traffic flowing."""

import re
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from dsh_budget.store.posting import Posting
from tests.harness import CLOCKED, COMMAND, ROOT, deny, eventually, logged, write_rules
from tests.standin import Say
from tests.talk import TOOLS, Talk, output, read_result, source

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=window.hacked=1>"
STATIC = ROOT / "addons/dsh_budget/web/static"
# The page polls when it is shown again, so this stands in for waiting.
HURRY = "setInterval(() => document.dispatchEvent(new Event('visibilitychange')), 150)"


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

    def open_page(server, place="", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.add_init_script(HURRY)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url.startswith(server.url) or problems.append(request.url))
        page.goto(f"{server.url}/context/?token={server.token}#{place}")
        page.wait_for_selector("main section")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems


@pytest.fixture
def traffic(serve):
    """Starts a session that makes steps until the test ends."""
    ending = threading.Event()

    def keep_sending(proxy, talk):
        while not ending.wait(0.25):
            proxy.send(talk.bash(f"result {len(talk.messages)}"))

    with ThreadPoolExecutor() as threads:

        def start(proxy):
            proxy.send(talk := Talk())
            threads.submit(keep_sending, proxy, talk)
            return talk

        yield start
        ending.set()


def until_it_changes(page, selector, times=2):
    for _ in range(times):
        shown = page.text_content(selector)
        eventually(lambda shown=shown: page.text_content(selector) != shown)


def setting(proxy, key):
    return next(each for each in proxy.api("budget").json()["settings"] if each["key"] == key)


def test_a_limit_is_saved_as_typed_whatever_arrives_meanwhile(serve, traffic, visit, tmp_path):
    proxy = serve({"budget": {"perDayCost": 2}})
    traffic(proxy)
    page = visit(proxy, "budget")
    field = page.get_by_label("Money per day (USD)")
    page.get_by_label("Warn at").fill("0.5")
    field.select_text()
    until_it_changes(page, "#bar")
    write_rules(tmp_path / "rules.yml", {"budget": {"perDayCost": 3}})
    eventually(lambda: field.input_value() == "3")
    page.keyboard.type("5")
    until_it_changes(page, "#bar")
    page.keyboard.press("Enter")
    page.wait_for_selector("text=Saved.")
    assert setting(proxy, "perDayCost")["value"] == 5
    assert (page.get_by_label("Warn at").input_value(), setting(proxy, "warnThreshold")["value"]) == ("0.5", 0.8)
    assert [key for key in ("perTurn", "mode") if setting(proxy, key)["source"] != "rules"] == []
    page.keyboard.type("1")
    page.wait_for_selector("text=Saved.", state="detached")
    page.click("text=Use that")
    eventually(lambda: field.input_value() == "3")


def test_money_is_read_as_people_type_it(serve, visit):
    proxy = serve()
    page = visit(proxy, "budget")
    field = page.locator("main [name=perDayCost]")
    for typed, value, currency in (("２．５", 2.5, "USD"), ("10元", 10, "CNY"), ("7", 7, "CNY"), ("$2", 2, "USD")):
        field.fill(typed)
        field.press("Enter")
        page.wait_for_selector("text=Saved.")
        assert (setting(proxy, "perDayCost")["value"], setting(proxy, "perDayCost")["currency"]) == (value, currency)
    field.fill("0,500")
    field.press("Enter")
    page.wait_for_selector("[role=alert]:has-text('comma')")
    assert (field.input_value(), setting(proxy, "perDayCost")["value"]) == ("0,500", 2)


def test_new_steps_leave_selection_focus_and_rows_where_they_are(serve, traffic, visit):
    proxy = serve()
    talk = traffic(proxy)
    page = visit(proxy, f"session/{talk.session}")
    link = page.get_by_role("cell").get_by_role("link", name="1.2", exact=True)
    link.focus()
    link.hover()
    page.evaluate("getSelection().selectAllChildren(document.activeElement.closest('tr'))")
    state = "[getSelection().toString(), document.activeElement.href, document.activeElement.matches(':hover')]"
    before = (page.evaluate(state), link.bounding_box()["y"])
    until_it_changes(page, "section:last-child tbody", times=3)
    assert (page.evaluate(state), link.bounding_box()["y"]) == before


def test_sessions_keep_their_order_under_the_pointer_and_can_be_searched_and_sorted(serve, traffic, visit):
    proxy = serve()
    proxy.send(quiet := Talk(session="quiet", cwd="/work/仓库", ask=output(3000)))
    busy = traffic(proxy).session.removeprefix("session-")
    page = visit(proxy, "sessions")
    names = page.locator("td a").all_inner_texts
    eventually(lambda: names() == [busy, "quiet"])
    page.hover("td a")
    proxy.send(Talk(session="later"))
    eventually(lambda: names() == [busy, "quiet", "later"])
    page.click("th >> text=Cost")
    eventually(lambda: names() == [quiet.session, busy, "later"])
    page.get_by_label("Search").fill("仓库")
    eventually(lambda: names() == ["quiet"])
    page.reload()
    eventually(lambda: names() == ["quiet"])


def test_a_step_has_an_address_and_back_returns_to_the_place(serve, traffic, visit):
    proxy = serve({"budget": {"perDayCost": 2}})
    talk = traffic(proxy)
    logged(4)
    page = visit(proxy, f"session/{talk.session}")
    link = page.get_by_role("cell").get_by_role("link", name="1.2", exact=True)
    link.focus()
    place = page.evaluate("scrollY")
    link.dblclick(delay=60)
    page.wait_for_selector("h1:text-is('Step 1.2')")
    until_it_changes(page, "#bar")
    page.click("text=Next")
    page.wait_for_selector("h1:text-is('Step 1.3')")
    step = page.url
    page.go_back()
    page.wait_for_selector("main[data-view=session] table")
    assert page.evaluate("[scrollY, document.activeElement.text]") == [place, "1.2"] != [0, "1.2"]
    page.reload()
    eventually(lambda: page.evaluate("scrollY") == place)
    page.goto(step)
    page.reload()
    page.wait_for_selector("h1:text-is('Step 1.3')")


def test_a_hung_proxy_is_reported_in_sight_and_the_figures_stay(serve, traffic, visit):
    proxy = serve()
    page = visit(proxy, f"session/{traffic(proxy).session}")
    page.mouse.wheel(0, 5000)
    proxy.process.send_signal(signal.SIGSTOP)
    try:
        box = page.wait_for_selector("#unanswered").bounding_box()
        assert 0 <= box["y"] <= page.viewport_size["height"] - box["height"]
        page.click("text=Dark")
        page.click("text=中文")
        page.wait_for_selector("h2:text-is('请求')")
    finally:
        proxy.process.send_signal(signal.SIGCONT)
    page.wait_for_selector("#unanswered", state="detached")


def test_a_paused_run_gets_more_room_from_the_bar(serve, visit, tmp_path):
    rules = {"budget": {"perDayCost": 0.0001, "mode": "pause"}}
    proxy, talk = serve(rules), Talk()
    page = visit(proxy, "ab")
    with ThreadPoolExecutor() as threads:
        held = threads.submit(proxy.send, talk)
        page.wait_for_selector("#bar >> text=Calls are paused.")
        page.fill("#bar [name=perDayCost]", "0.00011")
        page.click("text=Give it more room")
        page.wait_for_selector("text=Saved, but the step needs more.")
        assert "paused: " not in page.inner_text("#bar")
        page.click("text=Give it more room")
        assert b"message_stop" in held.result(30).content
    page.wait_for_selector("text=Calls are paused.", state="detached")
    write_rules(tmp_path / "rules.yml", rules | {"enabled": False})
    page.wait_for_selector("#bar >> text=Limits are off")


def test_rows_say_what_became_of_them(serve, standin, visit):
    proxy, talk = serve({"models": {"deepseek-flash": {"prices": []}}}), Talk()
    standin.script.extend([*(Say(status=code) for code in (401, 402, 429, 500)), Say()])
    for _ in range(5):
        proxy.send(talk)
    proxy.send(talk.answer().user("/budget"))
    proxy.api("budget", deny(perSession=10)["budget"])
    proxy.send(talk.answer().user("More."))
    page = visit(proxy, f"session/{talk.session}")
    page.wait_for_selector("td >> text=Denied")
    assert page.locator("td .tag").all_inner_texts() == [
        "Key refused (401)", "Out of balance (402)", "Rate limited (429)", "Provider failed (500)", "Answered here", "Denied",
    ]  # fmt: skip
    assert page.locator("td[data-label=Prompt]").all_inner_texts()[-2:] == ["not sent", "not sent"]
    assert "Through the proxy today unpriced" in page.inner_text("#bar")
    assert "Calls are being denied" in page.inner_text("#bar")
    page.click("nav >> text=Spend")
    page.wait_for_selector(".card:has-text('Spent today') >> text=unpriced")


def test_today_starts_afresh_at_midnight_with_no_call_to_prompt_it(launch, standin, clock, visit):
    proxy = launch("--upstream", standin.url, command=(*CLOCKED, "serve", "--port", "0"))
    proxy.send(Talk())
    page = visit(proxy)
    todays = page.locator("#bar b, .card:has-text('Spent today') b").all_inner_texts
    eventually(lambda: len(todays()) == 2 and "$0.0000" not in todays())
    clock("2027-03-10T10:00+08:00")
    eventually(lambda: todays() == ["$0.0000"] * 2)


def add_steps(filling, numbers, large=()):
    for number in numbers:
        size = 50_000 if number in large else 1000
        row = replace(filling.row, step=number, time=datetime.now(UTC) + timedelta(milliseconds=number))
        row = replace(row, sent_tokens=size, received_tokens=size, parts=dict.fromkeys(row.parts, 0) | {"user": size})
        filling.store.budgets.settle(Posting(str(number), row, {}))


def test_a_full_list_holds_still_for_its_reader_and_turns_by_pages(bench, launch, visit):
    filling = bench("observe")
    filling.send(talk := Talk())
    add_steps(filling, range(2, 51))
    page = visit(launch(command=[*COMMAND, "page", "--no-open"]), f"session/{talk.session}")
    link = page.locator("td a:text-is('1.30')")
    link.scroll_into_view_if_needed()
    add_steps(filling, range(51, 218))
    page.wait_for_selector("text=1–150 / 217")
    link.click()
    page.wait_for_selector("h1:text-is('Step 1.30')")
    page.go_back()
    page.wait_for_selector("text=1–150 / 217")
    for label, first, last in (("Next", 151, 200), ("Previous", 101, 150), ("Next", 151, 200), ("Next", 201, 217)):
        page.get_by_role("button", name=label).last.click()
        page.wait_for_selector(f"text={first}–{last} / 217")
        assert 0 < page.locator(f"td a:text-is('1.{first}')").bounding_box()["y"] < page.viewport_size["height"]


def test_the_newest_of_many_steps_is_drawn_and_the_keyboard_reaches_it(bench, launch, visit):
    filling = bench("observe")
    filling.send(talk := Talk())
    page = visit(launch(command=[*COMMAND, "page", "--no-open"]), f"session/{talk.session}")
    add_steps(filling, range(2, 401), large=(7, 400))
    page.wait_for_selector("td a:text-is('1.400')")
    chart = page.get_by_role("slider", name="Prompt by step")
    heights = [
        float(each) for each in re.findall(r"v([\d.]+)", chart.locator("path[fill='#e86a9a']").get_attribute("d"))
    ]
    assert [at for at, height in enumerate(heights) if height > 90] == [1, len(heights) - 1]
    assert chart.get_attribute("aria-valuetext") == "1.400: 50.0k"
    chart.press("ArrowLeft")
    chart.press("Enter")
    page.wait_for_selector("h1:text-is('Step 1.399')")


def test_a_long_period_is_drawn_in_weeks_that_hold_all_its_money(bench, launch, visit):
    filling = bench("observe")
    for days_ago in (200, 199, 0):
        filling.send(Talk(), usage=(0, 0, 1_000_000), time=datetime.now(UTC) - timedelta(days=days_ago))
    server = launch(command=[*COMMAND, "page", "--no-open"])
    chart = visit(server, "spend?since=all").get_by_role("slider", name="In spans of 7 days")
    chart.press("Home")
    first, second, _ = server.api("spend?since=all").json()["days"]
    shown = chart.get_attribute("aria-valuetext").partition("$")[2]
    assert float(shown) == pytest.approx(first["cost"] + second["cost"], abs=0.005)


def test_the_empty_state_gives_way_to_traffic_and_traffic_stays_text(serve, visit):
    proxy = serve("lean")
    page = visit(proxy)
    assert f"dsh-budget connect --port {proxy.port}" in page.inner_text("main")
    talk = Talk(session=f"{HOSTILE}/?#&+%", cwd=HOSTILE, tools=TOOLS)
    proxy.send(talk.user(f"<system-reminder>\n<available_skills>\n- `{HOSTILE}`: x\n</available_skills>"))
    proxy.send(talk.read(HOSTILE, source(60, HOSTILE)))
    again = ("read", {"file_path": HOSTILE}, read_result(HOSTILE, source(60, HOSTILE)), False)
    proxy.send(talk.calls([again, ("bash", {"command": "make"}, output(900, HOSTILE), False)]))
    logged(3)
    page.click("section:has-text('Dearest sessions') a")
    assert page.inner_text("main h1") == talk.session
    page.click("td a:text-is('1.3')")
    assert HOSTILE in page.inner_text("details:has-text('Result of bash') pre del")
    page.click("text=It points at a result in step 1.2")
    page.wait_for_selector("h1:text-is('Step 1.2')")
    page.click("nav >> text=Tools")
    page.wait_for_selector("main[data-view=tools] td")
    assert HOSTILE in page.inner_text("main")
    assert page.evaluate("window.hacked") is None
    assert not page.locator("main img").count()


def test_the_room_bar_changes_at_each_level(serve, visit):
    proxy = serve({"models": {"deepseek-flash": {"window": 331_536}}})
    page = visit(proxy)
    for lines, level in ((100, "ok"), (700, "warn"), (765, "alert"), (900, "critical")):
        proxy.send(talk := Talk(ask=output(lines)))
        page.evaluate("place => location.hash = place", f"session/{talk.session}")
        page.wait_for_selector(f"h1:text-is('{talk.session}')")
        assert page.get_attribute("main [role=meter]", "data-level") == level


def test_it_polls_only_while_visible(serve, browser):
    proxy, page, asked = serve(), browser.new_page(), []
    page.clock.install()
    page.goto(f"{proxy.url}/context/")
    page.wait_for_selector("main section")
    assert "no valid token" in page.inner_text("#notices")
    page.evaluate("calls = 0; fetch = url => new Promise(() => calls += url.pathname.endsWith('standing')); 0")
    for hidden in (True, False):
        page.evaluate("value => Object.defineProperty(document, 'hidden', {value, configurable: true}) && 0", hidden)
        page.clock.run_for(10_000)
        asked.append(page.evaluate("calls"))
    page.close()
    assert asked[0] == 0 < asked[1]


def test_the_demo_fills_every_view_in_a_narrow_dark_chinese_panel(launch, visit):
    demo = launch(command=[*COMMAND, "demo"])
    page = visit(demo, viewport={"width": 340, "height": 700}, locale="zh-CN", color_scheme="dark")

    def check(view):
        page.wait_for_selector(f"main[data-view={view}] td")
        assert (
            page.evaluate(
                "Math.max(...[...document.querySelectorAll('body *')].map(each => each.getBoundingClientRect().right))"
            )
            <= 340
        )
        worded = page.locator(
            "h2, th, label, nav a, .note, .notice, .tag, .verdict, td small, summary"
        ).all_inner_texts()
        assert [
            text for text in worded if re.search("[a-z]{3} [a-z]{3} [a-z]{3}", text) and "dsh-budget" not in text
        ] == []

    assert "模拟数据" in page.inner_text("#notices")
    assert page.get_attribute("html", "data-theme") == "dark"
    for view in ("spend", "tools", "budget", "ab"):
        page.evaluate("view => location.hash = view", view)
        check(view)
    assert "尚无法判断" in page.inner_text(".verdict")
    assert all(
        " 至 " in each.inner_text()
        for each in page.locator("section:has-text('ab:lean 对比') td[data-label=差异]").all()
    )
    page.click("nav >> text=会话")
    check("sessions")
    page.locator("td a").first.press("Enter")
    check("session")
    page.click("text=最前")
    page.locator("tr:has(.tag.bad) a").press("Enter")
    assert "style guide" in page.inner_text("section:has-text('第一处差异') ins")
    assert "DSH 改动了提示词（系统提示词" in page.inner_text("main")
    check("step")


def test_every_text_has_its_chinese_and_none_is_left_over():
    string = r'"(?:[^"\\]|\\.)*"'
    scripts = "".join(file.read_text("utf-8") for file in [*STATIC.glob("*.js"), *STATIC.glob("views/*.js")])
    table = dict(re.findall(rf"({string}): ({string})", (STATIC / "zh.js").read_text("utf-8")))
    assert set(re.findall(rf"\bt\(({string})", scripts)) == table.keys()
    assert [key for key, text in table.items() if set(re.findall(r"{\d}", key)) != set(re.findall(r"{\d}", text))] == []
