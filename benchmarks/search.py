"""Search over 100,000 passages, and how import time grows with the number of documents.

    python benchmarks/search.py [--passages 100000] [--store FILE] [--embedder local] [--only search|import]

The text is drawn from a Zipf distribution over 50,000 words, and queries are ten words of a passage, so they
hold common words as real ones do. The stored vectors are random, with 384 numbers. With --embedder, queries
go through that real model, so that its time and memory count. Searches run in a fresh process.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
import zlib
from collections.abc import Sequence
from pathlib import Path
from statistics import median, quantiles

import numpy as np

from remit.knowledge import Knowledge
from remit.knowledge.embedding import Embedder, resolve_embedder

QUERIES = 200
PASSAGES_A_FILE = 20
WORDS_A_PASSAGE = 130
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]
VOCABULARY = np.array([a + b + c for a in SYLLABLES for b in SYLLABLES for c in SYLLABLES][:50_000])
# The commonest words are left out, since search drops "the" and "of" from a query.
SHARES = np.cumsum(1 / np.arange(30, 30 + len(VOCABULARY)))


class Synthetic(Embedder):
    name = "synthetic"

    def __init__(self, for_queries: str | None = None) -> None:
        self.real = resolve_embedder(for_queries) if for_queries else None

    def embed(self, texts: Sequence[str], *, query: bool = False) -> np.ndarray:
        if query and self.real:
            return self.real.embed(texts, query=True)
        seeds = (zlib.crc32(text.encode()) for text in texts)
        return np.array([np.random.default_rng(seed).standard_normal(384, np.float32) for seed in seeds])


def words(random: np.random.Generator, count: int) -> str:
    return " ".join(VOCABULARY[np.searchsorted(SHARES, random.random(count) * SHARES[-1])])


def write_files(folder: Path, files: int, passages: int) -> None:
    folder.mkdir()
    random = np.random.default_rng(0)
    for number in range(files):
        sections = (f"# {words(random, 3)}\n\n{words(random, WORDS_A_PASSAGE)}\n\n" for _ in range(passages))
        (folder / f"{number}.md").write_text("".join(sections))


def timed(work) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return f"{time.perf_counter() - wall:.2f} s ({time.process_time() - cpu:.2f} s of CPU)"


def search(store: str, embedder: str | None) -> None:
    project = Knowledge(store, embedder=Synthetic(embedder)).project("large")
    random, files = np.random.default_rng(1), project.list()
    passages = [project.read(files[n].name, chars=1)[0] for n in random.integers(len(files), size=QUERIES)]
    queries = [" ".join(random.choice(passage.text.split(), 10, replace=False)) for passage in passages]
    print(f"{sum(file.passages for file in files):,} passages in {len(files):,} documents")
    print("first search, which loads the vectors:", timed(lambda: project.search("warm up")))
    for method in ("text", "vectors", "fused"):
        walls, cpus, found = [], [], 0
        for query, passage in zip(queries, passages, strict=True):
            wall, cpu = time.perf_counter(), time.process_time()
            hits = project.search(query, method=method)
            walls.append((time.perf_counter() - wall) * 1000)
            cpus.append((time.process_time() - cpu) * 1000)
            assert len(hits) == 10 and hits.notice is None, hits.notice
            found += passage.text in [hit.text for hit in hits]
        print(
            f"{method:8} median {median(walls):.1f} ms ({median(cpus):.1f} ms of CPU), "
            f"p95 {quantiles(walls, n=20)[-1]:.1f} ms; its own passage found {found} of {QUERIES} times"
        )
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6:.0f} MB", flush=True)
    project.upload("extra.md", b"One more.")
    print("removing one document:", timed(lambda: project.remove("extra.md")))


def build(store: str, folder: Path, passages: int) -> None:
    project = Knowledge(store, embedder=Synthetic()).project("large")
    if not project.count():
        write_files(folder, passages // PASSAGES_A_FILE, PASSAGES_A_FILE)
        print("import:", timed(lambda: project.add(folder)))


def in_a_process(target, *arguments) -> None:
    process = multiprocessing.get_context("spawn").Process(target=target, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        raise SystemExit(process.exitcode)


def imports(scratch: Path) -> None:
    for files in (500, 5_000):
        write_files(folder := scratch / str(files), files, 3)
        project = Knowledge(scratch / f"{files}.db", embedder=Synthetic()).project("growing")
        first, again = (timed(lambda p=project, f=folder: p.add(f)) for _ in range(2))
        print(f"{files:,} documents of 3 passages: import {first}; again, unchanged, {again}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--passages", type=int, default=100_000)
    parser.add_argument("--store", help="keep the large store here, and use it again")
    parser.add_argument("--embedder", help="a real embedder of 384 dimensions, for the queries")
    parser.add_argument("--only", choices=("search", "import"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if options.only != "import":
            store = options.store or str(Path(name, "large.db"))
            in_a_process(build, store, Path(name, "large"), options.passages)
            in_a_process(search, store, options.embedder)
        if options.only != "search":
            imports(Path(name))


if __name__ == "__main__":
    main()
