"""Who a call goes to, under the name that DSH has for them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Provider:
    name: str
    is_deepseek: bool = False  # DeepSeek's own API, or the upstream that stands in its place


DEEPSEEK = Provider("deepseek-official", is_deepseek=True)
DEEPSEEK_ACCOUNT = Provider("deepseek-account", is_deepseek=True)


def flat_rate_advice(name: str) -> str:
    example = f"providers: {{{name}: {{billed: false}}}}"
    return f"To keep a flat-rate plan or a local model out of money limits, write `{example}` in the rules."
