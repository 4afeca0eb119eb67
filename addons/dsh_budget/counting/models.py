"""Which model a name stands for, as the provider would read it."""

import re
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase

from dsh_budget.config.providers import Provider
from dsh_budget.config.schema import Rules
from dsh_budget.counting.vendors import listing_of

_WINDOW = re.compile(r"\[\w+\]$")
_SNAPSHOT = re.compile(r"[-@:](?:\d{4}|\d{6}|\d{8}|\d{4}-\d\d-\d\d|latest|preview)$")


@dataclass(frozen=True)
class KnownModel:
    priced_as: str = ""  # its name in the rules or the vendors' table; empty if it is in neither
    at_list_price: bool = False  # the provider is not its maker, and the rules give that provider no price
    has_our_tokenizer: bool = True


def identify(rules: Rules, name: str, provider: Provider, day: date) -> KnownModel:
    name = _WINDOW.sub("", name.strip())
    ours = _in_rules(rules, name, provider)
    is_deepseeks = "deepseek" in (ours + name).lower()
    if rules.model(f"{provider.name}/{name}") and not provider.is_deepseek:
        return KnownModel(f"{provider.name}/{name}", has_our_tokenizer=is_deepseeks)
    if ours:
        is_resold = not provider.is_deepseek and bool(rules.models[ours].serves)
        return KnownModel(ours, is_resold, is_deepseeks or provider.is_deepseek)
    if listing := listing_of(name, day):
        return KnownModel(name, provider.name != listing.vendor, has_our_tokenizer=False)
    return KnownModel(has_our_tokenizer=is_deepseeks or provider.is_deepseek)


def _in_rules(rules: Rules, name: str, provider: Provider) -> str:
    keys = {each.lower(): key for key, model in rules.models.items() for each in (key, *model.aliases)}
    bare = name.lower().rpartition("/")[2]
    for form in (name.lower(), bare, _SNAPSHOT.sub("", bare)):
        if form in keys:
            return keys[form]
    if not provider.is_deepseek:
        return ""
    serving = (key for key, model in rules.models.items() if any(fnmatchcase(bare, each) for each in model.serves))
    return next(serving, "")
