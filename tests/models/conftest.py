import pytest

from remit.models.providers import PROVIDERS


@pytest.fixture(autouse=True)
def no_provider_settings(monkeypatch):
    """A developer's own keys and addresses must not reach a test."""
    for provider in PROVIDERS.values():
        for name in filter(None, (provider.url_variable, provider.window_variable, *provider.key_variables)):
            monkeypatch.delenv(name, raising=False)
