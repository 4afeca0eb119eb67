"""A log's messages, grouped as DSH groups them for the wire."""

from dsh_budget.wire.dialect import Dialect
from dsh_budget.wire.jsonio import Json
from dsh_budget.wire.prompt import Block, Speaker, Tool, digest


class History:
    """DSH speaks a dialect that announces tools since log format 4. There, adjacent items on the user's side merge."""

    def __init__(self, dialect: Dialect, updates_in_history: bool) -> None:
        self.system = ""
        self.added_tools: frozenset[str] = frozenset()
        self._dialect = dialect
        self._merges = dialect.announces_tools
        self._updates_in_history = updates_in_history and self._merges
        self._written: list[bytes] = []
        self._user: list[Block] = []
        self._updates: list[bytes] = []  # these follow the merged message

    def add(self, message: Json) -> None:
        role = message["role"]
        blocks = blocks_in(message)
        has_begun = bool(self._written or self._user)
        if role == "system" and not (self._updates_in_history and has_begun):
            self.system = "".join(block.text for block in blocks)
        elif role in ("system", "developer") and self._merges:
            self._add_update(blocks)
        elif role == "assistant":
            self._close("assistant", blocks)
        elif self._merges:
            self._user += blocks
        else:
            self._close("user", blocks)

    def messages(self) -> list[bytes]:
        results_first = sorted(self._user, key=lambda block: block.kind != "result")
        return [*self._written, *self._dialect.write_messages("user", results_first), *self._updates]

    def tools(self, listed: list[Json]) -> tuple[Tool, ...]:
        define = self._dialect.define
        tools = [define(each["name"], each.get("description", ""), each.get("parameters", {})) for each in listed]
        late = [self._dialect.deferred(tool) for tool in tools if tool.name in self.added_tools]
        return (*(tool for tool in tools if tool.name not in self.added_tools), *late)

    def _add_update(self, blocks: list[Block]) -> None:
        if self._updates_in_history:
            self.added_tools |= {block.name for block in blocks if block.kind == "addition"}
            self._updates += self._dialect.write_messages("system", sorted(blocks, key=lambda each: bool(each.name)))

    def _close(self, role: Speaker, blocks: list[Block]) -> None:
        if not blocks:
            return
        if self._user or self._updates:
            self._written = self.messages()
            self._user = []
            self._updates = []
        self._written += self._dialect.write_messages(role, blocks)


def blocks_in(message: Json) -> list[Block]:
    if message["role"] == "tool":
        return [_result(message)]
    blocks = []
    for each in message["content"]:
        match each["type"]:
            case "text" if each["text"] and message["role"] == "assistant":
                blocks.append(Block("text", "assistant", each["text"]))
            case "text" if each["text"]:
                blocks.append(Block("text", "other", each["text"]))
            case "reasoning":
                blocks.append(Block("reasoning", "reasoning", each["text"]))
            case "tool-call":
                blocks.append(Block("call", "tool_calls", each["arguments"], each["name"], each["id"]))
            case "tool-result":
                blocks.append(_result(each))
            case "tool-addition":
                blocks.append(Block("addition", "tools", "", each["toolName"]))
            case "image":
                blocks.append(Block("text", "other", "", images=1, opaque=_image_id([each])))
    return blocks


def _result(result: Json) -> Block:
    text = "".join(each["text"] for each in result["content"] if each["type"] == "text")
    images = [each for each in result["content"] if each["type"] == "image"]
    failed = bool(result.get("isError"))
    return Block("result", "tool_results", text, "", result["toolCallId"], failed, len(images), _image_id(images))


def _image_id(images: list[Json]) -> bytes:
    return digest(*(str((each.get("attachment") or {}).get("attachmentId", "")).encode() for each in images))
