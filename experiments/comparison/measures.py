"""Every figure of one row of the study."""

from collections.abc import Callable

import numpy as np

from comparison.design import SHRUNK_TO, Row
from comparison.faces import Faces, shrunk
from comparison.scoring import lfw_accuracy, score_all_pairs
from data_tools.protocols.kinds import AllPairs, ListedPairs
from prn_keras.evaluation.resampling import Figure


def measure(
    embed: Callable, row: Row, faces: Faces, lfw: ListedPairs, cross_pose: AllPairs
) -> dict[str, Figure]:
    """`embed` turns faces into named rows."""
    posed, labels = faces.test_faces("cross_pose", cross_pose, row), cross_pose.labels
    figures = {
        "lfw/accuracy": lfw_accuracy(embed(faces.test_faces("lfw", lfw, row))["embedding"], lfw)
    }
    figures |= score_all_pairs("cross_pose", (rows := embed(posed))["embedding"], labels)
    if "relational" in rows:
        figures |= score_all_pairs("relational", rows["relational"], labels)
    else:
        is_profile = np.array(["profile" in photo.file.name.lower() for photo in cross_pose.photos])
        figures |= score_all_pairs(
            "frontal-profile", rows["embedding"], labels, is_profile[:, None] != is_profile
        )
    for scale in SHRUNK_TO if row.on_shrunk_faces else ():
        small = embed([shrunk(face, scale) for face in posed])["embedding"]
        figures |= score_all_pairs(f"cross_pose {scale:.0%}", small, labels)
    return figures
