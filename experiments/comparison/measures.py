"""Every figure of one row of the study."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from comparison.design import SHRUNK_TO, YAW_BANDS, Row
from comparison.faces import Faces, shrunk
from comparison.resampling import Figure, Pairs, accuracy
from comparison.scoring import score_all_pairs
from data_tools import PreparedSet
from data_tools.protocols.kinds import AllPairs, ListedPairs
from prn_keras.evaluation.metrics import fold_decisions
from prn_keras.evaluation.templates import listed_distances
from prn_keras.inference.distances import distance_matrix, unit_rows
from prn_keras.runs.folder import finished_run
from prn_keras.training.data.selection import hold_out

Embed = Callable[..., np.ndarray]  # (run, faces, feature)


def measure(
    embed: Embed, run: Path, row: Row, faces: Faces, lfw: ListedPairs, cross_pose: AllPairs
) -> dict[str, Figure]:
    lfw_faces, posed = (faces.test_faces(each, row.faces) for each in (lfw, cross_pose))
    rows, labels = embed(run, posed), cross_pose.labels
    figures = {"lfw/accuracy": _lfw_accuracy(embed(run, lfw_faces), lfw)}
    figures |= score_all_pairs("cross_pose", rows, labels)
    for name, keep in _pairs_by_pose(cross_pose, np.array([face.yaw for face in posed])).items():
        figures |= score_all_pairs(name, rows, labels, keep)
    for scale in SHRUNK_TO if row.on_shrunk_faces else ():
        rows = embed(run, [shrunk(face, scale) for face in lfw_faces])
        figures[f"lfw {scale:.0%}/accuracy"] = _lfw_accuracy(rows, lfw)
        rows = embed(run, [shrunk(face, scale) for face in posed])
        figures |= score_all_pairs(f"cross_pose {scale:.0%}", rows, labels)
    return figures


def validation_accuracy(embed: Embed, run: Path, data: Path, share: float) -> dict[str, Figure]:
    """The PRN's, on the held-out faces of its training people.

    A run keeps only its classifier's total, which cannot be resampled. So each face is also given
    to the person whose training faces have the nearest mean.
    """
    with PreparedSet(data) as prepared:
        index = prepared.index()
        rows = embed(run, prepared.faces(index.ids), "relational")
    held, people = hold_out(index.labels, share), len(index.people)
    sums = np.zeros((people, rows.shape[1]))
    np.add.at(sums, index.labels[~held], rows[~held])
    labels = index.labels[held]
    right = distance_matrix(rows[held], sums).argmin(axis=1) == labels
    return {
        "validation/classifier": Figure(finished_run(run)["validation_accuracy"]["prn"], []),
        "validation/nearest": accuracy(right, Pairs(labels, labels, people)),
    }


def _lfw_accuracy(rows: np.ndarray, lfw: ListedPairs) -> Figure:
    people, labels = np.unique([photo.person for photo in lfw.photos], return_inverse=True)
    first, second = lfw.pairs.T
    accepted = fold_decisions(listed_distances(unit_rows(rows), first, second), lfw.same, lfw.folds)
    return accuracy(accepted == lfw.same, Pairs(labels[first], labels[second], len(people)))


def _pairs_by_pose(protocol: AllPairs, yaw: np.ndarray) -> dict[str, np.ndarray]:
    """By the pair's larger |yaw|, and by the views in the file names."""
    band = np.where(np.isnan(yaw), len(YAW_BANDS), np.digitize(np.abs(yaw), [30, 60]))
    larger = np.maximum.outer(band, band)
    frontal, profile = (
        np.array([view in photo.file.name.lower() for photo in protocol.photos])
        for view in ("frontal", "profile")
    )
    return {f"yaw {name}": larger == n for n, name in enumerate(YAW_BANDS)} | {
        "frontal-frontal": np.outer(frontal, frontal),
        "frontal-profile": np.outer(frontal, profile) | np.outer(profile, frontal),
    }
