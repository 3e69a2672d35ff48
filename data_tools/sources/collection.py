"""What `prn prepare` reads: a folder per person, VGGFace2, or InsightFace's RecordIO."""

from collections.abc import Iterator
from pathlib import Path

from data_tools.errors import InputError
from data_tools.faces.archives import EvenSample
from data_tools.lists import existing
from data_tools.photos.photo import Photo
from data_tools.sources import vggface2
from data_tools.sources.folder import list_photos
from data_tools.sources.people import check_people
from data_tools.sources.recordio import Record, list_records


class Collection:
    """It can be walked many times, as a list of millions of photos would not keep memory flat."""

    def __init__(self, path: Path) -> None:
        is_record_file = path.suffix.lower() == ".rec" and path.is_file()
        self._records = path if is_record_file else existing(path, "train.rec")
        self.default_align = "arcface" if self._records else "paper"
        self.folder = vggface2.training_folder(path)
        self._annotations = vggface2.Annotations(self.folder)
        self.notes: list[str] = []
        self.sample = EvenSample()

    def people(self) -> set[str]:
        """Also fills `sample`, and `notes` on lists of boxes or points that leave photos out."""
        people, inner_folders = set[str](), set[str]()
        photos = annotated = 0
        for photo in self:
            people.add(photo.person)
            if len(people) <= 2:  # one person, and perhaps photos that are nobody's
                inner_folders.add(_second_folder(photo))
            self.sample.add(photo)
            photos += 1
            annotated += bool(photo.box or photo.points)
        people.discard("")
        if not people:
            raise InputError(
                f"{self.folder}: no photos in a folder per person, as in "
                f"{self.folder}/name/1.jpg, and no train.rec"
            )
        check_people(self.folder, people, (photo.name for photo in self))
        if len(people) == 1 and len(inner_folders - {""}) > 1:
            raise InputError(
                f"{self.folder}: has only the folder {min(people)}, with others in it, which would "
                f"all be one person; give {self.folder / min(people)}"
            )
        if self._annotations.files and annotated < photos:
            self.notes = [
                f"{self._annotations.files[0]}: its rows match {annotated or 'none'} of the "
                f"{photos} photos. The others were searched whole."
            ]
        return people

    def __iter__(self) -> Iterator[Photo]:
        if self._records is None:
            return map(self._annotations.add_to, list_photos(self.folder))
        return (
            Photo(f"{label}/{key}", self._records, Record(self._records, offset), is_crop=True)
            for key, label, offset in list_records(self._records)
        )


def _second_folder(photo: Photo) -> str:
    folders = photo.name.split("/")[:-1]
    return folders[1] if len(folders) > 1 else ""
