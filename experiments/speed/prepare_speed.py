"""Time `prn prepare` against a plain loop over `mtcnn.detect_faces`, and compare its memory at a
tenth of the photos and at all of them. Linux only; run it on an idle machine.

    python experiments/speed/prepare_speed.py PHOTOS

docs/preparing.md has the result.
"""

import argparse
import tempfile
import time
from pathlib import Path

from timing import PRN, run_watched

from data_tools import InputError
from data_tools.photos.decoding import read_photo
from data_tools.photos.photo import Photo
from data_tools.sources.folder import list_photos
from prn_keras.cli import scripts

PLAIN_LOOP_PHOTOS = 100


def plain_loop_rate(photos: list[Photo]) -> float:
    """Photos a second, leaving out the start-up, reading and aligning that `prepare` is charged."""
    from mtcnn import MTCNN

    detector, images = MTCNN(), [read_photo(photo.file) for photo in photos]
    detector.detect_faces(images[0])
    start = time.perf_counter()
    for image in images:
        detector.detect_faces(image)
    return len(images) / (time.perf_counter() - start)


def run_prepare(photos: list[Photo]) -> tuple[float, float]:
    """Photos a second for the whole command, and its peak megabytes over all its processes."""
    with tempfile.TemporaryDirectory() as scratch:
        for photo in photos:
            link = Path(scratch, "photos", photo.name)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(photo.file.resolve())
        seconds, peak, _ = run_watched([*PRN, "prepare", f"{scratch}/photos", f"{scratch}/set"])
    return len(photos) / seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder per person")
    folder = parser.parse_args().photos
    if not (photos := list(list_photos(folder))):
        raise InputError(f"{folder}: has no photos")

    runs = [(len(some), *run_prepare(some)) for some in (photos[::10], photos)]
    plain = plain_loop_rate(photos[:: max(1, len(photos) // PLAIN_LOOP_PHOTOS)])
    print(f"plain loop: {plain:.1f} photos/s")
    for count, rate, megabytes in runs:
        print(f"prepare {count}: {rate:.1f} photos/s ({rate / plain:.1f}×), {megabytes:.0f} MB")


if __name__ == "__main__":
    scripts.run(main)
