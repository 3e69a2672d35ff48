"""`inspect`: what a prepared set holds and, by a model, what seems wrong in it."""

from collections import Counter
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from data_tools.errors import InputError
from data_tools.prepared.store import Index, PreparedSet
from data_tools.progress import note, progress
from data_tools.writing import Output
from prn_keras.evaluation.audit import Audit, thumbnail
from prn_keras.evaluation.breakdowns import YAW_BANDS, yaw_bands
from prn_keras.inference.embedder import embed_faces
from prn_keras.inference.embeddings_file import check_rows
from prn_keras.inference.networks import open_model
from prn_keras.reporting.inspection_page import write_inspection
from prn_keras.reporting.pages import PAGE_ENDINGS
from prn_keras.runs.people import seen_people

FACES_PER_BLOCK = 256


def inspect(
    prepared: str | PathLike[str],
    model: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Summarise a prepared set. Nothing in it is changed.

    Args:
        model: A run or an export. It adds `suspects` (photos probably under the wrong person, the
            worst first), `duplicates` and `same_person` (folders that hold one person).
        out: An .html page to write, with the faces side by side.
        overwrite: Let `out` replace a file that prn-keras did not write.

    Returns what `prn inspect --json` prints.
    """
    page = None if out is None else Output(out, "the page", PAGE_ENDINGS, overwrite)
    with PreparedSet(prepared) as stored:
        index = stored.index()
        if not index.people:
            raise InputError(f"{prepared}: has no faces")
        counts = np.bincount(index.labels)
        poses = stored.head_poses(index.ids)
        bands = np.bincount(yaw_bands(poses[:, 1]), minlength=len(YAW_BANDS))
        found: dict[str, Any] = {
            "people": len(index.people),
            "faces": len(index.ids),
            "preparation": str(stored.preparation),
        }
        found["faces_per_person"] = {
            "fewest": int(counts.min()),
            "median": float(np.median(counts)),
            "most": int(counts.max()),
        }
        found["by_yaw"] = dict(zip(YAW_BANDS, bands.tolist(), strict=True))
        found["skipped"] = dict(Counter(stored.skipped().values()).most_common())
        if model is not None:
            found |= _faults(stored, index, Path(model))
        if page is not None:
            write_inspection(found, stored, poses, page)
    return found


def _faults(stored: PreparedSet, index: Index, model: Path) -> dict[str, Any]:
    paths = [path for _, path in stored.listing()]
    network = open_model(model)
    network.description["preparation"].check_can_read(stored.preparation, stored.folder)
    if seen := seen_people(model, index.people):
        note(f"The model trained on {seen} of these people, and may have learnt their mistakes too")
    blocks = np.split(index.ids, range(FACES_PER_BLOCK, len(paths), FACES_PER_BLOCK))
    rows = np.empty((len(paths), network.size), np.float32)
    thumbnails: list[np.ndarray] = []
    for ids in progress(blocks, len(blocks), "Embedding", "block"):
        faces, done = stored.faces(ids), len(thumbnails)
        rows[done : done + len(ids)] = embed_faces(network.embed, faces)
        thumbnails += map(thumbnail, faces)
    check_rows(rows, paths, model)

    audit, people = Audit(rows, index.labels), index.people
    same_person = audit.same_person()
    suspects = [
        {
            "path": paths[s.face],
            "person": people[index.labels[s.face]],
            "suggested": people[s.suggested],
            "cosine_with_own": s.own,
            "cosine_with_suggested": s.other,
        }
        for s in audit.suspects(same_person)
    ]
    return {
        "suspects": suspects,
        "duplicates": [
            [paths[n] for n in group] for group in audit.duplicates(np.array(thumbnails))
        ],
        "same_person": [[people[n] for n in group] for group in same_person],
    }
