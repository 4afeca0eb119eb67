"""The parts of a request that the dialects spell alike."""

from dataclasses import replace
from typing import Any

from msgspec import Raw

from dsh_budget.wire import jsonio
from dsh_budget.wire.dialect import Settings
from dsh_budget.wire.jsonio import Fields
from dsh_budget.wire.prompt import Options, digest

_TEXTS = ("text", "input_text", "output_text")
_NOT_RENDERED = "x-anthropic-billing-header:"
_EFFORTS = {"minimal": "low", "low": "low", "max": "max", "ultra": "max"}


def value_of(fields: Fields, key: str) -> Any:
    if key not in fields:
        return None
    return jsonio.decode(fields[key])


def common_settings(fields: Fields, effort: str | None, options: Options) -> Settings:
    asked = (value_of(fields, "thinking") or {}).get("type")
    thinking = asked != "disabled" and (effort != "none" or asked == "enabled")
    max_tokens = value_of(fields, "max_tokens")
    if not isinstance(max_tokens, int):
        max_tokens = 0
    return Settings(
        model=str(value_of(fields, "model") or "")[:200],
        options=replace(options, thinking=thinking, effort=_EFFORTS.get(effort or "", "high")),
        system=_system(value_of(fields, "system")),
        stream=value_of(fields, "stream") is True,
        max_tokens=max_tokens,
    )


def _system(content: Any) -> str:
    if isinstance(content, list):
        content = [item for item in content if not item.get("text", "").startswith(_NOT_RENDERED)]
    return flatten(content)[0]


def write_common_settings(settings: Settings) -> jsonio.Json:
    thinking = {True: "enabled", False: "disabled"}[settings.options.thinking]
    body = {"model": settings.model, "stream": settings.stream, "thinking": {"type": thinking}}
    if settings.max_tokens:
        body["max_tokens"] = settings.max_tokens
    return body


def flatten(content: Any) -> tuple[str, int, bytes]:
    """A string or array of blocks as its text, its number of images, and a hash of all that is not text."""
    if content is None or isinstance(content, str):
        return content or "", 0, b""
    text = "\n\n".join(item["text"] for item in content if item.get("type") in _TEXTS)
    others = [item for item in content if item.get("type") not in _TEXTS]
    if not others:
        return text, 0, b""
    images = sum(item.get("type") in ("image", "image_url", "input_image") for item in others)
    return text, images, digest(jsonio.encode(list(map(_unmarked, others))))


def _unmarked(item: jsonio.Json) -> jsonio.Json:
    """Some clients move a cache marker to the newest block at every step."""
    return {key: value for key, value in item.items() if key != "cache_control"}


def with_text(content: Raw | None, text: str, kind: str = "text") -> object:
    """Text in the same form, string or blocks, as the content it replaces, with any unknown fields kept."""
    old = content and jsonio.decode(content)
    if not isinstance(old, list):
        return text
    return [{key: value for item in old for key, value in item.items()} | {"type": kind, "text": text}]


def tool_line(name: str, description: str | None, schema: object) -> str:
    return jsonio.as_rendered({"name": name, "description": description or "", "parameters": schema or {}})


def closed_schema(schema: Any) -> Any:
    """The API fills in what a strict tool's schema leaves out before it renders it."""
    if not isinstance(schema, dict):
        return schema
    closed = {key: closed_schema(value) for key, value in schema.items()}
    if closed.get("type") == "object":
        closed.setdefault("additionalProperties", False)
        closed.setdefault("required", [])
    return closed
