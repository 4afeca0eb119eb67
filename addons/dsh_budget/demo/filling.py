"""A month of work, a trial and two limits, put in the state folder and DSH's home."""

import random
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from dsh_budget.agents.dsh.home import dsh_home
from dsh_budget.agents.dsh.logs.recording import Recording
from dsh_budget.agents.dsh.samples import Sample
from dsh_budget.config.limits import Override
from dsh_budget.config.loading import load_pack
from dsh_budget.config.rulebook import TRIAL_LABEL, Rulebook
from dsh_budget.paths import state_home
from dsh_budget.replay.playing import Player
from dsh_budget.store.posting import LastProxy
from dsh_budget.store.row import Row
from dsh_budget.store.sqlite.store import SqliteStore
from dsh_budget.trial.comparing import compare
from dsh_budget.trial.folder import trial_folder
from dsh_budget.trial.results import Result
from dsh_budget.trial.verdict import judged

RULES = "lean"

_FLASH = "deepseek-flash"
_PRO = "deepseek-v4-pro"
_EARLIER = (
    ("shop", "Round the tax on each line"),
    ("shop", "Find why the cart test is flaky"),
    ("warehouse", "给库存报表加上导出功能"),
    ("shop", "Let a coupon expire"),
    ("billing", "Retry failed card payments"),
    ("warehouse", "Split a parcel by weight"),
    ("billing", "Number invoices without gaps"),
    ("shop", "Speed up the search page"),
    ("billing", "修复退款金额的舍入错误"),
    ("warehouse", "Warn when stock runs low"),
    ("shop", "Upgrade the test runner"),
    ("billing", "Send a receipt by mail"),
)
_TRIAL_TASKS = ("tax", "coupon", "label", "refund")
_TRIAL_ARMS = {"pro": _PRO, "flash": _FLASH}
_LIMITS = {"perDayCost": Override(2.0, "USD"), "perMonthCost": Override(30.0, "USD"), "mode": Override("pause")}


def fill() -> None:
    with closing(SqliteStore(state_home(), for_proxy=True)) as store:
        work = _Work(store)
        work.earlier_days()
        work.trial()
        work.today()
        store.budgets.change_overrides(lambda _: _LIMITS)
        store.budgets.note_proxy(LastProxy(RULES, "USD"))


class _Work:
    def __init__(self, store: SqliteStore) -> None:
        self._book = load_pack(RULES)
        self._player = Player(self._book, model_cache=True, store=store)
        self._dice = random.Random(7)
        self._now = datetime.now(UTC)

    def earlier_days(self) -> None:
        arms = [load_pack("ab").variant(arm) for arm in ("full", "lean")]
        for number, (project, title) in enumerate(_EARLIER):
            began = self._now - timedelta(days=26 - 2 * number, hours=self._dice.randint(0, 12))
            sample = Sample(self._dice, began, title, project, _PRO)
            sample.work(self._dice.randint(10, 24))
            self._play(sample, arms[number % 2])

    def trial(self) -> None:
        tasks_file = Path("/demo/shop/tasks.yml")
        clock = self._now - timedelta(days=2)
        results = []
        with trial_folder(tasks_file, fresh=True) as folder:
            for task in _TRIAL_TASKS:
                for arm, model in _TRIAL_ARMS.items():
                    sample = Sample(self._dice, clock, f"Make the {task} tests pass", "shop", model)
                    sample.work(self._dice.randint(7, 9))
                    clock = sample.clock
                    result = Result(task, arm, 1, "", "passed")
                    if (task, arm) == ("refund", "flash"):
                        result.outcome = "failed"
                    result.add(self._play(sample, replace(self._book, name=f"{TRIAL_LABEL}{folder.name}:{arm}")))
                    results.append(result)
            arms = judged(compare(list(_TRIAL_ARMS), results, self._book.rules, repeats=1))
            folder.keep_summary(tasks_file, len(results), arms)

    def today(self) -> None:
        parent = Sample(self._dice, self._now - timedelta(minutes=45), "Add partial refunds", "shop", _PRO)
        parent.work(24)
        titles = ("List the callers of refund()", "Review the refund tests")
        helpers = [Sample(self._dice, parent.clock, title, "shop", _FLASH, parent.name) for title in titles]
        parent.instruct(" The project now has a style guide.")  # a change early in the prompt, to show a cache miss
        parent.work(90)
        self._play(parent, None)
        for helper in helpers:
            helper.work(8)
            self._play(helper, None)

    def _play(self, sample: Sample, book: Rulebook | None) -> list[Row]:
        rows = [self._player.play(recorded, book).row for recorded in Recording(sample.save(dsh_home()))]
        sample.bill([row.usage for row in rows if row.usage])
        sample.save(dsh_home())
        return rows
