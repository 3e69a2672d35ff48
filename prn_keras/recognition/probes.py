"""What `identify` looks up: photos' main faces, videos' tracks and embeddings files' rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from data_tools.photos.decoding import UnreadablePhoto
from data_tools.photos.photo import Photo
from data_tools.sources.video import is_video
from prn_keras.embedding.embedder import Embedder
from prn_keras.embedding.embeddings_file import EmbeddingsFile, check_rows
from prn_keras.embedding.videos import track_faces
from prn_keras.recognition.enrolling import open_embedded_by
from prn_keras.scores.calibration import Calibration
from prn_keras.scores.poor_photos import FindPoor, PoorPhotos
from prn_keras.scores.templates import Template


@dataclass(frozen=True)
class Probe:
    """One that gave no face has no `template`, and the cause in `skipped`."""

    path: str
    template: Template | None = None
    poor: PoorPhotos | None = None
    notes: list[str] = field(default_factory=list)
    skipped: str | None = None


@dataclass(frozen=True)
class ProbeReader:
    embedder: Embedder
    calibration: Calibration | None
    find_poor: FindPoor
    trust_embeddings: bool

    def read(self, listed: Sequence[Photo]) -> list[Probe]:
        """In the order given. A video's tracks are in the order of their starts."""
        stored = {each.name: self._stored(each.file) for each in listed if _is_stored(each)}
        photos = self._photos([each for each in listed if not (is_video(each) or _is_stored(each))])
        probes: list[Probe] = []
        for each in listed:
            if is_video(each):
                probes += self._tracks(each)
            elif _is_stored(each):
                probes += stored[each.name]
            else:
                probes.append(photos[each.name])
        return probes

    def _photos(self, photos: Sequence[Photo]) -> dict[str, Probe]:
        poors: list[PoorPhotos | None] = []
        found = self.embedder.main_faces(
            photos, visit=lambda face: poors.append(self.find_poor([face])), thorough=True
        )
        probes = {path: Probe(path, skipped=cause) for path, cause in found.skipped.items()}
        notes = found.notes_by_photo()
        for path, row, poor in zip(found.paths, found.embeddings, poors, strict=True):
            probes[path] = Probe(path, Template(row), poor, notes.get(path, []))
        return probes

    def _tracks(self, video: Photo) -> list[Probe]:
        try:
            tracked = track_faces(video, self.embedder, self.calibration)
        except UnreadablePhoto as error:
            return [Probe(video.name, skipped=error.reason)]
        probes = []
        for track in sorted(tracked.templates, key=lambda track: track.times or ()):
            poor = self.find_poor([track.face] if track.face else [])
            probes.append(Probe(video.name, replace(track, face=None), poor, tracked.notes))
        return probes

    def _stored(self, file: Path) -> list[Probe]:
        stored = open_embedded_by(self.embedder, file, self.trust_embeddings, "probes")
        check_rows(stored.rows, stored.paths, file)
        poor, probes = self.find_poor([]), []
        for path, row, agreement, times in zip(
            stored.paths, stored.rows, stored.agreements(), stored.track_times(), strict=True
        ):
            probes.append(Probe(path, Template(row, agreement, times=times), poor))
        return probes + [Probe(path, skipped="it gave no embedding") for path in stored.skipped]


def count_probes(listed: Sequence[Photo]) -> int:
    """Before any is embedded. A video counts as one."""
    return sum(len(EmbeddingsFile(each.file).paths) if _is_stored(each) else 1 for each in listed)


def _is_stored(given: Photo) -> bool:
    return given.content is None and given.file.suffix.lower() == ".npz"
