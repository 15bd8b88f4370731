import pytest

from remit.knowledge import Knowledge
from tests.knowledge.stand_ins import WordEmbedder


@pytest.fixture
def store(location):
    return location if isinstance(location, str) else location.parent / "store" / location.name


@pytest.fixture
def words():
    return WordEmbedder()


@pytest.fixture
def knowledge(store, words):
    with Knowledge(store, embedder=words) as knowledge:
        yield knowledge


@pytest.fixture
def project(knowledge):
    return knowledge.project("default")
