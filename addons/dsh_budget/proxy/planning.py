"""Plan a request, and make the plan durable before anything is sent."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from dsh_budget.config.loading import load_pack
from dsh_budget.config.schema import Rules
from dsh_budget.core.calls import Kind
from dsh_budget.core.model import Prompt
from dsh_budget.core.plan import Plan, Surroundings
from dsh_budget.core.request import Hints
from dsh_budget.core.session import Session
from dsh_budget.errors import StoreError
from dsh_budget.proxy.registry import Live
from dsh_budget.store.decisions import DecisionStore
from dsh_budget.store.offload import OffloadStore, offload_folder
from dsh_budget.vocabulary import token_counter


class Planner:
    def __init__(self, home: Path, store: DecisionStore) -> None:
        self._home, self._store = home, store
        self.offloads = OffloadStore(home, store)
        self._stock_mode = load_pack("lean").rules.toolset.modes["lean"]

    def plan(
        self, live: Live, session: Session, prompt: Prompt, kind: Kind, hints: Hints, rules: Rules, moment: float
    ) -> Plan:
        folder = str(offload_folder(self._home, rules.tail))
        market = partial(live.account.market, rules, session.state.currency, moment, token_counter)
        around = Surroundings(rules, folder, self._stock_mode, market)
        notices: list[tuple[str, str]] = []
        while True:
            plan = session.plan(prompt, kind, hints, around)
            plan.notices += notices
            pointers = [entry for entry in plan.view.changed if entry.decision.files] if plan.view else []
            lost = self.offloads.rebuild([each for each in pointers if each.key not in plan.fresh], live.file_sizes)
            try:
                if lost:
                    raise OSError("an offloaded file is gone and cannot be made again, so its content is sent")
                self.offloads.put([each for each in pointers if each.key in plan.fresh], rules.tail)
                live.revision = self._store.save(session.state, session.unsaved)
                session.unsaved, live.unsaved = {}, False
                return plan
            except (OSError, StoreError) as error:
                if isinstance(error, StoreError) and not around.can_store:
                    live.unsaved = True
                    return plan
                # A decision that is not on disk could be forgotten, and only "whole" is safe to forget.
                around = replace(around, can_write_files=False, can_store=not isinstance(error, StoreError))
                notices = [("store", f"cannot write ({error}); new results are sent whole, earlier decisions hold")]
                session.undo(plan)
                session.restore(lost, "restored: its file is gone and cannot be made again")
