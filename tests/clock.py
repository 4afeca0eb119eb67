"""`dsh-budget`, with the time of each call read from the file that TEST_CLOCK names."""

import os
from datetime import datetime
from pathlib import Path

from dsh_budget.cli import main
from dsh_budget.engine import attempt


class _Clock:
    @staticmethod
    def now(zone):
        return datetime.fromisoformat(Path(os.environ["TEST_CLOCK"]).read_text()).astimezone(zone)


if __name__ == "__main__":
    attempt.datetime = _Clock
    main()
