"""An embedder whose vectors a test can predict, and a look at what a store has on disk."""

import re
import zlib

import numpy as np

from remit.knowledge.embedding import Embedder
from tests.postgres import files_after_compacting

SYNONYMS = {"automobile": "car", "postgresql": "database", "mysql": "database"}


class WordEmbedder(Embedder):
    """Each word has an axis, and synonyms share one. It raises `fails` once it has embedded `after` texts."""

    def __init__(self, name="words", size=256, fails=None, after=0):
        self.name, self.size, self.fails, self.after = name, size, fails, after
        self.seen = []

    def embed(self, texts, *, query=False):
        if self.fails and len(self.seen) >= self.after:
            raise self.fails
        self.seen += [] if query else texts
        rows = np.zeros((len(texts), self.size), np.float32)
        for row, text in zip(rows, texts, strict=True):
            for word in re.findall(r"\w{3,}", text.lower()) or [""]:
                row[zlib.crc32(SYNONYMS.get(word, word).encode()) % self.size] += 1
        return rows


def on_disk(store):
    if isinstance(store, str):
        return files_after_compacting(store)
    return b"".join(file.read_bytes() for file in store.parent.glob(f"{store.name}*"))


def sections(count, word="topic"):
    return "".join(f"# Part {n}\n\nThis is about {word} number{n}.\n\n" for n in range(count)).encode()
