"""Nothing here makes a request: a price needs only the model's name and address."""

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from remit.core.budget import Tokens
from remit.core.errors import UsageError
from remit.models import OpenAIChat, Price, resolve_model
from remit.models.prices import Listing

TOKENS = Tokens(input=1_000_000, output=100_000, cached=500_000, cache_written=100_000)


@pytest.mark.parametrize("size", [1000, 200_000, 200_001, 900_000])
@pytest.mark.parametrize("provider", ["openai", "anthropic", "google", "azure", "deepseek"])
def test_costs_agree_with_the_catalogues_own_sums(provider, size):
    owner = get_snapshot().find_provider(None, provider, None)
    tokens = Tokens(input=size, output=70, cached=300, cache_written=200)
    usage = genai_prices.Usage(
        input_tokens=size, output_tokens=70, cache_read_tokens=300, cache_write_tokens=200
    )
    priced = [(entry, cost) for entry in owner.models if (cost := Listing(entry).cost(tokens)) is not None]
    assert priced
    for entry, cost in priced:
        assert cost == pytest.approx(float(entry.calc_price(usage, owner).total_price)), entry.id


@pytest.mark.parametrize(
    "spec",
    [
        "openai:gpt-4o-mini",
        "openai-responses:gpt-4o-mini",
        "anthropic:claude-haiku-4-5",
        "gemini:models/gemini-2.5-flash",
        "openrouter:openai/gpt-4o-mini",
    ],
)
def test_a_listed_model_has_a_price(spec):
    assert resolve_model(spec).cost(TOKENS) > 0


def test_the_address_decides_whose_catalogue_applies():
    assert OpenAIChat("deepseek-chat", base_url="https://api.deepseek.com/v1").cost(TOKENS) > 0
    assert OpenAIChat("deepseek-chat").cost(TOKENS) is None


def test_the_window_comes_from_the_catalogue_unless_given():
    assert OpenAIChat("gpt-4.1").context_window >= 1_000_000
    assert OpenAIChat("gpt-4.1", context_window=9000).context_window == 9000


def test_only_a_server_on_this_machine_is_free():
    assert resolve_model("ollama:qwen3").cost(TOKENS) == 0
    assert resolve_model("ollama:gpt-oss:120b-cloud").cost(TOKENS) is None
    assert OpenAIChat("qwen3", provider="vllm", base_url="http://gpu.invalid").cost(TOKENS) is None
    assert resolve_model("openai:no-such-model").cost(TOKENS) is None


def test_a_given_price_wins():
    assert OpenAIChat("gpt-4o-mini", price=Price(input=1, output=10)).cost(TOKENS) == 2
    price = Price(input=1, output=10, cached_input=0, cache_write=2)
    assert OpenAIChat("m", price=price).cost(TOKENS) == pytest.approx(0.4 + 1 + 0.2)


@pytest.mark.parametrize("rate", [-1, float("nan"), float("inf"), "3", None])
def test_a_rate_must_be_an_amount(rate):
    with pytest.raises(UsageError, match="input="):
        Price(input=rate, output=1)
