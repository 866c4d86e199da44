"""The peer of `Model.embed`: `sentence_peer.py REPO BACKEND TEXTS ANSWERS`.

For each line of its input it embeds the texts, and prints the seconds that this took.
"""

import sys
import time
from pathlib import Path

import numpy as np
from sentence_transformers import SentenceTransformer


def main(repo: str, backend: str, texts: str, answers: str) -> None:
    model = SentenceTransformer(repo, device="cpu", backend=backend)  # type: ignore[arg-type]
    sentences = Path(texts).read_text().splitlines()
    for _ in sys.stdin:
        start = time.perf_counter()
        vectors = model.encode(sentences)
        seconds = time.perf_counter() - start
        np.save(answers, vectors)
        print(seconds, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
