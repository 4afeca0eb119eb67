"""Every gate, in the order they are asked. The first that changes a block wins."""

from dsh_budget.gates.age import Age
from dsh_budget.gates.dedup import Dedup
from dsh_budget.gates.gate import Gate
from dsh_budget.gates.injections import Injections
from dsh_budget.gates.noise import Noise
from dsh_budget.gates.outline import Outline
from dsh_budget.gates.ranges import Ranges
from dsh_budget.gates.read_many import ReadMany
from dsh_budget.gates.tail.gate import Tail
from dsh_budget.gates.toolset.gate import Toolset

GATES: tuple[Gate, ...] = (Toolset(), ReadMany(), Dedup(), Tail(), Ranges(), Outline(), Noise(), Injections(), Age())
