"""What the IJB readers share: NIST's template lists, and lists of template pairs."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from data_tools.errors import InputError
from data_tools.lists import Column, check_values, read_list
from data_tools.photos.photo import Photo
from data_tools.protocols.kinds import Comparisons, Templates
from data_tools.sources.folder import plain_name

IDS = (Column("TEMPLATE_ID", int), Column("SUBJECT_ID", int))
BOX = tuple(Column(f"FACE_{name}", float) for name in ("X", "Y", "WIDTH", "HEIGHT"))
PAIR = (Column("first", int), Column("second", int))


class Rows(NamedTuple):
    """A template list, with each row's `face` number and `media`."""

    file: Path
    table: pd.DataFrame


class Labelled(NamedTuple):
    """Templates, and the subject of each."""

    templates: Templates
    subjects: np.ndarray


class BoxedFaces:
    """Collects the faces that lists name. A photo can hold several, so a face is `file#subject`."""

    def __init__(self, folder: Path) -> None:
        self.photos: list[Photo] = []
        self._folder, self._number_of = folder, dict[tuple[str, int], int]()

    def read_rows(self, file: Path, columns: Sequence[Column], media: str) -> Rows:
        table = read_list(file, columns)
        boxes = table[[column.name for column in BOX]].itertuples(index=False, name=None)
        faces = []
        for name, subject, box in zip(
            table["FILE"].tolist(), table["SUBJECT_ID"].tolist(), boxes, strict=True
        ):
            number = self._number_of.setdefault((plain_name(name), subject), len(self.photos))
            if number == len(self.photos):
                self.photos.append(Photo(f"{name}#{subject}", self._folder / name, box=box))
            faces.append(number)
        return Rows(file, table.assign(face=faces, media=table[media]))


def templates_of(*lists: Rows) -> Labelled:
    """The templates of one list or several. A row that stands twice counts once."""
    table = pd.concat([rows.table for rows in lists]).drop_duplicates(["TEMPLATE_ID", "face"])
    columns = (table[name].to_numpy() for name in ("TEMPLATE_ID", "face", "media"))
    return Labelled(Templates.from_rows(*columns), subjects_of(lists[0].file, table).to_numpy())


def subjects_of(file: Path, table: pd.DataFrame) -> pd.Series:
    """Each template's subject, indexed by ascending template."""
    subjects = table.groupby("TEMPLATE_ID")["SUBJECT_ID"]
    agrees = (subjects.transform("first") == table["SUBJECT_ID"]).to_numpy()
    check_values(file, table["TEMPLATE_ID"], agrees, "a second subject for template")
    return subjects.first()


def template_numbers(file: Path, listed: pd.Series, templates: Templates) -> np.ndarray:
    ids, values = templates.ids, listed.to_numpy()
    if 0 <= ids[0] <= ids[-1] < len(values) and values.min() >= 0:  # a table beats hashing
        table = np.full(ids[-1] + 2, -1, np.int32)
        table[ids] = np.arange(len(ids))
        numbers = table.take(values, mode="clip")
    else:
        numbers = pd.Index(ids).get_indexer(listed).astype(np.int32)
    check_values(file, listed, numbers >= 0, "unknown template")
    return numbers


def read_comparisons(file: Path, labelled: Labelled) -> Comparisons:
    table = read_list(file, PAIR)
    first, second = (template_numbers(file, table[side], labelled.templates) for side in table)
    same = labelled.subjects[first] == labelled.subjects[second]
    return checked(file, Comparisons(labelled.templates, first, second, same))


def checked(file: Path, comparisons: Comparisons) -> Comparisons:
    if comparisons.same.all() or not comparisons.same.any():
        raise InputError(f"{file}: needs both same and different pairs")
    return comparisons
