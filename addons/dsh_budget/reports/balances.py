"""One limit, and what stands against it."""

from dataclasses import dataclass

from dsh_budget import formatting as show
from dsh_budget.config.limits import Limit
from dsh_budget.phrases import SILENCE, Notice, Phrase


@dataclass(frozen=True)
class Balance:
    limit: Limit
    spent: float
    reserved: float = 0  # by other calls that are under way
    asked: float = 0

    @property
    def needed(self) -> float:
        return self.spent + self.reserved + self.asked

    @property
    def over(self) -> bool:
        return self.needed > self.limit.amount

    def show(self, amount: float) -> str:
        if self.limit.currency:
            return show.money(amount, self.limit.currency)
        return f"{amount:,.0f} tokens"

    def phrase(self, condition: Phrase = SILENCE) -> Phrase:
        reserved = SILENCE
        if self.reserved:
            reserved = Notice.RESERVED(amount=self.show(self.reserved))
        return Notice.BALANCE(
            key=self.limit.key,
            limit=self.show(self.limit.amount),
            spent=self.show(self.spent),
            reserved=reserved,
            asked=self.show(self.asked),
            condition=condition,
        )
