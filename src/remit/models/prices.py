"""What a request costs, from the user's figures or from the catalogue that genai-prices ships."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from remit.core.budget import Tokens
from remit.core.errors import UsageError
from remit.core.lazy_imports import collector_paused

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo, Provider


@dataclass(frozen=True, kw_only=True)
class Price:
    """US dollars per million tokens. A cache rate that is not given is the input rate."""

    input: float
    output: float
    cached_input: float | None = None
    cache_write: float | None = None

    def __post_init__(self) -> None:
        for name, rate in vars(self).items():
            if rate is None and name not in ("input", "output"):
                continue
            if not isinstance(rate, int | float) or not 0 <= rate < math.inf:
                raise UsageError(f"Price: {name}={rate!r} is not a number of dollars, zero or more.")

    def cost(self, tokens: Tokens) -> float:
        """US dollars for one request."""
        fresh = max(tokens.input - tokens.cached - tokens.cache_written, 0)
        return (
            fresh * self.input
            + tokens.cached * (self.input if self.cached_input is None else self.cached_input)
            + tokens.cache_written * (self.input if self.cache_write is None else self.cache_write)
            + tokens.output * self.output
        ) / 1e6


class Listing:
    """A model's entry in the catalogue."""

    def __init__(self, entry: "ModelInfo") -> None:
        self._entry = entry
        self.context_window = entry.context_window

    def cost(self, tokens: Tokens) -> float | None:
        # The package's own sum validates the whole entry each time, which costs more than the rest of a step.
        price, each_request = self._flat or self.rates(tokens.input)
        return None if price is None else price.cost(tokens) + each_request

    @cached_property
    def _flat(self) -> tuple[Price | None, float] | None:
        """The rates, if they depend on neither the time nor the prompt's length."""
        listed = self._entry.prices
        varies = isinstance(listed, list) or any(hasattr(rate, "tiers") for rate in vars(listed).values())
        return None if varies else self.rates(0)

    def rates(self, input_tokens: int) -> tuple[Price | None, float]:
        """The price of tokens, and of each request, for a prompt of this length."""
        listed = vars(self._entry.get_prices(datetime.now(UTC)))
        rates = {key: _rate(value, input_tokens) for key, value in listed.items() if value is not None}
        if "input_mtok" not in rates:
            return Price(input=0, output=0) if self._entry.id.endswith(":free") else None, 0.0
        price = Price(
            input=rates["input_mtok"],
            output=rates.get("output_mtok", 0.0),
            cached_input=rates.get("cache_read_mtok"),
            cache_write=rates.get("cache_write_mtok"),
        )
        return price, rates.get("requests_kcount", 0.0) / 1000


@lru_cache(maxsize=256)
def look_up(model: str, provider: str, url: str | None) -> Listing | None:
    """The entry under whoever owns the URL, or under `provider` if the URL is unknown, as a proxy's is."""
    owner = _owner(url) or _catalogue().find_provider(None, provider, None)
    entry = owner.find_model(model.lower(), all_providers=_catalogue().providers)
    return Listing(entry) if entry else None


@lru_cache(maxsize=256)
def dearest(provider: str | None, url: str | None) -> Price | None:
    """The highest of each rate that whoever owns the URL charges, or else `provider`, for any model."""
    owner = _owner(url) or (provider and _catalogue().find_provider(None, provider, None))
    if not owner:
        return None
    owners = {owner.id, *(owner.fallback_model_providers or ())}
    entries = [entry for each in _catalogue().providers if each.id in owners for entry in each.models]
    prices = [price for entry in entries if (price := Listing(entry).rates(10**9)[0])]
    if not prices:
        return None
    highest = max(price.input for price in prices)
    return Price(
        input=highest,
        output=max(price.output for price in prices),
        cached_input=max((p.cached_input for p in prices if p.cached_input is not None), default=None),
        cache_write=max(highest, *(price.cache_write or 0 for price in prices)),
    )


def _owner(url: str | None) -> "Provider | None":
    try:
        return _catalogue().find_provider(None, None, url)
    except LookupError:
        return None


@collector_paused()
def _catalogue() -> "DataSnapshot":
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot()


def _rate(listed: Any, input_tokens: int) -> float:
    """A prompt that passes the start of a tier pays that tier's rate on every token."""
    for tier in reversed(getattr(listed, "tiers", ())):
        if input_tokens > tier.start:
            return float(tier.price)
    return float(getattr(listed, "base", listed))
