"""Names as providers read them, the price of each day, other vendors, and plans that are not billed by the token."""

from datetime import datetime

import pytest

from dsh_budget.config.providers import DEEPSEEK, Provider
from dsh_budget.engine.attempt import Incoming, Outcome
from dsh_budget.wire.endpoints import CHAT
from tests.harness import cli, deny, records
from tests.logbook import Logbook
from tests.talk import Talk

GATEWAY = Provider("gw")
PEAK = datetime.fromisoformat("2027-01-04T10:00+08:00")


def call(bench, model, provider=DEEPSEEK, time=PEAK, tokens=100_000, answered_by=""):
    """The row of a call, which was refused if it is None. The oracle knows few names, so it is not asked."""
    talk = Talk("chat", model=model)
    headers = {"x-deepseek-harness-session-id": talk.session}
    forward = bench.engine.begin(Incoming(CHAT, talk.raw(), headers, None, time, provider))
    if not hasattr(forward, "ticket"):
        bench.answer = forward
        return None
    reply = b'{"model": "%b", "usage": {"prompt_tokens": %d, "completion_tokens": 0}}' % (answered_by.encode(), tokens)
    return bench.engine.finish(forward.ticket, Outcome(200, reply, answered=True))


def test_every_name_that_deepseek_serves_passes_a_money_limit_at_its_price(bench):
    bench = bench(deny(perDayCost=50))
    pro = [
        "deepseek-v4-pro[1m]",
        "DeepSeek-V4-Pro",
        "deepseek/deepseek-v4-pro",
        "deepseek-v4-pro-0813",
        "claude-opus-4-7",
    ]
    flash = ["deepseek-v4-flash-vision-exp", "claude-sonnet-4-5", "claude-haiku-4-5-20251001"]
    assert [call(bench, name).cost for name in pro + flash] == pytest.approx([0.132] * 5 + [0.03] * 3)


def test_an_unknown_name_is_priced_by_the_model_that_answered(bench):
    row = call(bench(), "auto", answered_by="deepseek-v4-pro")
    assert (row.model, row.priced_as, row.cost) == ("auto", "deepseek-v4-pro", pytest.approx(0.132))


@pytest.mark.parametrize(
    ("beijing", "price"),
    [
        ("08-16T23:59", 0.14),
        ("08-17T00:00", 0.22),
        ("08-22T10:00", 0.44),  # a Saturday
        ("08-23T10:00", 0.22),
        ("08-24T10:00", 0.44),
        ("09-10T10:00", 0.30),
    ],
)
def test_a_call_has_the_price_of_its_day(bench, beijing, price):
    moment = datetime.fromisoformat(f"2026-{beijing}+08:00")
    assert call(bench(), "deepseek-v4-flash", time=moment, tokens=10**6).cost == pytest.approx(price)


def test_an_old_log_is_priced_by_its_day_and_names_its_provider(tmp_path):
    book = Logbook().say("Go.").step()
    book.lines[2]["data"]["header"]["config"]["provider"] = "gw"
    book.lines[-1]["time"] = datetime.fromisoformat("2026-08-24T10:00+08:00").timestamp() * 1000
    book.lines[-1]["data"]["usage"] = {"inputTokens": 10**6, "outputTokens": 0}
    (audit,) = records("audit", book.save(tmp_path / "a.jsonl"))
    assert (audit["cost"], audit["at_list_price"]) == (pytest.approx(0.44), {"gw": 1})


def test_another_vendors_model_has_its_list_price_and_an_estimated_count(bench):
    bench = bench()
    short, long = (call(bench, "claude-sonnet-4-5", GATEWAY, tokens=tokens) for tokens in (100_000, 300_000))
    assert (short.cost, long.cost) == pytest.approx((0.3, 1.8))
    assert (short.counting, short.verified, bench.alerts("drift")) == ("estimated", None, [])
    assert "gw at list price" in " ".join(cli("show").stdout.split())
    assert not call(bench, "gpt-5", Provider("openai")).at_list_price


def test_a_provider_can_have_a_price_of_its_own(bench):
    own = {"prices": [{"since": "2026-01-01", "allHours": True, "USD": {"hit": 0, "miss": 1, "output": 1}}]}
    row = call(bench({"models": {"gw/deepseek-flash": own}}), "deepseek-flash", GATEWAY)
    assert (row.cost, row.at_list_price) == (pytest.approx(0.1), False)


def test_a_plan_that_is_not_billed_is_outside_money_limits_and_a_denial_says_how(bench):
    bench = bench(rules := deny(perDayCost=0.02, perSession=10**6))
    assert call(bench, "local-llama", GATEWAY) is None
    assert b"providers: {gw: {billed: false}}" in bench.answer.content
    bench.edit(rules | {"providers": {"gw": {"billed": False}}})
    assert call(bench, "deepseek-flash", GATEWAY)
    assert call(bench, "deepseek-flash")
    assert call(bench, "deepseek-flash") is None
    assert call(bench, "local-llama", GATEWAY)
