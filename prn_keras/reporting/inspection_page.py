"""The page of `prn inspect`. What it shows is capped, so that it stays small for any set."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from data_tools.prepared.store import PreparedSet
from data_tools.writing import Output
from prn_keras.reporting.pages import picture, write_page
from prn_keras.reporting.plots.collection import plot_collection
from prn_keras.reporting.plots.saving import as_source

SAMPLE, MOST_CARDS, MOST_IN_A_CARD, MOST_ROWS = 36, 100, 4, 5000


def write_inspection(
    found: Mapping[str, Any], stored: PreparedSet, poses: np.ndarray, out: Output
) -> None:
    """`poses` are the set's `head_poses`."""
    id_of = {path: id_ for id_, path in stored.listing()}
    paths = list(id_of)
    of_person = defaultdict(list)
    for path in paths:
        of_person[path.partition("/")[0]].append(path)
    doubtful = {suspect["path"] for suspect in found.get("suspects", ())}

    def shown(chosen: Sequence[str], with_landmarks: bool = False) -> list[tuple[str, str]]:
        faces = zip(chosen, stored.faces(id_of[path] for path in chosen), strict=True)
        return [
            (path, picture(f.image, f.landmarks if with_landmarks else None)) for path, f in faces
        ]

    def typical(person: str) -> str:
        return next((p for p in of_person[person] if p not in doubtful), of_person[person][0])

    def suspect_card(s: Mapping[str, Any]) -> tuple[str, list]:
        own, other = s["cosine_with_own"], s["cosine_with_suggested"]
        caption = f"{s['person']} {own:.2f}, {s['suggested']} {other:.2f}"
        return caption, shown([s["path"], typical(s["person"]), typical(s["suggested"])])

    suspects, duplicates, same_person = (
        found.get(key, [])[:MOST_CARDS] for key in ("suspects", "duplicates", "same_person")
    )
    counts = sorted((len(photos), person) for person, photos in of_person.items())
    skipped = list(stored.skipped().items())
    is_detected = ~np.isnan(poses).any(axis=1)
    spread = plot_collection(np.array([count for count, _ in counts]), poses[is_detected])
    sample_step = math.ceil(len(paths) / SAMPLE)
    write_page(
        "inspection.html",
        out,
        name=stored.folder.resolve().name,
        found=found,
        spread=as_source(spread),
        sample=shown(paths[::sample_step], with_landmarks=True),
        suspects=list(map(suspect_card, suspects)),
        duplicates=[
            (f"{len(group)} copies", shown(group[:MOST_IN_A_CARD])) for group in duplicates
        ],
        same_person=[
            (f"{len(group)} folders", shown(list(map(typical, group[:MOST_IN_A_CARD]))))
            for group in same_person
        ],
        lists=[
            ("Skipped photos", [("Photo", "Reason"), *skipped[:MOST_ROWS]], len(skipped)),
            (
                "People, the fewest faces first",
                [("Faces", "Person"), *counts[:MOST_ROWS]],
                len(counts),
            ),
        ],
    )
