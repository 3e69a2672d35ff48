"""Measure the mean head of each detector, for data_tools/faces/head_pose.py.

    python experiments/constants/fit_head.py PHOTOS

It reads each person's `frontal_01.jpg` and `profile_01.jpg`. The shipped numbers are from CFP's
people in our training photos.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from data_tools import Face, InputError, Preparation
from data_tools.faces.detectors import DETECTORS
from data_tools.faces.finder import Finder
from data_tools.faces.geometry import move_points
from data_tools.faces.head_pose import MeanHead, head_angles
from data_tools.faces.landmarkers.fitted import to_face_frame
from data_tools.faces.landmarkers.mesh import MESH, five_of, mesh_vertices
from data_tools.faces.workers import find_faces
from data_tools.photos.photo import Photo
from data_tools.sources.folder import list_photos
from prn_keras.cli import scripts


def five_points(photos: Sequence[Photo], finder: Finder) -> np.ndarray:
    found = find_faces(photos, finder)
    return np.array([face.five_points for _, face in found if isinstance(face, Face)])


def mean_head(frontal: np.ndarray, profiles: np.ndarray) -> MeanHead:
    in_frame = [move_points(points, to_face_frame(points)) for points in frontal]
    x, y = np.median(in_frame, axis=0).T
    head = MeanHead(eye_x=x[1], nose_y=y[2], mouth_x=x[4])
    return head._replace(profile_yaw=np.median(np.abs(head_angles(profiles, head)[:, 1])))


def nose_depth(photos: Sequence[Photo], finder: Finder) -> float:
    """From the mesh's own depths: how far the nose stands out from the eyes and the mouth."""
    depths, mesh_file = [], MESH.fetch()
    for photo in photos:
        image = photo.pixels()
        for found in finder.search().detect([image])[0][:1]:
            points = five_of(mesh_vertices(image, found, mesh_file))
            down = points[3:].mean(axis=0) - points[:2].mean(axis=0)
            away = np.cross(points[1] - points[0], down)
            depth = (points[0] - points[2]) @ away / np.linalg.norm(away)
            depths.append(depth / np.linalg.norm(down))
    return float(np.median(depths))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    folder = parser.parse_args().photos
    photos = list(list_photos(folder))
    frontal = [photo for photo in photos if photo.file.stem == "frontal_01"]
    profiles = [photo for photo in photos if photo.file.stem == "profile_01"]
    if not (frontal and profiles):
        raise InputError(f"{folder}: needs photos called frontal_01 and profile_01")
    finders = {name: Finder.of(Preparation(detector=name)) for name in DETECTORS}
    print(f"nose depth {nose_depth(frontal, finders['yunet']):.2f}")
    for name, finder in finders.items():
        head = mean_head(five_points(frontal, finder), five_points(profiles, finder))
        print(name, *(f"{field} {value:.3f}" for field, value in head._asdict().items()))


if __name__ == "__main__":
    scripts.run(main)
