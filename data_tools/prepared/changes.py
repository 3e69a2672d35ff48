"""How a prepared set differs from its photos."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Self

from data_tools.errors import InputError
from data_tools.faces.photo import Photo
from data_tools.prepared.writer import Known, SetWriter
from data_tools.sources.collection import Collection


@dataclass
class Changes:
    """Stored faces whose photo is `removed`, `changed`, or `moved` (by its new path).

    `unread` counts the photos that the set has no result for, and `unchanged` the other faces.
    """

    removed: set[str] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)
    moved: dict[str, str] = field(default_factory=dict)
    unread: int = 0
    unchanged: int = 0

    @classmethod
    def find(cls, source: Collection, writer: SetWriter) -> Self:
        """Also brings the list of skipped photos up to date."""
        changes, gone = cls(), defaultdict(list)
        listed = (photo.name for photo in source if photo.person not in writer.excluded)
        for path, was in writer.unlisted(listed).items():
            if was.has_face:
                changes.removed.add(path)
                gone[was.digest].append(path)
            else:
                writer.remove(path)
        for photo in (photo for photo in source if photo.person not in writer.excluded):
            if not photo.person:
                writer.add_skipped(photo.name, None, "not in a person's folder")
            elif (known := writer.known(photo.name)) and _is_as_known(photo, known, writer):
                changes.unchanged += known.has_face
            elif known and known.has_face:
                changes.changed.add(photo.name)
            elif gone and (twins := gone.get(photo.digest())):
                changes.moved[photo.name] = twins.pop(0)
            else:
                writer.remove(photo.name)
                changes.unread += 1
        changes.removed -= set(changes.moved.values())
        return changes

    def apply(self, source: Collection, writer: SetWriter) -> None:
        """All but the changed photos, whose old faces stay until the new ones replace them."""
        if self.removed and not (self.unchanged or self.moved):
            raise InputError(
                f"{source.folder}: has none of the set's photos as they were, so --sync would drop "
                "every face; is it the right folder? Otherwise prepare into a new one"
            )
        for path in sorted(self.removed | self.changed):
            file = source.folder / path
            if broken := [p for p in (file, *file.parents) if p.is_symlink() and not p.exists()]:
                raise InputError(
                    f"{broken[0]}: links to nothing; mount its drive or delete the link"
                )
        for path in self.removed:
            writer.remove(path)
        for new, old in self.moved.items():
            writer.move(old, new, new.partition("/")[0])


def file_size(photo: Photo) -> int:
    return int(photo.stamp().partition(" ")[0] or 0)


def _is_as_known(photo: Photo, known: Known, writer: SetWriter) -> bool:
    if known.size is None:
        return False
    if (stamp := photo.stamp()) == known.stamp:
        return True
    digest = photo.digest()
    if is_same := digest == known.digest if known.digest else file_size(photo) == known.size:
        writer.remember(photo.name, stamp, digest)
    return is_same
