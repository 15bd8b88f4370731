import numpy as np
import pytest

from remit.core.errors import UsageError
from remit.knowledge.embedding import EmbeddingError, OpenAIEmbedder, resolve_embedder
from tests.provider import Provider, Raw

KEY = "a-very-secret-key"


class Embeddings(Provider):
    """Gives the script's responses first. Then a text's vector is (its length, 1), listed last to first."""

    window = 10_000

    def _answer(self, request):
        self.requests.append(request)
        texts = request.body["input"]
        if scripted := next(self._script, None):
            return scripted
        if request.path != "/v1/embeddings" or not all(texts):
            return Raw({"error": {"message": "Invalid request."}}, 400)
        if max(map(len, texts)) > self.window:
            return Raw({"error": {"message": "This model's maximum context length is 512 tokens."}}, 400)
        data = [{"index": index, "embedding": [len(text), 1]} for index, text in enumerate(texts)]
        return Raw({"data": data[::-1]})


def lengths(server, texts):
    vectors = OpenAIEmbedder("small", base_url=server.url, api_key=KEY).embed(texts)
    assert vectors.dtype == np.float32
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1)
    return [round(x / y) for x, y in vectors]


def test_texts_go_in_batches_and_come_back_in_order():
    with Embeddings() as server:
        assert lengths(server, ["x" * n for n in range(1, 71)]) == list(range(1, 71))
    assert [len(request.body["input"]) for request in server.requests] == [32, 32, 6]
    assert server.requests[0].body["model"] == "small"
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


def test_empty_broken_and_endless_texts_are_embedded():
    with Embeddings() as server:
        assert lengths(server, ["", "a\ud83d", "x" * 50_000]) == [1, 2, 8_000]
        assert OpenAIEmbedder("small", base_url=server.url).embed([]).size == 0
    assert len(server.requests) == 1


def test_only_the_text_that_is_over_the_servers_window_is_cut():
    with Embeddings() as server:
        server.window = 1_000
        assert lengths(server, ["x" * 900, "x" * 1_200, "x"]) == [900, 800, 1]


async def test_it_works_where_an_event_loop_is_running_and_reads_the_environment(monkeypatch):
    with Embeddings() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        assert resolve_embedder("openai:small").embed(["a"]).shape == (1, 2)
    assert server.requests[0].headers["authorization"] == "Bearer stand-in-key"


def test_passing_faults_are_retried():
    with Embeddings(
        [Raw(status=429, headers={"retry-after": "0"}), Raw(status=503), Raw(drop=True)]
    ) as server:
        assert lengths(server, ["abc"]) == [3]


@pytest.mark.parametrize(
    ("reply", "requests", "cause"),
    [
        (Raw(f"down, {KEY}", 500), 5, "answered 500"),
        (Raw({"error": {"message": f"Wrong key {KEY}"}}, 401), 1, "Check the API key"),
        (Raw(status=429, headers={"retry-after": "3600"}), 1, "answered 429"),
        (Raw({"error": {"message": f"Overloaded for {KEY}"}}), 5, "Overloaded"),
        (Raw("<html>"), 5, "not one vector for each text"),
        (Raw({"data": [{"index": 0, "embedding": [1]}] * 2}), 5, "not one vector for each text"),
        (Raw({"data": [{"embedding": [1]}, {"embedding": [1, 2]}]}), 1, "different lengths"),
        (Raw({"data": [{"embedding": [1, 1]}, {"embedding": [None, 1]}]}), 1, "not finite"),
    ],
)
def test_a_lasting_fault_gives_its_cause_and_never_the_key(reply, requests, cause):
    with Embeddings([reply] * 9) as server, pytest.raises(EmbeddingError, match=cause) as raised:
        lengths(server, ["a", "b"])
    assert KEY not in str(raised.value)
    assert len(server.requests) == requests


def test_a_server_of_ones_own_needs_no_key_but_a_model_needs_a_name():
    with Embeddings() as server:
        OpenAIEmbedder("small", base_url=server.url).embed(["a"])
    assert "authorization" not in server.requests[0].headers
    with pytest.raises(UsageError, match="has no model"):
        resolve_embedder("openai")
