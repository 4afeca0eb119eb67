"""What the proxy hands the store for one attempt, and what it gets back."""

from msgspec import Struct

from dsh_budget.core.budget import Charge
from dsh_budget.core.row import Catalog, Row


class Posting(Struct):
    """Until it is settled, the row and the charge are those that stand if the proxy dies."""

    attempt: str
    row: Row
    charge: Charge
    catalogs: dict[str, Catalog] = {}
    settled: bool = False
    owner: str = ""


class Reservation(Struct):
    granted: bool
    spent: Charge | None = None  # None if it cannot be read
    reserved: Charge = {}  # by other attempts that are under way
