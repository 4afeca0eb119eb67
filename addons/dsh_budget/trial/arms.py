"""How DSH is started for an arm."""

import re
import tempfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from dsh_budget.agents.dsh.logs.recording import provider_in
from dsh_budget.agents.dsh.settings import layers, patch_file, plugin
from dsh_budget.config.checking import suggest
from dsh_budget.config.loading import load_rules
from dsh_budget.config.schema import Rules
from dsh_budget.counting.models import identify
from dsh_budget.errors import UserError
from dsh_budget.trial import processes
from dsh_budget.trial.checking import last_line
from dsh_budget.trial.tasks import Arm
from dsh_budget.wire import jsonio

PROFILE = "headless"

_START_SECONDS = 120
_DEFAULT_MAX_OUTPUT = 256_000
_DEEPSEEKS_EFFORTS = ("off", "low", "high", "max")
_MCP_CLIENT = "@deepseek-ai/dsh-mcp-client"


@dataclass(frozen=True)
class ReadyArm:
    name: str
    rules: Rules
    command: list[str]  # with the arm's own patch
    patch_text: str
    model: dict[str, str]  # DSH's row for it
    max_output: int
    servers: list[str]
    key_variables: list[str]

    def require_price(self, rules: Rules) -> None:
        name = self.model.get("model", "")
        provider = provider_in(self.model)
        if rules.is_billed(provider.name) and not identify(rules, name, provider, date.today()).priced_as:
            raise UserError(f"arm {self.name}: {name} has no price, so no cap can hold; {suggest(name, rules.models)}")

    def command_for(self, proxy_url: str, replaces: list[str], outputs: Path, *more: object) -> list[str]:
        """Its sessions are kept with the run, out of the user's own list, and need no title."""
        rows = [
            {"id": layers.DEFAULT_MODEL_ROW, "config": self.model},
            {"id": "session-title-llm", "disabled": True},
            {"id": "session-persistence-jsonl", "config": {"root": str(outputs / "sessions")}},
            plugin.entry_for(plugin.SOURCE, proxy_url, self.rules.toolset.enabled, replaces=replaces),
        ]
        patch = outputs / "patch.yml"
        patch.write_bytes(jsonio.encode([*rows, *more]))
        return [*self.command, "--patch", str(patch), "-"]


async def ready_arm(name: str, arm: Arm, dsh: list[str]) -> ReadyArm:
    book = load_rules(arm.rules)
    if book.arms:
        raise UserError(f"arm {name}: its rules are a split of their own; choose one side, such as ab:lean")
    command = [*dsh, "--profile", PROFILE]
    patch_text = ""
    if arm.patch:
        command += ["--patch", arm.patch]
        patch_text = patch_file.read(Path(arm.patch))
    text = await _settings(name, command)
    rows = patch_file.parse_rows(Path(f"DSH's settings for arm {name}"), text)
    model = {key: str(value) for key, value in _config(rows, layers.DEFAULT_MODEL_ROW).items()}
    chosen = {"provider": arm.provider, "model": arm.model, "reasoningEffort": arm.effort}
    model |= {key: value for key, value in chosen.items() if value}
    if provider_in(model).is_deepseek and arm.effort not in ("", *_DEEPSEEKS_EFFORTS):
        raise UserError(f"arm {name}: no effort {arm.effort!r}; {suggest(arm.effort, _DEEPSEEKS_EFFORTS)}")
    for row in patch_file.parse_rows(Path(arm.patch), patch_text):
        if "id" in row and not re.search(rf"id: {re.escape(str(row['id']))}$", text, re.MULTILINE):
            raise UserError(f"arm {name}: its patch names {row['id']}, which DSH's {PROFILE} profile does not have")
    max_output = _config(rows, layers.CHAT.row).get("maxTokens")
    if not isinstance(max_output, int):
        max_output = _DEFAULT_MAX_OUTPUT
    clients = (row for row in rows if row.get("name") == _MCP_CLIENT and row.get("disabled") is not True)
    return ReadyArm(
        name=name,
        rules=book.rules,
        command=command,
        patch_text=patch_text,
        model=model,
        max_output=max_output,
        servers=[str(patch_file.config_of(row).get("serverName", row.get("id"))) for row in clients],
        key_variables=re.findall(r"apiKeyEnv: *(\w+)", text),
    )


async def _settings(name: str, command: list[str]) -> str:
    """As DSH itself layers them. This starts no plugin."""
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "settings.yml")
        environment = processes.users_environment()
        if await processes.run([*command, "--dump-config"], Path(scratch), environment, output, _START_SECONDS) != 0:
            raise UserError(f"arm {name}: DSH does not start: {last_line(output)}")
        # What a launcher such as npx prints comes first.
        return "- id:" + output.read_text("utf-8", "replace").partition("- id:")[2]


def _config(rows: Any, name: str) -> Any:
    return patch_file.config_of(patch_file.row_named(rows, name))
