"""How our angles agree with AFLW2000-3D's yaws (Zhu et al. 2016), and between the detectors.

    python experiments/checks/pose_agreement.py FOLDER [--cfp PHOTOS]

FOLDER holds AFLW2000-3D.pts68.npy (N×3×68) and AFLW2000-3D.pose.npy (N yaws in degrees). The five
points come from the labelled 68, so that part measures no detector. PHOTOS are CFP's, with
"frontal" or "profile" in their paths. docs/orientation.md has the result.
"""

import argparse
from pathlib import Path

import numpy as np

from data_tools import Face, Preparation, estimate_pose
from data_tools.faces.detectors import DETECTORS
from data_tools.faces.finder import Finder
from data_tools.faces.head_pose import GIVEN_HEAD, head_angles
from data_tools.faces.landmarks import LEFT_EYE, RIGHT_EYE
from data_tools.faces.workers import find_faces
from data_tools.sources.folder import list_photos
from prn_keras.cli import scripts

BAND = 15


def against_labels(folder: Path) -> None:
    shapes = np.load(folder / "AFLW2000-3D.pts68.npy")[:, :2].transpose(0, 2, 1)
    true = np.load(folder / "AFLW2000-3D.pose.npy")
    eyes = [shapes[:, eye].mean(axis=1) for eye in (LEFT_EYE, RIGHT_EYE)]
    five = np.stack([*eyes, shapes[:, 30], shapes[:, 48], shapes[:, 54]], axis=1)

    yaws = {"given points": head_angles(five, GIVEN_HEAD)[:, 1]}
    for name, detector in DETECTORS.items():
        yaws[f"taken as {name}'s"] = head_angles(five, detector.head)[:, 1]
    yaws["the supplement's formula"] = np.array([estimate_pose(points).yaw for points in five])

    up_to_60 = np.abs(true) <= 60
    bands = np.abs(true) // BAND  # a few labels are wild, and fall in none of the six
    print(f"The mean error on {up_to_60.sum()} faces up to 60°, and medians by bands of {BAND}°")
    for name, yaw in yaws.items():
        medians = (f"{np.median(np.abs(yaw[bands == band])):.0f}°" for band in range(6))
        print(f"{name}: {np.abs(yaw - true)[up_to_60].mean():.1f}°;", *medians)


def between_detectors(folder: Path) -> None:
    for view in ("frontal", "profile"):
        photos = [photo for photo in list_photos(folder) if view in photo.name]
        for name in DETECTORS:
            found = find_faces(photos, Finder.of(Preparation(detector=name)))
            poses = [face.head_pose for _, face in found if isinstance(face, Face)]
            _, yaw, pitch = np.array(poses).T
            print(
                f"{view}, {name}: {len(poses)} faces; median yaw {np.median(yaw):.1f}°, "
                f"|yaw| {np.median(np.abs(yaw)):.1f}°, pitch {np.median(pitch):.1f}°; "
                f"{np.mean(np.abs(yaw) >= 60):.0%} at 60° or more"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cfp", type=Path, metavar="PHOTOS")
    args = parser.parse_args()
    against_labels(args.folder)
    if args.cfp:
        between_detectors(args.cfp)


if __name__ == "__main__":
    scripts.run(main)
