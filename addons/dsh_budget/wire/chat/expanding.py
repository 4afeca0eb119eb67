"""Replacing one call in a Chat Completions response with several."""

from dsh_budget.wire import jsonio, sse
from dsh_budget.wire.dialect import Expansion
from dsh_budget.wire.jsonio import Json


def expand_calls(calls: list[Json], expansion: Expansion) -> list[Json]:
    expanded: list[Json] = []
    for call in calls:
        replacements = []
        if call["function"]["name"] == expansion.tool:
            replacements = _expanded_calls(call, call["function"]["arguments"], expansion)
        for each in replacements or [call]:
            if "index" in each:
                each = each | {"index": len(expanded)}
            expanded.append(each)
    return expanded


class ChatExpander:
    """Holds back the pieces of a call to the tool. No event closes a call here: the next call or the finish does."""

    def __init__(self, expansion: Expansion) -> None:
        self._expansion = expansion
        self._held: list[Json] = []
        self._chunk: Json = {}
        self._shift = 0

    def feed(self, event: bytes) -> list[bytes]:
        if event.startswith(b":") or not (self._held or self._shift or self._expansion.tool.encode() in event):
            return [event]
        chunk = sse.payload(event)
        if not chunk.get("choices"):
            return [*self.flush(), event]
        choice = chunk["choices"][0]
        delta = dict(choice.get("delta") or {})
        pieces = delta.pop("tool_calls", None) or []
        ready = [each for piece in pieces for each in self._take(piece, chunk)]
        if choice.get("finish_reason"):
            ready += self._release(expanding=True)
        if ready == pieces:
            return [event]
        if ready:
            delta["tool_calls"] = ready
        if not (any(delta.values()) or choice.get("finish_reason")):
            return []
        return [sse.frame(chunk | {"choices": [choice | {"delta": delta}]})]

    def flush(self) -> list[bytes]:
        pieces = self._release(expanding=False)
        if not pieces:
            return []
        choice = {"index": 0, "delta": {"tool_calls": pieces}, "finish_reason": None}
        return [sse.frame(self._chunk | {"choices": [choice]})]

    def _take(self, piece: Json, chunk: Json) -> list[Json]:
        ready = []
        if self._held and piece["index"] != self._held[0]["index"]:
            ready = self._release(expanding=True)
        if self._held or piece.get("function", {}).get("name") == self._expansion.tool:
            self._held.append(piece)
            self._chunk = chunk
            return ready
        return [*ready, piece | {"index": piece["index"] + self._shift}]

    def _release(self, expanding: bool) -> list[Json]:
        if not self._held:
            return []
        first = self._held[0]
        index = first["index"] + self._shift
        arguments = "".join(piece.get("function", {}).get("arguments") or "" for piece in self._held)
        calls = [first | {"function": first["function"] | {"arguments": arguments}}]
        if expanding:
            calls = _expanded_calls(first, arguments, self._expansion) or calls
        self._held = []
        self._shift += len(calls) - 1
        return [call | {"index": at} for at, call in enumerate(calls, index)]


def _expanded_calls(call: Json, arguments: str, expansion: Expansion) -> list[Json]:
    return [
        call | {"id": f"{call['id']}_{at}", "function": {"name": name, "arguments": jsonio.as_rendered(given)}}
        for at, (name, given) in enumerate(expansion.expand(arguments) or ())
    ]
