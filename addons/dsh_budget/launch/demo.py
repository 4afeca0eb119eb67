"""The sessions of `dsh-budget demo`. The conversations and their usage are simulated; the engine is real."""

import random
from datetime import UTC, datetime, timedelta

from dsh_budget.agents.dsh.samples import Sample
from dsh_budget.config.loading import load_pack
from dsh_budget.replay.playing import Player
from dsh_budget.store.interface import Store


def demo_store() -> Store:
    player = Player(load_pack("lean"), model_cache=True)
    dice = random.Random(7)
    now = datetime.now(UTC)

    def work(sample: Sample, steps: int, pack: str = "lean") -> None:
        for recorded in sample.work(steps):
            player.play(recorded, load_pack(pack))

    for number in range(14):
        work(Sample(dice, now - timedelta(hours=60 - 4 * number)), dice.randint(7, 13), "ab")
    parent = Sample(dice, now - timedelta(minutes=45))
    work(parent, 34)
    for _ in range(2):
        work(Sample(dice, parent.clock, parent.name), 6)
    parent.system += " The project now has a style guide."  # a change early in the prompt, to show a cache miss
    work(parent, 22)
    return player.store
