"""The page, over a state folder that lasts as long as the command."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from dsh_budget.demo.filling import RULES, fill
from dsh_budget.launch.viewing import show_page


def show_demo(port: int) -> None:
    with TemporaryDirectory(prefix="dsh-budget-demo-", ignore_cleanup_errors=True) as folder:
        homes = {"DSH_BUDGET_HOME": folder, "DSH_HOME": str(Path(folder, "dsh"))}
        os.environ.update(homes)
        print("Simulated sessions, run through the real gates.", flush=True)
        fill()
        print(f"State folder, deleted at the end: {folder}")
        print("To try `spend`, `log` and the other commands on it, set these in another shell:")
        print(*(f"  {name}={value}" for name, value in homes.items()), sep="\n")
        show_page(port, lambda: RULES, opens=False, simulated=True)
