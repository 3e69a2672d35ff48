"""How the five-point yaw relates to the true yaw of AFLW2000-3D (Zhu et al. 2016).

    python experiments/pose_agreement.py FOLDER

FOLDER holds AFLW2000-3D.pts68.npy (N×3×68) and AFLW2000-3D.pose.npy (N yaws in degrees). The five
points come from the labelled 68, so this measures the formula and not the detector.
docs/orientation.md has the result.
"""

import argparse
from pathlib import Path

import failures
import numpy as np

from data_tools import estimate_pose


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    shapes = np.load(folder / "AFLW2000-3D.pts68.npy")[:, :2].transpose(0, 2, 1)
    true = np.load(folder / "AFLW2000-3D.pose.npy")
    plausible = np.abs(true) <= 90  # a few labels are wild
    shapes, true = shapes[plausible], true[plausible]

    five = [[s[36:42].mean(axis=0), s[42:48].mean(axis=0), *s[[30, 48, 54]]] for s in shapes]
    ours = np.array([estimate_pose(points).yaw for points in five])
    turned = np.abs(true) >= 10
    print(f"{len(true)} faces; correlation {np.corrcoef(ours, true)[0, 1]:.2f}", end="; ")
    print(f"mean absolute error {np.abs(ours - true).mean():.1f}°", end="; ")
    print(
        f"same side for {np.mean(ours[turned] * true[turned] > 0):.1%} of those turned 10° or more"
    )
    for low, high in ((0, 5), (5, 15), (15, 25), (25, 35), (35, 50), (50, 90)):
        band = np.abs(ours[(low <= np.abs(true)) & (np.abs(true) < high)])
        first, median, third = np.percentile(band, [25, 50, 75])
        print(f"true {low}–{high}°: {len(band)} read as {median:.0f}° ({first:.0f}–{third:.0f}°)")


if __name__ == "__main__":
    failures.run(main)
