"""`dsh-budget`, with the time of each call, and the page's today, read from the file that TEST_CLOCK names."""

import os
from datetime import datetime
from pathlib import Path

from dsh_budget.cli import main
from dsh_budget.engine import attempt
from dsh_budget.web.views import limits, spend


class _Clock:
    @staticmethod
    def now(zone):
        return datetime.fromisoformat(Path(os.environ["TEST_CLOCK"]).read_text()).astimezone(zone)

    @classmethod
    def today(cls):
        return cls.now(None).date()


if __name__ == "__main__":
    attempt.datetime = limits.datetime = spend.date = _Clock
    main()
