"""Sum up what each set of rules does to a recorded session."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from dsh_budget.agents.dsh.logs.recording import Recorded, Recording
from dsh_budget.config.rulebook import Rulebook
from dsh_budget.counting.prices import price_at
from dsh_budget.replay.needs import needs
from dsh_budget.replay.playing import Played, Player
from dsh_budget.reports.replays import Replay
from dsh_budget.store.row import FETCH_BACK
from dsh_budget.wire.reply import Usage


def replay_log(books: list[Rulebook], path: Path) -> list[Replay]:
    recording = Recording(path)
    return replay_steps(recording, recording.session, books, str(path))


def replay_steps(steps: Iterable[Recorded], session: str, books: list[Rulebook], source: str = "") -> list[Replay]:
    players = [Player(book, model_cache=True) for book in books]
    replays = [Replay(session, book.name, book.rules.currency, source) for book in books]
    for recorded in steps:
        for book, player, replay in zip(books, players, replays, strict=True):
            played = player.play(recorded)
            if not recorded.unbilled:
                replay.add(_one_step(played, recorded, book))
    return replays


def _one_step(played: Played, recorded: Recorded, book: Rulebook) -> Replay:
    row = played.row
    needed = Counter(needs(played.step, recorded.reply))
    needed.update("asked again" for note in row.blocks if note.fetch and note.new)
    cost_before = None
    price = price_at(book.rules, row.model, row.time.timestamp(), row.currency)
    if price and row.usage:
        hit = played.hit_without_us
        cost_before = price.cost(Usage(row.received_tokens - hit, hit, 0, row.usage.output))
    return Replay(
        row.session,
        book.name,
        row.currency,
        steps=row.kind == "step",
        received_tokens=row.received_tokens,
        sent_tokens=row.sent_tokens,
        saved=row.saved,
        cost_before=cost_before,
        cost_after=row.cost,
        # The recording made its second reads with or without us, so they are not held against the gates here.
        saved_cost={gate: each for gate, each in row.saved_cost_by_gate.items() if gate != FETCH_BACK},
        cache_rebuilds=bool(row.cache_miss and row.cache_miss.by != "client"),
        needed_later=needed.total(),
        needed_later_by_gate=dict(needed),
    )
