"""YouTube Faces (Wolf et al. 2011): 5,000 pairs of videos, in ten folds."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from data_tools.errors import InputError, first_of
from data_tools.lists import Column, find_file, read_labels, read_list
from data_tools.photos.photo import Photo
from data_tools.progress import note
from data_tools.protocols.kinds import ListedPairs, Templates, check_folds, photo_folder
from data_tools.sources.folder import list_photos

PAIRS = (
    Column("fold", int, ("split_number", "split")),
    Column("pair", int, ("pair_number",)),
    Column("first", str, ("first_name",)),
    Column("second", str, ("second_name",)),
    Column("same", int, ("is_same", "original_is_same", "original_label")),
)
CORRECTED = Column("corrected", int, ("corrected_is_same", "corrected_label"), optional=True)
CENTRE_BOX = ("x", "y", "width", "height")
BOXES = (Column("frame"), Column("unused", None), *(Column(name, float) for name in CENTRE_BOX))
CROP_SHARE = 0.5  # aligned_images_DB shows 2.2 times the face's box


def read_ytf(data: Path, embedded: Sequence[str] | None = None) -> ListedPairs:
    """`data` is the folder with `splits.txt`, or a list itself.

    No list names the frames. They are the `embedded` paths if given, and else the photos on disk.
    """
    names = ["splits.txt", "splits_corrected.txt", "meta_data/splits.txt"]
    file = data if data.is_file() else find_file(data, names, "a YTF folder")
    table, labels = _read_pairs(file)
    same = read_labels(file, table["same"])
    folds = table["fold"].to_numpy()
    check_folds(file, same, folds)
    videos, pairs = np.unique(table[["first", "second"]].to_numpy(str), return_inverse=True)

    root = photo_folder(
        file.parent if data.is_file() else data, ["aligned_images_DB", "frame_images_DB"]
    )
    frames = list_photos(root) if embedded is None else (Photo(name, root) for name in embedded)
    wanted = set(videos.tolist())
    photos = [frame for frame in frames if _video(frame) in wanted]
    if empty := sorted(wanted - set(map(_video, photos))):
        where = root if embedded is None else "the embeddings file"
        raise InputError(f"{where}: has no frames of the video {first_of(empty)}")
    if embedded is None:
        photos = _with_boxes(photos, root)

    of_frame = np.array([_video(photo) for photo in photos])
    templates = Templates.from_rows(of_frame, np.arange(len(photos)), np.zeros(len(photos), int))
    return ListedPairs(
        photos, CROP_SHARE, pairs.reshape(-1, 2), same, folds, templates, about={"labels": labels}
    )


def _read_pairs(file: Path) -> tuple[pd.DataFrame, str]:
    """The table, with the labels to score in `same`, and which labels those are.

    They are a sixth column's if the file's name or that column's says that it is corrected.
    """
    is_named_corrected = "corrected" in file.name.lower()
    table = read_list(file, [*PAIRS, CORRECTED._replace(positional=is_named_corrected)])
    if "corrected" not in table:
        return table, file.name
    if is_named_corrected or "corrected" in table.attrs["header"]:
        return table.assign(same=table["corrected"]), f"{file.name}, corrected column"
    note(f"{file}: its sixth column is ignored. To score it, put 'corrected' in the file's name")
    return table, file.name


def _video(frame: Photo) -> str:
    return "/".join(frame.name.split("/")[-3:-1])


def _with_boxes(frames: list[Photo], root: Path) -> list[Photo]:
    """Whole frames may show other people, so `frame_images_DB` says where the face is."""
    boxes = {}
    for file in root.glob("*.labeled_faces.txt"):
        for frame, x, y, width, height in read_list(file, BOXES).itertuples(index=False):
            boxes[frame] = (x - width / 2, y - height / 2, width, height)
    return [frame._replace(box=boxes.get(frame.name)) for frame in frames]
