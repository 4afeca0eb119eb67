"""Before anything is spent, DSH runs one shell command for a scripted model."""

import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from dsh_budget.agents.dsh.settings import layers
from dsh_budget.config.providers import DEEPSEEK
from dsh_budget.errors import UserError
from dsh_budget.markers import PROVIDER_HEADER
from dsh_budget.trial import processes
from dsh_budget.trial.arms import ReadyArm
from dsh_budget.trial.checking import last_line
from dsh_budget.wire import jsonio, sse
from dsh_budget.wire.endpoints import MESSAGES
from dsh_budget.wire.jsonio import Json
from dsh_budget.wire.messages.replies import block_events

_SECONDS = 120
_KEY_VARIABLE = "REHEARSAL_API_KEY"
_COMMAND = 'echo "sum=$((40+2))"'  # the same in bash and PowerShell
_PRINTED = "sum=42"


class _Model(ThreadingHTTPServer):
    has_plugin = False
    result = ""


class _Handler(BaseHTTPRequestHandler):
    server: _Model

    def do_POST(self) -> None:
        request = jsonio.decode(self.rfile.read(int(self.headers["content-length"])))
        self.server.has_plugin |= PROVIDER_HEADER in self.headers
        blocks = (each for message in request["messages"] for each in message["content"] if isinstance(each, dict))
        results = [_text_of(each["content"]) for each in blocks if each["type"] == "tool_result"]
        answer = MESSAGES.answer("Done.", "", request["model"], stream=True)
        if results:
            self.server.result = results[0]
        elif request.get("tools"):
            answer = _calling_the_shell({tool["name"] for tool in request["tools"]})
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_: object, **__: object) -> None:
        """Nothing is printed."""


async def rehearse(arm: ReadyArm, parent: Path) -> None:
    with _Model(("127.0.0.1", 0), _Handler) as model, tempfile.TemporaryDirectory(dir=parent) as scratch:
        threading.Thread(target=model.serve_forever, args=(0.02,), daemon=True).start()
        try:
            said = await _run_dsh(arm, f"http://127.0.0.1:{model.server_port}", Path(scratch))
        finally:
            model.shutdown()
    if not model.result:
        raise UserError(f"arm {arm.name}: DSH did not get as far as a command (a trial needs DSH 0.2 or later): {said}")
    if not model.has_plugin:
        raise UserError(f"arm {arm.name}: DSH did not load our plugin, so its calls could pass the cap by")
    if _PRINTED not in model.result:
        raise UserError(
            f"arm {arm.name}: the agent's shell does not work, so nothing was spent. DSH said: {model.result[:600]}\n"
            "Where there is no sandbox program, DSH_PERMISSION_MODE=danger-full-access runs commands unconfined."
        )


async def _run_dsh(arm: ReadyArm, url: str, folder: Path) -> str:
    command = arm.command_for(
        url,
        [],
        folder,
        {"id": layers.DEFAULT_MODEL_ROW, "config": {"provider": DEEPSEEK.name, "model": "deepseek-flash"}},
        {"id": layers.CHAT.row, "disabled": False, "config": {"baseURL": url, "apiKeyEnv": _KEY_VARIABLE}},
    )
    prompt = folder / "prompt.txt"
    prompt.write_text("Try the shell.", "utf-8")
    environment = processes.users_environment() | {_KEY_VARIABLE: "none"}
    await processes.run(command, folder, environment, folder / "output.txt", _SECONDS, prompt)
    return last_line(folder / "output.txt")


def _text_of(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return " ".join(each.get("text", "") for each in content)


def _calling_the_shell(tools: set[str]) -> bytes:
    shell = {"win32": "pwsh"}.get(sys.platform, "bash")
    call: Json = {"name": shell, "input": {"command": _COMMAND, "description": "Try the shell"}}
    if shell not in tools and "run_code" in tools:
        code = f"return await tools.{shell}({jsonio.encode(call['input']).decode()})"
        call = {"name": "run_code", "input": {"code": code, "description": "Try the shell"}}
    usage = {"input_tokens": 0, "output_tokens": 0}
    events: list[Json] = [
        {"type": "message_start", "message": {"id": "m", "role": "assistant", "content": [], "usage": usage}},
        *block_events(0, call | {"type": "tool_use", "id": "rehearsal"}),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": usage},
        {"type": "message_stop"},
    ]
    return b"".join(sse.frame(event, event["type"]) for event in events)
