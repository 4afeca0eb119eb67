"""Where the proxy's lines go."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import QueueHandler, QueueListener
from queue import Full, Queue


class _Dropping(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        with suppress(Full):
            super().enqueue(record)


@contextmanager
def console(level: int) -> Iterator[None]:
    """Steps to standard output, warnings to standard error. A thread writes them: a paused terminal blocks it alone."""
    lines = logging.StreamHandler(sys.stdout)
    lines.addFilter(lambda record: record.levelno < logging.WARNING)
    warnings = logging.StreamHandler(sys.stderr)
    warnings.setLevel(logging.WARNING)
    warnings.setFormatter(logging.Formatter("dsh-budget: warning: %(message)s"))
    queue: Queue[logging.LogRecord] = Queue(10_000)
    listener = QueueListener(queue, lines, warnings, respect_handler_level=True)
    handler = _Dropping(queue)
    logging.getLogger().addHandler(handler)
    logging.getLogger("dsh_budget").setLevel(level)
    listener.start()
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
        if not queue.full():
            listener.stop()
