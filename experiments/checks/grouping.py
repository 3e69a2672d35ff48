"""The pairwise precision and recall of `prn cluster`, on draws from an embeddings file.

python experiments/checks/grouping.py mobilefacenet lfw.npz --faces 3000
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Hashable, Iterable
from math import comb
from pathlib import Path

import numpy as np

import prn_keras
from prn_keras.cli import scripts
from prn_keras.embedding.embeddings_file import EmbeddingsFile

DRAWS = 5


def same_pairs(labels: Iterable[Hashable]) -> int:
    return sum(comb(count, 2) for count in Counter(labels).values())


def main(args: argparse.Namespace) -> None:
    stored = EmbeddingsFile(args.embeddings).read()
    every_path = stored.paths
    person_of = dict(zip(every_path, stored.people, strict=True))
    for seed in range(DRAWS if args.faces < len(stored) else 1):
        chosen = np.random.default_rng(seed).permutation(len(stored))[: args.faces]
        paths = [every_path[n] for n in chosen]
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "draw.npz")
            np.savez(file, paths=paths, embeddings=stored.vectors[chosen])
            found = prn_keras.cluster(args.model, file, trust_embeddings=True)
        placed = [(n, person_of[path]) for n, group in enumerate(found["groups"]) for path in group]
        right = same_pairs(placed)
        print(
            f"{len(paths)} faces, distance {found['threshold']:.3f}: "
            f"precision {right / max(1, same_pairs(n for n, _ in placed)):.3f}, "
            f"recall {right / max(1, same_pairs(map(person_of.get, paths))):.3f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("embeddings", type=Path, help="that model's, of a folder per person")
    parser.add_argument("--faces", type=int, default=3000, help="default: %(default)s")
    scripts.run(main, parser.parse_args())
