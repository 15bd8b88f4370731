import pytest

from remit.knowledge import Knowledge
from tests.knowledge.stand_ins import WordEmbedder


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store" / "remit.db"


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
