"""Other vendors' list prices, in dollars, from the table that genai-prices ships. Nothing is fetched."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import lru_cache
from typing import Any

# The table finds most vendors by a model's name. These have to be asked for by their own.
_OTHERS = ("zai", "zhipuai", "openrouter")


@dataclass(frozen=True)
class Listing:
    vendor: str
    prices: Any

    def per_million(self, kind: str, prompt_tokens: int) -> float | None:
        """`kind` is input, cache_read, cache_write or output. A long prompt may put the whole call in a dearer tier."""
        price = getattr(self.prices, f"{kind}_mtok", None)
        if price is None:
            return None
        passed = [tier.price for tier in getattr(price, "tiers", ()) if prompt_tokens > tier.start]
        return float([getattr(price, "base", price), *passed][-1])


@lru_cache(maxsize=256)
def listing_of(model: str, day: date) -> Listing | None:
    if not model or "deepseek" in model.lower():  # ours is the table for those
        return None
    import genai_prices  # half a second to load, and most users never need it

    moment = datetime.combine(day, time(), UTC)
    bare = model.rpartition("/")[2]
    for name, vendor in ((bare, None), *((each, vendor) for vendor in _OTHERS for each in (model, bare))):
        try:
            found = genai_prices.calc_price(
                genai_prices.Usage(),
                name,
                provider_id=vendor,
                genai_request_timestamp=moment,
            )
        except LookupError:
            continue
        return Listing(found.provider.id, found.model_price)
    return None
