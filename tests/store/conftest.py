import pytest

from tests.postgres import new_store


@pytest.fixture
def database():
    """An empty store in PostgreSQL."""
    with new_store() as database:
        yield database
