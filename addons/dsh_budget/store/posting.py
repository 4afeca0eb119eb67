"""What the engine hands the store for one attempt, and what it gets back."""

from collections.abc import Iterable

from msgspec import Struct

from dsh_budget.config.schema import Currency
from dsh_budget.store.row import Catalog, Row
from dsh_budget.store.summary import add_into

Charge = dict[str, float]  # amounts by tally


class Posting(Struct):
    """Until it is settled, the row and the charge are those that stand if the proxy dies."""

    attempt: str
    row: Row
    charge: Charge
    catalogs: dict[str, Catalog] = {}


class Tallies(Struct, frozen=True):
    spent: Charge
    reserved: Charge = {}  # by other attempts that are under way

    @classmethod
    def of(cls, spent: Charge, under_way: Iterable[Charge]) -> "Tallies":
        reserved: Charge = {}
        for charge in under_way:
            add_into(reserved, {name: charge[name] for name in spent if name in charge})
        return cls(spent, reserved)

    def have_room(self, charge: Charge, caps: Charge) -> bool:
        return all(
            self.spent[name] + self.reserved.get(name, 0) + charge.get(name, 0) <= cap for name, cap in caps.items()
        )


class Reservation(Struct, frozen=True):
    granted: bool
    tallies: Tallies | None  # as they stood; None if they cannot be read


class LastProxy(Struct, frozen=True):
    """What the proxy that started last ran with, for commands that find none running."""

    rules: str
    currency: Currency
    rules_file: str = ""  # the last that any proxy ran with
