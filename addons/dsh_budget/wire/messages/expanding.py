"""Replacing one call in a Messages response with several."""

from dsh_budget.wire import jsonio, sse
from dsh_budget.wire.dialect import Expansion
from dsh_budget.wire.jsonio import Json
from dsh_budget.wire.messages.replies import block_events


def expand_content(content: list[Json], expansion: Expansion) -> list[Json]:
    expanded = []
    for item in content:
        blocks = []
        if _calls(item, expansion.tool):
            blocks = _expanded_blocks(item, jsonio.as_rendered(item["input"]), expansion)
        expanded += blocks or [item]
    return expanded


class MessagesExpander:
    """Holds back the events of a call to the tool until it closes. Later blocks move up to make room."""

    def __init__(self, expansion: Expansion) -> None:
        self._expansion = expansion
        self._held: list[tuple[bytes, Json]] = []
        self._shift = 0

    def feed(self, event: bytes) -> list[bytes]:
        if not (self._held or self._shift or self._expansion.tool.encode() in event):
            return [event]
        data = sse.payload(event)
        if not self._held:
            if not _calls(data.get("content_block", {}), self._expansion.tool):
                return [self._shifted(event, data)]
        elif data.get("type") in (None, "ping"):
            return [event]
        elif data.get("index") != self._held[0][1]["index"]:
            return [*self.flush(), *self.feed(event)]
        self._held.append((event, data))
        if data["type"] == "content_block_stop":
            return self._close()
        return []

    def flush(self) -> list[bytes]:
        events = [self._shifted(event, data) for event, data in self._held]
        self._held = []
        return events

    def _close(self) -> list[bytes]:
        start = self._held[0][1]
        call = start["content_block"]
        arguments = "".join(data.get("delta", {}).get("partial_json", "") for _, data in self._held)
        blocks = _expanded_blocks(call, arguments or jsonio.as_rendered(call.get("input")), self._expansion)
        if not blocks:
            return self.flush()
        numbered = enumerate(blocks, start["index"] + self._shift)
        self._held = []
        self._shift += len(blocks) - 1
        return [sse.frame(event, event["type"]) for index, block in numbered for event in block_events(index, block)]

    def _shifted(self, event: bytes, data: Json) -> bytes:
        if not self._shift or "index" not in data:
            return event
        return sse.frame(data | {"index": data["index"] + self._shift}, data["type"])


def _calls(block: Json, tool: str) -> bool:
    return block.get("type") == "tool_use" and block.get("name") == tool


def _expanded_blocks(call: Json, arguments: str, expansion: Expansion) -> list[Json]:
    calls = enumerate(expansion.expand(arguments) or ())
    return [call | {"id": f"{call['id']}_{at}", "name": name, "input": given} for at, (name, given) in calls]
