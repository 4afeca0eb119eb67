"""A conversation in either dialect, shaped as DSH shapes it."""

import copy
import itertools
import json

TOOLS = ("bash", "edit", "grep", "read", "skill", "workflow", "write", "mcp__docs__search", "mcp__docs__fetch_page")
_NUMBERS = itertools.count(1)


def read_result(path, lines, first=1):
    numbered = "\n".join(f"{number}: {line}" for number, line in enumerate(lines, first))
    return (
        f"<path>{path}</path>\n<type>file</type>\n<content>\n{numbered}\n\n(End of file - total "
        f"{first + len(lines) - 1} lines)\n</content>"
    )


def source(count, tag="a"):
    return [
        f"def {tag}_{n}(value):" if n % 20 == 0 else f"    value = step_{tag}({n}, value) + {n * 37 % 101}"
        for n in range(count)
    ]


def output(count, tag="a"):
    return "\n".join(f"module {tag}-{n} built in {n * 7919 % 1000} ms" for n in range(1, count + 1))


class Talk:
    def __init__(
        self,
        dialect="messages",
        session=None,
        model="deepseek-flash",
        tools=TOOLS,
        cwd="/work/app",
        ask="Fix the build.",
    ):
        self.dialect, self.model, self.tools = dialect, model, list(tools)
        self.session = f"session-{next(_NUMBERS):04}" if session is None else session
        self.system = "You are a careful coding agent. " * 30
        self.messages, self.extra, self.headers = [], {}, {}
        self.user(ask).user(f'Current runtime context. A test.\n\nCurrent working directory: "{cwd}".')

    @property
    def path(self):
        return "/v1/messages" if self.dialect == "messages" else "/chat/completions"

    def fork(self, session):
        twin = copy.deepcopy(self)
        twin.session = session
        return twin

    def user(self, text):
        if self.dialect == "chat":
            self.messages.append({"role": "user", "content": text})
        elif self.messages and self.messages[-1]["role"] == "user":
            self.messages[-1]["content"].append({"type": "text", "text": text})
        else:
            self.messages.append({"role": "user", "content": [{"type": "text", "text": text}]})
        return self

    def answer(self, text="Done.", thought="Let me see."):
        return self.calls([], text, thought)

    def call(self, name, arguments, result, is_error=False):
        return self.calls([(name, arguments, result, is_error)])

    def bash(self, result, command=None):
        return self.call("bash", {"command": command or f"make target{len(self.messages)}"}, result)

    def read(self, path, lines, first=1, **arguments):
        return self.call("read", {"file_path": path, **arguments}, read_result(path, lines, first))

    def calls(self, calls, text="", thought="Let me see."):
        numbered = [(f"call:{next(_NUMBERS)}", *each) for each in calls]
        if self.dialect == "chat":
            asked = [
                {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
                for id, name, given, *_ in numbered
            ]
            self.messages.append(
                {"role": "assistant", "content": text, "reasoning_content": thought}
                | ({"tool_calls": asked} if asked else {})
            )
            self.messages += [
                {"role": "tool", "tool_call_id": id, "content": result} for id, _, _, result, _ in numbered
            ]
            return self
        content = [
            {"type": "thinking", "thinking": thought, "signature": "sig"},
            *([{"type": "text", "text": text}] if text else []),
        ]
        content += [{"type": "tool_use", "id": id, "name": name, "input": given} for id, name, given, *_ in numbered]
        self.messages.append({"role": "assistant", "content": content})
        results = [
            {
                "type": "tool_result",
                "tool_use_id": id,
                "content": [{"type": "text", "text": result}],
                "is_error": failed,
            }
            for id, _, _, result, failed in numbered
        ]
        self.messages += [{"role": "user", "content": results}] if results else []
        return self

    def compaction(self):
        twin = self.fork(self.session).user("You are now acting as a compaction engine. Sum up.")
        twin.headers["x-deepseek-harness-compact"] = "1"
        return twin

    def title(self):
        twin = Talk(self.dialect, self.session, self.model, tools=[])
        twin.messages = []
        return twin.user("Generate the session title from this.")

    def compact(self, keep):
        """Replace all before the `keep`th last answer with a checkpoint."""
        starts = [at for at, message in enumerate(self.messages) if message["role"] == "assistant"]
        tail, self.messages = self.messages[starts[-keep] :], []
        self.user(f"<compacted-summary>Summary {len(tail)}.</compacted-summary>").messages.extend(tail)
        return self

    def tool(self, name):
        if isinstance(name, dict):
            return name
        description = f"Use {name} when its job needs doing, and say what it should work on. " * 6
        schema = {"type": "object", "properties": {"target": {"type": "string"}}}
        if self.dialect == "chat":
            return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}
        return {"name": name, "description": description, "input_schema": schema}

    def body(self):
        body = {
            "model": self.model,
            "stream": True,
            "messages": self.messages,
            "max_tokens": 256000,
            "thinking": {"type": "enabled"},
        }
        if self.dialect == "chat":
            body["messages"] = [{"role": "system", "content": self.system}, *self.messages]
        else:
            body["system"] = self.system
        return body | ({"tools": [self.tool(name) for name in self.tools]} if self.tools else {}) | self.extra

    def raw(self):
        return json.dumps(self.body(), ensure_ascii=False).encode()


class ResponsesTalk(Talk):
    path = "/v1/responses"

    def __init__(self, **options):
        super().__init__("chat", **options)
        self.as_chat = Talk("chat")
        self.dialect = "responses"

    def user(self, text):
        self.messages.append({"role": "user", "content": [{"type": "input_text", "text": text}]})
        return self

    def calls(self, calls, text="", thought="Let me see."):
        numbered = [(f"call_{next(_NUMBERS)}", *each) for each in calls]
        self.messages.append(
            {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": thought}]}
        )
        self.messages += [{"role": "assistant", "content": text}] * bool(text)
        for call, name, given, *_ in numbered:
            self.messages.append(
                {"type": "function_call", "call_id": call, "name": name, "arguments": json.dumps(given)}
            )
        for call, _, _, result, _ in numbered:
            self.messages.append({"type": "function_call_output", "call_id": call, "output": result})
        return self

    def body(self):
        tools = [{"type": "function"} | self.as_chat.tool(name)["function"] for name in self.tools]
        history = [{"role": "system", "content": self.system}, *self.messages]
        return {"model": self.model, "input": history, "stream": True, "tools": tools} | self.extra
