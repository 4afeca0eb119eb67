"""Every gate, in the order they are asked. The first that changes a block wins."""

from dsh_budget.gates.dedup import Dedup
from dsh_budget.gates.gate import Gate
from dsh_budget.gates.ranges import Ranges
from dsh_budget.gates.read_many import ReadMany
from dsh_budget.gates.tail.gate import Tail
from dsh_budget.gates.toolset.gate import Toolset

GATES: tuple[Gate, ...] = (Toolset(), ReadMany(), Dedup(), Tail(), Ranges())
# Stored rows and decisions may also name these. A session that holds their decisions goes on with them.
RETIRED = ("outline", "noise", "injections", "age")
