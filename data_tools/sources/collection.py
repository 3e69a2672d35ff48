"""What `prn prepare` reads: a folder per person, VGGFace2, or InsightFace's RecordIO."""

import re
from collections.abc import Iterator
from pathlib import Path

from data_tools.errors import InputError
from data_tools.faces.photo import Photo
from data_tools.lists import existing, read_lines
from data_tools.sources import vggface2
from data_tools.sources.folder import list_photos
from data_tools.sources.recordio import Record, list_records


class Collection:
    """It can be walked many times, as a list of millions of photos would not keep memory flat."""

    def __init__(self, path: Path) -> None:
        is_record_file = path.suffix.lower() == ".rec" and path.is_file()
        self._records = path if is_record_file else existing(path, "train.rec")
        self.default_align = "arcface" if self._records else "paper"
        self._folder = vggface2.training_folder(path)
        self._annotations = vggface2.Annotations(self._folder)

    def __iter__(self) -> Iterator[Photo]:
        if self._records is None:
            return map(self._annotations.add_to, list_photos(self._folder))
        return (
            Photo(f"{label}/{key}", self._records, Record(self._records, offset), is_crop=True)
            for key, label, offset in list_records(self._records)
        )


def read_excluded(file: Path, people: set[str]) -> set[str]:
    """Those of `people` whom a list names, one a line: the whole line, or else its first cell."""
    known = {person.casefold() for person in people}
    listed = set()
    for line in (line.strip().casefold() for line in read_lines(file)):
        readings = (line, re.split(r"[,;|\t]", line)[0], re.split(r"[,;|\s]", line)[0])
        names = (reading.strip('"/ ') for reading in readings)
        listed.add(next((name for name in names if name in known), None))
    if not (excluded := {person for person in people if person.casefold() in listed}):
        raise InputError(f"{file}: names none of the people, who have names like {min(people)}")
    return excluded
