"""Alerts about limits, pauses and loops, sent to the user's Apprise URLs. The URLs are secrets, and never shown."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

logger = logging.getLogger(__name__)

_REPEAT_SECONDS = 3600


class Notifier:
    def __init__(self, urls: Callable[[], Sequence[str]]) -> None:
        self._urls = urls
        self._sent: dict[str, float] = {}
        self._thread = ThreadPoolExecutor(1, "dsh-budget-notify")

    def post(self, occasion: str, text: str) -> None:
        """Returns at once."""
        self._thread.submit(self._send, occasion, text)

    def close(self) -> None:
        """A denial may be the last thing that a run does, so this waits for what is left to send."""
        self._thread.shutdown()

    def _send(self, occasion: str, text: str) -> None:
        now = time.monotonic()
        self._sent = {each: at for each, at in self._sent.items() if now - at < _REPEAT_SECONDS}
        if occasion in self._sent:
            return
        self._sent[occasion] = now
        for problem in send(self._urls(), text):
            logger.warning("%s", problem)


def send(urls: Sequence[str], text: str) -> list[str]:
    """What went wrong, with each URL named by its place in the list."""
    problems = (_send_one(url, text) for url in urls)
    return [f"notify URL {number} {problem}" for number, problem in enumerate(problems, 1) if problem]


def _send_one(url: str, text: str) -> str:
    import apprise  # slow, and most users set no URL

    logging.getLogger("apprise").disabled = True  # it would log the URL
    service = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
    try:
        if not service.add(url):
            return "is not one that Apprise knows"
        if service.notify(text, "dsh-budget", body_format=apprise.NotifyFormat.TEXT):
            return ""
    except Exception as error:  # its text may hold the URL
        return f"could not be sent to ({type(error).__name__})"
    return "did not answer, or refused the message"
